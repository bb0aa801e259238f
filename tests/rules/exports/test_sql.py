import sqlite3
from dataclasses import replace

import duckdb
import pytest

from rulelens import Rule, RuleSet
from rulelens.errors import LimitError, OptionError
from rulelens.rules.exports import sql
from tests.rules.exports.engines import in_duckdb, in_sqlite
from tests.rules.exports.loans import ADULT, APPLICANTS, CARD, DECIDED, LOANS, one_rule

both_engines = pytest.mark.parametrize("run", [in_sqlite, in_duckdb])


@both_engines
@pytest.mark.parametrize("table", ["samples", "totals", 'my "odd".table; --'])
def test_gives_the_class_and_the_case(run, table):
    assert run(LOANS.to_sql(table=table), APPLICANTS, table) == DECIDED


@both_engines
def test_points_are_a_plain_sum_that_comes_before_the_cleaning(run):
    query = CARD.to_sql(keep="age")
    assert query.split("FROM")[1].splitlines()[5:10] == [
        "  -3",
        '    + CASE WHEN "age" >= 30 THEN 3 ELSE 0 END',
        """    + CASE WHEN "age" >= 30 AND "status" IN ('married') THEN 4 ELSE 0 END""",
        '    + CASE WHEN "income" IS NULL THEN -8 ELSE 0 END',
        '    + CASE WHEN "age" < 25.5 THEN -2 ELSE 0 END AS total_1',
    ]
    messy = {"age": ["31", "old", "NA"], "status": [" Married"] * 3, "income": [1.0] * 3}
    assert run(query, messy) == [
        ("31", "grant", "sum"),
        ("old", None, "unreadable: age"),
        ("NA", "refuse", "sum"),
    ]


@both_engines
def test_can_be_used_inside_another_query(run):
    query = f"SELECT prediction FROM ({LOANS.to_sql(schema='main')}) WHERE \"case\" = 'agree'"
    assert run(query, APPLICANTS) == [("grant",), ("refuse",)]


@both_engines
def test_keeps_columns_even_where_they_are_named_like_its_own(run):
    query = one_rule("kept_0").to_sql(keep=["total_1", "kept_0"])
    found = run(query, {"kept_0": [0, 2], "total_1": ["a", "b"]})
    assert found == [("a", 0, "yes", "none"), ("b", 2, "yes", "agree")]


@both_engines
def test_reads_numbers_that_were_imported_as_text(run):
    texts = {"age": ["100", "4"], "status": ["married", "married"], "income": ["", "5"]}
    assert run(LOANS.to_sql(), texts) == [("grant", "conflict"), ("refuse", "agree")]


@both_engines
@pytest.mark.parametrize("cell", ["old", "12,5", "-"])
def test_a_cell_that_is_no_number_gives_no_class(run, cell):
    found = run(one_rule("age").to_sql(), {"age": ["4", cell]})
    assert found == [("yes", "agree"), (None, "unreadable: age")]


def test_tests_more_columns_than_half_of_what_sqlite_allows():
    names = [f"x{at}" for at in range(1100)]
    assert in_sqlite(one_rule(*names).to_sql(), {name: [1] for name in names}) == [("yes", "agree")]


@both_engines
def test_a_tie_goes_to_the_first_class(run):
    tied = replace(LOANS, rules=(Rule(1, (ADULT,)), Rule(0, (ADULT,))))
    assert run(tied.to_sql(), {"age": [40, 20]}) == [("refuse", "conflict"), ("refuse", "none")]


@both_engines
def test_a_column_that_the_table_lacks_is_an_error(run):
    with pytest.raises((sqlite3.OperationalError, duckdb.BinderException), match="height"):
        run(one_rule("height").to_sql(), APPLICANTS)


@pytest.mark.parametrize(
    ("rules", "options", "message"),
    [
        (one_rule("Age", "age"), {}, "'Age' and 'age', which SQL takes for one column"),
        (one_rule("a\0b"), {}, "NUL character"),
        (LOANS, {"table": ""}, "empty name"),
        (LOANS, {"keep": "Prediction"}, "'Prediction' cannot be kept"),
    ],
)
def test_refuses_what_sql_cannot_say(rules, options, message):
    with pytest.raises(OptionError, match=message):
        rules.to_sql(**options)


def test_refuses_too_many_classes():
    rules = RuleSet(tuple(Rule(label, ()) for label in range(257)), ("a",) * 257, 1)
    with pytest.raises(LimitError, match="257 classes"):
        rules.to_sql()


def test_refuses_more_rules_than_the_columns_can_count(monkeypatch):
    monkeypatch.setattr(sql, "MOST_COUNT_COLUMNS", 1)
    with pytest.raises(LimitError, match="33 rules, and SQL takes at most 31"):
        replace(LOANS, rules=LOANS.rules * 11).to_sql()
