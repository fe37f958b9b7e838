"""The estimators that the shared suites run, and the data that they run on."""

import warnings

import numpy as np

import ck_metric as ck

ITERATIVE = ["LMNN", "CKLMNN", "MMC", "CKMMC", "CKNCA", "CKProduct"]
SUPERVISED = [*ITERATIVE, "GBLMNN", "CKKriging"]
LEARNERS = [
    "StandardizedEuclidean",
    "GeneralizedMahalanobis",
    "RobustLearner",
    *SUPERVISED,
]
EVERY = [*LEARNERS, "CKNeighborsClassifier"]

RAW, LABELS = (part[::2] for part in ck.datasets.load("wine"))
WINE = (RAW - RAW.mean(axis=0)) / RAW.std(axis=0)


def make(name, **parameters):
    """Build an estimator, seeded, with those of `parameters` that it has."""
    estimator = getattr(ck, name)()
    wanted = {"random_state": 0, "n_factors": 2} | parameters
    known = estimator.get_params()
    return estimator.set_params(**{k: v for k, v in wanted.items() if k in known})


def fit(name, X, y, **parameters):
    """Fit an estimator; return it and the messages of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator = make(name, **parameters).fit(X, y)
    assert not [w for w in caught if issubclass(w.category, RuntimeWarning)]
    return estimator, [str(warning.message) for warning in caught]


def distances(estimator, X):
    """Return distances between rows, which identify an estimator's metric."""
    if hasattr(estimator, "pairwise_distances"):
        return estimator.pairwise_distances(X)
    return estimator.kneighbors(X, 3)[0]


def assert_same_distances(first, second, tolerance):
    assert np.abs(first - second).max() <= tolerance * second.max()
