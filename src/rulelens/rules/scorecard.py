"""Points as a page: the order of the lines, the sums that they form, and how to add them up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rulelens.rules.feature import TEXT
from rulelens.rules.rule import Rule
from rulelens.rules.wording import class_text, premise
from rulelens.rules.words import MARK

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Sum:
    """What speaks for one class. `points` has each line's, by the number of its rule."""

    label: int
    start: int
    points: dict[int, int]


def in_reading_order(rules: Sequence[Rule]) -> list[Rule]:
    """By class, and the most points first. The bands of one feature stay together, and rise."""
    groups: dict[tuple[int, frozenset[int]], list[Rule]] = {}
    for rule in sorted(rules, key=lambda r: (r.label, -abs(r.points or 0), -r.training.support)):
        tested = frozenset(condition.feature for condition in rule.conditions)
        groups.setdefault((rule.label, tested), []).append(rule)
    return [rule for group in groups.values() for rule in sorted(group, key=_band)]


def _band(rule: Rule) -> list[tuple[int, float, bool]]:
    """Tests without a threshold come after the bands, in the order that they had."""
    bounds = [c for c in rule.conditions if c.op in ("<", ">=")]
    return sorted((c.feature, c.threshold, c.op == ">=") for c in bounds) or [(2**63, 0, False)]


def sums(rules: "RuleSet") -> list[Sum]:
    """One for each class. Two classes have a single sum: the second's lead over the first."""
    found = [
        Sum(total.label, total.start, {term.rule: term.weight for term in total.terms})
        for total in rules.model.totals(rules)
    ]
    if len(found) != 2:
        return found
    first, second = found
    points = second.points | {number: -own for number, own in first.points.items()}
    return [Sum(second.label, second.start - first.start, points)]


def instructions(rules: "RuleSet") -> str:
    """How to get from the lines of `sums` to the class."""
    each = "word that the text has" if is_word_list(rules) else "line that holds"
    reach = max((rules.feature(at).reach for at in rules.tested), default=0)
    if reach and is_word_list(rules):
        each += f" in its first {reach:,} characters"
    if len(rules.class_names) != 2:
        return (
            f"For each class, take its start, and add the points of each {each}.\n"
            "The answer is the class with the most points. A tie goes to the first."
        )
    (only,), (below, above) = sums(rules), map(class_text, rules.class_names)
    return (
        f"Start at {only.start}. Add the points of each {each}.\n"
        f"From 1 up, the answer is {above}. Below that, it is {below}."
    )


def word_lists(rules: "RuleSet", points: Mapping[int, int | None]) -> dict[int, list[str]] | None:
    """Some lines' words by their points, the highest first. None unless the page is a word list."""
    if not is_word_list(rules):
        return None
    found: dict[int, list[str]] = {}
    for number, own in sorted(points.items(), key=lambda pair: -(pair[1] or 0)):
        feature = rules.feature(rules[number].conditions[0].feature)
        # Quotes keep a mark apart from the commas of the list.
        bare = not feature.first and not MARK.fullmatch(feature.phrase)
        quoted = "'\"'" if feature.phrase == '"' else f'"{feature.phrase}"'
        word = feature.phrase if bare else quoted + " at the start" * feature.first
        found.setdefault(own or 0, []).append(word + f" ({feature.alias})" * bool(feature.alias))
    return found


def is_word_list(rules: "RuleSet") -> bool:
    """Whether it is a sum in which each line is one word or phrase that a bare text has."""
    tests = [rule.conditions for rule in rules]
    if rules.start is None or any([own.op for own in test] != [">="] for test in tests):
        return False
    return all(rules.feature(at).column == TEXT for at in rules.tested)


def page_text(rules: "RuleSet") -> str:
    lines = [instructions(rules)]
    for own in sums(rules):
        if len(rules.class_names) != 2:
            lines += "", f"For {class_text(rules.class_names[own.label])}, start at {own.start}."
        if (lists := word_lists(rules, own.points)) is not None:
            lines += (f"  {points:+d}: {', '.join(words)}" for points, words in lists.items())
            continue
        for number, points in own.points.items():
            lines.append(f"  {points:+d}  {premise(rules[number], rules.feature) or 'always'}")
    return "\n".join(lines)
