"""Each kind of report, in a real browser."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import rulelens
from rulelens.rules.scores import Match
from rulelens.rules.wording import clauses
from tests import worlds, zoo

HOSTILE = [
    '<img src=x onerror="alert(1)">',
    "</script><script>alert(2)</script>",
    "{{7*7}} &amp; 'q'",
]
PAGES = ["points", "else", "descriptors"]
KINDS = pytest.mark.parametrize("kind", ["image", "text", "table", *PAGES])


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """For each kind: the rules of the cards, the explanation, and its page."""
    words = [*worlds.WORDS[:6], *(f"<b>w{at}</b>" for at in range(24))]
    train, test = (worlds.loans(seed=seed).rename(columns={"age": HOSTILE[1]}) for seed in (0, 1))

    def decide(frame):
        answers = worlds.verdicts(frame.rename(columns={HOSTILE[1]: "age"}))
        return np.searchsorted(["ask", "grant", "refuse"], answers)

    image = rulelens.extract(zoo.cnn(), zoo.images(), class_names=HOSTILE, max_rules=8).trace()
    text = rulelens.extract(
        worlds.review_cnn(),
        worlds.reviews(),
        vocabulary=words,
        class_names=HOSTILE[:2],
        max_rules=6,
    )
    table = rulelens.extract(decide, train, class_names=HOSTILE)
    points = rulelens.describe(decide, train, class_names=HOSTILE, method="points", size=8)
    two = {"class_names": HOSTILE[:2], "size": 4}
    otherwise = rulelens.describe(
        worlds.review_cnn(),
        worlds.reviews(),
        vocabulary=words,
        method="compact",
        features="units",
        **two,
    )
    described = rulelens.describe(worlds.corner_cnn(), worlds.corners(), method="points", **two)
    assert otherwise.rules.otherwise is not None
    found = {}
    for kind, explanation, x in [
        ("image", image, zoo.images(seed=1)),
        ("text", text, worlds.reviews(seed=1)),
        ("table", table, test),
        ("points", points, test),
        ("else", otherwise, worlds.reviews(seed=1)),
        ("descriptors", described, worlds.corners(seed=1)),
    ]:
        path = tmp_path_factory.mktemp(kind) / "report.html"
        labels = explanation.observe(x).classes.copy()
        labels[::10] = labels[::10] == 0
        explanation.report(path, x, labels)
        found[kind] = (explanation.parent or explanation).rules, explanation.scored_on(x), path
    return found


def shown(page):
    return page.eval_on_selector_all(
        "[data-test=rule]:not(.unmatched)", "cards => cards.map(c => +c.dataset.number)"
    )


@KINDS
def test_the_first_screen_gives_the_test_scores_and_names_stay_text(reports, visit, kind):
    rules, explanation, path = reports[kind]
    page = visit(path)
    expect(page.locator("[data-test=verdict]")).to_contain_text(
        f"{explanation.scores.fidelity:.1%}".replace("100.0", "100")
    )
    expect(page.locator("[data-test=basis]")).to_contain_text("from test data")
    expect(page.locator("[data-test=examples]")).to_contain_text("holds example")
    named = [rules.class_names[label] for label in sorted({rule.label for rule in rules})]
    assert page.locator("#class option").all_inner_texts() == ["all", *named]
    for number, rule in enumerate(rules):
        sentence = page.locator(f"#rule-{number} summary .sentence").text_content()
        assert " ".join(sentence.split()) == rules.describe(rule)


@KINDS
def test_filter_search_and_sort(reports, visit, kind):
    rules, _, path = reports[kind]
    page = visit(path)
    label = rules[-1].label
    page.select_option("#class", str(label))
    assert shown(page) == [at for at, rule in enumerate(rules) if rule.label == label]
    page.get_by_role("button", name="Clear").click()

    index = rules[0].conditions[0].feature
    users = [at for at, rule in enumerate(rules) if index in {c.feature for c in rule.conditions}]
    page.fill("#search", (rules.feature(index).noun or rules.feature(index).name).upper())
    assert shown(page) == users
    page.fill("#search", "((nowhere")
    expect(page.locator("#count")).to_have_text(re.compile(f"^0 of {len(rules)} "))

    if kind not in PAGES:
        page.evaluate(f"location.hash = 'feature-{index}'")
        page.locator(f"#feature-{index} button").click()
        page.reload()
        assert shown(page) == users
    page.get_by_role("button", name="Clear").click()
    page.select_option("#sort", "length")
    assert shown(page) == sorted(range(len(rules)), key=lambda at: len(rules[at].conditions))


@KINDS
def test_a_rule_opens_by_link_and_by_keyboard(reports, visit, kind):
    page = visit(reports[kind][2], "#rule-1")
    visual = {"image": "img", "text": ".phrase", "else": ".phrase"}.get(kind, ".spread")
    expect(page.locator(f"#rule-1 .conditions {visual}").first).to_be_visible()
    expect(page.locator("#rule-0 .figures")).to_be_hidden()
    page.locator("#rule-0 summary").focus()
    page.keyboard.press("Enter")
    stats = (reports[kind][1].parent or reports[kind][1]).rules[0].held_out
    expect(page.locator("#rule-0 .figures")).to_be_visible()
    expect(page.locator("#rule-0 .figures")).to_contain_text(
        f"{stats.support:,} of {stats.samples:,}"
    )
    first, *others = page.locator("#samples > h3").all_inner_texts()
    assert first == f"The {'page gives' if kind in PAGES else 'rules explain'} the model's answer"
    assert "The model is wrong" in others


@KINDS
def test_the_questions_come_in_order_and_no_term_before_its_meaning(reports, visit, kind):
    page = visit(reports[kind][2])
    assert [text[:2] for text in page.locator("h2").all_inner_texts()] == [
        *map("{}.".format, "12345")
    ]
    expect(page.locator("[data-test=unaudited]")).to_contain_text("rulelens audit")
    page.emulate_media(media="print")
    text = page.inner_text("body")
    meanings = {
        "fidelity": "as the model is its fidelity",
        "fires": "where all its conditions hold" if kind in PAGES else "meets all its conditions",
        "traced": "written anew",
        "descriptor": "A descriptor is",
    }
    sentences = re.split(r"(?<=\.)\s", text)
    for term, meaning in meanings.items():
        assert meaning in next((own for own in sentences if term in own.lower()), meaning)
    assert not re.search(r"\b([Cc]overage|support|precision|recall|held.out|None)\b", text)


@pytest.mark.parametrize("kind", PAGES)
def test_the_page_has_every_line_and_its_rivals(reports, visit, kind):
    rules, explanation, path = reports[kind]
    page = visit(path)
    expect(page.locator("[data-test=verdict]")).to_contain_text(f"{explanation.baseline:.1%}")
    numbers = page.locator("#page .numbers a")
    assert sorted(map(int, numbers.all_inner_texts())) == list(range(len(rules)))
    for size in filter(lambda own: own.size, explanation.sizes.others if explanation.sizes else ()):
        expect(page.locator("[data-test=choices]")).to_contain_text(f"a page of {size.size} cond")
    assert not re.search("conflict|vote", page.inner_text("body"))
    numbers.last.click()
    expect(page.locator(f"#rule-{numbers.last.inner_text()} .figures")).to_be_visible()


def test_the_first_screen_says_what_does_not_hold(reports, visit, tmp_path):
    rules, explanation, _ = reports["image"]
    matches = [Match(1, 10, 10, 10)] * len(rules)
    matches[:2] = Match(0, 10, 0, 0), Match(1, 10, 10, 1)
    traced = replace(explanation, record=replace(explanation.record, matches=tuple(matches)))
    traced.report(tmp_path / "page.html", examples=False)
    page = visit(tmp_path / "page.html")
    expect(page.locator("header")).to_contain_text(f"pixels cannot express 2 of the {len(rules)}")
    expect(page.locator("header")).to_contain_text(f"{explanation.baseline:.1%}")
    x = zoo.images(seed=1)
    given, own = zoo.classes_of(zoo.cnn(), x), explanation.parent.predict(x)
    assert (given != own).any()
    for label, name in enumerate(HOSTILE):
        missed = f"{(own[given == label] != label).sum()} of {(given == label).sum()} for {name}"
        expect(page.locator("[data-test=misses]")).to_contain_text(missed)
    expect(page.locator("header")).to_be_in_viewport(ratio=1)
    expect(page.locator("summary .flag")).to_have_count(2)


def test_the_models_errors_are_counted_by_true_label(reports, visit):
    _, explanation, path = reports["descriptors"]
    given = explanation.observe(worlds.corners(seed=1)).classes
    labels = given.copy()
    labels[::10] = labels[::10] == 0
    errors = visit(path).locator("[data-test=errors]")
    for label in (0, 1):
        own = given[labels == label]
        expect(errors).to_contain_text(f"({(own != label).sum()} of {len(own)})")


def test_a_map_and_a_sentence_say_where_the_rules_look(visit, tmp_path):
    found = rulelens.extract(worlds.corner_cnn(), worlds.corners(300), cut="input", max_rules=4)
    found.report(tmp_path / "page.html")
    group = visit(tmp_path / "page.html").locator("[data-test=group]").last
    expect(group.locator("[data-test=focus]")).to_contain_text(
        re.compile("most at the (top left|bottom right)")
    )
    expect(group.locator(".map")).to_be_visible()


def test_the_view_outlasts_a_reload_and_going_back(reports, visit):
    rules, _, path = reports["table"]
    page = visit(path)
    page.select_option("#class", str(rules[0].label))
    page.select_option("#sort", "length")
    page.fill("#search", "if")
    view = shown(page)
    assert 0 < len(view) < len(rules)

    def settings():
        return [page.input_value(name) for name in ("#class", "#sort", "#search")], shown(page)

    before = settings()
    page.reload()
    assert settings() == before
    page.goto("about:blank")
    page.go_back()
    assert settings() == before
    hidden = next(at for at in range(len(rules)) if at not in view)
    page.locator(f"#page a[href='#rule-{hidden}']").click()
    expect(page.locator(f"#rule-{hidden} .figures")).to_be_visible()
    page.go_back()
    expect(page.locator("#search")).to_have_value("if")
    assert settings() == before
    page.get_by_role("link", name="3 Worries").click()
    page.reload()
    assert settings() == before
    assert len(shown(visit(path, "#list?class=99&sort=nothing"))) == len(rules)


def test_a_printout_is_whole_whatever_is_filtered(reports, visit, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    rules, traced, path = reports["image"]
    for scripts in (True, False):
        page = visit(path, "#list?q=rule+1", java_script_enabled=scripts)
        page.pdf(path=tmp_path / "page.pdf")
        command = ["pdftotext", "-raw", tmp_path / "page.pdf", "-"]
        text = " ".join(
            subprocess.run(
                command, capture_output=True, check=True, encoding="utf-8"
            ).stdout.split()
        )
        assert all(f"Rule {at} " in text for at in range(len(rules)))
        assert all(f"Traced rule {at} " in text for at in range(len(traced.rules)))
        assert "How it was made" in text and "No audit was run" in text
        expect(page.locator("#rule-1 .figures")).to_be_hidden()


def test_a_condition_says_which_crops_it_wants(reports, visit):
    rules, _, path = reports["image"]
    page, seen = visit(path), set()
    for number, rule in enumerate(rules):
        wanted = page.locator(f"#rule-{number} [data-test=crops] .holding").all_text_contents()
        tests = [own.conditions for own in clauses(rule, rules.feature)]
        sides = ["weak" if own[0].op == "<" else "strong" for own in tests if len(own) == 1]
        assert [re.search(r"wanted:\s+(\w+)", text)[1] for text in wanted] == sides
        seen.update(sides)
    assert seen == {"weak", "strong"}


def test_a_row_has_its_index_its_values_and_no_empty_evidence(reports, visit, tmp_path):
    rows = worlds.loans(3, seed=2).rename(columns={"age": HOSTILE[1]})
    rows.index = ["P-7", "<b>P-8", "P-9"]
    reports["points"][1].report(tmp_path / "page.html", rows)
    page = visit(tmp_path / "page.html")
    for name, row in rows.iterrows():
        card = page.locator("[data-test=sample]", has_text=f"Sample with index {name}")
        names, values = (card.locator(f".cells {tag}").all_text_contents() for tag in ("dt", "dd"))
        assert names == list(rows.columns)
        assert float(values[names.index(HOSTILE[1])]) == row[HOSTILE[1]]
        assert values[names.index("income")] == str(row.income).replace("nan", "missing")
    for kind in ("table", "text", "image"):
        text = visit(reports[kind][2]).locator("#samples").text_content()
        assert not re.search(r"[-+]0\.00\b|<padding>|activation", text)


def test_a_local_rule_has_its_pictures(visit, tmp_path):
    found = rulelens.extract(zoo.cnn(), zoo.images(), max_rules=1)
    found.report(tmp_path / "page.html", zoo.images(12, seed=1))
    local = visit(tmp_path / "page.html").locator("[data-test=sample]", has_text="Local rule")
    assert local.count() and all(own.locator("[data-test=crops]").count() for own in local.all())


def test_standardised_images_keep_their_colours():
    rng = np.random.default_rng(0)
    x = rng.random((120, 3, 8, 8), np.float32)
    x[0] = np.array([0.9, 0.6, 0.5])[:, None, None] + rng.normal(0, 0.02, (3, 8, 8))
    scaled = ((x - [[[0.7]], [[0.5]], [[0.4]]]) / [[[0.1]], [[0.2]], [[0.3]]]).astype(np.float32)
    found = rulelens.extract(worlds.corner_cnn(8, 3), scaled, max_rules=2)
    picture = found.explain(scaled[0]).picture.values
    np.testing.assert_allclose(picture / 255, np.moveaxis(x[0], 0, 2), atol=0.03)


def test_points_sort_by_size_and_their_sums_add_up(reports, visit):
    rules, _, path = reports["points"]
    page = visit(path)
    page.select_option("#sort", "-points")
    assert shown(page) == sorted(range(len(rules)), key=lambda at: -abs(rules[at].points))
    for table in page.locator("[data-test=sample]").first.locator("[data-test=sum]").all():
        start, *_, total = map(int, table.locator("td:last-child").all_text_contents())
        assert start + sum(map(int, table.locator(".points").all_text_contents())) == total


def test_a_descriptor_shows_images_only_with_examples(reports, visit, tmp_path):
    _, explanation, path = reports["descriptors"]
    explanation.report(tmp_path / "bare.html", examples=False)
    page, bare = visit(path), visit(tmp_path / "bare.html")
    steps = page.locator("#page .steps li", has_not_text=re.compile(r"\s0% of")).count()
    assert steps >= 2 * page.locator("#page .box").count()
    expect(page.locator("#page img")).to_have_count(steps)
    expect(bare.locator("#page img")).to_have_count(0)
    expect(bare.locator("#page .box:not(:has(.region))")).to_have_count(0)
    for scale in page.locator("[data-test=scale]").all():
        words = scale.locator(".said > span").all_inner_texts()
        assert len(set(words)) == len(words)


def test_a_rule_opens_into_its_traced_rules(reports, visit):
    _, traced, path = reports["image"]
    page = visit(path, "#traced-0")
    parent = traced.rules[0].parent
    expect(page.locator("#traced-0")).to_be_visible()
    expect(page.locator(f"#rule-{parent} [data-test=traced]")).to_have_count(
        traced.matches[parent].rules
    )


@KINDS
def test_without_scripts_in_the_dark_on_a_phone(reports, visit, kind):
    rules, _, path = reports[kind]
    page = visit(
        path, java_script_enabled=False, color_scheme="dark", viewport={"width": 360, "height": 700}
    )
    expect(page.locator("[data-test=rule]:visible")).to_have_count(len(rules))
    expect(page.locator("#search")).to_be_hidden()
    page.locator("#rule-0 summary").click()
    page.locator("[data-test=sample] summary").first.click()
    expect(page.locator("#rule-0 .figures")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("color", "rgb(29, 35, 43)")


@KINDS
def test_a_page_can_be_made_without_examples(reports, visit, kind, tmp_path):
    reports[kind][1].report(tmp_path / "page.html", examples=False)
    page = visit(tmp_path / "page.html")
    expect(page.locator("[data-test=examples]")).to_contain_text("holds no example")
    expect(page.locator("[data-test=sample], .gallery, .texts, .rows, img")).to_have_count(0)


@KINDS
def test_rules_alone_give_a_page_too(reports, visit, kind, tmp_path):
    reports[kind][1].save(tmp_path / "rules.json")
    rulelens.load(tmp_path).report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    expect(page.locator("[data-test=examples]")).to_contain_text("without data")
    assert len(shown(page)) == len(reports[kind][0])


def test_two_thousand_rules(reports, visit, tmp_path):
    rules, explanation, _ = reports["table"]
    many = replace(rules, rules=tuple(rules[at % len(rules)] for at in range(2000)))
    replace(explanation, record=replace(explanation.record, rules=many)).report(
        tmp_path / "page.html"
    )
    page = visit(tmp_path / "page.html")
    page.locator("#rule-40").scroll_into_view_if_needed()
    page.select_option("#class", "1")
    assert len(shown(page)) == sum(rule.label == 1 for rule in many)
    expect(page.locator(f"#rule-{shown(page)[0]}")).to_be_in_viewport(ratio=1)


def test_in_a_notebook_the_page_is_shut_in_a_frame(reports, visit, tmp_path):
    rules, explanation, _ = reports["text"]
    cells = explanation._repr_html_() + explanation.explain("good not bad")._repr_html_()
    (tmp_path / "notebook.html").write_text(
        f'<meta charset="utf-8"><style>p {{ display: none }}</style>{cells}', "utf-8"
    )
    page = visit(tmp_path / "notebook.html")
    report, reason = (page.locator("iframe").nth(at).content_frame for at in (0, 1))
    report.locator("[data-test=widest] a").first.click()
    expect(report.locator("[data-test=rule][open]")).to_have_count(1)
    expect(report.locator("[data-test=rule]")).to_have_count(len(rules))
    expect(reason.locator(".quoted")).to_contain_text("good not bad")
