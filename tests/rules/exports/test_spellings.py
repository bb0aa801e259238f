"""Exports read a cell as `predict` does, however it was typed, saved or imported."""

import csv
import sqlite3
from contextlib import closing
from datetime import timedelta

import duckdb
import pandas as pd
import pytest

from rulelens import Condition, Rule, RuleSet
from rulelens.errors import OptionError
from rulelens.rules.clock import Clock
from rulelens.rules.feature import Feature
from tests.rules.exports.engines import imported, in_duckdb, in_python, in_sqlite

CLASSES = ("gap", "hit", "miss")


def rules_on(feature, hit, miss):
    tests = (Condition(0, "missing"), hit, miss)
    return RuleSet(tuple(Rule(*pair) for pair in enumerate(zip(tests))), CLASSES, 1, {0: feature})


def first_of(*categories):
    tests = (Condition(0, op, categories=(0,)) for op in ("in", "not in"))
    return rules_on(Feature("x", categories), *tests)


def at_least(threshold, clock=None):
    tests = (Condition(0, op, threshold) for op in (">=", "<"))
    return rules_on(Feature("x", clock=clock), *tests)


def from_date(text, zone=""):
    return at_least(pd.Timestamp(text, tz=zone or "UTC").timestamp(), Clock("date", zone))


def on_every_import(rules, cells, path):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([("X", "n"), *((cell, 0) for cell in cells)])
    query, predict = rules.to_sql(), imported(rules.to_python())["predict"]
    found = {"SQLite text": in_sqlite(query, {"x": cells})}
    found["DuckDB text"] = in_duckdb(query, {"x": cells})
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE samples (x NUMERIC)")
        database.executemany("INSERT INTO samples VALUES (?)", zip(cells))
        found["SQLite NUMERIC"] = database.execute(query).fetchall()
    with duckdb.connect(config={"threads": 1}) as database:
        database.read_csv(str(path), header=True).create("samples")
        found["DuckDB's own types"] = database.execute(query).fetchall()
    found = {way: [row[0] for row in rows] for way, rows in found.items()}
    with path.open(encoding="utf-8", newline="") as file:
        found["DictReader"] = list(map(predict, csv.DictReader(file)))
    found["DataFrame"] = pd.read_csv(path).apply(predict, axis=1).tolist()
    return found


@pytest.mark.parametrize(
    ("rules", "gaps", "hits", "misses"),
    [
        (first_of("yes", "no"), [""], ["yes"], ["no"]),
        (first_of("No", "Yes"), ["NA", "null"], ["False", "n", "0", "0.0", " NO "], ["TRUE", "10"]),
        (first_of("00710", "12345"), [""], ["710", "710.000", "0710"], ["7100", "71", "710.5"]),
        (first_of("0.5", "5"), [""], [".5", "0.50"], ["5", "50", "0.05"]),
        (first_of("bad debt", "ok"), ["N/A"], ["Bad  Debt", "BAD\u00a0DEBT "], ["bad"]),
        (first_of("Été", "Straße"), ["?"], ["ÉTÉ", "été", "E\u0301te\u0301"], ["ete"]),
        (first_of("Straße", "Été"), [""], ["STRASSE", "straße"], ["strase"]),
        (first_of("a", "A"), [""], ["a"], ["A"]),
        (at_least(0.5), ["", "NA", "nan", "None"], ["True", "yes", "1", " 5e-1"], ["false", "-2"]),
        (at_least(0.5), [""], ["true"], ["false"]),
        (from_date("2024-03-01"), [""], ["2024-03-01", "2025-01-01"], ["2024-02-29"]),
        (
            from_date("2024-03-01"), ["NaT", "N/A"],
            ["2024-03", "2024/03/01", "2024-03-01T00:00:00", "2024-03-01 00:30+05:00"],
            ["2024-02", "2024-02-29T23:59:59.9Z"],
        ),
        (
            from_date("2024-03-01 10:30:15"), ["NaT"],
            ["2024-03-01T10:30:15", "2024-03-01 10:31"], ["2024-03-01", "2024-03-01T10:30Z"],
        ),
        (
            from_date("2024-03-01", "Europe/Zurich"), ["NaT"],
            ["2024-03-01", "2024-03", "2024-02-29T23:00Z", "2024-02-29 19:30:00-03:30"],
            ["2024-02-29 23:59", "2024-03-01 04:29:59.5+0530", "2024-02-29 22:59:00 UTC"],
        ),
        (
            from_date("2024-01-01", "Europe/Zurich"), [""],
            ["2023-12-31 23:00:00+00:00"], ["2024-01-01 00:59:59+02:00"],
        ),
    ],
)  # fmt: skip
def test_on_a_csv_file_imported_in_every_way(tmp_path, rules, gaps, hits, misses):
    expected = ["gap"] * len(gaps) + ["hit"] * len(hits) + ["miss"] * len(misses)
    found = on_every_import(rules, gaps + hits + misses, tmp_path / "rows.csv")
    assert found == dict.fromkeys(found, expected)


