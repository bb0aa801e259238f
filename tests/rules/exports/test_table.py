import csv
import html
import io
from dataclasses import replace

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from rulelens.rules.rule import RuleStats
from tests.rules.exports.loans import CARD, LOANS, REFUSALS, one_rule


def test_the_frame_has_a_row_for_each_rule():
    frame = LOANS.to_frame()
    assert frame["class"].tolist() == ["grant", "refuse", "refuse"]
    assert frame.loc[0, "text"] == "IF age >= 30 AND status is married THEN grant"
    figures = frame.loc[0, ["conditions", "samples", "support", "precision", "accuracy"]]
    assert figures.tolist() == [2, 200, 100, 0.9, 0.8]
    assert frame.loc[2, "precision_low"] == pytest.approx(10 / (10 + 1.96**2), abs=1e-4)


def test_held_out_figures_come_first_and_are_marked():
    tested = replace(LOANS[0], held_out=RuleStats(40, 20, 15), parent=7)
    frame = replace(LOANS, rules=(tested, LOANS[1])).to_frame()
    assert frame["measured_on"].tolist() == ["held-out", "training"]
    assert frame["precision"].tolist() == [0.75, 1.0]
    assert frame["parent"].tolist() == [7, pd.NA]


def test_the_table_of_points_holds_the_starts_and_that_of_an_else_ends_with_it():
    frame = CARD.to_frame()
    assert frame["points"].tolist() == [0, -3, 3, 4, -8, -2]
    assert frame["rule"].tolist() == [pd.NA, pd.NA, 0, 1, 2, 3]
    assert pd.read_csv(io.StringIO(CARD.to_csv()))["points"].tolist() == [0, -3, 3, 4, -8, -2]
    assert CARD.to_markdown().splitlines()[3].startswith("|  | grant | -3 | START |")
    assert REFUSALS.to_frame().iloc[-1][["class", "text"]].tolist() == ["grant", "ELSE"]
    assert "points" not in LOANS.to_frame()


def test_the_csv_reads_back_as_the_frame():
    found = pd.read_csv(io.StringIO(LOANS.to_csv()), dtype={"parent": "Int64"})
    pd.testing.assert_frame_equal(found, LOANS.to_frame())


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2+3", "\t=1", "\r=1"])
def test_no_cell_is_a_formula(name):
    rules = one_rule(name, class_name=name)
    (row,) = csv.DictReader(io.StringIO(rules.to_csv(), newline=""))
    assert row["class"] == rules.to_frame().loc[0, "class"] == f"'{name}"
    assert "| '" in rules.to_markdown()


def test_markdown_leaves_out_empty_columns():
    header, _, first, *_ = LOANS.to_markdown().splitlines()
    assert header.endswith("| support | precision | precision low | accuracy |")
    assert first.endswith("THEN grant | 2 | training | 200 | 100 | 90.0% | 82.6% | 80.0% |")


@pytest.mark.parametrize(
    "name", ["a|b", "a\\|b", "<script>", "<=a@b.c>", "![x](y)", "*a* _b_ `c` ~~d~~", "&lt;", "a\nb"]
)
def test_markdown_shows_names_as_they_are(name):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = parser.render(one_rule("x", class_name=name).to_markdown())
    assert f"<td>{html.escape(name.replace(chr(10), ' '))}</td>" in page
