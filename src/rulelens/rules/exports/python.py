"""The rules as a Python file that imports nothing."""

from typing import TYPE_CHECKING

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.rules.voting import NEAR_MISS, weight
from rulelens.rules.wording import number

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet

HEADING = '''\
"""IF-THEN rules that stand in for a trained classifier. Written by rulelens.

predict(row) gives the name of a class. A row is a dict from column name to value, or a list
of all the features in their order. None and NaN are missing values.
"""
'''

PROGRAM = '''\
def predict(row):
    """The name of the class that the rules give one row."""
    return decide(row)[0]


def decide(row):
    """The class, and whether the rules that fire "agree" or "conflict", or "none" fires."""
    values = _values(row)
    votes = [0] * len(CLASSES)
    fired = set()
    for rule in RULES:
        failed = sum(not _holds(values[name], *test) for name, *test in rule["if"])
        votes[rule["then"]] += rule["weight"] * NEAR_MISS[min(failed, len(NEAR_MISS) - 1)]
        if failed == 0:
            fired.add(rule["then"])
    standing = sorted(fired) or range(len(CLASSES))
    winner = max(standing, key=lambda label: votes[label])
    return CLASSES[winner], ("none", "agree", "conflict")[min(len(fired), 2)]


def _holds(value, test, to=None, otherwise=None):
    if value is None:
        return test == "missing" or otherwise == "or missing"
    if test == "<":
        return value < to
    if test == ">=":
        return value >= to
    if test == "in":
        return value in to
    if test == "not in":
        return value not in to
    return test == "present"


def _values(row):
    named = hasattr(row, "keys")
    if not named and len(row) != N_FEATURES:
        raise ValueError(f"A row needs {N_FEATURES} values, but this one has {len(row)}.")
    values = {}
    for name, (position, kind) in COLUMNS.items():
        if named and name not in row.keys():
            raise ValueError(f"The row has no column {name!r}. Pass None for a missing value.")
        values[name] = _value(row[name if named else position], name, kind)
    return values


def _value(value, name, kind):
    # Neither NaN nor pandas' NA is equal to itself, and NA cannot be used as a truth value.
    if value is None or str(value == value) != "True":
        return None
    if kind == "text":
        whole = hasattr(value, "is_integer") and value.is_integer()
        return str(int(value) if whole and not isinstance(value, int) else value)
    if isinstance(value, str) and value.strip().lower() in ("", "nan"):
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} must hold a number, not {value!r}.") from None
'''


def source(rules: "RuleSet") -> str:
    classes = "".join(f"    {name!r},\n" for name in rules.class_names)
    columns = "".join(_column(rules, index) for index in rules.tested)
    listed = "".join(_rule(rules, rule, index) for index, rule in enumerate(rules))
    return (
        f"{HEADING}\n"
        f"CLASSES = [\n{classes}]\n\n"
        "# Each column that a rule tests: its place among all the features, and its kind.\n"
        f"COLUMNS = {{\n{columns}}}\n"
        f"N_FEATURES = {rules.n_features}\n\n"
        '# A rule fires if all its conditions hold, and "then" is a place in CLASSES.\n'
        f"RULES = [\n{listed}]\n\n"
        "# Each rule votes with its weight, times this for 0, 1, ... failed conditions.\n"
        f"NEAR_MISS = {list(NEAR_MISS)}\n\n\n"
        f"{PROGRAM}"
    )


def _column(rules: "RuleSet", index: int) -> str:
    feature = rules.feature(index)
    return f"    {feature.name!r}: {(index, 'text' if feature.categories else 'number')},\n"


def _rule(rules: "RuleSet", rule: Rule, index: int) -> str:
    # A line break in a name would end the comment, and the rest would run.
    words = "".join(
        char if char.isprintable() else repr(char)[1:-1] for char in rules.describe(rule)
    )
    conditions = "".join(f"            {_condition(rules, test)},\n" for test in rule.conditions)
    return (
        f"    # Rule {index}: {words}\n"
        "    {\n"
        f'        "if": [\n{conditions}        ],\n'
        f'        "then": {rule.label},\n'
        f'        "weight": {weight(rule)},\n'
        "    },\n"
    )


def _condition(rules: "RuleSet", condition: Condition) -> str:
    feature = rules.feature(condition.feature)
    parts = [repr(feature.name), repr(condition.op)]
    if condition.op in ("<", ">="):
        parts.append(number(condition.threshold))
    elif condition.op in ("in", "not in"):
        parts.append(repr([feature.categories[index] for index in condition.categories]))
    elif condition.or_missing:
        parts.append("None")
    if condition.or_missing:
        parts.append("'or missing'")
    return f"({', '.join(parts)})"