def thrice(rules, cells):
    query, columns = rules.to_sql(), {"x": cells}
    found = [in_sqlite(query, columns), in_duckdb(query, columns)]
    return [[row[0] for row in rows] for rows in (*found, in_python(rules.to_python(), columns))]


def test_a_category_named_like_a_gap_is_no_gap():
    assert thrice(first_of("None", "b"), ["none", "NA"]) == [["hit", "gap"]] * 3
    assert thrice(first_of("b", "None"), ["none", "NA"]) == [["miss", "gap"]] * 3


@pytest.mark.parametrize(
    ("category", "value"),
    [("00710", "710::NUMERIC"), ("F", "false"), ("08:30", "TIME '08:30'"), ("1", "true")],
)
def test_duckdb_types_of_a_category(category, value):
    with duckdb.connect() as database:
        database.execute(f"CREATE TABLE samples AS SELECT {value} AS x")
        assert database.execute(first_of(category, "other").to_sql()).fetchone() == ("hit", "agree")


def test_local_times_in_summer_and_in_winter():
    zone = "America/New_York"
    start, end = (pd.Timestamp(day, tz=zone).timestamp() for day in ("2024-01-01", "2024-07-01"))
    inside = Rule(1, (Condition(0, ">=", start), Condition(0, "<", end)))
    outside = Rule(2, (Condition(0, "<", start),)), Rule(2, (Condition(0, ">=", end),))
    rules = RuleSet((inside, *outside), CLASSES, 1, {0: Feature("x", clock=Clock("date", zone))})
    cells = ["2023-12-31 23:59", "2024-01-01 00:00", "2024-06-30 23:59", "2024-07-01 00:00"]
    assert thrice(rules, cells) == [["miss", "hit", "hit", "miss"]] * 3


def test_a_date_with_the_year_last_is_not_guessed():
    rules = from_date("2024-03-01")
    for run in (in_sqlite, in_duckdb):
        assert run(rules.to_sql(), {"x": ["01/02/2024"]}) == [(None, "unreadable: x")]
    with pytest.raises(ValueError, match="'x' must hold a date such as 2024-01-31, not '01/02"):
        in_python(rules.to_python(), {"x": ["01/02/2024"]})


def test_durations():
    rules = at_least(86_400, Clock("duration"))
    found = in_python(rules.to_python(), {"x": [pd.NaT, timedelta(1), pd.Timedelta(hours=23)]})
    assert [name for name, _ in found] == list(CLASSES)
    with pytest.raises(OptionError, match="the duration 'x'"):
        rules.to_sql()


def test_no_export_holds_a_category_that_no_rule_tests():
    rules = first_of("tested", "private", "Tested", "4711")
    for text in (rules.to_sql(), rules.to_python(), rules.to_csv(), rules.to_markdown()):
        assert "tested" in text and not any(w in text for w in ("private", "Tested", "4711"))
