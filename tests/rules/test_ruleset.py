import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from rulelens import Case, Condition, Rule, RulelensError, RuleSet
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


def test_many_rows_go_through_in_pieces():
    assert RULES.predict(np.tile(FEATURES, (5000, 1))).tolist() == [0, 1, 0, 0] * 5000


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
