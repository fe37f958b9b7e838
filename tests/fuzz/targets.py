"""What the fuzzer runs: any bytes must give a sound result or a `ValueError`."""

import contextlib
import io
import re
import tempfile
import warnings
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import ck_metric as ck

SEPARATOR = b"\n==MEMBER "


def unpacked(archive):
    """Write a ZIP file as plain bytes, whose mutations no checksum rejects."""
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        return b"".join(
            SEPARATOR + name.encode() + b"\n" + members.read(name)
            for name in members.namelist()
        )


def packed(data):
    """Undo `unpacked`; any other bytes stay as they are."""
    if not data.startswith(SEPARATOR):
        return data
    members = dict(part.partition(b"\n")[::2] for part in data.split(SEPARATOR)[1:])
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(
                re.sub(rb"[^ -~]", b"_", name[:99]).decode() or "_", content
            )
    return stream.getvalue()


def seeds(target):
    """Yield sound inputs, from which mutations start."""
    if target == "models":
        for path in sorted(
            (Path(__file__).parents[1] / "fixtures" / "models").glob("*/*.ckm")
        ):
            yield unpacked(path.read_bytes())
        return
    frame = pd.DataFrame({"id": [1, 2, 3], "a": [1.5, 2, 3], "b": 4, "y": list("xyx")})
    yield frame.to_csv().encode()
    yield frame.to_csv(sep=" ", header=False).encode("utf-16")
    yield "T;;\na;b;y\ncm;g;\n1.234,5;(2);é\n?;3 kg;b\nTotal;9;\n".encode("cp1252")
    yield b"@relation r\n@attribute a real\n@attribute 'y' {x}\n@data\n1,'x'\n?,x\n"
    if find_spec("pyarrow"):
        yield frame.to_parquet()
    with tempfile.TemporaryDirectory() as folder:
        frame.to_excel(f"{folder}/t.xlsx")
        np.savez(f"{folder}/t.npz", X=np.eye(2), y=["a", "b"], feature_names=["a", "b"])
        yield from (unpacked(path.read_bytes()) for path in Path(folder).iterdir())


def tables(data, path):
    path.write_bytes(packed(data))
    accepted = False
    for options in ({"missing": "impute"}, {"label": False, "features": ["a", "b"]}):
        try:
            table = ck.read_table(path, **options)
        except ValueError as error:
            # A ValueError from deep inside a library would not name the cause.
            assert re.match(
                r": (It|Line|Row|Column|The|All|No|A )", str(error)[len(str(path)) :]
            )
            continue
        assert table.X.size and np.isfinite(table.X.to_numpy()).all()
        assert table.X.columns.is_unique
        assert table.y is None or all(type(text) is str and text for text in table.y)
        accepted = True
    return accepted


def models(data, path):
    path.write_bytes(packed(data))
    try:
        model = ck.load(path)
    except ValueError:
        return False
    # A forged model may fail in Python, but never index outside an array.
    for method in ("predict_proba", "transform", "kneighbors", "pairwise"):
        with contextlib.suppress(ValueError, TypeError, AttributeError, KeyError):
            getattr(model, method)(np.eye(4))
    return True


def run(target, data, path):
    """Check one input, and tell whether it was accepted."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {"tables": tables, "models": models}[target](data, path)
