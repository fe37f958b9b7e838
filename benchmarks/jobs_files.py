"""Reading files."""

# ruff: noqa: D401

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.harness import Bench
from benchmarks.jobs import Figures, figure
from benchmarks.tasks import Record, best_time

COLUMNS = 25


def time_readers(path: str, rows: int, gaps: float, digits: int) -> Record:
    """Write a table, and time both readers on it in turn."""
    import ck_metric as ck

    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, COLUMNS - 1)).round(digits)
    X[rng.random(X.shape) < gaps] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    frame.assign(label=rng.choice(["ash", "elm", "oak"], rows)).to_csv(
        path, index=False
    )
    readers: dict[str, Callable[[], object]] = {
        "pandas": lambda: pd.read_csv(path),
        "serial": lambda: pd.read_csv(path, low_memory=False),
        "ours": lambda: ck.read_table(path, missing="keep" if gaps else "error"),
    }
    best = dict.fromkeys(readers, np.inf)
    for _ in range(5):
        for name, read in readers.items():
            best[name] = min(best[name], best_time(read, patience=0))
    if not np.array_equal(ck.read_table(path, missing="keep").X, X, equal_nan=True):
        raise AssertionError("The table was misread.")
    return best


def reader(bench: Bench) -> Figures:
    """Reading a CSV file: 150,000 rows of 24 numbers and a label.

    The least time of five reads by `read_table`, over that of `pandas.read_csv` with
    its defaults. Since version 3.1 those use every core; `low_memory=False` does not,
    and is timed too. Numbers have 4 decimals, or all their digits.
    """
    for what, gaps, digits in (
        ("clean", 0.0, 4),
        ("0.3% gaps", 0.003, 4),
        ("0.3% gaps, all digits", 0.003, 17),
    ):
        task: Record = {"rows": bench.size(150_000), "gaps": gaps, "digits": digits}
        times = bench.run(time_readers, path=bench.new_path(".csv"), **task)
        detail = "{ours:.2f} s, against {pandas:.2f} s".format(**times)
        detail += ", or {serial:.2f} s on one thread".format(**times)
        ratio = times["ours"] / times["pandas"]
        yield figure(
            f"read_table, {what}: time over pandas's", ratio, "×", detail, most=2
        )


JOBS = {"reader": reader}
