"""Points, and the rules of one class with an ELSE, on examples that are worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

import rulelens
from rulelens import Case, Condition, Rule, RuleSet
from rulelens.extraction.saving import write_record
from rulelens.rules.feature import Feature
from rulelens.rules.model import Otherwise, Points, Vote
from rulelens.rules.rule import RuleStats
from rulelens.rules.scores import Observed, curve, score, widest_first, with_stats
from tests.rules.exports.loans import ADULT, CARD, LOANS, MARRIED, NO_INCOME, REFUSALS, ROWS

# What a model says of the five rows. The card gives grant, refuse, refuse, refuse, refuse.
OBSERVED = Observed(ROWS, np.array([1, 0, 0, 1, 0]), np.array([1, 1, 0, 1, 1]))


def test_points_add_up_and_a_tie_goes_to_the_first_class():
    # The second class's totals are 4, -4, -5, 0 and -3.
    decisions = CARD.decide(ROWS)
    assert decisions.classes.tolist() == CARD.predict(ROWS).tolist() == [1, 0, 0, 0, 0]
    assert set(decisions.cases.tolist()) == {Case.SUM}
    assert (CARD.start, CARD.otherwise, LOANS.start, LOANS[0].points) == ((0, -3), None, None, None)


@pytest.mark.parametrize("n_classes", [1, 2, 7])
def test_predict_is_the_highest_start_plus_points(n_classes):
    rng = np.random.default_rng(n_classes)
    x, start = rng.random((20_000, 6)), rng.integers(-30, -20, n_classes)
    totals, lines = np.tile(start, (len(x), 1)), []
    for _ in range(15):
        label, points = int(rng.integers(n_classes)), int(rng.integers(-9, 10))
        tested = rng.permutation(6)[: rng.integers(4)].tolist()
        lines.append(Rule(label, tuple(Condition(at, "<", 0.6) for at in tested), points=points))
        totals[:, label] += points * (x[:, tested] < 0.6).all(1)
    rules = RuleSet(tuple(lines), ("a",) * n_classes, 6, model=Points(tuple(start.tolist())))
    np.testing.assert_array_equal(rules.predict(x), totals.argmax(1))


def test_the_else_answers_where_no_rule_fires():
    decisions = REFUSALS.decide(ROWS)
    assert decisions.classes.tolist() == [1, 0, 0, 1, 1]
    assert decisions.cases.tolist() == [Case.ELSE, Case.AGREE, Case.AGREE, Case.ELSE, Case.ELSE]
    assert str(REFUSALS) == (
        "IF income is missing THEN refuse\nIF age < 25.5 THEN refuse\nELSE grant"
    )
    assert str(replace(REFUSALS, rules=())) == "ALWAYS grant"


@pytest.mark.parametrize(
    ("rules", "model"),
    [
        (CARD.rules, Vote()),
        (LOANS.rules, Points((0, 0))),
        (CARD.rules, Points((0, 0, 0))),
        (CARD.rules, Points((0, 2**70))),
        ((Rule(1, (), points=10),), Points((0, 0))),
        (LOANS.rules, Otherwise(0)),
        (REFUSALS.rules, Otherwise(0)),
        (REFUSALS.rules, Otherwise(2)),
    ],
)
def test_rules_that_do_not_fit_their_model_are_refused(rules, model):
    with pytest.raises(ValueError, match="do not fit"):
        replace(LOANS, rules=rules, model=model)


def test_a_set_of_categories_counts_one_for_every_three_names():
    sets = tuple(Condition(0, "in", categories=tuple(range(count))) for count in (1, 3, 4, 7))
    rules = (Rule(0, sets), Rule(0, (Condition(0, "missing"),)), Rule(0, ()))
    assert RuleSet(rules, ("a",), 1, {0: Feature("x", tuple("abcdefg"))}).size == 1 + 1 + 2 + 3 + 1


def test_two_classes_read_as_one_sum_with_the_bands_of_a_column_together():
    assert str(with_stats(CARD, OBSERVED)).splitlines() == [
        "Start at -3. Add the points of each line that holds.",
        "From 1 up, the answer is grant. Below that, it is refuse.",
        "  -8  income is missing",
        "  +4  age >= 30 AND status is married",
        "  -2  age < 25.5",
        "  +3  age >= 30",
    ]
    assert CARD.describe(CARD[2]) == "IF income is missing THEN -8 for grant"


def test_points_for_the_first_of_two_classes_count_against_the_second():
    rules = replace(CARD, rules=(Rule(0, (ADULT,), points=5),), model=Points((2, 6)))
    first, _, line = str(rules).splitlines()
    assert (first[:11], line) == ("Start at 4.", "  -5  age >= 30")


def test_more_classes_have_a_sum_each():
    lines = Rule(2, (MARRIED,), points=2), Rule(0, (ADULT,), points=-1)
    rules = replace(CARD, rules=lines, class_names=("7", "b", "c"), model=Points((0, 1, -1)))
    assert str(rules).split("\n\n")[1:] == [
        "For class 7, start at 0.\n  -1  age >= 30",
        "For b, start at 1.",
        "For c, start at -1.\n  +2  status is married",
    ]


def test_plain_words_stand_before_the_exact_test():
    low = Condition(0, ">=", 0.1, words="not darker than 9 images in 10")
    high = Condition(0, "<", 0.31, words="darker than 6 images in 10")
    features = {0: Feature("brightness_at_centre", noun="centre brightness")}
    rules = RuleSet((Rule(0, (high,)), Rule(0, (high, low))), ("a",), 1, features)
    assert str(rules).splitlines() == [
        "IF darker than 6 images in 10 [centre brightness < 0.31] THEN a",
        "IF not darker than 9 images in 10, and darker than 6 images in 10 "
        "[0.1 <= centre brightness < 0.31] THEN a",
    ]
    assert '"brightness_at_centre" < 0.31' in rules.to_sql()


def test_points_have_only_the_scores_that_are_true_of_a_sum():
    scores = score(CARD, OBSERVED, "test")
    assert (scores.fidelity, scores.accuracy, scores.network_accuracy) == (0.8, 0.4, 0.6)
    others = "coverage explained conflicts paper_fidelity paper_accuracy paper_accuracy_agreed"
    assert {getattr(scores, name) for name in others.split()} == {None}
    found = [(own.fidelity, own.coverage, own.explained) for own in scores.per_class]
    assert found == [(1, None, None), (0.5, None, None)]


def test_an_else_is_no_rule_that_fires():
    scores = score(REFUSALS, OBSERVED, "test")
    assert (scores.fidelity, scores.coverage, scores.explained) == (0.8, 0.4, 0.4)
    assert (scores.conflicts, scores.paper_fidelity, scores.paper_accuracy) == (0, None, None)


def test_another_class_agrees_with_negative_points():
    counted = {rule.conditions: rule.training for rule in with_stats(CARD, OBSERVED)}
    assert counted[(NO_INCOME,)] == RuleStats(5, 1, 1, 0)
    assert counted[(ADULT,)] == RuleStats(5, 3, 2, 3)


def test_fewer_lines_are_those_that_move_the_total_and_the_rest_count_at_their_average():
    x = np.indices((10, 10)).reshape(2, -1).T.astype(float)
    nearly_always = Rule(1, (Condition(0, ">=", 1),), points=8)
    half = Rule(1, (Condition(1, ">=", 5),), points=6)
    rules = RuleSet((nearly_always, half), ("a", "b"), 2, model=Points((0, -10)))
    observed = Observed(x, ((x[:, 0] >= 1) & (x[:, 1] >= 5)).astype(int))
    rules = with_stats(rules, observed)
    assert [rules[at].points for at in widest_first(rules, 1)] == [6]
    # Alone, that line starts at -10 + 7, and errs on the five rows that fail the other.
    found = curve(rules, observed, score(rules, observed, "training"))
    assert [(p.rules, p.fidelity, p.coverage) for p in found] == [(1, 0.95, None), (2, 1, None)]


def test_a_page_without_lines_gives_its_start():
    empty = with_stats(replace(CARD, rules=(), model=Points((-2, -1))), OBSERVED)
    scores = score(empty, OBSERVED, "test")
    assert (empty.size, scores.fidelity, curve(empty, OBSERVED, scores)) == (0, 0.4, ())


@pytest.mark.parametrize("rules", [CARD, REFUSALS])
def test_a_rule_file_keeps_the_model(rules, tmp_path):
    found = rulelens.extract(lambda x: (x[:, 0] > 0.5).astype(int), np.eye(3).repeat(20, 0))
    worded = replace(rules[0].conditions[0], words="older than most")
    rules = replace(rules, rules=(replace(rules[0], conditions=(worded,)), *rules[1:]))
    scores = score(rules, OBSERVED, "training")
    points = curve(rules, OBSERVED, scores)
    record = replace(found.record, rules=rules, training=scores, held_out=None, curve=points)
    write_record(record, tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json").record == record
