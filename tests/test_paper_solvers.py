"""Algorithms 1 and 2 solve the paper's problems, from each of its starts."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import ck_metric as ck

X, Y = ck.datasets.load("iris")
distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
X, Y = X[distinct], np.unique(Y[distinct], return_inverse=True)[1]
SETTINGS = [
    {"init": "identity"},
    {"init": "random"},
    {"init": "mahalanobis"},
    {"curvature": 0.01},
    {"n_components": 2},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_algorithm_1_meets_equation_18(settings):
    learner = ck.CKMMC(solver="paper", **settings).fit(X, Y)
    d = squareform(learner.pairwise_distances(X), checks=False)
    same = pdist(Y[:, None]) == 0
    assert d[same].sum() == pytest.approx(1)
    assert learner.curvature_ == pytest.approx(settings.get("curvature", 1 / 9))
    assert learner.loss_ == pytest.approx(d[same].mean() / d[~same].mean())
    assert learner.loss_ < 0.8 * learner.loss_curve_[0]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_algorithm_2_lowers_equation_24(settings):
    learner = ck.CKLMNN(solver="paper", random_state=0, **settings).fit(X, Y)
    d = learner.pairwise_distances(X)
    pulls = np.take_along_axis(d, learner.targets_, axis=1)
    hinges = (1 + pulls[:, :, None] - d[:, None]).clip(0) * (Y[:, None] != Y)[:, None]
    assert learner.loss_ == pytest.approx(pulls.sum() + learner.mu * hinges.sum())
    assert learner.curvature_ == pytest.approx(settings.get("curvature", 1 / 9))
    assert learner.n_iter_ > 5 and (np.diff(learner.loss_curve_) < 0).all()


@pytest.mark.parametrize("kind", [ck.CKMMC, ck.CKLMNN])
def test_a_singular_covariance_is_no_obstacle(kind):
    rows = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(len(X))])
    learner = kind(solver="paper").fit(rows, Y)
    assert learner.loss_ < 1.2 * kind(solver="paper").fit(X, Y).loss_


@pytest.mark.parametrize("kind", [ck.CKMMC, ck.CKLMNN])
@pytest.mark.parametrize("curvature", ["hyperbolic", 0.0, -1.0])
def test_only_elliptic_metrics_are_accepted(kind, curvature):
    with pytest.raises(ValueError, match="only elliptic"):
        kind(solver="paper", curvature=curvature).fit(X, Y)


@pytest.mark.parametrize("kind", [ck.CKMMC, ck.CKLMNN])
def test_an_unknown_solver_is_refused(kind):
    with pytest.raises(ValueError, match="solver must be"):
        kind(solver="sgd").fit(X, Y)
