"""Time ITML, LFDA or RCA, ours or metric-learn's. This runs in either environment."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.tasks import Record, best_time


def fit(name: str, is_peer: bool, split: str, output: str) -> Record:
    """Time one problem, and store the split as the learner transforms it."""
    with np.load(split) as arrays:
        X, X_test = arrays["X"], arrays["X_test"]
        y = np.unique(arrays["y"], return_inverse=True)[1]
    random = np.random.RandomState(0)  # the same numbers in every NumPy
    first = random.randint(len(X), size=300)
    second = [random.choice(np.flatnonzero(y == label)) for label in y[first[:150]]]
    pairs = np.c_[first, np.r_[second, random.randint(len(X), size=150)]]
    pairs = pairs[(X[pairs[:, 0]] != X[pairs[:, 1]]).any(axis=1)]
    signs, pairs = np.where(y[pairs[:, 0]] == y[pairs[:, 1]], 1, -1), X[pairs]
    bounds = np.percentile(np.square(pairs[:, 0] - pairs[:, 1]).sum(axis=1), [5, 95])
    name, _, in_threes = name.partition(", ")
    if in_threes:  # chunks of three rows of one class
        places = np.argsort(np.argsort(y, kind="stable"))
        y = np.unique(y * len(y) + places // 3, return_inverse=True)[1]
    learner: Any
    if is_peer:
        import metric_learn

        learner = getattr(metric_learn, name)()
        on_pairs = partial(learner.fit, pairs, signs, bounds)
    else:
        import ck_metric as ck

        same_problem = (
            {"bounds": bounds, "standardize": False} if name == "ITML" else {}
        )
        learner = getattr(ck, name)(**same_problem)
        on_pairs = partial(getattr(learner, "fit_pairs", learner.fit), pairs, signs)
    action = on_pairs if name == "ITML" else partial(learner.fit, X, y)
    if not is_peer:
        action()  # loads the kernels
    seconds = best_time(action)
    np.savez(output, X=learner.transform(X), X_test=learner.transform(X_test))
    return {"seconds": seconds}
