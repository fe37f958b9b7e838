"""Verification: thresholds, labels, and every kind of learner."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_score

import ck_metric as ck

FRAME, Y = ck.datasets.load("wine", as_frame=True)
X, Y = np.asarray(FRAME), np.asarray(Y)
INDICES = np.random.default_rng(0).integers(len(X), size=(400, 2))
INDICES = INDICES[np.not_equal(*INDICES.T)]
PAIRS, SIMILAR = X[INDICES], np.equal(*Y[INDICES].T)


@pytest.mark.parametrize("names", [(-1, 1), (0, 1), (False, True)])
def test_predictions_use_the_given_labels(names):
    y = np.array(names)[SIMILAR.astype(int)]
    predicted = ck.CKPairClassifier(ck.MMC()).fit(PAIRS, y).predict(PAIRS)
    assert predicted.dtype == y.dtype and np.mean(predicted == y) > 0.9


@pytest.mark.parametrize("rate", [0, 0.3, 0.77, 0.9, 1])
def test_a_requested_rate_is_met_despite_ties(rate):
    pairs = np.round(PAIRS[:, :, :2])
    model = ck.CKPairClassifier("euclidean").fit(pairs, SIMILAR)
    model.calibrate_threshold(pairs, SIMILAR, "max_tpr", rate)
    assert np.mean(~model.predict(pairs[~SIMILAR])) >= rate
    model.calibrate_threshold(pairs, SIMILAR, "max_tnr", rate)
    assert np.mean(model.predict(pairs[SIMILAR])) >= rate


@pytest.mark.parametrize("kind", [ck.MMC, ck.CKLMNN, ck.GBLMNN])
def test_a_frozen_learner_keeps_its_metric(kind, tmp_path):
    learner = kind().fit(X, Y)
    before = learner.pair_distance(PAIRS)
    model = ck.CKPairClassifier(FrozenEstimator(learner))
    assert cross_val_score(model, PAIRS, SIMILAR, cv=2).min() > 0.9
    ck.save(model.fit(PAIRS, SIMILAR), tmp_path / "model")
    loaded = ck.load(tmp_path / "model")
    assert np.array_equal(loaded.decision_function(PAIRS), model.threshold_ - before)


def test_a_learner_that_needs_classes_must_be_fitted_first():
    with pytest.raises(ValueError, match="FrozenEstimator"):
        ck.CKPairClassifier(ck.CKLMNN()).fit(PAIRS, SIMILAR)
    for learner in (ck.CKLMNN().fit(X, Y), ck.StandardizedEuclidean()):
        assert (
            ck.CKPairClassifier(learner).fit(PAIRS, SIMILAR).score(PAIRS, SIMILAR) > 0.8
        )


@pytest.mark.filterwarnings("error")
def test_indices_stand_for_rows():
    model = ck.CKPairClassifier(ck.MMC()).fit(INDICES, SIMILAR, X=FRAME)
    by_index = model.decision_function(INDICES, X=FRAME)
    assert np.allclose(by_index, model.decision_function(PAIRS))
    stored = ck.CKPairClassifier(ck.MMC(), preprocessor=X)
    assert cross_val_score(stored, INDICES, SIMILAR, cv=2).min() > 0.9


@pytest.mark.parametrize("learner", ["euclidean", ck.MMC()])
def test_a_callable_preprocessor_gets_each_key_once(learner):
    asked = []

    def rows_of(names):
        asked.append(len(names))
        return [X[int(name[4:])] for name in names]

    names = np.char.add("wine", INDICES.astype(str))
    model = ck.CKPairClassifier(learner, preprocessor=rows_of).fit(names, SIMILAR)
    assert asked == [len(np.unique(INDICES))]
    assert np.allclose(model.predict_proba(names), model.predict_proba(PAIRS))
    with pytest.raises(ValueError, match="a row for each"):
        model.set_params(preprocessor=lambda names: X).predict(names[:2])


def test_index_pairs_into_a_raw_table():
    table = FRAME.iloc[:, :2].assign(kind=np.char.add("k", Y.astype(str)))
    table.iloc[3, 0] = np.nan
    model = ck.CKPairClassifier(ck.MMC(), preprocessor=table).fit(INDICES, SIMILAR)
    assert model.score(INDICES, SIMILAR) > 0.99


@pytest.mark.parametrize("share", [0.5, 0.03])
def test_probabilities_hold_on_new_pairs_and_agree_with_predict(share):
    rng = np.random.default_rng(0)
    similar = rng.random(20_000) < share
    pairs = rng.normal(size=(20_000, 2, 3)) * np.where(similar, 0.5, 1)[:, None, None]
    model = ck.CKPairClassifier("euclidean").fit(pairs[::2], similar[::2])
    both, truth = model.predict_proba(pairs[1::2]), similar[1::2]
    assert np.allclose(both.sum(axis=1), 1)
    assert np.array_equal(both.argmax(axis=1), model.predict(pairs[1::2]))
    for fifth in np.array_split(both[:, 1].argsort(), 5):
        said = both[fifth, 1].mean()  # both it and the truth are sampled
        assert abs(said - truth[fifth].mean()) < 3 * np.sqrt(2 * said / len(fifth))


def test_a_threshold_by_hand_and_probabilities_survive_saving(tmp_path):
    model = ck.CKPairClassifier("euclidean").fit(PAIRS, SIMILAR).set_threshold(50)
    ck.save(model, tmp_path / "model")
    loaded = ck.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(PAIRS), model.pair_distance(PAIRS) < 50)
    assert np.array_equal(loaded.predict_proba(PAIRS), model.predict_proba(PAIRS))


def test_weights_move_the_threshold():
    model = ck.CKPairClassifier("euclidean")
    plain = model.fit(PAIRS, SIMILAR).threshold_
    assert model.fit(PAIRS, SIMILAR, sample_weight=1 + 9 * SIMILAR).threshold_ > plain


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"strategy": "max_tpr"}, SIMILAR, "min_rate"),
        ({"strategy": "best"}, SIMILAR, "strategy"),
        ({"learner": "cosine"}, SIMILAR, "learner"),
        ({}, SIMILAR + 1, "Pair labels"),
        ({}, np.ones(len(PAIRS)), "0 dissimilar"),
    ],
)
def test_bad_requests_are_refused(settings, y, message):
    with pytest.raises(ValueError, match=message):
        ck.CKPairClassifier(**settings).fit(PAIRS, y)
