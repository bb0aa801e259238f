"""Two classes give many threads something to do."""

import threading

from rulelens.options import Options
from rulelens.runtime.workers import ALONE, Helpers, Workers
from rulelens.search.compact import sizing
from rulelens.search.methods import choose_rules
from rulelens.search.problem import Problem
from tests import zoo

# Only a test that fails waits so long.
SECONDS = 60


def test_a_page_of_rules_for_two_classes_runs_nine_searches_at_once(monkeypatch):
    x = zoo.rows(300)
    problem, options = Problem(x, (x.sum(1) > 0).astype(int)), Options(size=4)
    alone = choose_rules(problem, options, ALONE, method="compact")
    meeting, best = threading.Barrier(9, timeout=SECONDS), sizing.Sizer.best
    monkeypatch.setattr(sizing.Sizer, "best", lambda self: (meeting.wait(), best(self))[1])
    assert choose_rules(problem, options, Workers(12), method="compact") == alone


def test_idle_threads_take_parts_of_a_job_and_busy_ones_are_not_waited_for():
    def together(meeting, part):
        meeting.wait()
        return part

    def job(count):
        meeting = threading.Barrier(count, timeout=SECONDS)
        return Helpers.sharing(meeting).map(together, range(4))

    assert Workers(4).map(job, [4]) == [[0, 1, 2, 3]]
    assert Workers(2).map(job, [1] * 5) == ALONE.map(job, [1] * 5) == [[0, 1, 2, 3]] * 5
