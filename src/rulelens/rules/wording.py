"""Rules in words. Every printed threshold reads back as exactly the number that is evaluated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Filter, Pattern
from rulelens.rules.rule import Rule

PRINTED_PHRASES = 3


@dataclass(frozen=True)
class Clause:
    """Some of a rule's conditions in words, and the exact test where the words do not give it."""

    conditions: tuple[Condition, ...]
    words: str
    test: str = ""
    lead: str = ""
    """For text: the words that come before the quoted phrases."""

    @property
    def feature(self) -> int:
        return self.conditions[0].feature

    def __str__(self) -> str:
        return f"{self.words} [{self.test}]" if self.test else self.words


def number(value: float) -> str:
    """The shortest text that reads back as the same float.

    >>> number(30.0), number(0.42), number(1.5e-6), number(2e-12)
    ('30', '0.42', '0.0000015', '2e-12')
    """
    if value == 0 or 1e-7 <= abs(value) < 1e16:
        return np.format_float_positional(value + 0.0, trim="-")
    return repr(value)


def percent(share: float | None) -> str:
    """Rounding never turns nearly all into all, or some into none.

    >>> percent(0.9725), percent(0.99999), percent(1), percent(0.00001), percent(None)
    ('97.2%', '99.9%', '100%', '<0.1%', '-')
    """
    if share is None:
        return "-"
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else f"{min(share, 0.999):.1%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def class_text(name: str) -> str:
    """A bare number would read as part of the last threshold."""
    return f"class {name}" if name.removeprefix("-").isdigit() else name


def value_text(feature: Feature, value: float) -> str:
    """One sample's value, in the terms of the conditions on it."""
    if np.isnan(value):
        return "missing"
    if feature.clock:
        return feature.clock.text(value)
    if feature.categories:
        return (*feature.categories, "something else")[min(int(value), len(feature.categories))]
    if feature.flag and value in (0, 1):
        return "yes" if value else "no"
    return number(value if value.is_integer() else float(f"{value:.6g}"))


def rule_text(rule: Rule, feature: Callable[[int], Feature], class_names: Sequence[str]) -> str:
    tests, outcome = premise(rule, feature), class_text(class_names[rule.label])
    if rule.points is not None:
        outcome = f"{rule.points:+d} for {outcome}"
    return f"IF {tests} THEN {outcome}" if tests else f"ALWAYS {outcome}"


def premise(rule: Rule, feature: Callable[[int], Feature]) -> str:
    return " AND ".join(map(str, clauses(rule, feature)))


def clauses(rule: Rule, feature: Callable[[int], Feature]) -> list[Clause]:
    """One clause for each tested feature. What a text must have comes before what it must lack."""
    groups: dict[int, list[Condition]] = {}
    for condition in rule.conditions:
        groups.setdefault(condition.feature, []).append(condition)
    found, phrased = [], []
    for index, group in groups.items():
        known = feature(index)
        if all(condition.words for condition in group):
            words = ", and ".join(c.words for c in sorted(group, key=lambda c: c.threshold))
            words = f"{known.title}: {words}" if known.alias or known.concept else words
            test = comparison(group, known.name) if known.concept else _column(group, known)
            found.append(Clause(tuple(group), words, test))
        elif known.filter:
            phrased += [(condition, known, known.filter) for condition in group]
        elif known.pattern:
            words = f"{known.title} is {_strength(group, known.pattern)} {known.pattern.place}"
            found.append(Clause(tuple(group), words.strip(), comparison(group, known.name)))
        else:
            found.append(Clause(tuple(group), _column(group, known)))
    phrased.sort(key=lambda item: item[0].op == "<")
    return [_phrases(*item, first=not at) for at, item in enumerate(phrased)] + found


def comparison(
    conditions: Sequence[Condition], name: str, shown: Callable[[float], str] = number
) -> str:
    """All the bounds on one feature.

    >>> comparison([Condition(0, "<", 45.0), Condition(0, ">=", 30.0)], "age")
    '30 <= age < 45'
    """
    bounds = {condition.op: shown(condition.threshold) for condition in conditions}
    if len(conditions) == 2 and bounds.keys() == {"<", ">="}:
        return f"{bounds['>=']} <= {name} < {bounds['<']}"
    return " AND ".join(f"{name} {c.op} {shown(c.threshold)}" for c in conditions)


def _column(conditions: Sequence[Condition], feature: Feature) -> str:
    name, bounds = feature.title, [c for c in conditions if c.op in ("<", ">=")]
    parts = [_membership(c, feature) for c in conditions if c not in bounds]
    switch = feature.flag and len(bounds) == 1 and 0 < bounds[0].threshold <= 1
    if switch and feature.phrase:
        test = feature.lacking if bounds[0].op == "<" else feature.name
        parts.append(f"{feature.alias}: {test}" if feature.alias else test)
    elif switch:
        parts.append(f"{name} is {'no' if bounds[0].op == '<' else 'yes'}")
    elif bounds:
        parts.append(comparison(bounds, name, feature.clock.text if feature.clock else number))
    text = " AND ".join(parts)
    return f"({text} or is missing)" if all(c.or_missing for c in conditions) else text


def _membership(condition: Condition, feature: Feature) -> str:
    if condition.op in ("missing", "present"):
        return f"{feature.title} is {condition.op}"
    names = [feature.categories[index] for index in condition.categories]
    if len(names) == 1:
        return f"{feature.title} {'is' if condition.op == 'in' else 'is not'} {names[0]}"
    listed = ", ".join(f'"{name}"' if "," in name else name for name in names)
    return f"{feature.title} is {'one' if condition.op == 'in' else 'none'} of {{{listed}}}"


def _strength(conditions: Sequence[Condition], pattern: Pattern) -> str:
    """A bound that most images pass only rules out the other extreme."""
    if len(conditions) > 1:
        return "moderate"
    high = conditions[0].threshold > pattern.middle
    if conditions[0].op == "<":
        return "not strong" if high else "weak"
    return "strong" if high else "not weak"


def _phrases(condition: Condition, feature: Feature, kind: Filter, first: bool) -> Clause:
    shown = ", ".join(f'"{text}"' for text, _ in condition.phrases[:PRINTED_PHRASES])
    has = condition.op == ">="
    if kind.listed is not None:
        rest = kind.listed - len(condition.phrases[:PRINTED_PHRASES])
        lead = f"{'one' if has else 'none'} of"
        shown += f" and {rest:,} more" if rest else ""
    elif kind.exact:
        faint = kind.middle is not None and condition.threshold < kind.middle
        noun = ("a word" if kind.width == 1 else "a phrase") if has else "nothing"
        lead = f"{noun}{' even faintly' * faint} like"
    else:
        lead = f"{'much' if has else 'little'} wording roughly like"
    if not condition.phrases:
        lead = f"{'some' if has else 'none'} of the wording that excites {feature.name}"
        shown = "(too rare to quote)"
    elif has and feature.contexts:
        shown += ", as in " + " or ".join(f'"{text}"' for text in feature.contexts)
    if feature.alias:
        lead = f"{'' if has else 'no '}{feature.alias}: {lead}"
    words = f"{'the text has ' * first}{lead} {shown}"
    return Clause((condition,), words, comparison([condition], feature.name), lead)
