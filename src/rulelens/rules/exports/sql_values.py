"""A column as the rules test it, whatever type and spelling it has in the table.

Only functions that SQLite and DuckDB share are used, and those include none for dates.
"""

import re
from functools import reduce
from itertools import accumulate

from rulelens.errors import OptionError
from rulelens.rules.exports.sql_syntax import real, string
from rulelens.rules.exports.values import Tested, usual_forms
from rulelens.rules.feature import Feature
from rulelens.rules.spelling import NUMBER, TRUTHS, spelling_key

DAYS_BEFORE_MONTH = tuple(accumulate((0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30)))
# What counting every fourth year as a leap year gives for 1970-01-01. It holds from 1901 to 2099.
EPOCH_DAY = 365 * 1970 + 1969 // 4 + 1
# DuckDB imports these letters as BOOLEAN.
LETTERS = {"t": "true", "f": "false"}
ISO = {"/": "-", " utc": "+00", "z": "+00", "t": " "}
TIME_OF_DAY = re.compile(r"\d\d:\d\d")


def tidied(column: Tested, cell: str) -> str:
    """The cell as text in lower case, without stray spaces."""
    text = f"CAST({cell} AS TEXT)"
    if column.kind == "text":
        text = _replaced(text, {"\u00a0": " ", "\t": " ", "  ": " "})
    text = f"LOWER(TRIM({text}))"
    return _replaced(text, ISO) if column.kind == "date" else text


def reading(column: Tested, cell: str, text: str) -> tuple[str, str | None]:
    """The value, NULL for a gap; and the test for a cell that is neither. `text` is it tidied."""
    if column.kind == "duration":
        raise OptionError(
            f"The rules test the duration {column.feature.name!r}, and databases store durations "
            "in no common way. Make it a number, such as days, or export to Python."
        )
    if column.kind == "text":
        return _category(column, cell, text), None
    if column.kind == "date":
        return _date(column, text)
    digits = f"LTRIM({text}, '0123456789.+-e') = '' AND TRIM({text}, '.+-e') <> ''"
    truths = " ".join(f"WHEN {_among(text, _words(truth))} THEN {truth}" for truth in "10")
    value = f"CASE WHEN {digits} THEN CAST({cell} AS DOUBLE PRECISION) {truths} END"
    return value, f"NOT ({digits} OR {_among(text, [*column.gaps, *TRUTHS])})"


def bound(feature: Feature, threshold: float) -> str:
    """A threshold in the form of the column's value."""
    clock = feature.clock
    if clock is None:
        return real(threshold)
    text = clock.text(threshold)
    if clock.zone:
        return f"{real(threshold)} /* {text} */"
    return string(text.rstrip("0") if "." in text else text)


def _category(column: Tested, cell: str, text: str) -> str:
    # 710, 00710 and 710.000 all become '710.'.
    code = f"TRIM(CASE WHEN {text} LIKE '%.%' THEN {text} ELSE {text} || '.' END, '+0')"
    known = set(map(spelling_key, column.feature.categories))
    branches = [f"WHEN {_among(text, column.gaps)} THEN NULL"]
    codes = []
    for key, category in column.respelled.items():
        # SQLite's LOWER knows only ASCII, as bytes.lower does.
        usual = usual_forms(category)
        forms = {form.encode().lower().decode() for form in usual} | set(map(str.lower, usual))
        forms.update(_words(key))
        if key in LETTERS and TRUTHS[LETTERS[key]] not in known:
            forms.add(LETTERS[key])
        if TIME_OF_DAY.fullmatch(key) and f"{key}:00" not in known:
            forms.add(f"{key}:00")
        if NUMBER.fullmatch(key):
            digits = (key if "." in key else f"{key}.").strip("0")
            codes.append(f"WHEN {string(digits)} THEN {string(category)}")
            forms = {form for form in forms if not NUMBER.fullmatch(form)}
        if forms:
            branches.append(f"WHEN {_among(text, sorted(forms))} THEN {string(category)}")
    exact = f"CAST({cell} AS TEXT)"
    if codes:
        exact = f"CASE {code}\n      " + "\n      ".join([*codes, f"ELSE {exact} END"])
    return _case([*branches, f"ELSE {exact}"])


def _date(column: Tested, text: str) -> tuple[str, str]:
    """Without a zone, text in ISO form sorts as dates do. With one, it takes seconds."""
    day = f"{text} LIKE '____-__-__' OR {text} LIKE '____-__-__ __:__%'"
    month = f"{text} LIKE '____-__'"
    if column.feature.clock and column.feature.clock.zone:
        branches = [f"WHEN {day} OR {month} THEN\n      {_seconds(column, text)}"]
    else:
        branches = [f"WHEN {day} THEN {text}", f"WHEN {month} THEN {text} || '-01'"]
    gaps = [reduce(lambda gap, change: gap.replace(*change), ISO.items(), g) for g in column.gaps]
    return _case(branches), f"NOT ({day} OR {month} OR {_among(text, gaps)})"


def _seconds(column: Tested, text: str) -> str:
    def part(source: str, start: int, length: int = 2) -> str:
        return f"CAST('0' || SUBSTR({source}, {start}, {length}) AS BIGINT)"

    year, month = part(text, 1, 4), part(text, 6)
    before = " ".join(f"WHEN {at} THEN {days}" for at, days in enumerate(DAYS_BEFORE_MONTH, 1))
    zone = f"LTRIM(SUBSTR({text}, 11), ' 0123456789:.')"
    (_, first), *later = column.offsets
    local = " ".join(f"WHEN {text} >= '{start}' THEN {by}" for start, by in reversed(later))
    minutes = part(f"REPLACE({zone}, ':', '')", 4)
    terms = [
        f"86400 * (365 * {year} + ((16 * {year} + {month} - 3) >> 6)",
        f"  + CASE {month} {before} END",
        f"  + CASE WHEN LENGTH({text}) = 7 THEN 1 ELSE {part(text, 9)} END - {EPOCH_DAY})",
        f"+ 3600 * {part(text, 12)} + 60 * {part(text, 15)}",
        f"+ CAST('0' || SUBSTR(REPLACE(SUBSTR({text}, 12), {zone}, ''), 7) AS DOUBLE PRECISION)",
        f"- CASE WHEN {zone} <> '' THEN CAST(SUBSTR({zone}, 1, 1) || '1' AS BIGINT)",
        f"  * (3600 * {part(zone, 2)} + 60 * {minutes})",
        f"  {local}{' ' * bool(local)}ELSE {first} END",
    ]
    return "\n      ".join(terms)


def _words(key: str) -> list[str]:
    return [word for word, truth in TRUTHS.items() if truth == key]


def _among(text: str, words: list[str]) -> str:
    return f"{text} IN ({', '.join(map(string, words))})"


def _replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        text = f"REPLACE({text}, {string(old)}, {string(new)})"
    return text


def _case(branches: list[str]) -> str:
    return "CASE\n    " + "\n    ".join(branches) + "\n  END"
