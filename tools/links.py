"""Find the broken links of a built site, and anything it loads from the network."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

_IN_CSS = re.compile(r"""(?:url\(|@import)\s*["']?((?:https?:)?//[^"')\s]+)""")


class _Page(HTMLParser):
    """The anchors of a page, where it links to, and what it loads."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors: set[str | None] = {"", "top"}
        self.links: list[str] = []
        self.resources: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name == "id":
                self.anchors.add(value)
            elif name in ("href", "src", "data", "poster") and value:
                (self.links if tag == "a" else self.resources).append(value)

    def handle_data(self, data: str) -> None:
        if self.lasttag in ("style", "script"):
            self.resources += _IN_CSS.findall(data)


def problems(site: Path) -> Iterator[str]:
    """Describe each fault. Links to other sites are allowed, and are not followed."""
    site = site.resolve()
    pages = {path: _Page(path) for path in sorted(site.rglob("*.html"))}
    for path, page in pages.items():
        name = path.relative_to(site).as_posix()
        for address in dict.fromkeys(page.links + page.resources):
            url = urlsplit(address)
            if url.netloc and address in page.resources:
                yield f"{name} loads {address}"
            if url.netloc or url.scheme:
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            target = target / "index.html" if target.is_dir() else target
            if not (target.is_file() and target.is_relative_to(site)):
                yield f"{name} points to a missing file, {address}"
            elif target in pages and unquote(url.fragment) not in pages[target].anchors:
                yield f"{name} points to a missing anchor, {address}"
    for path in sorted(site.rglob("*.css")):
        for address in _IN_CSS.findall(path.read_text(encoding="utf-8")):
            yield f"{path.relative_to(site).as_posix()} loads {address}"
