"""The classic flat learners, beside metric-learn's."""

import numpy as np

from benchmarks import classic_fits, data
from benchmarks.harness import Bench, Fit, accuracy
from benchmarks.jobs import Figures, speed

TARGETS = {"ITML": 5, "LFDA": 1, "RCA": 1, "RCA, small chunks": 1}


def _without_idle_columns(bench: Bench, split: str) -> str:
    """Drop the columns that others determine, on which metric-learn returns NaN."""
    with np.load(split) as parts:
        X, y, X_test, y_test = (parts[key] for key in ("X", "y", "X_test", "y_test"))
    news = abs(np.linalg.qr(X).R.diagonal())
    kept = news > 1e-4 * news.max()
    return bench.save(X[:, kept], y, X_test[:, kept], y_test)


def classics(bench: Bench) -> Figures:
    """ITML, LFDA and RCA beside metric-learn.

    The first split of each set, standardised, without columns that others determine.
    ITML gets the same 300 pairs and bounds in both libraries. LFDA has its
    defaults, and RCA takes the classes as chunks, and then chunks of three rows. The
    percentages are 3-NN accuracies.
    """
    for dataset in ["wine"] if bench.smoke else ["wine", "segmentation", "letter"]:
        split = _without_idle_columns(bench, data.uci(bench, dataset))
        for name, target in TARGETS.items():
            fits = []
            for is_peer in (False, True):
                output = bench.new_path(".npz")
                task = {
                    "name": name,
                    "is_peer": is_peer,
                    "split": split,
                    "output": output,
                }
                seconds = bench.run(classic_fits.fit, is_peer, **task)["seconds"]
                fits.append(Fit([seconds], [accuracy(split, output)]))
            yield speed(
                f"{name} on {dataset}", fits[0], "metric-learn", fits[1], target
            )


JOBS = {"classics": classics}
