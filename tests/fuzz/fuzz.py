"""Fuzz the table reader or the model loader, guided by coverage.

    pip install atheris
    python tests/fuzz/fuzz.py tables -max_total_time=120
    python tests/fuzz/fuzz.py models -max_total_time=120

An input that fails is left in tests/fuzz/found, where pytest replays it. Without
atheris, tests/test_fuzz.py runs the same targets on seeded mutations.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

HERE = Path(__file__).parent
IO = HERE.parents[1] / "ck_metric" / "io"
LIMITS = ["-timeout=120", "-report_slow_units=120"]  # the first input compiles kernels


def main(target, *options):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": f"{folder}/cache"}
        import targets

        for library in ("pandas", "sklearn.frozen", "sklearn.pipeline"):
            import_module(library)  # first, so that only our code is instrumented
        names = [f"ck_metric.io.{path.stem}" for path in IO.glob("[a-z]*.py")]
        with atheris.instrument_imports(include=names):
            for name in names:
                import_module(name)
        (scratch / "corpus").mkdir()
        for number, seed in enumerate(targets.seeds(target)):
            (scratch / "corpus" / str(number)).write_bytes(seed)
        found = f"-artifact_prefix={HERE}/found/{target}-"
        atheris.Setup(
            [sys.argv[0], f"{folder}/corpus", found, *LIMITS, *options],
            lambda data: targets.run(target, data, scratch / "input"),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
