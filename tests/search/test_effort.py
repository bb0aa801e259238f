"""More effort, and less time. The clock is a counter, so nothing here depends on speed."""

from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

import rulelens
from rulelens.runtime import deadline
from rulelens.search import synthetic
from rulelens.search.compact import polishing
from tests import zoo

X, NEW = zoo.rows(1000), zoo.rows(20_000, seed=1)


@pytest.fixture
def ticks(monkeypatch):
    """Each look at the clock takes a second."""
    counter = count()
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: next(counter)))
    return counter


@pytest.fixture(autouse=True)
def shorter(monkeypatch):
    monkeypatch.setattr(synthetic, "THOROUGH_ROWS", 60_000)
    monkeypatch.setattr(polishing, "THOROUGH", (0, 30, 30))


def test_thorough_explains_more_within_the_same_limits():
    quick, thorough = (
        rulelens.extract(zoo.mlp(), X, max_rules=12, max_conditions=4, thorough=flag)
        for flag in (False, True)
    )
    assert len(thorough.rules) <= 12 and max(len(rule.conditions) for rule in thorough.rules) <= 4
    before, after = quick.evaluate(NEW), thorough.evaluate(NEW)
    assert after.explained > before.explained + 0.02
    assert after.fidelity + after.explained > before.fidelity + before.explained


def test_thorough_rules_do_not_depend_on_the_number_of_threads():
    one, three = (
        rulelens.extract(zoo.mlp(), X, max_rules=6, thorough=True, n_jobs=jobs) for jobs in (1, 3)
    )
    assert one.rules == three.rules


@pytest.mark.parametrize("max_rules", [None, 7])
@pytest.mark.parametrize("seconds", [0.001, 300, 1500])
def test_a_budget_ends_the_search_with_a_rule_for_each_class(ticks, seconds, max_rules):
    found = rulelens.extract(
        zoo.mlp(), X, thorough=True, max_rules=max_rules, max_seconds=seconds, n_jobs=1
    )
    # Winding up takes a few more looks, but no more work.
    assert next(ticks) < seconds + 100
    assert {rule.label for rule in found.rules} == {0, 1, 2}
    # With no time, each class has only its first rule. With no budget at all, there are 42.
    assert len(found.rules) <= (3 if seconds < 1 else max_rules or 55)
    assert found.evaluate(NEW).fidelity > 0.6


def test_more_time_gives_better_rules(ticks):
    little, much = (
        rulelens.RuleClassifier(max_rules=30, max_seconds=seconds, n_jobs=1).fit(NEW, classes)
        for classes in [zoo.classes_of(zoo.mlp(), NEW)]
        for seconds in (1, 1000)
    )
    classes = zoo.classes_of(zoo.mlp(), X)
    assert much.score(X, classes) > little.score(X, classes) + 0.03


def test_a_budget_that_is_not_used_up_changes_nothing_and_is_saved(tmp_path):
    found = rulelens.extract(zoo.mlp(), X, max_seconds=1e9)
    assert found.rules == rulelens.extract(zoo.mlp(), X).rules
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").options.max_seconds == 1e9


@pytest.mark.parametrize("seconds", [0, -1, np.nan, np.inf, "5", True])
def test_a_budget_must_be_a_positive_number(seconds):
    with pytest.raises(rulelens.RulelensError, match="max_seconds must be a positive number"):
        rulelens.extract(zoo.mlp(), X, max_seconds=seconds)


def test_exact_rules_take_no_budget():
    with pytest.raises(rulelens.RulelensError, match="cannot obey"):
        rulelens.extract(zoo.mlp(), X, method="dimlp", max_seconds=5)


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_strays_get_no_rule_that_is_empty_or_that_spoils_the_rest(seed, thorough):
    x = zoo.rows(2500, 3, seed)
    y = (x[:, 0] > 0).astype(int)
    y[:3] = 2
    fitted = rulelens.RuleClassifier(thorough=thorough, max_conditions=1).fit(x, y)
    assert all(rule.training.agreed for rule in fitted.rules_)
    assert fitted.score(x, y) > 0.97
