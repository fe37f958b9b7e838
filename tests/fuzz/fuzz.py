"""Fuzz the table reader or the model loader, guided by coverage.

    pip install atheris
    python tests/fuzz/fuzz.py tables -max_total_time=120
    python tests/fuzz/fuzz.py models -max_total_time=120

An input that fails is left in tests/fuzz/found, where pytest replays it.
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


def seeds(target):
    import numpy as np
    import pandas as pd
    from targets import unpacked

    if target == "models":
        for path in sorted((HERE.parent / "fixtures" / "models").glob("*/*.ckm")):
            yield unpacked(path.read_bytes())
        return
    frame = pd.DataFrame({"id": [1, 2, 3], "a": [1.5, 2, 3], "b": 4, "y": list("xyx")})
    yield frame.to_csv().encode()
    yield frame.to_csv(sep=" ", header=False).encode("utf-16")
    yield "T;;\na;b;y\ncm;g;\n1.234,5;(2);é\n?;3 kg;b\nTotal;9;\n".encode("cp1252")
    yield b"@relation r\n@attribute a real\n@attribute 'y' {x}\n@data\n1,'x'\n?,x\n"
    yield frame.to_parquet()
    with tempfile.TemporaryDirectory() as folder:
        frame.to_excel(f"{folder}/t.xlsx")
        np.savez(f"{folder}/t.npz", X=np.eye(2), y=["a", "b"], feature_names=["a", "b"])
        yield from (unpacked(path.read_bytes()) for path in Path(folder).iterdir())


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
        for number, seed in enumerate(seeds(target)):
            (scratch / "corpus" / str(number)).write_bytes(seed)
        found = f"-artifact_prefix={HERE}/found/{target}-"
        atheris.Setup(
            [sys.argv[0], f"{folder}/corpus", found, *LIMITS, *options],
            lambda data: targets.run(target, data, scratch / "input"),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
