"""What the fuzzer runs: any bytes must give a sound result or a `ValueError`."""

import contextlib
import io
import re
import warnings
import zipfile

import numpy as np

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


def tables(data, path):
    path.write_bytes(packed(data))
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


def models(data, path):
    path.write_bytes(packed(data))
    try:
        model = ck.load(path)
    except ValueError:
        return
    # A forged model may fail in Python, but never index outside an array.
    for method in ("predict_proba", "transform", "kneighbors", "pairwise"):
        with contextlib.suppress(ValueError, TypeError, AttributeError, KeyError):
            getattr(model, method)(np.eye(4))


def run(target, data, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        {"tables": tables, "models": models}[target](data, path)
