import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from benchmarks.isolation import isolated
from tests.benchmarks import jobs


def test_only_the_timed_part_counts_towards_the_seconds_and_the_cap():
    job = partial(jobs.sleeping, before=1.1, during=0.1, after=1.1)
    outcome = isolated(job, cap=1, threads=3)
    assert (outcome.status, outcome.value) == ("done", "3")
    assert 0.1 <= outcome.seconds < 1


def test_a_capped_job_says_so_and_leaves_nothing_behind(tmp_path):
    outcome = isolated(partial(jobs.endless, note=tmp_path / "note"), cap=0.2)
    assert (outcome.status, outcome.seconds, outcome.value) == ("capped", 0.2, None)
    pid, folder = (tmp_path / "note").read_text().splitlines()
    assert not psutil.pid_exists(int(pid))
    assert not Path(folder).exists()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the peak is sampled")
def test_the_peak_is_that_of_the_timed_part():
    figures = isolated(jobs.allocating).figures()
    assert figures["added_mb"] == pytest.approx(100, abs=10)
    assert figures["peak_mb"] < 250


def test_a_failure_is_reported_with_its_cause():
    assert isolated(jobs.failing).figures() == {"status": "failed", "error": "ValueError: no rules"}
