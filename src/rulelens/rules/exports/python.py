"""The rules as a Python file that imports nothing."""

from typing import TYPE_CHECKING

from rulelens.rules.clock import EPOCH, Clock
from rulelens.rules.condition import Condition
from rulelens.rules.exports import words
from rulelens.rules.exports.values import Tested, usual_forms
from rulelens.rules.model import Term
from rulelens.rules.spelling import GAPS, NUMBER, TRUTHS
from rulelens.rules.wording import number

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet

HEADING = '''\
"""IF-THEN rules that stand in for a trained classifier. Written by rulelens.

predict(row) gives the name of a class. A row is a dict from column name to value, or a list
of all the features in their order. None, NaN and the texts in GAPS are missing values.
For rules on the words of one text, a row may be that text.
"""
'''

PROGRAM = '''\
def predict(row):
    """The name of the class that the rules give one row."""
    return decide(row)[0]


def decide(row):
    """The class with the highest total, and the case: how it came about."""
    values, totals, fired = _values(row), dict(START), set()
    for rule in RULES:
        failed = sum(not _holds(values[name], *test) for name, *test in rule["if"])
        totals[rule["then"]] += rule["adds"][min(failed, len(rule["adds"]) - 1)]
        if failed == 0:
            fired.add(rule["then"])
    winner = max(totals, key=lambda label: totals[label] + LEAD[label] * (label in fired))
    return CLASSES[winner], CASES[min(len(fired), len(CASES) - 1)]


def _holds(value, test, to, otherwise=None):
    if value is None:
        return test == "missing" or otherwise == "or missing"
    if test in ("<", ">="):
        return value < to if test == "<" else value >= to
    return value in to if test == "in" else test != "missing" and value not in to


def _values(row):
    if isinstance(row, str):
        row = dict.fromkeys(TEXTS, row) if len(TEXTS) == 1 else {}
    named = hasattr(row, "keys")
    if TEXTS and not named:
        raise ValueError("These rules test words, so a row must be a dict or a text.")
    texts = {name: _spaced(row[_column_name(row, name)], REACH) for name in TEXTS}
    if not named and len(row) != N_FEATURES:
        raise ValueError(f"A row needs {N_FEATURES} values, but this one has {len(row)}.")
    values = {}
    for name, column in COLUMNS.items():
        if column["kind"] == "words":
            at = texts[column["column"]].find(column["words"])
            values[name] = int(at == 0 if column.get("first") else at >= 0)
            continue
        value = row[_column_name(row, name) if named else column["place"]]
        try:
            values[name] = _value(value, column)
        except (AttributeError, LookupError, TypeError, ValueError):
            kind = column["kind"] + " such as 2024-01-31" * (column["kind"] == "date")
            raise ValueError(f"Column {name!r} must hold a {kind}, not {value!r}.") from None
    return values


def _column_name(row, name):
    if name in row.keys():
        return name
    found = [key for key in row.keys() if _folded(key) == _folded(name)]
    if len(found) != 1:
        raise ValueError(f"The row has no column {name!r}. Pass None for a missing value.")
    return found[0]


def _value(value, column):
    # Neither NaN nor pandas' NA is equal to itself, and NA cannot be used as a truth value.
    if value is None or str(value == value) != "True":
        return None
    text = _folded(value)
    if text in column.get("gaps", GAPS):
        return None
    if column["kind"] == "text":
        whole = hasattr(value, "is_integer") and not isinstance(value, int) and value.is_integer()
        exact = str(int(value) if whole else value)
        return column["spellings"].get(_key(_folded(exact)), exact)
    if column["kind"] == "date":
        return _seconds(text, column.get("offsets"))
    if column["kind"] == "duration":
        return value.total_seconds()
    return float(TRUTHS.get(text, value))


def _folded(value):
    return " ".join(str(value).translate(PLAIN).casefold().split())


def _key(text):
    """The same for 710, 00710 and 710.0, and for 1, true and yes."""
    sign = text[:1] if text.startswith(("+", "-")) else ""
    whole, _, decimals = text[len(sign) :].partition(".")
    if not (whole + decimals).isdecimal():
        return TRUTHS.get(text, text)
    return f"{sign.strip('+')}{whole.lstrip('0') or 0}.{decimals.rstrip('0')}".rstrip(".")
'''

