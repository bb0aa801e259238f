"""Rules in words. Every printed threshold reads back as exactly the number that is evaluated."""

from collections.abc import Callable, Sequence

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule


def number(value: float) -> str:
    """The shortest text that reads back as the same float.

    >>> number(30.0), number(0.42), number(1.5e-6), number(2e-12)
    ('30', '0.42', '0.0000015', '2e-12')
    """
    if value == 0 or 1e-7 <= abs(value) < 1e16:
        return np.format_float_positional(value + 0.0, trim="-")
    return repr(value)


def by_feature(rule: Rule) -> dict[int, list[Condition]]:
    """The rule's conditions, gathered under the feature that they test."""
    groups: dict[int, list[Condition]] = {}
    for condition in rule.conditions:
        groups.setdefault(condition.feature, []).append(condition)
    return groups


def clause(conditions: Sequence[Condition], feature: Feature) -> str:
    """All of a rule's conditions on one feature.

    >>> clause([Condition(0, "<", 45.0), Condition(0, ">=", 30.0)], Feature("age"))
    '30 <= age < 45'
    """
    bounds = {condition.op: number(condition.threshold) for condition in conditions}
    if len(conditions) == 2 and bounds.keys() == {"<", ">="}:
        return f"{bounds['>=']} <= {feature.name} < {bounds['<']}"
    return " AND ".join(_single(condition, feature) for condition in conditions)


def clauses(rule: Rule, feature: Callable[[int], Feature]) -> list[str]:
    return [clause(group, feature(index)) for index, group in by_feature(rule).items()]


def rule_text(rule: Rule, feature: Callable[[int], Feature], class_names: Sequence[str]) -> str:
    premise = f"IF {' AND '.join(clauses(rule, feature))} THEN" if rule.conditions else "ALWAYS"
    return f"{premise} {class_text(class_names[rule.label])}"


def class_text(name: str) -> str:
    """A bare number would read as part of the last threshold."""
    return f"class {name}" if name.isdigit() else name


def _single(condition: Condition, feature: Feature) -> str:
    if condition.op in ("<", ">="):
        return f"{feature.name} {condition.op} {number(condition.threshold)}"
    if condition.op in ("missing", "present"):
        return f"{feature.name} is {condition.op}"
    names = [feature.categories[index] for index in condition.categories]
    if len(names) == 1:
        return f"{feature.name} {'is' if condition.op == 'in' else 'is not'} {names[0]}"
    quantity = "one" if condition.op == "in" else "none"
    return f"{feature.name} is {quantity} of {{{', '.join(names)}}}"
