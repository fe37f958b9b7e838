"""MMC and CK-MMC: pairs, weights, batches, and every geometry."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import ck_metric as ck

X, Y = ck.datasets.load("vowel")
X, Y = X[::3], np.unique(Y[::3], return_inverse=True)[1]
SAME = pdist(Y[:, None]) == 0
PAIRS = np.random.default_rng(0).integers(len(X), size=(1500, 2))
SIMILAR = np.equal(*Y[PAIRS].T)


def distances(learner):
    return squareform(learner.pairwise_distances(X), checks=False)


def leading_share(learner):
    variances = np.linalg.eigvalsh(np.cov(learner.transform(X).T))
    return variances[-1] / variances.sum()


@pytest.mark.parametrize("curvature", ["elliptic", "hyperbolic", "auto", 0, 0.1, -0.01])
@pytest.mark.parametrize("n_components", [None, 3])
def test_every_geometry_reports_its_true_loss(curvature, n_components):
    learner = ck.CKMMC(alpha=0.1, curvature=curvature, n_components=n_components)
    d = distances(learner.fit(X, Y))
    assert learner.loss_ == pytest.approx(d[SAME].mean() / d[~SAME].mean())
    assert learner.loss_ < 0.98 * learner.loss_curve_[0]
    assert learner.metric_.contains(X).all()
    assert len(learner.metric_.components) == (n_components or X.shape[1])
    if curvature in (0, 0.1, -0.01):
        assert learner.curvature_ == curvature
    elif curvature != "auto":
        assert learner.metric_.geometry == curvature
    if curvature not in (0.1, -0.01):
        assert d[SAME].mean() == pytest.approx(1)


@pytest.mark.parametrize("learner", [ck.CKMMC(alpha=0.1, tol=1e-7), ck.MMC(tol=1e-9)])
def test_a_weight_counts_as_repetition(learner):
    weights = np.arange(len(PAIRS)) % 3
    weighted = distances(learner.fit_pairs(PAIRS, SIMILAR, X=X, sample_weight=weights))
    repeats = np.repeat(np.arange(len(PAIRS)), weights)
    repeated = distances(learner.fit_pairs(PAIRS[repeats], SIMILAR[repeats], X=X))
    unweighted = distances(learner.fit_pairs(PAIRS, SIMILAR, X=X))
    assert (
        np.abs(weighted - repeated).max() < 0.01 < np.abs(weighted - unweighted).max()
    )


def test_pairs_as_rows_and_as_indices_reach_one_optimum():
    by_index = ck.MMC().fit_pairs(PAIRS, SIMILAR, X=X)
    assert ck.MMC().fit_pairs(X[PAIRS], SIMILAR).loss_ == pytest.approx(
        by_index.loss_, 1e-4
    )


def test_pairs_alone_do_not_collapse_the_default():
    free, default = ck.CKMMC(alpha=0.0), ck.CKMMC()
    assert leading_share(free.fit_pairs(PAIRS, SIMILAR, X=X)) > 0.95
    assert leading_share(default.fit_pairs(PAIRS, SIMILAR, X=X)) < 0.85


@pytest.mark.parametrize("n_components", [None, 4])
def test_many_batches_end_near_one_fit(n_components):
    learner = ck.CKMMC(alpha=0.3, n_components=n_components)
    whole = distances(learner.fit(X, Y))
    learner, rng = ck.CKMMC(**learner.get_params()), np.random.default_rng(0)
    for _ in range(20):
        batch = rng.permutation(len(X))[:120]
        learner.partial_fit(X[batch], Y[batch])
    assert np.corrcoef(distances(learner), whole)[0, 1] > 0.98


def test_a_warm_start_begins_at_the_last_fit_and_stays_there():
    learner = ck.CKMMC(alpha=0.3, warm_start=True, tol=1e-6)
    first = learner.fit(X, Y).loss_
    assert learner.fit(X, Y).loss_curve_[0] == pytest.approx(first)
    assert learner.loss_ == pytest.approx(first, 1e-3)


def test_diagonal_mmc_weighs_columns_only():
    diagonal = ck.MMC(diagonal=True).fit(X, Y)
    M = diagonal.get_mahalanobis_matrix()
    assert np.array_equal(M, np.diag(M.diagonal()))
    assert ck.MMC().fit(X, Y).loss_ < diagonal.loss_ < diagonal.loss_curve_[0]


def test_memory_is_linear_in_the_rows():
    def peak(count):
        rows = np.random.default_rng(0).normal(size=(count, 4))
        tracemalloc.start()
        ck.CKMMC(alpha=1.0).fit(rows, rows[:, 0] > 0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(40_000) < 5 * peak(10_000)


@pytest.mark.parametrize("learner", [ck.CKMMC(), ck.MMC(), ck.CKMMC(solver="paper")])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_fewest_pairs_give_a_finite_metric(learner):
    for similar in ([0, 1], [0, 0]):
        learner.fit_pairs([similar, [2, 3]], [1, -1], X=X)
        near, far = learner.pair_distance([similar, [2, 3]], X=X)
        assert 0 <= near < far < np.inf
