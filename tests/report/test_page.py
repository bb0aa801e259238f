"""Each kind of report, in a real browser."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import rulelens
from rulelens.rules.wording import premise
from tests import worlds, zoo

HOSTILE = [
    '<img src=x onerror="alert(1)">',
    "</script><script>alert(2)</script>",
    "{{7*7}} &amp; 'q'",
]
PAGES = ["points", "else", "descriptors"]
KINDS = pytest.mark.parametrize("kind", ["image", "text", "table", *PAGES])


@pytest.fixture(scope="module")
def browser():
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if program is None:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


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
        worlds.review_cnn(), worlds.reviews(), vocabulary=words, method="compact", **two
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


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on any console message, dialog or request."""
    trouble, contexts = [], []

    def open_page(path, anchor="", **settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on(
            "request",
            lambda request: request.url.startswith(path.as_uri()) or trouble.append(request),
        )
        page.goto(path.as_uri() + anchor)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def shown(page):
    return page.eval_on_selector_all(
        "[data-test=rule]:not([hidden])", "cards => cards.map(c => +c.dataset.number)"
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
    expect(page.locator("#count")).to_have_text(f"0 of {len(rules)} rules")

    page.evaluate(f"location.hash = 'feature-{index}'")
    page.locator(f"#feature-{index} button").click()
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
    first, *others = page.locator("#samples h3").all_inner_texts()
    assert first == f"The {'page gives' if kind in PAGES else 'rules explain'} the model's answer"
    assert "The model is wrong" in others


@pytest.mark.parametrize("kind", PAGES)
def test_the_page_comes_first_whole_and_prints(reports, visit, kind):
    rules, explanation, path = reports[kind]
    page = visit(path)
    page.emulate_media(media="print")
    assert page.locator("section").first.get_attribute("id") == "page"
    expect(page.locator("[data-test=verdict]")).to_contain_text(f"{explanation.baseline:.1%}")
    expect(page.locator("[data-test=line]:visible")).to_have_count(len(rules))
    for line, rule in zip(page.locator("[data-test=line]").all(), rules, strict=True):
        words = " ".join(" ".join(line.locator(".clause").all_text_contents()).split())
        assert words == premise(rule, rules.feature)
        points = [] if rule.points is None else [f"{rule.points:+d}"]
        assert line.locator(".points").all_inner_texts() == points
    for size in filter(lambda own: own.size, explanation.sizes.others if explanation.sizes else ()):
        expect(page.locator("[data-test=choices]")).to_contain_text(f"a page of {size.size} cond")
    assert not re.search("[Cc]overage|conflict|vote|None", page.inner_text("body"))
    page.locator("[data-test=line] a").last.click()
    expect(page.locator(f"#rule-{len(rules) - 1} .figures")).to_be_visible()


def test_points_sort_by_size_and_their_sums_add_up(reports, visit):
    rules, _, path = reports["points"]
    page = visit(path)
    page.select_option("#sort", "-points")
    assert shown(page) == sorted(range(len(rules)), key=lambda at: -abs(rules[at].points))
    for table in page.locator("[data-test=sample]").first.locator("[data-test=sum]").all():
        start, *_, total = map(int, table.locator("td:last-child").all_text_contents())
        assert start + sum(map(int, table.locator(".points").all_text_contents())) == total


def test_a_descriptor_shows_its_region_and_only_with_examples_both_sides(reports, visit, tmp_path):
    rules, explanation, path = reports["descriptors"]
    explanation.report(tmp_path / "bare.html", examples=False)
    tests = sum(len({own.feature for own in rule.conditions}) for rule in rules)
    for file, strips in ((path, 2 * tests), (tmp_path / "bare.html", 0)):
        page = visit(file)
        expect(page.locator("#page .region")).to_have_count(tests)
        expect(page.locator("#page img")).to_have_count(strips)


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
    page.select_option("#class", "1")
    assert len(shown(page)) == sum(rule.label == 1 for rule in many)


def test_in_a_notebook_the_page_is_shut_in_a_frame(reports, visit, tmp_path):
    rules, explanation, _ = reports["text"]
    cells = explanation._repr_html_() + explanation.explain("good not bad")._repr_html_()
    (tmp_path / "notebook.html").write_text(
        f'<meta charset="utf-8"><style>p {{ display: none }}</style>{cells}', "utf-8"
    )
    page = visit(tmp_path / "notebook.html")
    report, reason = (page.locator("iframe").nth(at).content_frame for at in (0, 1))
    report.locator(".class a").first.click()
    expect(report.locator("[data-test=rule][open]")).to_have_count(1)
    expect(report.locator("[data-test=rule]")).to_have_count(len(rules))
    expect(reason.locator(".quoted")).to_have_text("good not bad")
