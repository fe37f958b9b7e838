"""Cached machine code is used while the kernels' source stands, and no longer."""

import ast
import importlib
import shutil
import sys
from pathlib import Path

import numba
import pytest

from ck_metric import _jit

CALLEE = "from ._jit import kernel\n@kernel\ndef inner(): return {}\n"
CALLER = """from ._jit import kernel
from .callee import inner
@kernel
def outer(): return inner()
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Our decorator in a package of two kernels, whose cache lies beside them."""
    folder = tmp_path / "cached"
    folder.mkdir()
    shutil.copy(_jit.__file__, folder)
    (folder / "callee.py").write_text(CALLEE.format(1))
    (folder / "caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return folder


def call_afresh():
    """Give the caller's answer, and whether its code came from the cache."""
    outer = importlib.import_module("cached.caller").outer
    answer = outer()
    for name in [name for name in sys.modules if name.split(".")[0] == "cached"]:
        del sys.modules[name]
    return answer, bool(outer.stats.cache_hits)


def test_a_changed_callee_in_another_file_is_picked_up(package):
    assert call_afresh() == (1, False)
    (package / "plumbing.py").write_text("no_kernel = True\n")
    assert call_afresh() == (1, True)
    (package / "callee.py").write_text(CALLEE.format(2))
    assert call_afresh() == (2, False)
    assert call_afresh() == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="sets the home folder as on Linux")
@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_works(package, monkeypatch, home_is_writable):
    # A file in a folder's place stops root too, whom permissions do not.
    (package / "__pycache__").touch()
    home = package / ("home" if home_is_writable else "__pycache__")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    assert [call_afresh(), call_afresh()] == [(1, False), (1, home_is_writable)]


def test_kernels_use_nothing_from_a_file_outside_the_key():
    """A constant imported from such a file would be compiled in, and go stale."""
    root, used = Path(_jit.__file__).parent, set()
    for path in root.rglob("*.py"):
        tree = ast.parse(path.read_bytes())
        homes = {
            alias.asname or alias.name: path.parents[node.level - 1].joinpath(
                *(node.module or "__init__").split(".")
            )
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and node.level
            for alias in node.names
        }
        for node in ast.walk(tree):
            marks = {ast.unparse(mark) for mark in getattr(node, "decorator_list", ())}
            if marks & {"kernel", "vector_kernel", "inlined"}:
                names = (getattr(n, "id", "") for s in node.body for n in ast.walk(s))
                used |= {homes[name] for name in names if name in homes}
    assert root / "kernels" / "simd" in used
    sources = {home: home.with_suffix(".py").read_bytes() for home in used}
    assert [
        h for h, text in sources.items() if not _jit._DEFINES_KERNELS.search(text)
    ] == []
