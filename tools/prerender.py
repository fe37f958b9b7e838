"""Add KaTeX and the API reference to the site. Quarto runs this in `_proc`."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from tools import reference

KATEX = "katex@0.16.22"
_KATEX_FILES = ("katex.min.js", "katex.min.css", ".woff2", "LICENSE")


def _fetch_katex(folder: Path) -> None:
    """Unpack the files that a browser needs, if npm can supply them."""
    with tempfile.TemporaryDirectory() as scratch:
        if npm := shutil.which("npm"):
            command = [npm, "pack", "--prefer-offline", KATEX]
            subprocess.run(command, cwd=scratch, capture_output=True)
        for archive in Path(scratch).glob("*.tgz"):
            (folder / "fonts").mkdir(parents=True)
            with tarfile.open(archive) as package:
                for name in package.getnames():
                    if name.endswith(_KATEX_FILES) and (
                        file := package.extractfile(name)
                    ):
                        home = folder / "fonts" if "/fonts/" in name else folder
                        (home / Path(name).name).write_bytes(file.read())


def _math_method() -> Any:
    """Serve KaTeX from the site itself, or else leave mathematics to the browser."""
    folder = Path("katex")
    if not folder.exists():
        _fetch_katex(folder)
    if folder.exists():
        return {"method": "katex", "url": "/katex/"}
    print("npm could not fetch KaTeX, so formulas are MathML.", file=sys.stderr)
    return "mathml"


if __name__ == "__main__":
    # A single page, such as the README or an edit under preview, needs neither again.
    is_first_preview = "QUARTO_PREVIEW" in os.environ and not Path("math.yml").exists()
    if "QUARTO_PROJECT_RENDER_ALL" in os.environ or is_first_preview:
        math = {"format": {"html": {"html-math-method": _math_method()}}}
        Path("math.yml").write_text(json.dumps(math))
        Path("reference.qmd").write_text(reference.render(), encoding="utf-8")
