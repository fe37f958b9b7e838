"""Write README.md, and its picture, from nbs/index.ipynb."""

import base64
import re

from tools import ROOT
from tools.execute import execute, split_directives

PICTURE = "nbs/readme.png"
_NOTICE = "<!-- Written by `make readme` from nbs/index.ipynb: edit that file. -->"


def _from_root(link: re.Match[str]) -> str:
    target = (ROOT / "nbs" / link[1]).resolve().relative_to(ROOT)
    return f"]({target.as_posix()}"


def render() -> tuple[str, bytes]:
    """Run the notebook; return the README's text and its picture."""
    blocks, picture = [], b""
    for cell in execute(ROOT / "nbs" / "index.ipynb").cells:
        if cell.cell_type == "markdown":
            blocks.append(cell.source)
            continue
        directives, code = split_directives(cell.source)
        if "hide" in directives:
            continue
        if directives.get("echo") != "false":
            blocks.append(f"```python\n{code}\n```")
        # Printed numbers vary between computers, so only these two kinds are kept.
        for data in (output.get("data", {}) for output in cell.outputs):
            if "text/markdown" in data:
                blocks.append(data["text/markdown"].strip())
            elif "image/png" in data:
                picture = base64.b64decode(data["image/png"])
                blocks.append(f"![{directives['fig-alt']}](../{PICTURE})")
    text = re.sub(r"\]\((?!\w+:|#)([^)#]+)", _from_root, "\n\n".join(blocks))
    return f"{text}\n\n{_NOTICE}\n", picture


if __name__ == "__main__":
    text, picture = render()
    (ROOT / "README.md").write_text(text, encoding="utf-8")
    (ROOT / PICTURE).write_bytes(picture)
