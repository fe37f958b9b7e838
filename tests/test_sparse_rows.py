"""Sparse rows give the answers of dense ones, and are never made dense at once."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import ck_metric as ck
from ck_metric.geometry import base
from ck_metric.neighbors import ranking

RNG = np.random.default_rng(0)
DENSE = RNG.uniform(-1, 1, (60, 5)) * (RNG.random((60, 5)) < 0.5)
DENSE[1] = DENSE[0] * (1 + 1e-7)  # so near that the step is taken before the map
A, CENTER = RNG.normal(size=(3, 5)), np.array([0, 0.1, 0, 0, -0.2])
ELLIPTIC = ck.CayleyKleinMetric(A, CENTER, 0.5)
TILTED = ck.CayleyKleinMetric(A, CENTER, -0.3, tilt=np.full(5, 0.1), draws_inside=True)


class Cubes(base.Metric):
    """The least that a subclass can be."""

    n_features, signature = 5, np.ones(5)

    def _place(self, rows, name, numbers=None):
        return np.asarray(rows) ** 3


METRICS = {
    "elliptic": ELLIPTIC,
    "tilted": TILTED,
    "product": ck.ProductMetric([ELLIPTIC, TILTED]),
    "warped": ck.WarpedMetric(ELLIPTIC, CENTER, np.arange(1, 6) / 4),
    "subclass": Cubes(),
}


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("name", METRICS)
def test_a_metric_measures_sparse_rows_as_dense_ones(name, form, monkeypatch):
    monkeypatch.setattr(base, "_DENSE_NUMBERS", 70)
    metric = METRICS[name]
    for call in [
        lambda X: metric.embed(X),
        lambda X: metric.contains(X),
        lambda X: metric.pairwise(X),
        lambda X: metric.pairwise(DENSE[:7], X),
        lambda X: metric.distance(X, DENSE[0]),
        lambda X: metric.distance_at(X, X, [0, 5], [1, 9]),
        lambda X: ck.CKNeighbors(metric).fit(X).kneighbors(X)[0],
    ]:
        np.testing.assert_allclose(call(form(DENSE)), call(DENSE), 1e-6, 1e-12)


@pytest.mark.parametrize("queries", [None, DENSE[:9] / 3, sparse.csc_array(DENSE[:9])])
def test_euclidean_search_among_sparse_rows(queries, monkeypatch):
    monkeypatch.setattr(ranking, "_SMALL_TABLE", 0)
    rows = np.vstack([DENSE, DENSE[:20]])  # with ties
    ours = ck.CKNeighbors(radius=0.5).fit(sparse.csr_matrix(rows))
    dense = ck.CKNeighbors(radius=0.5).fit(rows)
    np.testing.assert_allclose(ours.kneighbors(queries), dense.kneighbors(queries))
    graphs = [m.radius_neighbors_graph(queries, mode="distance") for m in (ours, dense)]
    assert np.array_equal(graphs[0].indices, graphs[1].indices)
    np.testing.assert_allclose(graphs[0].data, graphs[1].data)


def test_a_gap_in_sparse_rows_is_named():
    rows = DENSE.copy()
    rows[7, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in column 3, first at row 7"):
        ELLIPTIC.embed(sparse.csr_array(rows))


@pytest.mark.parametrize("curved", [False, True])
def test_wide_rows_take_little_memory(curved, tmp_path):
    rows = sparse.random_array((5000, 60_000), density=5e-4, format="csr", rng=0)
    components = np.random.default_rng(0).normal(size=(8, 60_000))
    metric = (
        ck.CayleyKleinMetric(components, rows.mean(axis=0), 0.1) if curved else None
    )
    ck.CKNeighbors(metric).fit(rows[:600]).kneighbors()  # compiles, uncounted
    tracemalloc.start()
    ck.save(ck.CKNeighbors(metric).fit(rows[50:]).add(rows[:50]), tmp_path / "model")
    distances, found = ck.load(tmp_path / "model").kneighbors(rows[:300])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found[:, 0], np.arange(-50, 250) % 5000)
    assert not distances[:, 0].any() and peak < 100e6  # dense, they are 2,400 MB
