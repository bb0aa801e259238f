"""A table with a row for each rule. No cell of it can become a formula or markup."""

import csv
import io
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from rulelens.rules.ruleset import RuleSet

TYPES = {
    "rule": "int64",
    "class": "str",
    "text": "str",
    "conditions": "int64",
    "measured_on": "str",
    "samples": "int64",
    "support": "int64",
    "precision": "float64",
    "precision_low": "float64",
    "accuracy": "float64",
    "parent": "Int64",
}
# A `<` before a space or `=` opens no tag, so the comparisons in a rule stay legible as source.
MARKUP = re.compile(r"[\\`*_\[\]|~&$]|<(?![ ]|= )")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")


def frame(rules: "RuleSet") -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(_rows(rules), columns=list(TYPES)).astype(TYPES)


def comma_separated(rules: "RuleSet") -> str:
    text = io.StringIO()
    # Minimal quoting leaves a carriage return bare in some Pythons, and it would start a new row.
    writer = csv.DictWriter(text, list(TYPES), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(_rows(rules))
    return text.getvalue()


def markdown(rules: "RuleSet") -> str:
    """Columns that are empty for every rule are left out."""
    rows = _rows(rules)
    columns = [name for name in TYPES if not rows or any(row[name] is not None for row in rows)]
    lines = [
        [name.replace("_", " ") for name in columns],
        ["---" if TYPES[name] == "str" else "---:" for name in columns],
        *([_cell(row[name]) for name in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def inert(text: str) -> str:
    """The text with an apostrophe in front, if a spreadsheet would take it for a formula.

    >>> inert("=SUM(A1)"), inert("-1"), inert("benign")
    ("'=SUM(A1)", '-1', 'benign')
    """
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not NUMBER.fullmatch(text) else text


def _rows(rules: "RuleSet") -> list[dict[str, Any]]:
    return [
        {
            "rule": index,
            "class": inert(rules.class_names[rule.label]),
            "text": inert(rules.describe(rule)),
            "conditions": len(rule.conditions),
            "measured_on": "held-out" if rule.held_out else "training",
            "samples": rule.stats.samples,
            "support": rule.stats.support,
            "precision": rule.stats.precision,
            "precision_low": rule.stats.precision_low,
            "accuracy": rule.stats.accuracy,
            "parent": rule.parent,
        }
        for index, rule in enumerate(rules)
    ]


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return LINE_BREAK.sub(" ", MARKUP.sub(r"\\\g<0>", value))
    if isinstance(value, float):
        return f"{value:.1%}"
    return "" if value is None else f"{value:,}"
