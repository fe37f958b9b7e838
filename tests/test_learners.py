"""What the iterative learners promise, beyond the suites that all estimators share."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

import ck_metric as ck

X, Y = make_classification(
    240, 6, n_informative=3, n_redundant=0, n_classes=3, class_sep=1.5, random_state=0
)
# Copies must count in the sum, though they are never targets.
X, Y = np.vstack([X, X[:30]]), np.concatenate([Y, Y[:30]])


def plain_sum(learner):
    d = learner.pairwise_distances(X)
    if learner.distance == "squared":
        d = learner.metric_.chord(d) ** 2
    pull = np.take_along_axis(d, learner.targets_, axis=1)
    assert (pull > 0).all() and (Y[learner.targets_] == Y[:, None]).all()
    hinges = np.maximum(0, learner.margin + pull[:, :, None] - d[:, None, :])
    return pull.sum() + learner.mu * (hinges * (Y[:, None] != Y)[:, None, :]).sum()


def accuracy(learner, rows, labels, n_train):
    points = learner.transform(rows)
    rule = KNeighborsClassifier(3).fit(points[:n_train], labels[:n_train])
    return rule.score(points[n_train:], labels[n_train:])


@pytest.mark.parametrize("distance", ["squared", "plain"])
@pytest.mark.parametrize(
    "curvature", ["elliptic", "hyperbolic", "auto", 0, 1 / 9, -0.01]
)
def test_final_loss_is_the_sum_over_all_triplets(curvature, distance):
    learner = ck.CKLMNN(curvature=curvature, distance=distance, margin=0.7, mu=0.4)
    learner.fit(X, Y)
    assert learner.loss_ == pytest.approx(plain_sum(learner), rel=1e-9)
    assert learner.loss_ < learner.loss_curve_[0]
    assert learner.metric_.contains(X).all()
    if not isinstance(curvature, str):
        assert learner.curvature_ == pytest.approx(curvature)
    elif curvature != "auto":
        assert learner.metric_.geometry == curvature


@pytest.mark.parametrize("curvature", ["elliptic", "hyperbolic", "auto"])
def test_final_loss_of_a_product(curvature):
    learner = ck.CKProduct(3, curvature=curvature, random_state=0).fit(X, Y)
    assert learner.loss_ == pytest.approx(plain_sum(learner), rel=1e-9)
    assert learner.metric_.contains(X).all()


@pytest.mark.parametrize("megabytes", [0.012, 0.001], ids=["sampled", "streamed"])
def test_a_small_budget_reaches_the_same_optimum(megabytes):
    roomy = ck.LMNN(tol=1e-6).fit(X, Y)
    tight = ck.LMNN(tol=1e-6, working_memory=megabytes).fit(X, Y)
    assert tight.loss_ == pytest.approx(plain_sum(tight), rel=1e-9)
    assert tight.loss_ == pytest.approx(roomy.loss_, rel=2e-3)


@pytest.mark.parametrize("init", ["identity", "random", "mahalanobis", "pca", "lda"])
def test_the_convex_flat_loss_ends_alike_from_every_start(init):
    found = ck.LMNN(init=init, tol=1e-6, random_state=0).fit(X, Y)
    assert found.loss_ == pytest.approx(ck.LMNN(tol=1e-6).fit(X, Y).loss_, rel=2e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_g_plus_is_the_start_when_k_is_fixed():
    expected = ck.GeneralizedMahalanobis(radius=3).fit(X[:240])
    distinct = ck.CKLMNN(curvature=1 / 9, init="mahalanobis", max_iter=0)
    assert np.allclose(
        distinct.fit(X[:240], Y[:240]).metric_.form, expected.metric_.form
    )


@pytest.mark.parametrize("make", [ck.LMNN, ck.CKLMNN, ck.CKProduct])
def test_a_warm_start_begins_where_the_last_fit_ended(make):
    learner = make(warm_start=True, random_state=0).fit(X, Y)
    ended = learner.loss_
    assert learner.fit(X, Y).loss_curve_[0] == pytest.approx(ended, rel=1e-6)


def test_blocks_and_batches_come_near_the_exact_fit():
    rows, labels = make_classification(
        5000, 12, n_informative=4, n_redundant=0, n_classes=4, random_state=1
    )
    train = rows[:3000], labels[:3000]
    online = ck.CKLMNN()
    for at in range(0, 3000, 500):
        online.partial_fit(rows[at : at + 500], labels[at : at + 500])
    learners = [
        ck.StandardizedEuclidean().fit(*train),
        ck.CKLMNN(search="exact").fit(*train),
        ck.CKLMNN(search=750, random_state=0).fit(*train),
        online,
    ]
    euclidean, exact, *others = (accuracy(m, rows, labels, 3000) for m in learners)
    assert exact > euclidean + 0.05
    assert min(others) > exact - 0.02


def test_triplet_weights_count_as_repeats():
    triplets = np.random.default_rng(0).integers(len(X), size=(200, 3))
    weights = 1 + np.arange(200) % 3
    weighted = ck.LMNN().fit_triplets(triplets, X, sample_weight=weights)
    repeated = ck.LMNN().fit_triplets(np.repeat(triplets, weights, axis=0), X)
    assert weighted.loss_curve_[0] == pytest.approx(repeated.loss_curve_[0])
    assert weighted.loss_ == pytest.approx(repeated.loss_, rel=1e-2)


def test_a_loss_that_names_a_missing_row_is_refused():
    class Careless(ck.MetricLearner):
        def make_loss(self):
            return self

        def select(self, scene):
            yield ck.Terms(np.array([0]), np.array([10**6]), lambda d: (d.sum(), d))

    with pytest.raises(ValueError, match="outside the range"):
        Careless().fit(X, Y)


@pytest.mark.parametrize("seed", range(3))
def test_one_column_of_overlapping_classes_keeps_its_scale(seed):
    rng = np.random.default_rng(seed)
    area = rng.uniform(30, 200, (90, 1))
    dear = area[:, 0] + 40 * rng.normal(size=90) > 110
    learner = ck.LMNN().fit(area, dear)
    at_zero = 3 * 2 * dear.sum() * (~dear).sum()  # every hinge is at its margin
    assert learner.loss_ < 0.5 * at_zero
