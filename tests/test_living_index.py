"""Adding and removing rows, and a faiss index in a forked child."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ck_metric as ck

ROWS, QUERIES = np.split(np.random.default_rng(0).uniform(-1, 1, (2900, 4)), [2800])
ELLIPTIC = ck.CayleyKleinMetric(np.eye(4), np.zeros(4), 2.0)
HYPERBOLIC = ck.CayleyKleinMetric(np.eye(4), np.zeros(4), -0.2)


def copies(model, folder):
    ck.save(model, folder / "model")
    return model, ck.load(folder / "model"), pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(
    ("metric", "form"),
    [(None, np.array), (HYPERBOLIC, np.array), (ELLIPTIC, sparse.csr_matrix)],
)
def test_any_changes_give_the_answers_of_a_new_index(metric, form, tmp_path):
    rng, rows = np.random.default_rng(1), ROWS[:200]
    model = ck.CKNeighbors(metric, radius=0.4).fit(form(rows))
    for step, count in enumerate([1, 9, 3, 60, 2, 4]):
        new = ROWS[300 * (step + 1) :][:count]
        assert model.add(form(new) if step % 2 else new) is model
        rows = np.vstack([rows, new])
        gone = [[], [-1, -3], [], [], [0, 7, 7, -1], []][step]
        if gone:
            model.remove(np.array(gone) % len(rows))
            rows = np.delete(rows, gone, axis=0)
        fresh = ck.CKNeighbors(metric, radius=0.4).fit(rows)
        queries = rng.permutation(QUERIES)[:20] if step % 2 else None
        for copy in copies(model, tmp_path):
            assert copy.n_samples_fit_ == len(rows)
            assert np.array_equal(sparse.csr_array(copy.rows_).toarray(), rows)
            assert np.allclose(copy.kneighbors(queries), fresh.kneighbors(queries))
            ours, theirs = (m.radius_neighbors_graph(queries) for m in (copy, fresh))
            assert np.array_equal(ours.indices, theirs.indices)


def test_added_rows_are_copied_and_lose_ties():
    new = ROWS[:2].copy()
    model = ck.CKNeighbors(n_neighbors=2).fit(ROWS[:50]).add(new)
    new[:] = 9
    assert model.kneighbors(ROWS[:2])[1].tolist() == [[0, 50], [1, 51]]
    assert model.kneighbors(ROWS[:1], 52)[1].max() == 51
    assert model.remove(np.arange(52) < 50).kneighbors(ROWS[1:2])[1].tolist() == [
        [1, 0]
    ]


@pytest.mark.parametrize("algorithm", ["ivf", "hnsw"])
def test_faiss_finds_new_rows_and_never_removed_ones(algorithm, tmp_path):
    pytest.importorskip("faiss")
    model = ck.CKNeighbors(ELLIPTIC, 10, algorithm, n_jobs=1).fit(ROWS[:2500])
    built = model._approximate.index
    far = 4 + ROWS[2500:2600] / 100  # a new class, beyond all that faiss was trained on
    rows = np.vstack([ROWS[:2500], far])
    gone = np.flatnonzero(rows[:, 0] < -0.7)
    model.add(far).remove(gone).remove([5])
    assert model._approximate.index is built
    rows = np.delete(np.delete(rows, gone, axis=0), 5, axis=0)
    queries = np.vstack([QUERIES, far[:30]])
    truth = ck.CKNeighbors(ELLIPTIC, 10).fit(rows).kneighbors(queries)[1]
    for copy in copies(model, tmp_path):
        distances, found = copy.kneighbors(queries)
        assert np.array_equal(found, model.kneighbors(queries)[1])
        assert np.allclose(
            distances[:, 9], ELLIPTIC.distance(queries, rows[found[:, 9]])
        )
        assert (found[:, :, None] == truth[:, None]).sum() > 0.95 * truth.size
        assert np.array_equal(found[100:], truth[100:])
    assert model.add(ROWS[2500:])._approximate.index.ntotal == len(rows) + 300
    assert model.remove(range(1500)).recall_ == 1  # too few are left for faiss


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("add", pd.DataFrame(ROWS[:3], columns=list("abdc")), "order"),
        ("add", pd.DataFrame([[0, 0, 0, np.nan]], columns=list("abcd")), "NaN"),
        ("add", pd.DataFrame([[0] * 4, [9] * 4], columns=list("abcd")), "row 1 lies"),
        ("remove", [3, 52], "52"),
        ("remove", [-1], "-1"),
        ("remove", [1.5], "integers"),
        ("remove", [True, False], "integers"),
        ("remove", range(52), "all 52"),
    ],
)
def test_a_failed_call_changes_nothing(method, argument, message):
    table = pd.DataFrame(ROWS[:52], columns=list("abcd"))
    model = ck.CKNeighbors(HYPERBOLIC).fit(table[:50]).add(table[50:])
    before = model.kneighbors()
    with pytest.raises((ValueError, IndexError), match=message):
        getattr(model, method)(argument)
    assert np.array_equal(model.kneighbors(), before)


FORK = """
import os, signal, numpy as np, ck_metric as ck
rows = np.random.default_rng(0).normal(size=(2100, 4))
models = [ck.CKNeighbors(None, 5, a, n_jobs=2).fit(rows) for a in ("ivf", "hnsw")]
found = [model.kneighbors(rows)[1] for model in models]
if os.fork() == 0:
    signal.alarm(60)
    same = all((m.kneighbors(rows)[1] == f).all() for m, f in zip(models, found))
    os._exit(not (same and all(model.fit(rows).recall_ > 0.9 for model in models)))
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_faiss_works_in_a_forked_child():
    pytest.importorskip("faiss")
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", FORK], env=environment, check=True)
