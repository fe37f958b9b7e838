"""The learners on wide and sparse rows, and how soon they answer Ctrl-C."""

import signal
import time
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.harness import Bench
from benchmarks.jobs import GIB, Figures, figure
from benchmarks.tasks import Record, peak_megabytes


def _documents(length: int) -> tuple[Any, Any]:
    """Draw TF-IDF rows of 50 words: most by Zipf's law, and 3 of the class's own."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, width = np.random.default_rng(0), 60_000
    y, shares = rng.integers(10, size=length), 1 / (10 + np.arange(width))
    words = rng.choice(width, (length, 50), p=shares / shares.sum())
    own = rng.integers(width, size=(10, 400))
    words[:, :3] = own[y[:, None], rng.integers(400, size=(length, 3))]
    places = np.indices(words.shape)[0].ravel(), words.ravel()
    entries = np.ones(words.size), np.array(places, np.int32)
    return TfidfTransformer().fit_transform(
        sparse.csr_array(entries, (length, width))
    ), y


def fit_sparse(name: str, rows: int) -> Record:
    """Fit a learner and vote among 30 neighbours, or fit `LinearSVC`."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    import ck_metric as ck

    X, y = _documents(rows + 2000)
    model, start = LinearSVC(), time.perf_counter()
    if name != "LinearSVC":
        model = make_pipeline(getattr(ck, name)(), KNeighborsClassifier(30))
    accuracy = 100 * model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:])
    seconds = time.perf_counter() - start
    return {"accuracy": accuracy, "seconds": seconds, "megabytes": peak_megabytes()}


def sparse_learners(bench: Bench) -> Figures:
    """Learners on sparse rows: 5,000 synthetic documents of 60,000 columns.

    Each learner has its default settings, and is followed by a vote of 30 neighbours.
    Memory is the peak of the whole process, through `fit` and `transform`.
    """
    rows = bench.size(5000)
    peer = bench.run(fit_sparse, name="LinearSVC", rows=rows)
    for name in ("CKLMNN", "CKNCA"):
        ours = bench.run(fit_sparse, name=name, rows=rows)
        detail = f"{ours['seconds']:.3g} s"
        yield figure(f"{name}: peak memory", ours["megabytes"], "MB", detail, most=GIB)
        detail = f"{ours['accuracy']:.1f}% against {peer['accuracy']:.1f}%"
        lead = ours["accuracy"] - peer["accuracy"]
        yield figure(f"{name}: lead over LinearSVC", lead, "points", detail, least=-1)


def longest_wait(name: str, rows: int, columns: int, seconds: float) -> Record:
    """Find the longest CPU time for which a fit could not answer a signal."""
    import ck_metric as ck

    warnings.simplefilter("ignore")
    getattr(ck, name)(max_iter=2).fit(*ck.datasets.load("vowel"))  # compile first
    rng = np.random.default_rng(0)
    X, y = _documents(rows)
    if columns:
        X = rng.standard_normal((rows, columns))
        X[:, :10] += 3 * np.eye(10)[y]
    beats = [time.process_time()]

    def beat(*_: Any) -> None:
        beats.append(time.process_time())
        if beats[-1] - beats[0] > seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, beat)
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    try:
        getattr(ck, name)(n_jobs=1).fit(X, y)
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return {"seconds": float(np.diff([*beats, time.process_time()]).max())}


def interruption(bench: Bench) -> Figures:
    """How soon a fit answers Ctrl-C.

    A signal is sent every 20 ms during the first 10 s of a fit on one thread. The
    figure is the longest time between two answers.
    """
    for name, rows, columns in [
        ("CKLMNN", 5000, 0),
        ("CKLMNN", 2000, 20_000),
        ("CKLMNN", 5000, 1000),
        ("CKProduct", 300_000, 30),
        ("MMC", 5000, 1000),
        ("GBLMNN", 5000, 50),
    ]:
        task: dict[str, Any] = {
            "rows": bench.size(rows),
            "seconds": 2 if bench.smoke else 10,
        }
        wait = bench.run(longest_wait, name=name, columns=columns, **task)["seconds"]
        shape = f"{rows:,} × {columns:,}" if columns else f"{rows:,} × 60,000, sparse"
        yield figure(f"{name}, {shape}: longest wait", wait, "s", most=2)


JOBS = {"sparse_learners": sparse_learners, "interruption": interruption}
