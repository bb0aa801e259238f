"""The rules as one SELECT, in steps from the inside out.

It tidies each cell's text, reads the cell's value, adds up each class's total, and names the
winner. So a reader meets the answer and the rules first, and the cleaning last. Where near misses
count, another step counts each rule's failed conditions.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rulelens.errors import LimitError, OptionError
from rulelens.rules.condition import Condition
from rulelens.rules.exports.sql_syntax import chain, name, string
from rulelens.rules.exports.sql_values import bound, reading, tidied
from rulelens.rules.exports.values import Tested
from rulelens.rules.exports.words import sql_test, sql_words
from rulelens.rules.feature import TEXT, Feature
from rulelens.rules.model import ALL_OR_NOTHING, Total
from rulelens.rules.rule import Rule

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet

# The engines share no function for a maximum, so each class is compared with each other.
MOST_CLASSES = 256
# SQLite allows 2,000 columns. More rules than this share columns, with a few bits each.
MOST_COUNT_COLUMNS = 1800
BITS_IN_COLUMN = 63
# SQLite would copy a subquery's expressions into every use of them, unless it has an OFFSET.
ONCE_PER_ROW = "LIMIT 1000000000000000000 OFFSET 0"
RESULTS = ("prediction", "case")
STEPS = {
    "cells": "Each cell, and its text in lower case",
    "features": "The rest only cleans the columns: it reads numbers, gaps and other spellings",
    "failures": "How many conditions each rule fails",
    "totals": "The total of each class",
}


def select(
    rules: "RuleSet", table: str, schema: str | None, keep: Sequence[str], text: str | None = None
) -> str:
    """`text` is the table's name for the one column whose words are tested."""
    tested = [column for column in Tested.by(rules) if column.kind != "words"]
    totals, texts = rules.model.totals(rules), _texts(rules)
    if text is not None and (tested or list(texts) != [TEXT]):
        raise OptionError("text_column is for rules on bare texts. A table's keep their own names.")
    features = [column.feature for column in tested]
    _check(totals, features, keep)
    source = ("" if schema is None else f"{name(schema)}.") + f"{name(table)} AS t"
    aliases = _aliases("kept_", len(keep), features)
    (unreadable,) = _aliases("unreadable_", 1, features)

    # With its table in front, an unknown column is an error in SQLite, and not a string.
    cells = [f"t.{name(kept)} AS {alias}" for kept, alias in zip(keep, aliases, strict=True)]
    own_cells, values = _values(tested, unreadable)
    for column, alias in texts.items():
        phrases = (own for own in map(rules.feature, rules.tested) if own.column == column)
        own_cells.append(f"t.{name(text or column)} AS {alias}")
        values.append(f"{sql_words(f'cells.{alias}', phrases)} AS {alias}")
    results = [f"{alias} AS {name(kept)}" for kept, alias in zip(keep, aliases, strict=True)]
    results += _prediction(rules, totals, unreadable), _case(rules, totals, unreadable)

    steps, failed = {"cells": cells + own_cells, "features": aliases + values}, None
    if any(term.factors != ALL_OR_NOTHING for total in totals for term in total.terms):
        counts, failed = _failure_counts(rules, texts)
        steps["failures"] = [*aliases, unreadable, *counts]
    sums = [_total(rules, total, failed, texts) for total in totals if total.terms]
    steps["totals"] = [*aliases, unreadable, *sums]
    for step, columns in steps.items():
        source = f"(\n/* {STEPS[step]} */\n{_select(columns, source)}{ONCE_PER_ROW}\n) AS {step}"
    return _select(results, source)


def _check(totals: list[Total], features: list[Feature], keep: Sequence[str]) -> None:
    if len(totals) > MOST_CLASSES:
        raise LimitError(
            f"These rules give {len(totals):,} classes, and SQL takes at most {MOST_CLASSES}. "
            "Export them to Python."
        )
    for column in keep:
        if column.lower() in RESULTS:
            raise OptionError(
                f"Column {column!r} cannot be kept: the result has its own. Rename it in a view."
            )
    seen: dict[bytes, str] = {}
    for feature in features:
        # Both engines ignore the case of ASCII letters alone, as bytes.lower does.
        other = seen.setdefault(feature.name.encode().lower(), feature.name)
        if other != feature.name:
            raise OptionError(
                f"The rules test {other!r} and {feature.name!r}, which SQL takes for one column. "
                "Rename one and extract again, or export to Python."
            )


def _aliases(stem: str, count: int, features: list[Feature]) -> list[str]:
    """Names for the query's own columns, which no feature has."""
    while any(feature.name.lower().startswith(stem) for feature in features):
        stem += "_"
    return [f"{stem}{index}" for index in range(count)]


def _texts(rules: "RuleSet") -> dict[str, str]:
    """For each column whose words are tested, the query's name for those."""
    features = list(map(rules.feature, rules.tested))
    columns = dict.fromkeys(own.column for own in features if own.phrase)
    return dict(zip(columns, _aliases("words_", len(columns), features), strict=True))


def _select(columns: Sequence[str], source: str) -> str:
    listed = ",\n  ".join(columns) or "1"
    return f"SELECT\n  {listed}\nFROM {source}\n"


def _values(tested: list[Tested], unreadable: str) -> tuple[list[str], list[str]]:
    """The first two steps. The second also names the first column that cannot be read."""
    cells, values, faults = [], [], ""
    texts = _aliases("text_", len(tested), [column.feature for column in tested])
    for column, text in zip(tested, texts, strict=True):
        cell = name(column.feature.name)
        cells.append(f"t.{cell} AS {cell}")
        if 2 * len(tested) <= MOST_COUNT_COLUMNS:
            cells[-1] += f", {tidied(column, f't.{cell}')} AS {text}"
        else:
            text = tidied(column, f"cells.{cell}")
        value, fault = reading(column, f"cells.{cell}", text)
        values.append(f"{value} AS {cell}")
        if fault:
            faults += f"\n    WHEN {fault} THEN {string(column.feature.name)}"
    first = f"CASE{faults}\n  END" if faults else "CAST(NULL AS TEXT)"
    return cells, [*values, f"{first} AS {unreadable}"]


