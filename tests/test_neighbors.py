"""CKNeighbors against the full distance matrix, in every geometry."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KDTree, NearestNeighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

from ck_metric.geometry.metric import CayleyKleinMetric
from ck_metric.geometry.product import ProductMetric
from ck_metric.neighbors import ranking
from ck_metric.neighbors.index import CKNeighbors

RNG = np.random.default_rng(0)
ROWS, QUERIES = RNG.uniform(-1, 1, (700, 4)), RNG.uniform(-1, 1, (90, 4))
A = np.eye(4) + 0.1 * RNG.normal(size=(4, 4))


def curved(curvature, fold=False):
    return CayleyKleinMetric(A, np.full(4, 0.05), curvature, fold)


METRICS = {
    "euclidean": None,
    "flat": curved(0),
    "nearly flat": curved(1e-16, fold=True),
    "elliptic": curved(20),
    "folded": curved(20, fold=True),
    "hyperbolic": curved(-0.18),
    "drawn inside": curved(-0.4).extended(),
    "product": ProductMetric([curved(3), curved(0)], [1, 0.3]),
    "mixed product": ProductMetric([curved(3), curved(-0.4)], [1, 2]).extended(),
}


def matrix_of(metric, queries, rows=ROWS):
    return cdist(queries, rows) if metric is None else metric.pairwise(queries, rows)


@parametrize_with_checks([CKNeighbors()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [1, 7, 699])
@pytest.mark.parametrize("name", METRICS)
def test_kneighbors_sorts_the_distance_matrix(name, count):
    neighbors = CKNeighbors(METRICS[name], count).fit(ROWS)
    cases = [(QUERIES, matrix_of(METRICS[name], QUERIES))]
    if count < 10:
        cases.append((None, matrix_of(METRICS[name], ROWS) + 1e9 * np.eye(700)))
    for queries, matrix in cases:
        distances, found = neighbors.kneighbors(queries)
        np.testing.assert_array_equal(found, np.argsort(matrix)[:, :count])
        np.testing.assert_allclose(distances, np.sort(matrix)[:, :count], rtol=1e-8)


@pytest.mark.parametrize("share", [0.0, 0.02, 0.9, None])
@pytest.mark.parametrize("name", METRICS)
def test_radius_neighbors_thresholds_the_distance_matrix(name, share, monkeypatch):
    monkeypatch.setattr(ranking, "_PAIRS_AT_ONCE", 9000)
    matrix = matrix_of(METRICS[name], QUERIES)
    radius = np.inf if share is None else 0.999 * np.quantile(matrix, share)
    neighbors = CKNeighbors(METRICS[name], radius=radius).fit(ROWS)
    distances, found = neighbors.radius_neighbors(QUERIES, sort_results=True)
    for row, lengths, indices in zip(matrix, distances, found, strict=True):
        np.testing.assert_array_equal(indices, np.argsort(row)[: (row <= radius).sum()])
        np.testing.assert_allclose(lengths, row[indices], rtol=1e-8)


@pytest.mark.parametrize("name", METRICS)
def test_copies_are_at_distance_zero_and_no_row_is_its_own_neighbor(name):
    neighbors = CKNeighbors(METRICS[name], 2).fit(np.tile(ROWS[:30], (5, 1)))
    distances, found = neighbors.kneighbors()
    assert not distances.any() and (found != np.arange(150)[:, None]).all()
    copies = neighbors.radius_neighbors(ROWS[3:4], 0, return_distance=False)
    assert copies[0].tolist() == [3, 33, 63, 93, 123]


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
@pytest.mark.parametrize("queries", [None, QUERIES], ids=["own", "new"])
def test_graphs_equal_those_of_scikit_learn(method, mode, queries):
    ours, theirs = (
        getattr(kind(radius=0.4).fit(ROWS), method)(queries, mode=mode).toarray()
        for kind in (CKNeighbors, NearestNeighbors)
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("form", [sparse.csr_matrix, pd.DataFrame, np.asfortranarray])
def test_forms_of_input_and_pickling(form):
    expected = CKNeighbors(curved(2)).fit(ROWS).kneighbors(QUERIES)
    fitted = CKNeighbors(curved(2), n_jobs=2).fit(form(ROWS))
    result = pickle.loads(pickle.dumps(fitted)).kneighbors(form(QUERIES))
    np.testing.assert_allclose(result, expected, rtol=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "kd_tree", "leaf_size": 5},
        {"algorithm": "ball_tree", "metric": "minkowski", "p": 2.0, "n_jobs": -1},
        {"algorithm": "brute", "metric": "l2", "p": 1},
        {"metric": "minkowski", "metric_params": {"w": np.arange(1.0, 5)}},
        {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 5)}},
        {"metric": "mahalanobis", "metric_params": {"VI": A @ A.T}},
        {"metric": "mahalanobis", "metric_params": {"V": A @ A.T}},
        {"n_neighbors": None, "radius": None},
    ],
)
def test_settings_mean_what_they_do_in_scikit_learn(settings):
    ours, theirs = (
        kind(**settings).fit(ROWS.tolist()).kneighbors(QUERIES.tolist(), np.int64(3))
        for kind in (CKNeighbors, NearestNeighbors)
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_a_radius_for_each_query_and_the_kind_of_graph(interface):
    with config_context(sparse_interface=interface):
        ours, theirs = (
            kind(n_jobs=1).fit(ROWS).radius_neighbors_graph(QUERIES, QUERIES[:, 0] ** 2)
            for kind in (CKNeighbors, NearestNeighbors)
        )
    assert type(ours) is type(theirs) and ours.nnz > 0 == (ours != theirs).nnz


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", METRICS)
def test_a_returned_distance_as_radius_includes_its_row(name, dtype):
    queries = QUERIES.astype(dtype)
    neighbors = CKNeighbors(METRICS[name], 4).fit(ROWS.astype(dtype))
    distances, found = neighbors.kneighbors(queries)
    for query, radius, rows in zip(queries, distances[:, -1], found, strict=True):
        (lengths,), (inside,) = neighbors.radius_neighbors(query[None], radius)
        assert inside.tolist() == sorted(rows) and lengths.max() <= radius


def test_float32_in_float32_out():
    neighbors = CKNeighbors().fit(ROWS.astype(np.float32))
    assert neighbors.kneighbors()[0].dtype == np.float32
    assert neighbors.kneighbors(QUERIES)[0].dtype == np.float64


def test_a_second_fit_replaces_the_first():
    neighbors = CKNeighbors(n_neighbors=1).fit(ROWS).fit(QUERIES)
    assert neighbors.kneighbors(QUERIES)[1].ravel().tolist() == list(range(90))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CKNeighbors("cosine").fit(ROWS), "cosine.*metric_"),
        (lambda: CKNeighbors("precomputed").fit(ROWS), "precomputed"),
        (lambda: CKNeighbors(cdist).fit(ROWS), "cdist.*not supported"),
        (lambda: CKNeighbors(p=1).fit(ROWS), "p=1"),
        (lambda: CKNeighbors("minkowski", metric_params={"p": 3}).fit(ROWS), "p=3"),
        (lambda: CKNeighbors("mahalanobis").fit(ROWS), "VI or V"),
        (lambda: CKNeighbors(curved(1), metric_params={"w": 1}).fit(ROWS), "nothing"),
        (lambda: CKNeighbors().fit(NearestNeighbors().fit(ROWS)), "NearestNeighbors"),
        (lambda: CKNeighbors().fit(KDTree(ROWS)), "KDTree"),
        (lambda: CKNeighbors().fit(ROWS).radius_neighbors(radius=[1, 2]), "each query"),
        (lambda: CKNeighbors(algorithm="octree").fit(ROWS), "algorithm"),
        (lambda: CKNeighbors(curved(1)).fit(ROWS[:, :3]), "expects 4"),
        (lambda: CKNeighbors(curved(-9)).fit(ROWS), "boundary"),
        (lambda: CKNeighbors().fit(ROWS[:5]).kneighbors(), "n_samples_fit = 5"),
        (lambda: CKNeighbors().fit(ROWS).kneighbors(n_neighbors=0), "n_neighbors"),
        (lambda: CKNeighbors().fit(ROWS).radius_neighbors(radius=-1), "radius"),
        (lambda: CKNeighbors().fit(ROWS).kneighbors_graph(mode="x"), "mode"),
        (lambda: CKNeighbors().fit(ROWS * 1e200).kneighbors(), "overflow"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_query_before_fit_is_refused():
    with pytest.raises(NotFittedError):
        CKNeighbors().kneighbors(ROWS)


def test_results_beyond_memory_are_refused():
    neighbors = CKNeighbors().fit(np.arange(1e6)[:, None])
    with pytest.raises(MemoryError, match="a few at a time"):
        neighbors.kneighbors(n_neighbors=999_999)
    with pytest.raises(MemoryError, match="a few at a time"):
        neighbors.radius_neighbors(radius=2e4)
