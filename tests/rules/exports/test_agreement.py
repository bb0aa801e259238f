"""`predict`, both SQL engines and the Python file give every row the same class and case."""

from dataclasses import replace

import numpy as np
import pytest

from rulelens import Case, Condition, Rule, RuleSet
from rulelens.rules.exports import sql
from rulelens.rules.model import Otherwise, Points, Vote
from tests.rules.exports.engines import in_duckdb, in_python, in_sqlite
from tests.rules.exports.random_tables import Table, random_rules, random_table


def decided(rules, table):
    decisions = rules.decide(table.matrix)
    pairs = zip(decisions.classes, decisions.cases, strict=True)
    return [(rules.class_names[label], str(Case(case))) for label, case in pairs]


def everywhere(rules, table):
    query = rules.to_sql()
    return {
        "sqlite": in_sqlite(query, table.columns),
        "duckdb": in_duckdb(query, table.columns),
        "python": in_python(rules.to_python(), table.columns),
    }


def thrice(expected):
    return dict.fromkeys(["sqlite", "duckdb", "python"], expected)


@pytest.mark.parametrize("seed", range(30))
def test_on_random_tables(seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    rules = random_rules(rng, table, rng.integers(1, 16), rng.integers(2, 6), [1, 2, 3, 4, 12])
    assert everywhere(rules, table) == thrice(decided(rules, table))


@pytest.mark.parametrize(
    ("n_rules", "n_classes"), [(0, 3), (1, 2), (3, 6), (9, 2), (12, 3), (20, 4), (1100, 2)]
)
def test_points(n_rules, n_classes):
    rng = np.random.default_rng(n_rules)
    table = random_table(rng)
    rules = random_rules(rng, table, n_rules, n_classes, [0, 1, 1, 1, 2, 3])
    lines = tuple(replace(rule, points=int(rng.integers(-9, 10))) for rule in rules)
    start = tuple(rng.integers(-3, 3, n_classes).tolist())
    rules = replace(rules, rules=lines, model=Points(start))
    assert everywhere(rules, table) == thrice(decided(rules, table))


@pytest.mark.parametrize(("n_rules", "label"), [(0, 1), (3, 0), (4, 1), (40, 0)])
def test_with_an_else(n_rules, label):
    rng = np.random.default_rng(n_rules)
    table = random_table(rng)
    rules = random_rules(rng, table, n_rules, 2, [2, 3] if n_rules < 40 else [6])
    own = tuple(replace(rule, label=1 - label) for rule in rules)
    rules = replace(rules, rules=own, model=Otherwise(label))
    wanted = decided(rules, table)
    assert everywhere(rules, table) == thrice(wanted)
    assert len(set(wanted)) == 1 + bool(n_rules)


def test_the_exports_follow_the_constants_of_the_vote():
    rng = np.random.default_rng(3)
    table = random_table(rng)
    usual = random_rules(rng, table, 12, 4, [3, 6])
    other = replace(usual, model=Vote(near_miss=100, most_failures=3, scale=1))
    assert everywhere(other, table) == thrice(decided(other, table))
    assert decided(other, table) != decided(usual, table)


def test_the_random_tables_reach_every_case():
    rng = np.random.default_rng(0)
    table = random_table(rng)
    rules = random_rules(rng, table, 12, 3, [2, 3])
    assert {case for _, case in decided(rules, table)} == {"agree", "conflict", "none"}


@pytest.mark.parametrize(
    ("n_rules", "n_classes", "lengths"),
    [
        pytest.param(0, 2, [1], id="no rules"),
        pytest.param(3, 3, [0], id="no conditions"),
        pytest.param(6, 3, [20, 24, 28], id="more failures than are counted"),
        pytest.param(
            2100, 2, [1], id="more rules than SQLite has columns or depth", marks=pytest.mark.slow
        ),
        pytest.param(100, 50, [3], id="many classes"),
    ],
)
def test_at_the_extremes(n_rules, n_classes, lengths):
    rng = np.random.default_rng(1)
    table = random_table(rng, n_rows=20)
    rules = random_rules(rng, table, n_rules, n_classes, lengths)
    assert everywhere(rules, table) == thrice(decided(rules, table))


def test_where_rules_share_columns(monkeypatch):
    monkeypatch.setattr(sql, "MOST_COUNT_COLUMNS", 2)
    rng = np.random.default_rng(2)
    table = random_table(rng)
    rules = random_rules(rng, table, 29, 3, [2, 3, 4, 15])
    assert "<< 56" in rules.to_sql()
    assert everywhere(rules, table) == thrice(decided(rules, table))


def test_a_rule_with_more_conditions_than_sqlite_has_depth():
    rules = RuleSet((Rule(1, tuple(Condition(0, ">=", n) for n in range(1100))),), ("a", "b"), 1)
    table = Table({"feature 0": [1098, 1099]}, np.array([[1098], [1099]]), {})
    assert everywhere(rules, table) == thrice([("b", "none"), ("b", "agree")])
