"""Columns of dates as people write them. Whether the day or the month is first is never guessed."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

from rulelens.data.tables.values import FEW_WORDS, MEASURED, CellColumn
from rulelens.errors import DataError
from rulelens.rules.spelling import GAPS, folded

Order = Literal["day", "month"]

MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
MONTH_NUMBERS = {name[:end]: at for at, name in enumerate(MONTHS, 1) for end in (3, 4, None)}
# Spreadsheets and C put the other years of two digits into different centuries.
CENTURIES = {**dict.fromkeys(range(30), 2000), **dict.fromkeys(range(69, 100), 1900)}

_DAY, _MONTH, _NAME = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<month>[a-z]{3,9})\.?"
_YEAR, _NTH = r"(?P<year>\d{4}|\d\d)", r"(?:st|nd|rd|th|\.)?"
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)?)?"
)
SHAPES = [
    re.compile(shape + _TIME, re.IGNORECASE)
    for shape in (
        rf"(?P<year>\d{{4}})(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}",
        rf"{_DAY}(?P<either>[-/]){_MONTH}(?P=either){_YEAR}",
        # Nobody puts the month first between points, and 1.2.10 is a version.
        rf"{_DAY}\. ?{_MONTH}\. ?(?P<year>\d{{4}}|(?<=\d\d\.\d\d\.)\d\d)",
        rf"{_DAY}{_NTH}[- ]?{_NAME},?[- ]?{_YEAR}",
        rf"{_NAME} {_DAY}{_NTH},? {_YEAR}",
    )
]
# Only where a date is expected: elsewhere these may be numbers or codes.
EXPECTED_SHAPES = [
    re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"),
    re.compile(rf"(?P<year>\d{{4}})[-/]{_MONTH}"),
]

REMEDY = "Write dates as in 2024-01-31."

Parts = dict[str, str]


def dated(columns: Sequence[CellColumn], lenient: bool) -> dict[str, Any]:
    """The values of those columns that hold dates.

    If `lenient`, one of no known kind is left out wherever in doubt.
    """
    found = [dates for dates in map(_Dates, columns) if dates.parts or dates.words]
    shown = {next(iter(dates.readings)) for dates in found if len(dates.readings) == 1}
    values = {}
    for dates in found:
        try:
            values[dates.column.name] = dates.values(shown)
        except DataError:
            if dates.column.kind == "date" or not lenient:
                raise
    return values


class _Dates:
    """A column's dates, and the stray words among them. It has neither if it is no date column."""

    def __init__(self, column: CellColumn) -> None:
        self.column, expected = column, column.kind == "date"
        self.cells: list[str] = []
        self.parts: list[Parts] = []
        self.words: list[str] = []
        for cell in column.filled if column.kind in (None, "date") else ():
            if parts := date_parts(cell, expected):
                self.cells.append(cell)
                self.parts.append(parts)
            elif folded(cell) not in GAPS:
                self.words.append(cell)
            if len(self.words) > FEW_WORDS:
                break
        slips = len(self.words) <= FEW_WORDS and len(self.parts) >= MEASURED
        if self.words and not (expected or slips):
            self.parts, self.words = [], []

    @cached_property
    def tried(self) -> dict[Order, Any]:
        """Under each order, a DatetimeIndex in UTC with NaT for a day that does not exist."""
        import pandas as pd

        def days(first: Order) -> Any:
            texts = [iso(parts, first) for parts in self.parts]
            return pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)

        day_first, either = days("day"), any("either" in parts for parts in self.parts)
        return {"day": day_first, "month": days("month") if either else day_first}

    @property
    def readings(self) -> dict[Order, Any]:
        """By each order under which every cell is a day of the calendar."""
        return {order: days for order, days in self.tried.items() if not days.hasnans}

    def values(self, shown: set[Order]) -> Any:
        """Dates with several offsets have no one type in pandas, and stay text in ISO form."""
        import pandas as pd

        if self.words:
            raise self.column.fault(self.words[0], f"is not a date. {REMEDY} A gap may be empty.")
        order = self._order(shown)
        for cell, parts in zip(self.cells, self.parts, strict=True):
            if full_year(parts) is None:
                raise self.column.fault(cell, f"could be in either of two centuries. {REMEDY}")
        texts = pd.Series([iso(parts, order) for parts in self.parts], self.cells)
        if len({parts.get("zone") for parts in self.parts}) == 1:
            texts = pd.to_datetime(texts, format="ISO8601")
        distinct = texts[~texts.index.duplicated()].reindex(self.column.cells)
        return distinct.array[self.column.codes]

    def _order(self, shown: set[Order]) -> Order:
        """01/02/2024 can be read in two ways. The file's other dates may tell which."""
        if not self.readings:
            best = min(self.tried.values(), key=lambda days: days.isna().sum())
            cause = "is no day of the calendar, or has day and month in another order than others."
            raise self.column.fault(self.cells[best.isna().argmax()], f"{cause} {REMEDY}")
        one, other = self.tried.values()
        if len(self.readings) == 1 or one.equals(other):
            return next(iter(self.readings))
        if len(shown) == 1:
            return next(iter(shown))
        at = (one != other).argmax()
        days = (iso(self.parts[at], order)[:10] for order in self.tried)
        raise self.column.fault(self.cells[at], f"could be {' or '.join(days)}. {REMEDY}")


def date_parts(cell: str, expected: bool = False) -> Parts | None:
    """None unless the cell has the shape of a date."""
    for shape in SHAPES + EXPECTED_SHAPES * expected:
        if found := shape.fullmatch(cell):
            parts = {name: part.lower() for name, part in found.groupdict().items() if part}
            return parts if parts["month"].isdecimal() or parts["month"] in MONTH_NUMBERS else None
    return None


def full_year(parts: Parts) -> int | None:
    """None where the century cannot be told."""
    year = int(parts["year"])
    return year if len(parts["year"]) > 2 else CENTURIES.get(year) and CENTURIES[year] + year


def iso(parts: Parts, first: Order) -> str:
    """
    >>> iso(date_parts("1/2/24 3:05 PM"), "month"), iso(date_parts("1st Feb 1999"), "month")
    ('2024-01-02T15:05', '1999-02-01T00:00')
    """
    day, month = int(parts.get("day", 1)), int(MONTH_NUMBERS.get(parts["month"], parts["month"]))
    if "either" in parts and first == "month":
        day, month = month, day
    hour = int(parts.get("hour", 0))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = parts.get("zone", "").replace("utc", "z").upper()
    time = f"{hour:02}{parts.get('rest', ':00')}{zone}"
    return f"{full_year(parts) or 2000:04}-{month:02}-{day:02}T{time}"
