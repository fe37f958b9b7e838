"""Fits survive threads, processes, fork, a read-only install and Ctrl-C."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from every_learner import EVERY, LABELS, SUPERVISED, WINE, distances, make
from joblib import Parallel, delayed

import ck_metric as ck

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def fitted(name):
    return distances(make(name, n_jobs=2, max_iter=5).fit(WINE, LABELS), WINE)


@pytest.fixture(scope="module")
def expected():
    return [fitted(name) for name in EVERY]


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_fits_under_joblib(backend, expected):
    found = Parallel(2, backend=backend, timeout=120)(map(delayed(fitted), EVERY))
    assert all(map(np.array_equal, found, expected))


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_after_a_fork_from_a_process_that_has_fitted(expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.map_async(fitted, EVERY).get(timeout=120)
    assert all(map(np.array_equal, found, expected))


def test_an_install_with_nowhere_to_cache(tmp_path):
    # Files in place of the cache folders stop even root, whom permissions do not.
    package = tmp_path / "ck_metric"
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ck.__file__).parent, package, ignore=skip)
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    nowhere = str(package / "__pycache__" / "below")
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], nowhere)
    script = (
        "import ck_metric as ck; X, y = ck.datasets.load('iris'); "
        f"[getattr(ck, name) for name in {EVERY}]; "
        "print(ck.__file__, ck.GeneralizedMahalanobis().fit_transform(X).shape)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | places,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.stdout.strip() == f"{package / '__init__.py'} (150, 5)", run.stderr
    assert not list(tmp_path.rglob("*.nbi"))


@posix_only
@pytest.mark.parametrize("name", SUPERVISED)
def test_ctrl_c_ends_a_long_fit_and_its_threads(name, expected):
    X, y = ck.datasets.load("letter")
    learner = make(name, n_jobs=2, max_iter=10**6, tol=0)
    before = set(threading.enumerate())
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            for _ in range(100):  # in case a fit is over before the signal
                learner.fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert set(threading.enumerate()) <= before
    assert np.array_equal(fitted(name), expected[EVERY.index(name)])