DATES = '''\
def _seconds(text, offsets=None):
    """Since 1970. With a zone's `offsets` that is in UTC, and otherwise as the date is written."""
    text = text.replace("/", "-").replace(" utc", "z").replace("z", "+00").replace("t", " ")
    date, _, rest = text.partition(" ")
    year, month, day = map(int, (date + "-1" * (date.count("-") == 1)).split("-"))
    if year < 1000 or not (1 <= month <= 12 and 1 <= day <= 31):
        raise ValueError(text)
    # Counted from March, a year ends with its leap day.
    year, month = divmod(12 * year + month - 3, 12)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    zone = rest.lstrip(" 0123456789:.")
    time = (rest[: len(rest) - len(zone)].strip() or "0").split(":")
    seconds = 86400 * (days - 719469) + sum(float(n) * s for n, s in zip(time, (3600, 60, 1)))
    if not zone:
        return seconds - [by for start, by in offsets or [(seconds, 0)] if start <= seconds][-1]
    zone = zone.replace(":", "")
    ahead = int(zone[0] + "1") * (3600 * int(zone[1:3]) + 60 * int(zone[3:5] or 0))
    return seconds - ahead if offsets else seconds


'''


def source(rules: "RuleSet") -> str:
    tested, totals = Tested.by(rules), rules.model.totals(rules)
    texts = list(dict.fromkeys(own.feature.column for own in tested if own.kind == "words"))
    classes = "".join(f"    {name!r},\n" for name in rules.class_names)
    columns = "".join(map(_column, tested))
    listed = "".join(_rule(rules, term) for term in sorted(t for own in totals for t in own.terms))
    return (
        f"{HEADING}\n"
        f"CLASSES = [\n{classes}]\n\n"
        "# Each column that a rule tests: its place among all the features, and its kind.\n"
        f"COLUMNS = {{\n{columns}}}\n"
        f"N_FEATURES = {rules.n_features}\n"
        f"TEXTS = {texts}\n"
        "# So many characters of a text count, or all.\n"
        f"REACH = {max((column.feature.reach for column in tested), default=0) or None}\n\n"
        f"GAPS = {sorted(GAPS)}\n"
        f"TRUTHS = {TRUTHS}\n"
        "# Full-width letters become plain ones, and a file's byte-order mark goes.\n"
        "PLAIN = {0xFEFF: None, **{code + 0xFEE0: code for code in range(33, 127)}}\n\n"
        f"{(chr(10) + DATES) * any(column.kind == 'date' for column in tested)}"
        f"{words.PYTHON * bool(texts)}"
        '# A rule fires if all its conditions hold, and "then" is a place in CLASSES. It "adds"\n'
        "# so much to that class's total where it fails 0, 1, ... conditions.\n"
        f"RULES = [\n{listed}]\n\n"
        "# What each class's total starts at, and what it gains if any of its rules fires.\n"
        f"START = { {total.label: total.start for total in totals} }\n"
        f"LEAD = { {total.label: total.lead for total in totals} }\n"
        "# The case where rules of 0, 1, ... classes fire.\n"
        f"CASES = {list(map(str, rules.model.cases))}\n\n\n"
        f"{PROGRAM}"
    )


def _column(column: Tested) -> str:
    facts: dict[str, object] = {"place": column.index, "kind": column.kind}
    if column.kind == "words":
        own = column.feature
        facts = {"kind": "words", "column": own.column, "words": words.needle(own)}
        facts |= {"first": True} if own.first else {}
    if column.kind == "text":
        pairs = column.respelled.items()
        facts["spellings"] = {form: text for key, text in pairs for form in _forms(key, text)}
    if len(column.gaps) < len(GAPS):
        facts["gaps"] = column.gaps
    if column.feature.clock and column.feature.clock.zone:
        facts["offsets"] = [((start - EPOCH).total_seconds(), by) for start, by in column.offsets]
    return f"    {column.feature.name!r}: {facts},\n"


def _forms(key: str, category: str) -> list[str]:
    return [key] if NUMBER.fullmatch(key) else sorted(set(map(str.casefold, usual_forms(category))))


def _rule(rules: "RuleSet", term: Term) -> str:
    rule = rules[term.rule]
    # A line break in a name would end the comment, and the rest would run.
    words = "".join(c if c.isprintable() else repr(c)[1:-1] for c in rules.describe(rule))
    adds = [term.weight * factor for factor in term.factors[: len(rule.conditions) + 1]]
    conditions = "".join(f"            {_condition(rules, test)},\n" for test in rule.conditions)
    return (
        f"    # Rule {term.rule}: {words}\n"
        "    {\n"
        f'        "if": [\n{conditions}        ],\n'
        f'        "then": {rule.label},\n'
        f'        "adds": {adds},\n'
        "    },\n"
    )


def _condition(rules: "RuleSet", condition: Condition) -> str:
    feature = rules.feature(condition.feature)
    to = repr([feature.categories[index] for index in condition.categories])
    if condition.op in ("<", ">="):
        # A date stands as its text, which a reader can check.
        clock, at = feature.clock, condition.threshold
        to = f"_seconds({clock.text(at)!r})" if clock and clock == Clock("date") else number(at)
    gap = ", 'or missing'" * condition.or_missing
    return f"({feature.name!r}, {condition.op!r}, {to}{gap})"
