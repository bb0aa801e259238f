"""The page as a reader meets it, on rules that are worked out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import rulelens
from rulelens import Condition, Rule
from rulelens.report.steps import steps_of
from rulelens.rules.feature import Feature, Pattern, Region
from rulelens.rules.model import Points, Vote
from rulelens.rules.scores import with_stats
from rulelens.rules.wording import Clause
from tests import worlds

AGE, HOME = 0, 1
TABLE = pd.DataFrame({"age": np.arange(400) % 80, "home": ["let", "own", "rent", None] * 100})


def lender(frame):
    return ((frame.age >= 30) & (frame.home != "rent")).to_numpy().astype(int)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Writes the report of some rules about the lender."""
    found = rulelens.extract(lender, TABLE, class_names=["refuse", "grant"])

    def made(rules, model, features=None):
        features = {**found.rules.features, **(features or {})}
        own = replace(found.rules, rules=rules, model=model, features=features)
        own = with_stats(own, found.kept.observed) if rules[0].points else own
        path = tmp_path_factory.mktemp("sheet") / "page.html"
        replace(found, record=replace(found.record, rules=own)).report(path, examples=False)
        return path

    return made


def test_the_lines_on_one_column_are_one_scale(written):
    lines = [
        (-4, Condition(AGE, "<", 20)),
        (2, Condition(AGE, ">=", 30)),
        (3, Condition(AGE, ">=", 60)),
        (-5, Condition(HOME, "in", categories=(2,), or_missing=True)),
        (1, Condition(HOME, "not in", categories=(0,))),
    ]
    path = written(tuple(Rule(1, (own,), points=n) for n, own in lines), Points((0, -1)))
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    assert page.select_one("[data-test=instruction]").text == (
        "Start at -1 and add the points in each box that fit the sample: a total of 1 or more "
        "means grant, and 0 or less means refuse."
    )
    scales = {
        box.select_one(".title b").text: [" ".join(own.text.split()) for own in box.select("li")]
        for box in page.select("[data-test=scale]")
    }
    assert scales == {
        "age": [
            "-4 under 20 25% of samples",
            "0 20 to under 30 12% of samples",
            "+2 30 to under 60 38% of samples",
            "+5 60 or more 25% of samples",
        ],
        "home": [
            "0 let 25% of samples",
            "-4 rent 25% of samples",
            "+1 own, or anything else 25% of samples",
            "-5 missing 25% of samples",
        ],
    }


def test_the_samples_of_a_step_lie_on_it_in_order():
    found = rulelens.describe(worlds.corner_cnn(), worlds.corners(300), method="compact", size=1)
    test = found.rules[0].conditions[0]
    values = found.kept.features[:, test.feature]
    steps = steps_of(found.rules.feature(test.feature), [Clause((test,), "")], found.kept)
    assert [set(test.holds(values[step.rows])) for step in steps] == [{s.holds[0]} for s in steps]
    assert values[np.concatenate([step.rows for step in steps])].tolist() == sorted(values)


def test_the_search_finds_whole_words_and_marks_them(written, visit):
    top = Pattern(7, "at the top", Region(0, 0, 1, 1), 10)
    jobs = Feature("job", ("managerial", "didn't say", "age group", "(none)"))
    rules = (
        Rule(0, (Condition(AGE, ">=", 13.3),)),
        Rule(0, (Condition(AGE, "<", 30),)),
        *(Rule(1, (Condition(HOME, "in", categories=(at,)),)) for at in range(4)),
        Rule(1, (Condition(AGE, "<", 3),)),
    )
    page = visit(written(rules, Vote(), {AGE: Feature("x", pattern=top), HOME: jobs}))
    for query, numbers, marked in [
        ("rule 6", [6], "Rule 6"),
        ("3", [3, 6], "33"),
        ("age", [4], "age"),
        ("didn\u2019t", [3], "didn't"),
        ("Strong  at the top", [0], "strong at the top"),
        ("not strong", [1], "not strong"),
        ("(none)", [5], "(none)"),
        ("if job is managerial", [2], "IF job is managerial"),
        ("manager", [], ""),
    ]:
        page.fill("#search", query)
        cards = page.locator("[data-test=rule]:visible").all()
        assert [int(card.get_attribute("data-number")) for card in cards] == numbers
        assert "".join(page.locator("mark.hit").all_text_contents()) == marked


def test_the_key_speaks_of_points_only_where_there_are_some(written, tmp_path):
    rules = (Rule(1, (Condition(AGE, ">=", 30),), points=2),)
    said = "A missing value meets no condition and gets no points"
    assert said in written(rules, Points((0, -1))).read_text("utf-8")
    found = rulelens.describe(lender, TABLE, method="compact", size=2)
    found.report(tmp_path / "page.html", examples=False)
    plain = (tmp_path / "page.html").read_text("utf-8")
    assert "meets no condition, unless" in plain and "gets no points" not in plain


def test_plots_get_the_whole_width_of_the_page(tmp_path, visit):
    x = np.random.default_rng(0).normal(0, 0.2, (120, 2, 40))
    x[::2, 1, 30] += 2
    found = rulelens.describe(lambda x: x[:, 1].max(1) > 1.2, x, size=1, sampling_rate=40)
    found.report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    box, row = (page.locator(f"#page .{own}").first.bounding_box() for own in ("box", "boxes"))
    assert box["width"] == row["width"]
