"""Every public result, as IPython hands it to a notebook."""

import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from IPython.core.formatters import DisplayFormatter

import rulelens
from rulelens import Condition, Rule, RuleSet
from rulelens.models.bands import Bands
from rulelens.rules.concept import Learned, OwnConcepts
from rulelens.rules.feature import Feature
from rulelens.rules.wording import premise
from rulelens.runtime.progress import announce, showing_progress, task
from tests import worlds, zoo

AGE = "<u>age</u>"
CLASSES = ["<i>ask</i>", "[/grant]", "re\x1bfuse"]
PLAIN_TAGS = {"div", "span", "table", "thead", "tbody", "tr", "th", "td"}
X = worlds.loans(600).rename(columns={"age": AGE})


def decide(frame):
    answers = worlds.verdicts(frame.rename(columns={AGE: "age"}))
    return np.searchsorted(["ask", "grant", "refuse"], answers)


def shown(result):
    """Its plain text, and the text of its HTML without the frame."""
    bundle, _ = DisplayFormatter().format(result)
    view = BeautifulSoup(bundle["text/html"], "html.parser").select_one(".rulelens")
    assert {tag.name for tag in view.find_all()} <= PLAIN_TAGS
    return bundle["text/plain"], view.get_text()


@pytest.fixture(scope="module")
def results():
    """Each result, with words that its view must have."""
    found = rulelens.extract(decide, X, class_names=CLASSES)
    page = rulelens.describe(decide, X, class_names=CLASSES, method="points", size=3)
    bands = Bands(0, 1, "price", ("low", "high"), edges=(60.0,), typical=(41.0, 87.5))
    y = np.where(X.status == "apart", 0, decide(X))
    audit, row = found.audit(X, y, protected=["status"]), X[decide(X) == 1][:1]
    own = OwnConcepts((Learned(AGE, 0.9, 10, 20),), 0.75, 2, 40, "training")
    return {
        "explanation": (found, f"30 <= {AGE} < 45"),
        "page": (page, "income is missing"),
        "summary": (found.summary(), "THEN"),
        "rules": (found.rules, "IF income is missing THEN <i>ask</i>"),
        "points": (page.rules, "For [/grant], start at"),
        "rule": (next(r for r in found.rules if r.label == 0), "IF income is missing THEN <i>ask"),
        "line": (page.rules[0], f"THEN {page.rules[0].points:+d} for"),
        "scores": (found.evaluate(X, y), f"{(y == decide(X)).mean():.1%}"),
        "one class": (found.scores.per_class[1], "[/grant]"),
        "sizes": (page.sizes, "chosen"),
        "bands": (bands, "87.5"),
        "decisions": (found.decide(X), "Decisions for 600 samples"),
        "observed": (found.observe(X), "600 observed samples"),
        "dataset": (rulelens.Dataset(X, y), "(600, 6)"),
        "reason": (found.explain(row), "The model says [/grant]."),
        "counterfactual": (found.counterfactual(row), "What would have to differ"),
        "belief": (found.test("IF smoker is yes THEN [/grant]"), "the model says [/grant] for"),
        "audit": (audit, "Protected column: status"),
        "cue": (audit.cues[0], "Another value changes the answer for"),
        "weak spot": (audit.weak_spots[0], "status is apart"),
        "protected": (audit.protected["status"], "widowed"),
        "check": (found.check(X), "The check of 600 samples passed."),
        "comparison": (found.compare(found, X), "The models agree on 100% of 600 samples."),
        "repair": (rulelens.mend(decide, X, y, ["smoker"], class_names=CLASSES), "Rejected"),
        "own concepts": (own, f"{AGE}: learned"),
        "cut": (rulelens.layers(zoo.cnn(), zoo.images()[:8])[0], "works, with"),
    }


def test_every_result_reads_as_text_and_as_plain_html(results):
    for name, (result, words) in results.items():
        for text in shown(result):
            assert words in text, (name, text)
            assert "customer" not in text and "\x1b" not in text, name
            assert "Rate(" not in text and " object at " not in text, name


def test_results_in_a_list_are_readable_too(results):
    found, audit = results["explanation"][0], results["audit"][0]
    bundle, _ = DisplayFormatter().format([found, found.rules[:2], audit.cues])
    text = bundle["text/plain"]
    assert repr(found) in text and "income is missing speaks for <i>ask</i>" in text
    assert all(premise(rule, found.rules.feature) in text for rule in found.rules[:2])


def test_a_rule_speaks_in_the_names_of_its_own_set():
    rule = Rule(1, (Condition(0, ">=", 3.0),))
    first = RuleSet((rule,), ("no", "yes"), 1, {0: Feature("age")})
    second = replace(first, features={0: Feature("years")})
    assert str(rule) == "IF feature 0 >= 3 THEN class 1"
    assert str(first[0]) == "IF age >= 3 THEN yes"
    assert str(pickle.loads(pickle.dumps(second))[0]) == "IF years >= 3 THEN yes"
    assert first[0] == second[0] == rule and asdict(first[0]) == asdict(rule)


def test_a_long_rule_set_says_what_it_leaves_out():
    rules = tuple(Rule(0, (Condition(0, "<", float(at)),)) for at in range(130))
    for text in shown(RuleSet(rules, ("no", "yes"), 1)):
        assert "< 99 THEN" in text and "< 100 THEN" not in text and "30 more rules" in text


def test_a_step_inside_another_has_no_bar_but_may_announce(capsys):
    with showing_progress(True), task("Outer"), showing_progress(None), task("Inner"):
        announce("Costly")
    said = capsys.readouterr().err
    assert "Outer" in said and "Costly" in said and "Inner" not in said
