"""The benchmarks' verdicts, time limit and results file. Nothing here is timed."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import __main__ as command
from benchmarks.harness import Bench, Fit
from benchmarks.jobs import figure, speed
from benchmarks.report import describe
from benchmarks.tasks import versions


@pytest.mark.parametrize(
    ("value", "target", "verdict"),
    [
        (5, {"least": 5}, "met"),
        (4.999, {"least": 5}, "missed"),
        (-0.1, {"least": 0}, "missed"),
        (601, {"most": 600}, "missed"),
        (599, {"most": 600}, "met"),
        (1, {}, ""),
        (math.nan, {"least": 0}, ""),
    ],
)
def test_verdicts(value, target, verdict):
    record = json.dumps(figure("what", value, "×", **target), allow_nan=False)
    assert describe(json.loads(record))[3] == verdict


def test_a_stopped_peer_gives_a_lower_bound(tmp_path):
    bench = Bench(tmp_path, 1, peers=Path(sys.prefix), timeout=0.001)
    split = bench.save(*[np.zeros((3, 2)), np.zeros(3)] * 2)
    peer = bench.fit("PyLMNN", split)
    assert bench.fit("PyLMNN", split) is peer
    what, *_, detail = describe(speed("LMNN", Fit([1.0], [90.0]), "PyLMNN", peer, 5))
    assert what.endswith("at least") and "stopped" in detail


def test_a_task_may_be_a_function(tmp_path):
    assert Bench(tmp_path, 1).run(versions, names=["numpy"])["numpy"] == np.__version__


def test_no_job_hides_another_of_the_same_name():
    modules = [m for name, m in sys.modules.items() if "benchmarks.jobs" in name]
    assert sum(len(module.JOBS) for module in modules) == len(command.JOBS)


def test_jobs_merge_into_one_file_and_a_broken_one_fails(tmp_path, monkeypatch):
    def broken(bench):
        yield figure("half done", 1, "×")
        bench.run("no_such_task")

    out = tmp_path / "results.json"
    out.write_text(json.dumps({"letter": "old", "small": "old", "nca": "old"}))
    monkeypatch.setitem(command.JOBS, "small", broken)
    monkeypatch.setitem(
        command.JOBS, "nca", lambda bench: [figure("new", 2, "×", least=3)]
    )
    monkeypatch.setattr(sys, "argv", ["", "small", "nca", "--out", str(out)])
    assert command.main() == 1
    results = json.loads(out.read_text())
    assert results["letter"] == results["small"] == "old"
    assert results["nca"]["figures"][0]["met"] is False
    assert "numba" in results["nca"]["setting"]["versions"]
