"""What a reader types into the report gets the answers of `predict`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import rulelens
from rulelens import Condition, Rule
from rulelens.rules.model import Otherwise, Points, Vote
from rulelens.rules.rule import RuleStats
from tests.fixtures import cases
from tests.words.reviews import reviews

TYPE = """rows => rows.map(row => {
  const form = document.getElementById("calculator");
  for (const label of form.querySelectorAll("label")) {
    const [title, field] = label.children, text = row[title.textContent];
    const options = [...field.options ?? []];
    field.value = options.length ? options.find(own => own.text === text).value : text;
  }
  form.dispatchEvent(new Event("input"));
  const firing = [...form.querySelectorAll(".fires")].map(line => +line.dataset.line);
  return [form.querySelector("#answer b")?.textContent, firing.sort((a, b) => a - b)];
})"""
ODD_WORDS = ["isn't", "well-made", "très", "ΟΔΟΣ", "İyi", "好看", "!", "😀", "a gem", "straße"]
ODD_PIECES = [
    *ODD_WORDS, "ISN\u2019T", "'isn't'", "isn't's", "well - made", "TRÈS", "tre\u0300s", "οδος",
    "iyi", "很好看", "A\tGEM", "a\u00a0gem", "a, gem", "agem", "STRASSE", "\u200b", "'", "_", "nan",
    "</script>", "😀\ufe0f", "\n",
]  # fmt: skip
COLUMNS = {
    "<b>amount": ["-1e3", "0", "-0", "0.1", "0.30000000000000004", "0.3", " 7 ", "+7.", "1e300",
        "", "NA", "yes", "\uff17", ".1", "6.999999999999999"],
    "plan": ["gold", "basic", "</script>", "None", "something else", "missing"],
    "paid": ["yes", "no", "missing"],
    "day": ["2024-03-01", "2024-02-29 23:59:59", "2024/03/02", "2024-03", "1969-12-31", "",
        "2024-03-01T00:00+05:00", "2024-07-01 12:00"],
    "moment": ["2024-03-01 00:00", "2024-02-29 23:00Z", "2024-02-29 22:59:59Z", "n/a",
        "2024-07-01 11:59", "2024-07-01 12:00", "2024-07-01T06:00-04:00"],
    "wait": ["2 days", "48 hours", "2879 minutes", "1.5 days", "90 seconds", ""],
}  # fmt: skip
MODELS = {"points": Points((0, 1, -1)), "vote": Vote(), "else": Otherwise(0)}


def typed(visit, found, rows, path):
    found.report(path, examples=False)
    return visit(path).evaluate(TYPE, rows)


def predicted(found, samples):
    classes = np.take(found.class_names, found.predict(samples, anyway=True))
    fires = found.rules.fires(found.features(samples, anyway=True))
    return [[name, np.flatnonzero(own).tolist()] for name, own in zip(classes, fires, strict=True)]


def with_lines(found, tests, method):
    """Lines of one to three of the tests."""
    rng, rules = np.random.default_rng(0), []
    for at, first in enumerate(tests * 2):
        others = (tests[own] for own in rng.choice(len(tests), 2 if method == "else" else at % 3))
        label = 1 if method == "else" else at % 3
        points = int(rng.choice([-9, -2, -1, 1, 2, 3])) if method == "points" else None
        stats = RuleStats(10**9, int(10 ** rng.uniform(0, 9)))
        rules.append(Rule(label, (first, *others), stats, points=points))
    own = replace(found.rules, rules=tuple(rules), model=MODELS[method])
    return replace(found, record=replace(found.record, rules=own))


@pytest.fixture(scope="module")
def table():
    rng, count = np.random.default_rng(0), 300
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, count), "D")
    frame = pd.DataFrame({
        "<b>amount": rng.normal(5, 5, count), "plan": rng.choice(COLUMNS["plan"][:4], count),
        "paid": rng.random(count) < 0.5, "day": days, "moment": days.tz_localize("Europe/Zurich"),
        "wait": pd.to_timedelta(rng.integers(0, 99, count), "h"),
    })  # fmt: skip

    def model(rows):
        late = (rows.day > "2024-06") & (rows.moment.dt.month < 9) | (rows.wait.dt.days > 2)
        dear = (rows["<b>amount"] > 5) & (rows.plan == "gold") | (rows.paid == 1)
        return late.to_numpy(int) + dear.to_numpy(int)

    found = rulelens.extract(model, frame, class_names=["a", "<i>b", "c"])
    assert found.rules.tested == list(range(6))
    return found


@pytest.mark.filterwarnings("ignore::rulelens.errors.PreprocessingWarning")
@pytest.mark.parametrize("method", MODELS)
def test_awkward_rows(table, visit, method, tmp_path):
    def date(at, op, text):
        return Condition(at, op, table.rules.feature(at).clock.seconds(text))

    tests = [
        Condition(0, "<", 0.1), Condition(0, ">=", 0.1 + 0.2), Condition(0, ">=", 7),
        Condition(0, "<", 0, or_missing=True), Condition(0, "missing"), Condition(1, "present"),
        Condition(1, "in", categories=(0, 3)), Condition(1, "not in", categories=(1,)),
        Condition(1, "not in", categories=(2,), or_missing=True), Condition(2, ">=", 0.5),
        date(3, ">=", "2024-03-01"), date(4, "<", "2024-03-01"), date(4, ">=", "2024-07-01 12:00"),
        Condition(5, "<", 172_800),
    ]  # fmt: skip
    found, rng = with_lines(table, tests, method), np.random.default_rng(1)
    rows = pd.DataFrame({name: rng.choice(cells, 400) for name, cells in COLUMNS.items()})
    wanted = predicted(found, rows.replace("missing", None))
    assert len({name for name, _ in wanted}) > 1
    assert typed(visit, found, rows.to_dict("records"), tmp_path / "page.html") == wanted


def test_what_cannot_be_read_gets_no_answer(table, visit, tmp_path):
    table.report(tmp_path / "page.html", examples=False)
    page = visit(tmp_path / "page.html")
    for title, bad, good in [
        ("<b>amount", ["1,5", "inf", "1e999", "0x10", "constructor"], "1"),
        ("day", ["2024-02-30", "1.3.2024", "2024-01-01 25:00"], "2024-01-01"),
        ("wait", ["3", "soon"], "3 days"),
    ]:
        for text in bad:
            page.get_by_label(title, exact=True).fill(text)
            expect(page.locator("#answer")).to_contain_text(f"{title} must be a")
        page.get_by_label(title, exact=True).fill(good)
        expect(page.locator("#answer")).to_contain_text("The answer is")


@pytest.fixture(scope="module")
def words():
    def model(texts):
        return np.array([sum(word in text for word in ODD_WORDS) % 3 for text in texts])

    rng = np.random.default_rng(0)
    texts = [" so ".join(rng.choice(ODD_WORDS, 2)) for _ in range(150)]
    return rulelens.describe(model, texts, size=6, class_names=["a", "b", "c"])


@pytest.mark.parametrize("method", MODELS)
def test_awkward_texts(words, visit, method, tmp_path):
    from rulelens.features.words.space import Word, Words

    own = (*map(Word, ODD_WORDS), Word("isn't", first=True), Word("a gem", first=True))
    extractor = replace(words.record.extractor, space=Words(own))
    rules = replace(
        words.rules, rules=(Rule(0, ()),), model=Vote(), n_features=len(own),
        features={at: word.feature() for at, word in enumerate(own)},
    )  # fmt: skip
    found = rulelens.Explanation(replace(words.record, rules=rules, extractor=extractor), extractor)
    tests = [Condition(at, op, 0.5) for at in range(len(own)) for op in (">=", "<")[: 1 + at % 2]]
    found, rng = with_lines(found, tests, method), np.random.default_rng(1)
    texts = [rng.choice([" ", " ", "", "."]).join(rng.choice(ODD_PIECES, 5)) for _ in range(400)]
    wanted = predicted(found, [*texts, ""])
    assert len({name for name, _ in wanted}) > 1
    rows = [{"text": text} for text in [*texts, ""]]
    assert typed(visit, found, rows, tmp_path / "page.html") == wanted


def tickets(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"note": reviews(count, seed), "amount": rng.integers(0, 100, count)})
    return table.assign(note=table.note.mask(rng.random(count) < 0.2))


def triage(table):
    awful = table.note.fillna("").str.split().map(lambda own: "awful" in own)
    return np.where(awful & (table.amount >= 40) | table.note.isna(), "urgent", "routine")


@pytest.mark.parametrize("method", ["points", "compact"])
def test_a_table_with_a_text(visit, method, tmp_path):
    found = rulelens.describe(triage, tickets(400, 0), method=method, size=6)
    assert {found.rules.feature(at).name for at in found.rules.tested} >= {'note has "awful"'}
    rows = tickets(150, 1).fillna("").astype(str)
    rows.loc[:3, "note"] = "AWFUL!", "awfully", "N/A", "  "
    assert typed(visit, found, rows.to_dict("records"), tmp_path / "a.html") == predicted(
        found, rows
    )


@pytest.mark.parametrize("kind", ["orders", "tickets"])
def test_a_shown_sample_can_be_changed(visit, kind, tmp_path):
    model, rows = {"orders": (cases.routes, cases.orders), "tickets": (triage, tickets)}[kind]
    found, new = rulelens.describe(model, rows(400, 0), method="points", size=6), rows(4, 1)
    found.report(tmp_path / "page.html", new)
    page = visit(tmp_path / "page.html")
    for at, (name, firing) in enumerate(predicted(found, new)):
        card = page.locator("[data-test=sample]", has_text=f"index {at}")
        card.locator("summary").click()
        card.get_by_role("button").click()
        expect(page.locator("#answer b")).to_have_text(name)
        lines = page.locator(".fires").all()
        assert sorted(int(line.get_attribute("data-line")) for line in lines) == firing
    assert "?" not in page.url
