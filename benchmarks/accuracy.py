"""Compare the default classifier with its peers, and measure what curvature adds."""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.__main__ import setting
from benchmarks.harness import FOLDER, Bench, accuracy
from benchmarks.tasks import Record
from ck_metric.experiments.protocol import UCI_SETS, Sampling, load_benchmark
from ck_metric.io.writing import atomic_write

RESULTS = FOLDER / "accuracy.json"
# Each entry is an estimator and its options. A transformer is scored by 3-NN.
ENTRIES: dict[str, tuple[str, Record]] = {
    "CKNeighborsClassifier": ("CKNeighborsClassifier", {}),
    "SVM search": ("SVM search", {}),
    "Random forest": ("Random forest", {}),
    "PyLMNN": ("PyLMNN", {}),
    **{
        f"{name} {curvature}": (name, {"curvature": curvature})
        for name in ("CKLMNN", "CKNCA")
        for curvature in (0, "elliptic", "auto")
    },
    "CKProduct": ("CKProduct", {}),
}
_SPLITS = {"segmentation": 5, "letter": 1}


def paper_splits(bench: Bench) -> dict[str, list[str]]:
    """Take the protocol's first ten splits, or fewer; folds stand for leave-one-out."""
    splits = {}
    for name in UCI_SETS:
        source = load_benchmark(name)
        if source.sampling.kind == "leave-one-out":
            source = replace(source, sampling=Sampling("folds", 10))
        splits[name] = [
            data.standardised(bench, source.X, source.y, *source.split(index))
            for index in range(_SPLITS.get(name, 10))
        ]
    return splits


def main() -> None:
    """Score each entry on every split, and save the scores as they come."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks.accuracy", description=__doc__
    )
    parser.add_argument("--entry", action="append", choices=ENTRIES)
    parser.add_argument("--peers", type=Path, help="an environment that has peers.txt")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), 1, options.peers, timeout=7200)
        try:
            sets = data.tuning(bench) | paper_splits(bench)
        except OSError as error:
            parser.error(str(error))
        splits = [split for folds in sets.values() for split in folds]
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        results["sets"] = {
            name: {
                "group": "paper" if name in UCI_SETS else "tuning",
                "train_rows": len(np.load(folds[0])["y"]),
                "test_rows": len(np.load(folds[0])["y_test"]),
            }
            for name, folds in sets.items()
        }
        for entry in ["Euclidean", *(options.entry or ENTRIES)]:
            if entry == "Euclidean":
                scores = iter(list(map(accuracy, splits, splits)))
            else:
                name, settings = ENTRIES[entry]
                scores = iter(bench.fit(name, *splits, **settings).accuracies)
            results.setdefault("accuracy", {})[entry] = by_set = {
                name: [round(next(scores) / 100, 5) for _ in folds]
                for name, folds in sets.items()
            }
            print(entry, *(f"{100 * np.mean(s):.1f}" for s in by_set.values()))
            with atomic_write(RESULTS) as file:
                file.write(json.dumps(results | {"setting": setting(bench)}) + "\n")


if __name__ == "__main__":
    main()
