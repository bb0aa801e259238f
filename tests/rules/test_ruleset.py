import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from rulelens import Case, Condition, Rule, RulelensError, RuleSet
from rulelens.rules.model import Vote
from rulelens.rules.rule import RuleStats, wilson_low
from rulelens.rules.scores import Observed, score, with_stats


def rule(label, support, *conditions):
    return Rule(label, tuple(Condition(*c) for c in conditions), RuleStats(1000, support, support))


RULES = RuleSet(
    (rule(0, 400, (0, "<", 1.0)), rule(1, 100, (0, ">=", 0.5), (1, ">=", 1.0))), ("a", "b"), 2
)
# Only the first fires; only the second; both; neither.
FEATURES = np.array([[0, 0], [2, 2], [0.7, 2], [2, 0]])


def test_each_prediction_says_which_case_it_is():
    decisions = RULES.decide(FEATURES)
    assert decisions.classes.tolist() == [0, 1, 0, 0]
    assert decisions.cases.tolist() == [Case.AGREE, Case.AGREE, Case.CONFLICT, Case.NONE]


conditions = st.tuples(st.integers(0, 2), st.sampled_from(["<", ">="]), st.integers(0, 3))
drawn_rules = st.builds(
    lambda label, support, tests: rule(label, support, *tests),
    st.integers(0, 2),
    st.integers(0, 1000),
    st.lists(conditions, max_size=14),
)


@given(st.lists(drawn_rules, min_size=1, max_size=8))
def test_predict_matches_a_plain_twin(rules):
    def twin(row):
        votes, fired = [0, 0, 0], set()
        for one in rules:
            failed = sum((row[c.feature] < c.threshold) != (c.op == "<") for c in one.conditions)
            root = int(10 * math.sqrt(max(one.training.support, 1)))
            votes[one.label] += root * 3 ** (12 - min(failed, 12))
            fired |= set() if failed else {one.label}
        return max(sorted(fired) or range(3), key=votes.__getitem__)

    rows = np.indices((4, 4, 4)).reshape(3, -1).T
    found = RuleSet(tuple(rules), ("a", "b", "c"), 3).predict(rows)
    assert found.tolist() == [twin(row) for row in rows.tolist()]


@pytest.mark.parametrize("model", [Vote(), Vote(near_miss=2, most_failures=15, scale=1)])
def test_numpy_gives_what_a_plain_reading_of_the_expression_does(model):
    rules = replace(random_rules(41, 5, 8, 20), model=model)
    x = np.random.default_rng(2).random((300, 8))

    def plainly(row):
        failed = [sum(not c.holds(row[c.feature]) for c in one.conditions) for one in rules]
        sums = {
            label: start
            + lead * any(failed[at] == 0 for at, _, _ in terms)
            + sum(w * factors[min(failed[at], len(factors) - 1)] for at, w, factors in terms)
            for label, terms, start, lead in model.totals(rules)
        }
        return max(sums, key=sums.get)

    assert rules.predict(x).tolist() == [plainly(row) for row in x]


@pytest.mark.parametrize("constants", [(0, 12, 10), (3, 16, 1), (4, 12, 10), (3, 12, 0)])
def test_a_vote_whose_totals_would_not_fit_is_refused(constants):
    with pytest.raises(ValueError, match="out of range"):
        Vote(*constants)


def test_many_rows_go_through_in_pieces():
    assert RULES.predict(np.tile(FEATURES, (5000, 1))).tolist() == [0, 1, 0, 0] * 5000


def random_rules(count, classes, width, longest):
    rng = np.random.default_rng(0)

    def condition():
        op = rng.choice(["<", ">=", "present"], p=[0.45, 0.45, 0.1])
        threshold = round(rng.uniform(0, 0.5) + 0.5 * (op == "<"), 1)
        return int(rng.integers(width)), str(op), threshold, (), rng.random() < 0.2

    rules = (
        rule(int(rng.integers(classes)), int(rng.integers(4)), *(condition() for _ in range(size)))
        for size in rng.integers(longest // 2, longest, count)
    )
    return RuleSet(tuple(rules), tuple(map(str, range(classes))), width)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("count", "classes", "longest"),
    [(0, 2, 4), (3, 1, 3), (40, 7, 20), (300, 200, 40), (4, 3, 600)],
)
def test_decisions_match_a_vote_on_whole_matrices(count, classes, longest, order):
    rules, rng = random_rules(count, classes, 50, longest), np.random.default_rng(1)
    x = rng.random((17_000, 50)).round(1).astype(np.float32, order=order)
    x[rng.random(x.shape) < 0.02] = np.nan
    votes, fired = np.zeros((len(x), classes), np.int64), np.zeros((len(x), classes), bool)
    for one in rules:
        failed = sum(~c.holds(x[:, c.feature]) for c in one.conditions)
        root = int(10 * math.sqrt(max(one.training.support, 1)))
        votes[:, one.label] += root * 3 ** (12 - np.minimum(failed, 12))
        fired[:, one.label] |= failed == 0
    wanted = np.where(fired.any(1), (votes * fired).argmax(1), votes.argmax(1))
    decisions = rules.decide(x)
    np.testing.assert_array_equal(decisions.fired, fired)
    np.testing.assert_array_equal(decisions.classes, wanted)
    np.testing.assert_array_equal(rules.predict(x), wanted)


def test_predict_holds_no_matrix_of_samples_and_classes():
    rules, x = random_rules(20, 1000, 4, 6), np.zeros((50_000, 4), np.float32)
    tracemalloc.start()
    rules.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 1000 / 10


def test_the_measures_on_a_worked_example():
    features = FEATURES[[0, 0, 1, 2, 3]]
    network, truth = np.array([0, 1, 1, 1, 0]), np.array([0, 0, 1, 1, 1])
    scores = score(RULES, Observed(features, network, truth), "test")
    assert (scores.fidelity, scores.coverage, scores.explained) == (0.6, 0.8, 0.4)
    assert (scores.conflicts, scores.paper_fidelity) == (0.2, 0.8)
    assert (scores.accuracy, scores.network_accuracy) == (0.6, 0.6)
    assert (scores.paper_accuracy, scores.paper_accuracy_agreed) == (0.8, 0.75)
    assert [(own.samples, own.fidelity) for own in scores.per_class] == [(2, 1), (3, 1 / 3)]


def test_statistics_order_the_rules_widest_first():
    observed = Observed(FEATURES[[1, 1, 1, 0]], np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0]))
    first, second = with_stats(RULES, observed)
    assert (first.label, first.stats, second.label) == (1, RuleStats(4, 3, 2, 1), 0)


@pytest.mark.parametrize(("right", "tried"), [(1, 1), (7, 10), (990, 1000)])
def test_the_lower_bound_is_wilsons(right, tried):
    wanted = binomtest(right, tried).proportion_ci(method="wilson").low
    assert wilson_low(right, tried) == pytest.approx(wanted, abs=1e-6)


def test_a_matrix_of_another_width_is_refused():
    with pytest.raises(RulelensError, match=r"2 columns.*\(4, 1\)"):
        RULES.predict(FEATURES[:, :1])
