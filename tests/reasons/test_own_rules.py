"""Rules that a person wrote, against the same tests written in pandas."""

import json
import sqlite3

import numpy as np
import pytest

import rulelens
from rulelens.errors import DataError
from tests import worlds
from tests.reasons.loans import bank, explained, loans

TRUE = """
IF income >= 50,000 AND debt ratio < 0.5 THEN grant
if HOME is own and grade = high then grant
"""


@pytest.mark.parametrize(
    ("words", "query"),
    [
        ("income > 50000", "income > 50000"),
        ("30 < age <= 40", "30 < age <= 40"),
        ("60 ≥ age", "age <= 60"),
        ("age = 33", "age == 33"),
        ("Debt_Ratio <= 0.25", "`debt ratio` <= 0.25"),
        ("home is bed AND board AND age < 50", "home == 'bed AND board' and age < 50"),
        ('home is none of {own, "farm, let"}', "home not in ['own', 'farm, let']"),
        ("home != 'Rent'", "home != 'rent'"),
        ("since > 2021-03-01", "since > '2021-03-01'"),
        ("(2 <= score < 5 or is missing)", "2 <= score < 5 or score != score"),
        ("score is missing AND insured is no", "score != score and not insured"),
    ],
)
def test_a_condition_means_what_it_says(words, query):
    table, own = loans(), explained().with_rules(f"IF {words} THEN refuse")
    assert np.flatnonzero(own.predict(table)).tolist() == table.query(query).index.tolist()
    assert own.with_rules(str(own.rules)).rules == own.rules


@pytest.mark.parametrize("method", ["points", "compact"])
@pytest.mark.parametrize("form", ["frame", "text", "csv", "xlsx"])
def test_an_export_reads_back_as_it_was(method, form, tmp_path):
    found, path = explained(method), tmp_path / f"rules.{form}"
    table = found.rules.to_frame()
    table.to_excel(path) if form == "xlsx" else table.to_csv(path, sep=";", decimal=",")
    again = found.with_rules({"frame": table, "text": found.rules.to_csv()}.get(form, path))
    assert str(again.rules) == str(found.rules)
    assert (again.predict(loans(1)) == found.predict(loans(1))).all()


def test_rules_on_hidden_features_read_back_and_follow_their_brackets():
    x = worlds.corners(200, seed=0)
    found = rulelens.extract(worlds.corner_cnn(), x, max_rules=2)
    assert str(found.with_rules(found.rules.to_frame()).rules) == str(found.rules)
    at = found.rules.tested[0]
    own = found.with_rules(f"IF any words [{found.rules.feature(at).name} >= 0.3] THEN class 1")
    assert (own.predict(x) == (found.features(x)[:, at] >= 0.3)).all()


def test_whichever_cell_was_edited_counts():
    found = explained()
    table, old = found.rules.to_frame(), found.rules[0].points
    first, (new, other, *_) = len(found.class_names), {1, 2, 3} - {old}
    in_text = table.assign(text=table.text.str.replace(f"{old:+d} for", f"{new:+d} for"))
    table.loc[first, "points"] = new
    assert [found.with_rules(own).rules[0].points for own in (table, in_text)] == [new, new]
    in_text.loc[first, "points"] = other
    with pytest.raises(DataError, match="'points' disagree"):
        found.with_rules(in_text)


def test_rules_from_nothing_are_scored_saved_and_exported(tmp_path):
    found, test = explained().with_rules("IF age > 30 THEN grant"), loans(1)
    found.save(tmp_path / "old.json")
    own = rulelens.load(tmp_path / "old.json", bank).with_rules(TRUE, test)
    assert (own.scores.fidelity, own.scores.basis, own.size) == (1, "test", 4)
    own.save(tmp_path / "own.json")
    loaded = rulelens.load(tmp_path / "own.json")
    assert loaded.record.written and not explained().record.written
    assert "a person wrote the rules" in str(loaded) and "never saw" not in str(loaded)
    assert (np.take(own.class_names, loaded.predict(test)) == bank(test)).all()
    database = sqlite3.connect(":memory:")
    test.to_sql("samples", database)
    assert [row[0] for row in database.execute(loaded.rules.to_sql())] == bank(test).tolist()
    database.close()
    half = found.with_rules(TRUE.split("\n")[:2], test)
    assert half.scores.fidelity == (bank(test) == bank(test.assign(home="rent"))).mean() < 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("IF incom > 5 THEN grant", "Line 1: No column .* Is it 'income'"),
        ("IF debt ratio > 0,5 THEN grant", "a point for decimals"),
        ("IF since > 01/02/2021 THEN grant", "Write a date"),
        ("IF home is tent THEN grant", "no category 'tent'"),
        ("IF age > 5 OR age < 2 THEN grant", "no OR"),
        ("IF age > 5 THEN maybe", "no class 'maybe'"),
        ("IF age > 5", "gives no class"),
        ("IF age > 5 THEN +12 for grant", "from -9 to 9"),
        ("IF age > 5 THEN grant\nIF age > 9 THEN refuse\nELSE grant", "one ELSE"),
        pytest.param("IF " + "a [" * 2000, "too many brackets", id="nested"),
        ("nowhere.csv", "no file"),
    ],
)
def test_a_fault_is_named(words, message):
    with pytest.raises(DataError, match=message):
        explained().with_rules(words)


def test_a_belief_is_refuted_by_real_rows():
    table = loans(1)
    belief = explained().test("IF income >= 70000 THEN grant", table)
    wrong = (table.income >= 70_000) & (bank(table) == "refuse")
    assert belief.holds is False and belief.exceptions == tuple(np.flatnonzero(wrong))
    assert f"fails for {wrong.sum()} of the {(table.income >= 70_000).sum()}" in str(belief)
    assert json.dumps(belief.as_dict(), allow_nan=False) and "Not always" in belief._repr_html_()


def test_a_belief_that_real_rows_bear_out_is_tried_at_its_bounds():
    assert explained().test("IF income >= 50000 AND debt ratio < 0.5 THEN grant").holds
    belief = explained().test("IF income >= 49500 AND debt ratio < 0.5 THEN grant")
    assert belief.real.share == 1 and belief.at_bounds.share < 0.2 and belief.holds is False
    assert (belief.made_up.income == 49_500).all() and (bank(belief.made_up) == "refuse").all()
    assert explained().test("IF age < 3 THEN grant").holds is None
    assert "no real sample fits" in explained().test("IF age > 200 THEN grant").verdict
