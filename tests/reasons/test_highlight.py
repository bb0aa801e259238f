"""One text with its words marked. The sums are worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

import rulelens
from rulelens.reasons.reason import Evidence, Reason
from rulelens.reasons.working import Working
from rulelens.rules.condition import Condition
from rulelens.rules.model import Case, Points
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from tests import worlds

PIECES = ("", " not", " very", " fun", "ny", " but", " <b>", " warm", "", "")


def reason_of(lines, spans):
    rules = tuple(
        Rule(1, tuple(Condition(at, op, 0.5) for at, op in tests), points=points)
        for points, tests in lines
    )
    page = RuleSet(rules, ("no", "yes"), len(spans), {}, Points((0, 2)))
    values = np.array([[float(span is not None) for span in spans]])
    evidence = tuple(Evidence(at, "", 1, None, span) for at, span in enumerate(spans))
    answer = int(page.decide(values).classes[0])
    reason = Reason(answer, answer, Case.AGREE, page, tuple(range(len(rules))), evidence, PIECES)
    return replace(reason, working=Working.of(page, values, answer))


def test_overlaps_merge_into_whole_words_and_what_has_no_place_is_added_apart():
    lines = [(-7, [(0, ">=")]), (3, [(1, ">=")]), (5, [(2, ">=")]), (-1, [(3, "<")])]
    reason = reason_of(lines, [(0, 4), (4, 5), (7, 10), None])
    assert [(own.text, own.kind, own.points) for own in reason.highlight.stretches] == [
        ("not very funny", "against", -4),
        (" but <b> ", "", None),
        ("warm", "for", 5),
    ]
    assert "[not very funny -4] but <b> [warm +5]" in str(reason)
    assert "Points for yes: start +2, marked words +1, other lines -1, in all +2." in str(reason)
    assert reason.as_dict()["text"]["total"] == 2
    assert "but &amp;lt;b&amp;gt;" in reason._repr_html_()


def test_a_line_on_two_words_counts_once():
    shown = reason_of([(4, [(0, ">="), (1, ">=")])], [(1, 2), (7, 8)]).highlight
    assert [(own.text, own.points) for own in shown.stretches if own.kind] == [
        ("not", None),
        ("warm", 4),
    ]
    assert shown.total == 6


def test_the_units_contributions_add_up_and_no_padding_shows():
    ids = worlds.reviews()
    found = rulelens.extract(worlds.review_cnn(), ids, vocabulary=worlds.WORDS, max_rules=4)
    for row, text in zip(ids[:8], worlds.as_strings(ids), strict=False):
        reason = found.explain(row)
        assert "".join(own.text for own in reason.highlight.stretches) == text
        assert reason.highlight.total == pytest.approx(sum(e.contribution for e in reason.evidence))
        assert "padding" not in str(reason)
