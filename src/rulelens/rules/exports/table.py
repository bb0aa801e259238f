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
    "points": "Int64",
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

    types = _types(rules)
    return pd.DataFrame(_rows(rules), columns=list(types)).astype(types)


def comma_separated(rules: "RuleSet") -> str:
    text = io.StringIO()
    # Minimal quoting leaves a carriage return bare in some Pythons, and it would start a new row.
    writer = csv.DictWriter(
        text, list(_types(rules)), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writeheader()
    writer.writerows(_rows(rules))
    return text.getvalue()


def markdown(rules: "RuleSet") -> str:
    """Columns that are empty for every rule are left out."""
    rows = _rows(rules)
    columns = [c for c in _types(rules) if not rows or any(row.get(c) is not None for row in rows)]
    lines = [
        [name.replace("_", " ") for name in columns],
        ["---" if TYPES[name] == "str" else "---:" for name in columns],
        *([_cell(row.get(name)) for name in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def inert(text: str) -> str:
    """The text with an apostrophe in front, if a spreadsheet would take it for a formula.

    >>> inert("=SUM(A1)"), inert("-1"), inert("benign")
    ("'=SUM(A1)", '-1', 'benign')
    """
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not NUMBER.fullmatch(text) else text


def _types(rules: "RuleSet") -> dict[str, str]:
    """A row for a start or an ELSE has no figures, so whole numbers may then be missing."""
    whole = "int64" if rules.start is None and rules.otherwise is None else "Int64"
    types = {name: kind.replace("int64", whole) for name, kind in TYPES.items()}
    return {name: kind for name, kind in types.items() if name != "points" or rules.start}


def _rows(rules: "RuleSet") -> list[dict[str, Any]]:
    """They are complete: the starts come before the rules, and an ELSE after them."""
    names = list(map(inert, rules.class_names))
    rows: list[dict[str, Any]] = [
        {"class": names[label], "points": start, "text": "START"}
        for label, start in enumerate(rules.start or ())
    ]
    rows += [
        {
            "rule": index,
            "class": names[rule.label],
            **({} if rule.points is None else {"points": rule.points}),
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
    if rules.otherwise is not None:
        rows.append({"class": names[rules.otherwise], "text": "ELSE"})
    return rows


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return LINE_BREAK.sub(" ", MARKUP.sub(r"\\\g<0>", value))
    if isinstance(value, float):
        return f"{value:.1%}"
    return "" if value is None else f"{value:,}"