def _tests(rules: "RuleSet", rule: Rule, texts: dict[str, str]) -> list[str]:
    tests = []
    for condition in rule.conditions:
        if (feature := rules.feature(condition.feature)).phrase:
            without, having = condition.holds(np.arange(2.0))
            same = f"1 = {int(having)}" if without == having else ""
            tests.append(same or sql_test(feature, texts[feature.column], having))
            continue
        test = _comparison(condition, feature)
        tests.append(f"({test} OR {name(feature.name)} IS NULL)" if condition.or_missing else test)
    return tests


def _comparison(condition: Condition, feature: Feature) -> str:
    column = name(feature.name)
    if condition.op in ("<", ">="):
        return f"{column} {condition.op} {bound(feature, condition.threshold)}"
    if condition.op in ("missing", "present"):
        return f"{column} IS {'NULL' if condition.op == 'missing' else 'NOT NULL'}"
    listed = [feature.categories[index] for index in condition.categories]
    if not listed:
        return "1 = 0" if condition.op == "in" else f"{column} IS NOT NULL"
    return f"{column} {condition.op.upper()} ({', '.join(map(string, listed))})"


def _failure_counts(rules: "RuleSet", texts: dict[str, str]) -> tuple[list[str], list[str]]:
    """The columns that count failed conditions, and how to read each rule's count from them."""
    tests = (_tests(rules, rule, texts) for rule in rules)
    misses = ([f"CASE WHEN {test} THEN 0 ELSE 1 END" for test in own] for own in tests)
    counts = [chain("\n    + ", own) or "0" for own in misses]
    if len(rules) <= MOST_COUNT_COLUMNS:
        failed = [f"rule_{index}" for index in range(len(rules))]
        return [f"{count} AS {alias}" for count, alias in zip(counts, failed, strict=True)], failed

    bits = max(len(rule.conditions) for rule in rules).bit_length()
    sharing = math.ceil(len(rules) / MOST_COUNT_COLUMNS)
    if sharing * bits > BITS_IN_COLUMN:
        raise LimitError(
            f"There are {len(rules):,} rules, and SQL takes at most "
            f"{BITS_IN_COLUMN // bits * MOST_COUNT_COLUMNS:,} this long. Export them to Python."
        )
    columns, failed = [], []
    for start in range(0, len(rules), sharing):
        shifts = [(count, at * bits) for at, count in enumerate(counts[start : start + sharing])]
        packed = [f"(CAST({count} AS BIGINT) << {shift})" for count, shift in shifts]
        columns.append(" | ".join(packed) + f" AS rules_{start}")
        failed += (f"((rules_{start} >> {shift}) & {2**bits - 1})" for _, shift in shifts)
    return columns, failed


def _total(rules: "RuleSet", total: Total, failed: list[str] | None, texts: dict[str, str]) -> str:
    """Without counts of the `failed` conditions, the rules' own tests stand in the sum."""
    fires, parts = [], []
    for at, weight, factors in total.terms:
        if failed is None:
            fires.append(chain(" AND ", _tests(rules, rules[at], texts)) or "1 = 1")
            parts += [f"CASE WHEN {fires[-1]} THEN {weight} ELSE 0 END"] * bool(weight)
            continue
        *steps, floor = factors[: len(rules[at].conditions) + 1]
        listed = " ".join(f"WHEN {count} THEN {factor}" for count, factor in enumerate(steps))
        factor = f"CASE {failed[at]} {listed} ELSE {floor} END" if steps else floor
        fires.append(f"{failed[at]} = 0")
        parts.append(f"CAST({weight} AS BIGINT) * {factor}")
    start = str(total.start)
    if total.lead:
        anywhere = chain(" OR " if failed else "\n    OR ", fires)
        start = f"CASE WHEN {anywhere} THEN {total.start + total.lead} ELSE {start} END"
    return chain("\n    + ", [start, *parts]) + f" AS total_{total.label}"


def _prediction(rules: "RuleSet", totals: list[Total], unreadable: str) -> str:
    """The last class that beats all before it. A total without terms is just its start."""
    sums = [f"total_{total.label}" if total.terms else str(total.start) for total in totals]
    names = [string(rules.class_names[total.label]) for total in totals]
    branches = f"\n    WHEN {unreadable} IS NOT NULL THEN NULL"
    for at in range(len(totals) - 1, 0, -1):
        ahead = chain(" AND ", [f"{sums[at]} > {earlier}" for earlier in sums[:at]])
        branches += f"\n    WHEN {ahead} THEN {names[at]}"
    return f"CASE{branches}\n    ELSE {names[0]}\n  END AS prediction"


def _case(rules: "RuleSet", totals: list[Total], unreadable: str) -> str:
    """A total reaches its lead just where a rule of its class fires."""
    *steps, case = (f"'{case!s}'" for case in rules.model.cases)
    if steps:
        leads = [f"total_{own.label} >= {own.lead}" for own in totals if own.terms]
        fired = chain("\n    + ", [f"CASE WHEN {lead} THEN 1 ELSE 0 END" for lead in leads]) or 0
        listed = " ".join(f"WHEN {count} THEN {step}" for count, step in enumerate(steps))
        case = f"CASE {fired}\n    {listed} ELSE {case}\n  END"
    return f"COALESCE('unreadable: ' || {unreadable}, {case}) AS \"case\""
