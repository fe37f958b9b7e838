"""Fit a learner of metric-learn, in the peers' Python, and store its linear map."""

import sys
import time

import metric_learn
import numpy as np

if __name__ == "__main__":
    name, problem, answer = sys.argv[1:]
    with np.load(problem) as arrays:
        inputs, y = arrays["inputs"], arrays["y"]
    start = time.perf_counter()
    learner = getattr(metric_learn, name)(random_state=0).fit(inputs, y)
    np.savez(answer, L=learner.components_, seconds=time.perf_counter() - start)
