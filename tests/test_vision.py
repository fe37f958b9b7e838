"""Descriptors, the attribute ranker and the loaders of OSR and PubFig."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from ck_metric import vision

FOLDER = Path(os.environ.get("CK_METRIC_DATA", ""), "attributes")
needs_data = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="CK_METRIC_DATA names no folder with OSR and PubFig"
)


@needs_data
def test_ranker_gives_the_authors_pubfig_scores():
    data = vision.read_data_mat(FOLDER / "pubfig_data.mat")
    used = data.used_for_training
    ranker = vision.RelativeAttributes(data.ordering)
    scores = ranker.fit(data.features[used], data.labels[used]).transform(data.features)
    assert list(ranker.get_feature_names_out()) == data.attributes
    assert scores.shape == (772, 11)
    for ours, theirs in zip(scores.T, data.scores.T, strict=True):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.99


@needs_data
def test_data_mat_agrees_with_the_tables():
    data, table = vision.load_attributes("pubfig"), pd.read_csv(FOLDER / "pubfig.csv")
    assert not data.recomputed and data.features.shape == (772, 542)
    assert list(data.labels) == list(table["label"])
    np.testing.assert_allclose(data.scores, table[data.attributes])


@needs_data
def test_gist_of_thumbnails_is_near_that_of_the_full_images():
    stored = np.load(FOLDER / "osr_features_recomputed.npz")
    full = stored["features"][::300]
    ours = list(map(vision.gist, vision.load_thumbnails(stored["image"][::300])))
    coarse = slice(256, None)  # a thumbnail has lost the two finest scales
    for a, b in zip(ours, full, strict=True):
        assert np.linalg.norm((a - b)[coarse]) < 0.1 * np.linalg.norm(b[coarse])


@pytest.mark.parametrize("describe", [vision.gist, vision.lab_histogram])
def test_every_form_of_an_image_has_one_descriptor(describe, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(30, 50, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "image.png")
    with_alpha = np.dstack([pixels, np.full((30, 50), 255, np.uint8)])
    deep = pixels.astype(np.uint16) * 257
    for form in (tmp_path / "image.png", pixels / 255, with_alpha, deep):
        np.testing.assert_allclose(describe(form), describe(pixels), atol=1e-6)
    grey = pixels[:, :, 0]
    np.testing.assert_allclose(describe(grey), describe(np.dstack([grey] * 3)))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros(9), "shape"),
        (np.zeros((2, 8, 8, 3)), "shape"),
        (np.zeros((0, 8)), "shape"),
        (np.full((8, 8), 200.0), "from 0 to 1;"),
        (np.full((8, 8), np.nan), "nan"),
    ],
)
def test_a_bad_image_is_refused(image, message):
    with pytest.raises(ValueError, match=message):
        vision.gist(image)


@parametrize_with_checks([vision.RelativeAttributes()])
def test_ranker_is_a_scikit_learn_transformer(estimator, check):
    check(estimator)


def test_ranker_names_what_it_cannot_order():
    X, y = np.random.default_rng(0).normal(size=(9, 4)), list("abc") * 3
    with pytest.raises(ValueError, match="class 'c'"):
        vision.RelativeAttributes({"tall": {"a": 1, "b": 2}}).fit(X, y)
    with pytest.raises(ValueError, match="'tall' has nothing to order"):
        vision.RelativeAttributes({"tall": dict.fromkeys("abc", 1)}).fit(X, y)
    with pytest.raises(ValueError, match="needs an ordering"):
        vision.RelativeAttributes().fit(X, y)
    with pytest.warns(ConvergenceWarning):
        vision.RelativeAttributes(max_iter=1).fit(X, np.arange(9))


def test_a_foreign_or_damaged_data_mat_is_refused(tmp_path):
    path = tmp_path / "data.mat"
    savemat(path, {"feat": np.eye(30)})
    whole = path.read_bytes()
    for content in (whole, whole[:500], b"", b"not a MATLAB file" * 20):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a relative-attributes"):
            vision.read_data_mat(path)


def test_recomputed_scores_are_marked(tmp_path):
    for name, recomputed in [("osr_recomputed.csv", True), ("osr.csv", False)]:
        (tmp_path / name).write_text("image,open,label\na.jpg,0.5,NA\n")
        data = vision.load_attributes("osr", tmp_path)
        assert (data.recomputed, list(data.labels)) == (recomputed, ["NA"])
