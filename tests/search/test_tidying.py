"""Rules of tables are made plainer where that costs nothing, and only there."""

import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.options import Options
from rulelens.rules.condition import Condition
from rulelens.rules.model import Otherwise, Points
from rulelens.rules.rule import Rule
from rulelens.search.problem import Found, Problem
from rulelens.search.tidying import tidied
from tests.models.test_probe import probe_of


def table(count=4000):
    """A number, another, a group from 0 to 11, and a flag."""
    rng = np.random.default_rng(0)
    numbers = rng.uniform(0, 100, (count, 2))
    return np.c_[numbers, rng.integers(12, size=count), rng.random(count) < 0.2]


def tidy(model, x, *conditions, movable=True):
    """The conditions of one rule for class 1, once they are tidied."""
    probe = probe_of(lambda rows: model(rows).astype(int), x)
    problem = Problem(x, model(x).astype(int), probe, categorical={2: 12})
    found = Found([Rule(1, conditions)], Otherwise(0), Options())
    return set(tidied(found, problem, (), movable).rules[0].conditions)


def above(feature, threshold):
    return Condition(feature, ">=", threshold)


@pytest.mark.parametrize(("true", "given", "wanted"), [(30, 30.17, 30), (31.7, 31.7, 31.7)])
def test_a_threshold_is_rounded_only_where_that_costs_nothing(true, given, wanted):
    assert tidy(lambda x: x[:, 0] >= true, table(), above(0, given)) == {above(0, wanted)}


def test_a_threshold_that_must_keep_to_its_bin_stays():
    kept = tidy(lambda x: x[:, 0] >= 30, table(), above(0, 30.17), movable=False)
    assert kept == {above(0, 30.17)}


@pytest.mark.parametrize(("least", "kept"), [(0.1, 1), (5, 2)])
def test_a_condition_that_excludes_almost_nothing_goes(least, kept):
    def model(x):
        return (x[:, 0] >= 60) & (x[:, 1] >= least)

    assert len(tidy(model, table(), above(0, 60), above(1, least))) == kept


def test_a_condition_goes_if_the_answer_holds_for_everyone():
    def model(x):
        return x[:, 0] >= np.where(x[:, 3], 90, 40)

    unflagged = Condition(3, "<", 1)
    assert tidy(model, table(), above(0, 90), unflagged) == {above(0, 90)}
    assert tidy(model, table(), above(0, 40), unflagged) == {above(0, 40), unflagged}


def test_a_stand_in_gives_way_to_the_column_that_the_model_reads_there():
    def model(x):
        return np.where(x[:, 0] >= 50, x[:, 1] >= 20, (x[:, 0] < 5) & (x[:, 3] > 0))

    x = table()
    x[:, 3] = x[:, 1] < 20
    assert tidy(model, x, above(0, 50), Condition(3, "<", 1)) == {above(0, 50), above(1, 20)}


@pytest.mark.parametrize(
    ("op", "names"), [("in", (0, 1, 6, 7, 8, 9, 10, 11)), ("not in", (2, 3, 4, 5, 9, 10))]
)
def test_a_set_names_only_the_categories_that_matter(op, names):
    x = table()
    x[x[:, 2] >= 6, 0] /= 2
    given = Condition(2, op, categories=names)
    found = tidy(lambda x: (x[:, 0] >= 50) & (x[:, 2] < 2), x, above(0, 50), given)
    assert found == {above(0, 50), Condition(2, "in", categories=(0, 1))}


def test_lines_that_become_the_same_add_up_and_name_their_rare_side():
    x = table()
    probe = probe_of(lambda rows: (rows[:, 0] >= 30).astype(int), x)
    lines = [Rule(1, (above(0, at),), points=2) for at in (29.97, 30.04)]
    found = Found(lines, Points((0, -2)), Options())
    plain = tidied(found, Problem(x, probe.scores.argmax(1), probe), (), True)
    (line,) = plain.rules
    assert line == Rule(1, (Condition(0, "<", 30),), points=-4) and plain.model == Points((0, 2))


def test_a_set_that_is_split_or_repeated_becomes_one_line():
    x = table()
    probe = probe_of(lambda rows: (rows[:, 2] < 3).astype(int), x)
    parts = [((0, 1), 9), ((0, 1), 9), ((2,), 9), ((2,), 4), ((2,), 4)]
    lines = [Rule(1, (Condition(2, "in", categories=names),), points=own) for names, own in parts]
    problem = Problem(x, probe.scores.argmax(1), probe, categorical={2: 12})
    plain = tidied(Found(lines, Points((0, -5)), Options()), problem, (), True)
    assert plain.rules == [Rule(1, (Condition(2, "in", categories=(0, 1, 2)),), points=9)]


def test_extract_tidies_but_exact_rules_stay_exact():
    def model(frame):
        return ((frame.income >= 40_000) & (frame.age >= 20.1)).astype(int)

    rng = np.random.default_rng(0)
    columns = {"income": rng.uniform(1e4, 9e4, 3000), "age": rng.uniform(20, 80, 3000)}
    frame = pd.DataFrame(columns)
    granted = [rule for rule in rulelens.extract(model, frame).rules if rule.label]
    assert [rule.conditions for rule in granted] == [(above(0, 40_000),)]
    exact = rulelens.extract(model, frame, method="dimlp")
    np.testing.assert_array_equal(exact.predict(frame), model(frame))
