"""Use an installed package as a user would: `python smoke.py demo`, onnx or torch."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import ck_metric as ck


def demo():
    """Compare three metrics on letter with the command, and draw the result."""
    command = "ck-metric evaluate letter --folds 2 --json --plot letter.png".split()
    command += "--method euclidean --method lmnn --method ck-lmnn".split()
    command.append("--split-duplicates")
    record = json.loads(subprocess.check_output(command))
    accuracy = {result["method"]: result["accuracy"] for result in record["results"]}
    print(accuracy)
    assert record["rows"] == 20_000
    assert accuracy["ck-lmnn"] > accuracy["lmnn"] > accuracy["euclidean"] > 0.9
    assert Path("letter.png").read_bytes().startswith(b"\x89PNG")


def onnx():
    """Export a classifier, and get the same labels from onnxruntime."""
    from onnxruntime import InferenceSession

    X, y = ck.datasets.load("wine")
    model = ck.CKNeighborsClassifier(ck.CKLMNN()).fit(X[::2], y[::2])
    session = InferenceSession(ck.to_onnx(model).SerializeToString())
    (port,) = session.get_inputs()
    rows = X[1::2].astype(np.float32 if port.type == "tensor(float)" else np.float64)
    assert list(session.run(None, {port.name: rows})[0]) == list(model.predict(rows))


def torch():
    """Carry a fitted metric into PyTorch, and get the same distances and a gradient."""
    from torch import float64, tensor

    from ck_metric.torch import CayleyKleinLayer

    X, y = ck.datasets.load("wine")
    metric = ck.CKLMNN().fit(X, y).metric_
    layer = CayleyKleinLayer.from_metric(metric, dtype=float64)
    distances = layer.pairwise(tensor(X))
    distances.sum().backward()
    assert np.allclose(distances.tolist(), metric.pairwise(X), atol=1e-6)
    assert layer.components.grad.isfinite().all() and layer.components.grad.any()


if __name__ == "__main__":
    assert Path(ck.__file__).is_relative_to(sys.prefix), (
        "This is not an installed copy."
    )
    globals()[sys.argv[1]]()
