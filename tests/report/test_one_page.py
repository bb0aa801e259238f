"""Pages and their reasons in the terminal and as JSON, on rules that are worked out by hand."""

import json
import re
from dataclasses import replace
from itertools import product

import pandas as pd
import pytest

import rulelens
from rulelens import Condition, Rule
from rulelens.errors import OptionError
from rulelens.extraction.record import Size, Sizes, scored
from rulelens.options import Options
from rulelens.rules.model import Otherwise, Points, Vote
from rulelens.rules.scores import with_stats
from tests import worlds

AGE, DEBT = 0, 1
# Each age from 20 to 59 with each debt from 0 to 9. The model refuses 220 of the 400.
TABLE = pd.DataFrame(product(range(20, 60), range(10)), columns=["age", "debt"])
YOUNG, OWING, DEEP = Condition(AGE, "<", 30), Condition(DEBT, ">=", 6), Condition(DEBT, ">=", 8)
# Both refuse the young and those deep in debt: 160 rows, so they miss 60.
CARD = (Rule(1, (YOUNG,), points=-4), Rule(1, (DEEP,), points=-3)), Points((0, 3))
REFUSALS = (Rule(0, (YOUNG,)), Rule(0, (DEEP,))), Otherwise(1)


def lender(frame):
    return ((frame.age >= 30) & (frame.debt < 6)).to_numpy().astype(int)


def row(age, debt):
    return pd.DataFrame({"age": [age], "debt": [debt]})


def words(view):
    return " ".join(re.sub("---+", "", str(view)).split())


@pytest.fixture(scope="module")
def page():
    """Makes an explanation of the lender from some rules, scored on the whole table."""
    found = rulelens.extract(lender, TABLE, class_names=["refuse", "grant"])
    seen = found.observe(TABLE)

    def made(rules, model, **changes):
        own = with_stats(replace(found.rules, rules=rules, model=model), seen.observed)
        record = scored(replace(found.record, rules=own, **changes), seen, "training")
        return replace(found, record=record)

    return made


def test_points_are_printed_with_their_sum_and_baseline(page):
    text = words(page(*CARD))
    assert "in 2 conditions on columns. Start at 3. Add the points" in text
    assert "0 25.0% -4 age < 30 1 20.0% -3 debt >= 8" in text
    assert "this page of 2 conditions 85.0% always answering refuse 55.0%" in text
    assert "refuse 220 72.7% grant 180 100%" in text
    assert not re.search("None|coverage|explained|conflict|network| - ", text)


def test_an_else_is_printed_with_how_often_each_line_is_right(page):
    text = words(page(*REFUSALS))
    assert "If any line holds, the answer is refuse. If none does, it is grant." in text
    assert "0 25.0% 100 of 100 age < 30" in text
    assert not re.search("coverage|explained|conflict", text)


def test_a_page_is_never_cut_short_unasked(page):
    lines = tuple(Rule(1, (Condition(AGE, ">=", 21 + at),), points=1) for at in range(25))
    found = page(lines, Points((0, -9)))
    assert all(f"age >= {21 + at}" in str(found) for at in range(25))
    assert len(found.summary().as_dict()["rules"]) == 25
    assert "22 more lines, which the answer needs too" in str(found.summary(3))


def test_sized_rules_that_vote_say_how_often_they_must(page):
    rules = Rule(0, (YOUNG,)), Rule(1, (Condition(DEBT, "<", 6),))
    found = page(rules, Vote(), options=Options(size=2))
    assert "For 30.0% of the 400 samples no line holds, and for 15.0% lines of" in words(found)
    assert found.summary().as_dict()["scores"]["coverage"] == 0.7


def test_other_sizes_are_only_compared_on_the_same_samples(page):
    others = Size(1, 0.7), Size(4, 0.99)
    same = page(*CARD, sizes=Sizes("training", 400, Size(2, 0.85), others))
    assert "55.0% a page of 1 condition about 70.0% a page of 4 conditions about 99" in words(same)
    apart = page(*CARD, sizes=Sizes("held back", 40, Size(2, 0.9), others))
    assert re.search("55.0% On 40 samples held back .*: this page of 2 conditions 90", words(apart))


def test_a_useless_page_says_so_and_shuffled_cues_are_named(page):
    found = page((Rule(0, (), points=1),), Points((0, 0)), broken_cues=("the colours",))
    assert "no better than always answering refuse" in words(found)
    assert "fitted: the colours." in words(found)
    assert "-1 -1 always" in words(found.explain(row(40, 0)))


