"""Find broken links, in the notebooks and in a built site, and what a site loads."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tools import ROOT

_IN_CSS = re.compile(r"""(?:url\(|@import)\s*["']?((?:https?:)?//[^"')\s]+)""")


class _Page(HTMLParser):
    """The anchors of a page, where it links to, and what it loads."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.anchors: set[str | None] = {"", "top"}
        self.links: list[str] = []
        self.resources: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name == "id":
                self.anchors.add(value)
            elif name in ("href", "src", "data", "poster") and value:
                (self.links if tag == "a" else self.resources).append(value)

    def handle_data(self, data: str) -> None:
        if self.lasttag in ("style", "script"):
            self.resources += _IN_CSS.findall(data)


def _as_html(path: Path) -> str:
    """Render a Markdown file, or a notebook's text, with a code host's anchors."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        blocks = []
        for cell in json.loads(text)["cells"]:
            shown = (output.get("data", {}) for output in cell.get("outputs", ()))
            blocks += [cell["source"]] if cell["cell_type"] == "markdown" else []
            blocks += [d.get("text/markdown", d.get("text/html", ())) for d in shown]
        text = "\n\n".join(map("".join, blocks))
    # A formula such as $a[i](x)$ is no link.
    text = re.sub(r"\$\$.*?\$\$|\$[^$\n]+\$", "", text, flags=re.S)
    for heading in re.findall(r"^#+ (.*)", text, flags=re.M):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        text += f'\n\n<a id="{anchor}"></a>'
    return str(MarkdownIt().enable("table").render(text))


def _faults(root: Path, pages: dict[Path, _Page]) -> Iterator[str]:
    """Describe each fault. Links to other sites are allowed, and are not followed."""
    for path, page in pages.items():
        name = path.relative_to(root).as_posix()
        for address in dict.fromkeys(page.links + page.resources):
            url = urlsplit(address)
            if url.netloc and address in page.resources:
                yield f"{name} loads {address}"
            if url.netloc or url.scheme:
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            if not (target.exists() and target.is_relative_to(root)):
                yield f"{name} points to a missing file, {address}"
            elif target in pages and unquote(url.fragment) not in pages[target].anchors:
                yield f"{name} points to a missing anchor, {address}"


def source_problems(root: Path, paths: list[Path]) -> Iterator[str]:
    """Check notebooks and Markdown files, as they read on a code host."""
    return _faults(root, {path: _Page(_as_html(path)) for path in paths})


def site_problems(site: Path) -> Iterator[str]:
    """Check the pages and the style sheets of a built site."""
    paths = sorted(site.rglob("*.html"))
    yield from _faults(site, {p: _Page(p.read_text(encoding="utf-8")) for p in paths})
    for path in sorted(site.rglob("*.css")):
        for address in _IN_CSS.findall(path.read_text(encoding="utf-8")):
            yield f"{path.relative_to(site).as_posix()} loads {address}"


def main() -> None:
    """Check `_docs`, and exit with the list of its faults if it has any."""
    parser = argparse.ArgumentParser("python -m tools.links", description=main.__doc__)
    parser.add_argument(
        "--partial", action="store_true", help="allow links to notebooks left unbuilt"
    )
    is_partial, site = parser.parse_args().partial, ROOT / "_docs"
    if not (site / "index.html").exists():
        sys.exit("There is no site to check. Run `nbdev_docs`.")
    faults = [f for f in site_problems(site) if not (is_partial and ".ipynb" in f)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
