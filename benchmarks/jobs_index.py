"""What an index costs beyond a batch of queries."""

# ruff: noqa: D401

from sklearn.neighbors import NearestNeighbors

import ck_metric as ck
from benchmarks.harness import Bench
from benchmarks.jobs import Figures, figure
from benchmarks.tasks import Record, best_time, warm_time


def index_costs(rows: int, algorithm: str) -> Record:
    """Time a fit, adding 1% more rows, and one query, ours and scikit-learn's."""
    X = ck.datasets.load("letter")[0].astype(float)
    metric = ck.GeneralizedMahalanobis().fit(X).metric_
    old, new = X[:rows], X[-rows // 100 :]
    index = ck.CKNeighbors(metric, algorithm=algorithm)
    fits, adds = [], []
    for _ in range(3):  # the first may have to compile
        fits.append(best_time(index.fit, old, patience=0))
        adds.append(best_time(index.add, new, patience=0))
    return {
        "fit": min(fits),
        "add": min(adds),
        "query": warm_time(index.fit(old).kneighbors, new[:1]),
        "peer": warm_time(NearestNeighbors().fit(old).kneighbors, new[:1]),
    }


def living(bench: Bench) -> Figures:
    """A living index.

    `CKNeighbors` on 18,000 rows of letter, under an elliptic metric. `add` takes 1%
    more rows; the rebuild that follows growth by an eighth is not counted.
    scikit-learn answers its one query under the Euclidean distance.
    """
    for algorithm in ("exact", "ivf", "hnsw"):
        times = bench.run(index_costs, rows=bench.size(18_000), algorithm=algorithm)
        ms = {name: f"{1000 * seconds:.3g} ms" for name, seconds in times.items()}
        share, detail = 100 * times["add"] / times["fit"], f"{ms['add']} of {ms['fit']}"
        yield figure(f"{algorithm}: add as a share of fit", share, "%", detail, most=10)
        if algorithm == "exact":
            ratio = times["peer"] / times["query"]
            detail = f"{ms['query']}, against {ms['peer']}"
            yield figure(
                "One query: speed against NearestNeighbors", ratio, "×", detail, least=1
            )


JOBS = {"living": living}