def test_json_has_what_is_printed_and_no_empty_measure(page):
    card, refusals = (page(*own).summary().as_dict() for own in (CARD, REFUSALS))
    assert (card["size"], card["start"]) == (2, {"refuse": 0, "grant": 3})
    assert refusals["otherwise"] == "grant"
    for found in (card, refusals):
        assert set(found["scores"]) == {
            "held_out", "basis", "samples", "fidelity", "per_class", "baseline",
        }  # fmt: skip
        assert found["scores"]["baseline"] == {"class": "refuse", "fidelity": 0.55}
        assert "null" not in json.dumps(found["scores"])


def test_a_sum_goes_from_the_start_to_the_class(page):
    reason = page(*CARD).explain(row(25, 9))
    assert reason.headline == (
        "The model says refuse. The page agrees: the points add up to -4. Below 1, it says refuse."
    )
    assert "3 start 0 -4 -1 25 age < 30 1 -3 -4 9 debt >= 8 -4 total" in words(reason)
    (found,) = json.loads(json.dumps(reason.as_dict()))["sums"]
    assert (found["class"], found["start"], found["total"]) == ("grant", 3, -4)
    assert [(line["number"], line["points"]) for line in found["lines"]] == [(0, -4), (1, -3)]
    assert [bar.get_width() for bar in reason.figure().axes[0].patches] == [3, -4, -3]


def test_points_for_the_first_of_two_classes_count_against_the_second(page):
    found = page((Rule(0, (YOUNG,), points=4),), Points((1, 5)))
    assert "Start at 4." in words(found) and "-4 age < 30" in words(found)
    assert "add up to 0. Below 1, it says refuse" in found.explain(row(25, 0)).headline


def test_a_disagreement_is_said_plainly_and_points_get_no_local_rule(page):
    reason = replace(page(*CARD), kept=None).explain(row(40, 7))
    assert reason.headline.startswith("The model says refuse. The page disagrees: the points add")
    assert (reason.agrees, reason.as_dict()["agrees"], reason.local) == (False, False, None)


def test_an_else_shows_why_no_line_holds(page):
    found = page(*REFUSALS)
    reason = found.explain(row(40, 2))
    assert "The page agrees: no line holds, so it says grant." in reason.headline
    assert "0 no 40 age < 30 1 no 2 debt >= 8" in words(reason)
    assert reason.local is None and "so no" in reason._repr_html_()
    assert [line["number"] for line in found.explain(row(40, 9)).as_dict()["lines"]] == [1]


def test_where_an_else_is_wrong_a_reason_that_holds_stands_in_if_it_can(page):
    found = page(*REFUSALS)
    reason = found.explain(row(40, 7))
    assert (list(reason.columns), reason.holds, reason.local) == (["debt"], 1, None)
    alone = replace(found, kept=None).explain(row(40, 7))
    assert alone.local is None and "The page disagrees" in alone.headline


def test_of_many_classes_the_winner_its_rival_and_the_models_class_are_added_up():
    found = rulelens.extract(lambda frame: frame.debt.to_numpy() // 2, TABLE, max_rules=5)
    rules = replace(
        found.rules, rules=(Rule(3, (OWING,), points=2),), model=Points((1, 9, 0, 7, -2))
    )
    reason = replace(found, record=replace(found.record, rules=rules)).explain(row(40, 9))
    assert "class 1 and class 3 both have 9, the most points, and the tie goes" in reason.headline
    assert re.findall(r"total for class (\d)", str(reason)) == ["1", "3", "4"]
    assert "Of the other classes, class 0 has 1, class 2 has 0." in words(reason)


def test_a_shortened_measurement_stays_on_its_side_of_the_threshold(page):
    found = page((Rule(1, (Condition(AGE, "<", 30, words="young"),), points=1),), Points((0, 0)))
    values = [found.explain(row(age, 0)).working.sums[0].lines[0] for age in (21.234, 29.999)]
    assert [line.checks[0].value for line in values] == ["21.2", "29.999"]


def test_figures_of_descriptors_work_or_refuse():
    x = worlds.corners(300)
    found = rulelens.describe(worlds.corner_cnn(), x, method="compact", size=2)
    figures, test = found.figures, found.rules[0].conditions[0]
    captions = [axes.get_title() for axes in figures.feature(test.feature, 2).axes]
    assert captions == ["holds"] * 2 + ["does not hold"] * 2
    assert figures.histogram(0).axes[0].get_xlabel() == found.rules.feature(test.feature).noun
    assert all(
        own.axes for own in (figures.rule(0), figures.samples(0), figures.compare(x[0], 0, 0))
    )
    with pytest.raises(OptionError, match="No rule here was traced"):
        figures.traced(0)
    with pytest.raises(OptionError, match="no contributions"):
        found.explain(x[0]).figure()
