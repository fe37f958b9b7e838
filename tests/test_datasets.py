"""The paper's data sets load by name. OpenML is always a mock here."""

from types import SimpleNamespace
from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from ck_metric import datasets

SIZES = {
    "iris": (150, 4, 3),
    "wine": (178, 13, 3),
    "sonar": (208, 60, 2),
    "vowel": (528, 10, 11),
    "balance": (625, 4, 3),
    "segmentation": (2310, 19, 7),
    "letter": (20_000, 16, 26),
}


@pytest.fixture(autouse=True)
def openml(monkeypatch, tmp_path):
    data = pd.DataFrame(np.arange(768 * 8).reshape(768, 8), columns=list("abcdefgh"))
    target = pd.Series(["tested_negative", "tested_positive"] * 384, dtype="category")
    fetch = Mock(return_value=SimpleNamespace(data=data, target=target))
    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    monkeypatch.delenv("CK_METRIC_DATA", raising=False)
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "downloads"))
    return fetch


@pytest.mark.parametrize("name", datasets.BUNDLED)
def test_bundled_sets_have_the_sizes_of_table_1(name):
    X, y = datasets.load(name)
    assert (*X.shape, len(set(y))) == SIZES[name]
    assert X.dtype == np.float64 and X.flags.c_contiguous and X.flags.writeable
    assert y.dtype.kind == "U" and np.isfinite(X).all()


def test_wine_equals_scikit_learns_copy():
    X, y = datasets.load("wine", as_frame=True)
    assert np.array_equal(X, load_wine().data)
    assert X.columns[0] == "alcohol" and y.name == "label"


def test_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match=r"'leter'.*letter"):
        datasets.load("leter")


def test_pima_comes_from_openml_without_a_folder(openml):
    X, y = datasets.load("pima")
    assert openml.call_args.kwargs["data_id"] == 37
    assert X[1, 0] == 8 and list(y[:2]) == ["neg", "pos"]
    assert np.array_equal(datasets.load("pima")[0], X) and openml.call_count == 1


@pytest.mark.parametrize("place", ["pima.csv", "uci/pima.csv"])
def test_pima_prefers_the_folder(openml, tmp_path, monkeypatch, place):
    (tmp_path / "uci").mkdir()
    (tmp_path / place).write_text("a,b,c,d,e,f,g,h,label\n" + ("7," * 8 + "x\n") * 768)
    assert (datasets.load("pima", tmp_path)[0] == 7).all()
    monkeypatch.setenv("CK_METRIC_DATA", str(tmp_path))
    assert (datasets.load("pima")[0] == 7).all()
    openml.assert_not_called()


def test_another_file_named_pima_is_refused(tmp_path):
    (tmp_path / "pima.csv").write_text("a,label\n1,x\n")
    with pytest.raises(ValueError, match="768 rows"):
        datasets.load("pima", tmp_path)


def test_pima_offline_says_how_to_get_it(openml):
    openml.side_effect = URLError("no route")
    with pytest.raises(FileNotFoundError, match="CK_METRIC_DATA"):
        datasets.load("pima")
