"""From columns of cells to numbers, truth values or texts, guessing nothing that is ambiguous."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from rulelens.data.tables.cells import BETWEEN, SPACES, tidy
from rulelens.errors import DataError
from rulelens.rules.spelling import GAPS

Kind = Literal["number", "text", "date"]
Place = Callable[[int], str]
"""Where in the file a row is."""
# What pandas.read_csv takes for a gap, and so what a model that was trained after it has met.
TEXT_GAPS = {"", "NA", "N/A", "n/a", "NaN", "nan", "-nan", "NULL", "null", "None", "<NA>", "#N/A"}
NUMBER_GAPS = GAPS - {"nat"}
TRUTHS = {"true": True, "false": False}
ANSWERS = TRUTHS | {"yes": True, "no": False}
GROUPING = " \u00a0\u202f'\u2019"
CODE, PADDED = re.compile(r"\d+"), re.compile(r"0\d+")
SHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
# A column with this many different numbers is a measurement, and a few words in it are slips.
MEASURED, FEW_WORDS = 20, 3


def _spelling(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{GROUPING}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"
    return re.compile(rf"[-+\u2212]?(?:{digits}|inf|infinity)", re.IGNORECASE)


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
PLAIN = {
    ".": str.maketrans("\u2212", "-", "," + GROUPING),
    ",": str.maketrans("\u2212,", "-.", "." + GROUPING),
}

# Nearly all of a large file is columns of such cells.
DECIMALS = re.compile(r"(?:(?:-?\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+|NaN|nan|NA)?+\0)*+", re.ASCII)
TELLING_CELLS = 100


def is_number(cell: str) -> bool | None:
    """None for a gap, which says nothing about its column."""
    if cell.lower() in NUMBER_GAPS:
        return None
    return bool(SPELLINGS["."].fullmatch(cell) or SPELLINGS[","].fullmatch(cell))


class CellColumn:
    """A column's different `cells`, and in `codes` which of them each row holds."""

    def __init__(self, name: str, cells: np.ndarray, kind: Kind | None, place: Place) -> None:
        import pandas as pd

        self.name, self.kind, self.place = name, kind, place
        self.codes, distinct = pd.factorize(cells)
        self.cells = list(map(tidy, distinct))
        self.numbers: np.ndarray | None = None
        """Its values, if they were read at once. It then keeps one cell, which shows its mark."""

    @staticmethod
    def unpacked(name: str, packed: str, kind: Kind | None, place: Place) -> "CellColumn":
        """From its cells as one string."""
        cells = packed.split(BETWEEN)
        pointed = (own for own in cells[:TELLING_CELLS] if "." in own)
        telling = next((own for own in pointed if not SPELLINGS[","].fullmatch(own)), None)
        if kind in ("text", "date") or not telling or not DECIMALS.fullmatch(packed + BETWEEN):
            return CellColumn(name, np.array(cells, object), kind, place)
        column = CellColumn(name, np.array([telling], object), kind, place)
        column.numbers = np.array([np.nan if own in ("", "NA") else float(own) for own in cells])
        return column

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.lower() not in NUMBER_GAPS]

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks with which every cell is a number."""
        if self.kind == "text":
            return []
        return [mark for mark, form in SPELLINGS.items() if all(map(form.fullmatch, self.filled))]

    @property
    def is_padded(self) -> bool:
        """Whether it holds only digits, some with zeros in front that a number would lose."""
        return all(map(CODE.fullmatch, self.filled)) and any(map(PADDED.fullmatch, self.filled))

    def fault(self, cell: str, cause: str) -> DataError:
        place = self.place(int(np.argmax(self.codes == self.cells.index(cell))))
        return DataError(f"{place}: {cell[:40]!r} in column {self.name!r} {cause}")


def typed(
    columns: list[CellColumn], separator: str | None, lenient: bool, codes: bool
) -> dict[str, np.ndarray]:
    """The values of each column. If `lenient`, one of no known kind is text wherever in doubt.

    With `codes`, so is one that holds the likes of 00710.
    """
    shown = {column.marks[0] for column in columns if len(column.marks) == 1}
    values = {}
    for column in columns:
        if column.numbers is not None:
            values[column.name] = column.numbers
            continue
        if codes and column.kind is None and column.is_padded:
            distinct = np.array([c if c.isdecimal() else np.nan for c in column.cells], object)
        elif column.marks:
            distinct = _numbers(column, _decimal_mark(column, shown, separator))
        elif (truths := _truths(column)) is not None:
            distinct = truths
        else:
            if column.kind == "number" or (column.kind is None and not lenient):
                _refuse_slips(column)
            gaps = {""} if column.kind == "text" else TEXT_GAPS
            distinct = np.array([np.nan if c in gaps else c for c in column.cells], object)
        values[column.name] = distinct[column.codes]
    return values


def _decimal_mark(column: CellColumn, shown: set[str], separator: str | None) -> str:
    """1,234 and 1.234 can each be read in two ways. The file's other numbers may tell which."""
    doubtful = next((cell for cell in column.filled if "," in cell or "." in cell), None)
    if len(column.marks) == 1 or doubtful is None:
        return column.marks[0]
    pointed = not any("," in cell for cell in column.filled)
    if pointed and separator not in (";", "\t", SPACES):
        return "."
    if len(shown) == 1:
        return next(iter(shown))
    if pointed and separator != ";":
        return "."
    readings = (f"{float(doubtful.translate(PLAIN[mark])):g}" for mark in ".,")
    raise column.fault(
        doubtful,
        f"could be {' or '.join(readings)}. Save the file with commas between cells, decimal "
        "points and no thousands marks.",
    )


def _numbers(column: CellColumn, mark: str) -> np.ndarray:
    cells = ("nan" if cell.lower() in NUMBER_GAPS else cell for cell in column.cells)
    # One long string is translated many times faster than its pieces.
    plain = "\n".join(cells).translate(PLAIN[mark]).split("\n")
    whole = all(len(cell) < 19 and cell.lstrip("+-").isdecimal() for cell in plain)
    return np.array(list(map(int, plain)), np.int64) if whole else np.array(list(map(float, plain)))


def _truths(column: CellColumn) -> np.ndarray | None:
    words = ANSWERS if column.kind == "number" else TRUTHS
    if column.kind == "text" or not all(cell.lower() in words for cell in column.filled):
        return None
    values = [words.get(cell.lower(), np.nan) for cell in column.cells]
    if len(column.filled) == len(values):
        return np.array(values)
    return np.array(values, float if column.kind == "number" else object)


def _refuse_slips(column: CellColumn) -> None:
    """A stray word must not turn numbers into categories. Codes such as 1, 2, 3+ are no slip."""
    words = {cell for cell in column.filled if not is_number(cell)}
    if not words:
        odd = next(cell for cell in column.filled if not SPELLINGS["."].fullmatch(cell))
        raise column.fault(odd, "has another decimal mark than other cells. Use one throughout.")
    numbers = len(column.filled) - len(words)
    rows = np.bincount(column.codes)[[cell in words for cell in column.cells]].sum()
    slip = (rows == 1 and numbers > 1) or (numbers >= MEASURED and len(words) <= FEW_WORDS)
    if column.kind == "number" or slip or (numbers and any(map(SHEET_ERROR.fullmatch, words))):
        first = next(cell for cell in column.filled if cell in words)
        raise column.fault(first, "is not a number. Correct the cell, or leave it empty.")
