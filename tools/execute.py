"""Run a notebook in a real Jupyter kernel, and read nbdev's directives."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from tools.forking import CAN_FORK, ForkingProvisioner

_DIRECTIVE = re.compile(r"# ?\| *([\w-]+):? *(.*)\n?")
_SKIP = "skip-execution"


def split_directives(source: str) -> tuple[dict[str, str], str]:
    """Separate the `#| name: value` lines that open a cell from its code."""
    directives = {}
    while found := _DIRECTIVE.match(source):
        directives[found[1]] = found[2].strip()
        source = source[found.end() :]
    return directives, source.strip("\n")


def execute(path: Path) -> Any:
    """Return the notebook with its outputs. Cells flagged `slow` are left out."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        directives, _ = split_directives(cell.source)
        if "slow" in directives or directives.get("eval") == "false":
            cell.metadata.tags = [_SKIP]
    with tempfile.TemporaryDirectory() as folder:
        manager = AsyncKernelManager(kernel_name="python3")
        if os.name == "posix":  # kernels that start together can race for a TCP port
            manager.transport, manager.ip = "ipc", f"{folder}/kernel"
        if CAN_FORK:
            spec = manager.kernel_spec
            manager.provisioner = ForkingProvisioner(kernel_spec=spec, parent=manager)
        NotebookClient(
            notebook,
            km=manager,
            timeout=600,
            record_timing=False,
            coalesce_streams=True,
            skip_cells_with_tag=_SKIP,
            extra_arguments=[
                "--matplotlib=inline",
                "--InlineBackend.figure_formats=retina",
            ],
        ).execute(cwd=path.parent, cleanup_kc=True)
    return notebook
