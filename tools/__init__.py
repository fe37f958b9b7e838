"""Build the site and the README from the notebooks."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def notebooks() -> list[Path]:
    """List every notebook of the project."""
    paths = (ROOT / "nbs").rglob("*.ipynb")
    return sorted(path for path in paths if ".ipynb_checkpoints" not in path.parts)
