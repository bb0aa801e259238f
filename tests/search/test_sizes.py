"""The limit on the size, and the choice of a method and a size."""

import numpy as np
import pytest

import rulelens
from rulelens.options import Options
from rulelens.rules.model import Otherwise
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import ALONE, Workers
from rulelens.search import streamed
from rulelens.search.methods import choose_rules, find_rules
from rulelens.search.problem import Problem
from tests import worlds, zoo

X, NEW = zoo.rows(2000, 8), zoo.rows(4000, 8, seed=1)


def either(x):
    return ((x[:, 0] > 0) & (x[:, 1] < 0.5) | (x[:, 2] > 0.5) & (x[:, 3] > 0)).astype(int)


def summed(x):
    return (x.sum(1) > 0).astype(int)


def fidelity(found, truth, x=NEW):
    return (found.model.predict(found.rules, x) == truth(x)).mean()


def size_of(rules):
    return sum(max(1, -(-len(c.categories) // 3)) for rule in rules for c in rule.conditions)


def test_two_classes_get_the_rules_of_the_simpler_one_and_an_else():
    found = find_rules(Problem(X, either(X)), Options(size=4), ALONE)
    assert found.model == Otherwise(0) and size_of(found.rules) == 4
    assert fidelity(found, either) > 0.99


def test_a_size_is_optimised_for_and_not_just_cut_to():
    y = X[:, :4].argmax(1)
    sized = rulelens.RuleClassifier(size=16).fit(X, y)
    cut = rulelens.RuleClassifier(max_rules=8, max_conditions=2).fit(X, y)
    assert size_of(sized.rules_) <= 16
    assert sized.score(NEW, NEW[:, :4].argmax(1)) > cut.score(NEW, NEW[:, :4].argmax(1))


@pytest.mark.parametrize("method", ["compact", "points"])
@pytest.mark.parametrize("seed", range(6))
def test_every_limit_holds_on_small_tables_with_categories_and_gaps(method, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(int(rng.integers(20, 400)), 4))
    x[:, :2] = rng.integers(14, size=(len(x), 2))
    y = (rng.random(14)[x[:, 0].astype(int)] * 2 + x[:, 2] + x[:, 1] % 2).clip(0, 1 + seed % 3)
    x[rng.random(x.shape) < 0.1] = np.nan
    size, rules, longest = rng.integers(1, [12, 6, 4]).tolist()
    problem = Problem(x, y.astype(int), categorical={0: 14, 1: 12})
    found = choose_rules(
        problem, Options("compact", rules, longest, size=size), ALONE, method=method
    )
    for own in (found, *found.alternatives):
        assert size_of(own.rules) <= own.options.size and 0 < len(own.rules) <= rules
        assert max(len(rule.conditions) for rule in own.rules) <= longest
    assert found.options.size == size


def test_a_sum_gets_points_and_other_sizes_are_shown():
    found = choose_rules(Problem(X, summed(X)), Options(size=12), ALONE)
    half, double = found.alternatives
    assert found.options.method == "points"
    assert [size_of(own.rules) for own in (half, found, double)] == [6, 12, 24]
    assert fidelity(half, summed) < fidelity(found, summed) < fidelity(double, summed)


def test_a_long_conjunction_gets_a_rule_and_no_more_room_than_it_needs():
    def truth(x):
        return (x[:, :5] > -1).all(1).astype(int)

    found = choose_rules(Problem(X, truth(X)), Options(), ALONE)
    assert size_of(found.rules) == 5 and fidelity(found, truth) > 0.99


def test_among_many_features_one_exact_threshold_needs_no_mending():
    x = zoo.rows(400, 300)
    found = choose_rules(Problem(x, y := (x[:, 7] > 0.55).astype(int)), Options(), ALONE)
    assert size_of(found.rules) == 1 and (found.model.predict(found.rules, x) == y).all()


def test_a_line_that_fits_only_mixed_samples_is_left_out():
    x, real = X[:400], (X[:400, 0] > 0).astype(int)
    mixed, options = real | (x[:, 1] > 1), Options(size=2)
    assert choose_rules(Problem(x, mixed), options, ALONE, method="compact").size == 2
    found = choose_rules(Problem(x, mixed, unmixed=(x, real)), options, ALONE, method="compact")
    assert found.size == 1 and (found.model.predict(found.rules, x) == real).mean() > 0.98


def test_no_line_repeats_another():
    page = rulelens.describe(worlds.corner_cnn(), worlds.corners(400), method="points", size=3)
    lines = [rule.conditions for rule in page.rules]
    assert len(set(lines)) == len(lines) and page.scores.fidelity == 1


@pytest.mark.parametrize("size", [1, 2, 3])
def test_three_classes_in_very_little_room_still_get_two_of_them_right(size):
    x, y = X[:600], np.digitize(X[:600, 0], [-0.43, 0.43])
    found = rulelens.describe(
        lambda rows: np.digitize(rows[:, 0], [-0.43, 0.43]), x, method="compact", size=size
    )
    assert size_of(found.rules) <= size and (found.decide(x).classes == y).mean() > 0.6
    assert "If none does" in str(found)


def test_the_one_class_with_rules_need_not_be_a_common_one():
    y = np.digitize(X[:, :3].sum(1), [-1.4, 0, 1.4])
    found = find_rules(Problem(X, y), Options(size=2), ALONE)
    assert (found.model.predict(found.rules, X) == y).mean() > np.bincount(y).max() / len(y) + 0.05


def test_the_size_grows_while_fidelity_pays():
    found = choose_rules(Problem(X, summed(X)), Options(), ALONE)
    assert 20 <= size_of(found.rules) <= 40 and fidelity(found, summed) > 0.88


def test_a_page_does_not_depend_on_the_number_of_threads():
    problem = Problem(X[:600], X[:600, :6].argmax(1))
    one, three = (choose_rules(problem, Options(size=12), Workers(n)) for n in (1, 3))
    assert one == three


@pytest.mark.parametrize("method", ["compact", "points", None])
def test_the_size_holds_with_no_time_at_all(method):
    found = choose_rules(Problem(X, summed(X)), Options(size=3), ALONE, Deadline(0), method=method)
    assert found.rules and size_of(found.rules) <= 3


@pytest.mark.parametrize("method", ["compact", "points"])
def test_streamed_samples(monkeypatch, method):
    monkeypatch.setattr(streamed, "MOST_FLOATS", 0)
    monkeypatch.setattr(streamed, "KEPT_FLOATS", 0)
    fitted = rulelens.RuleClassifier(method, size=4).fit(NEW, either(NEW))
    assert size_of(fitted.rules_) == 4 and fitted.score(X, either(X)) > 0.99


@pytest.mark.parametrize("options", [{"size": 0}, {"size": 2.5}, {"size": 9, "method": "dimlp"}])
def test_a_size_that_cannot_be_kept_is_refused(options):
    with pytest.raises(rulelens.RulelensError, match="size"):
        Options(**options)
