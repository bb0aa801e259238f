"""The cells of a text file or a worksheet, before anything is known of their meaning."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

from rulelens.data.text_files import read_text
from rulelens.errors import DataError, LimitError, RulelensError, first_line
from rulelens.runtime.limits import require_memory

SEPARATORS = ",;\t|"
SPACES = " "
SPACED_SUFFIXES = (".data", ".dat")
SAMPLE_LINES, SAMPLE_CHARACTERS = 60, 2**15
# A row's string, its line number, and its place in two lists; a cell's number or code, twice.
BYTES_PER_ROW, BYTES_PER_CELL = 150, 16
# No text that is read holds this, so it can stand between cells.
BETWEEN = "\0"
CELLS_AT_ONCE, CHARACTERS_AT_ONCE = 2**20, 2**22
# Worksheets shrink about tenfold in their archive; a bomb shrinks about a thousandfold.
MOST_EXPANSION, HARMLESS_BYTES = 200, 2**24
MOST_WORKBOOK_BYTES = 2**30
MOST_SHEET_CELLS = 20_000_000
# A sheet that is this many times smaller than another holds notes, and no second table.
NOTES_RATIO = 5
DIGITS = re.compile(r"[-+.,\deE]+")
COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")
# The sniffer's search for URLs takes the square of a word's length.
LONG_WORD = re.compile(r"""([^\s,;|"']{40})[^\s,;|"']+""")
# A number format that makes a code of a number, such as 00000 or 000\-00\-0000.
CODE_FORMAT = re.compile(r"0+((\\?[- ])0+)+|00+")
# XlsxWriter, and so pandas, saves 0 for each formula and asks for them to be worked out.
NOT_CALCULATED = b'fullCalcOnLoad="1"'

Sheet = dict[int, list[str]]


class Formula(str):
    """A cell whose result is yet to be read."""


class PackedRows(Sequence[list[str]]):
    """Each row as one string. A string for each cell would take five times the memory."""

    def __init__(self, rows: Iterable[list[str]] = ()) -> None:
        self._rows = list(map(BETWEEN.join, rows))

    def append(self, row: list[str]) -> None:
        self._rows.append(BETWEEN.join(row))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[list[str]]:
        return (row.split(BETWEEN) for row in self._rows)

    def __getitem__(self, at: Any) -> Any:
        own = self._rows[at]
        return [row.split(BETWEEN) for row in own] if isinstance(at, slice) else own.split(BETWEEN)

    def columns(self) -> Iterator[str]:
        """Of rows that are all equally long, each column as one string."""
        width = len(self[0])
        parts: list[list[str]] = [[] for _ in range(width)]
        step = max(1, CELLS_AT_ONCE // width)
        for start in range(0, len(self), step):
            cells = BETWEEN.join(self._rows[start : start + step]).split(BETWEEN)
            for at, part in enumerate(parts):
                part.append(BETWEEN.join(cells[at::width]))
        parts.reverse()
        while parts:
            yield BETWEEN.join(parts.pop())


@dataclass(frozen=True)
class Cells:
    """The rows that are not blank, and the line of the file on which each begins."""

    path: Path
    rows: PackedRows
    lines: list[int]
    separator: str | None = None
    """None unless the file is text."""

    def place(self, row: int) -> str:
        return f"{self.path}, {'line' if self.separator else 'row'} {self.lines[row]:,}"


def text_cells(path: Path) -> Cells:
    text = read_text(path)
    separator, quoting = _dialect(path, text)
    size = BYTES_PER_CELL * text.count(separator) + BYTES_PER_ROW * text.count("\n")
    require_memory(size + len(text), str(path))
    rows, lines = PackedRows(), []
    for line, row in _split(path, text, separator, quoting):
        if "".join(row).strip():
            rows.append(row)
            lines.append(line)
    return Cells(path, rows, lines, separator)


def sheet_cells(path: Path) -> Cells:
    """The visible worksheet that holds the table."""
    try:
        _require_small_archive(path)
        with _workbook(path, results=False) as book:
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            sheets = {sheet.title: _sheet(path, sheet) for sheet in visible}
        title = _largest(path, sheets)
        rows = {} if title is None else _with_results(path, title, sheets[title])
    except RulelensError:
        raise
    except Exception as error:
        raise DataError(
            f"{path} is damaged, locked with a password, or no workbook ({first_line(error)}). "
            "Save it again as .xlsx or CSV."
        ) from error
    width = max(map(len, rows.values()), default=0)
    filled = {line: row for line, row in rows.items() if "".join(row).strip()}
    packed = PackedRows(row + [""] * (width - len(row)) for row in filled.values())
    return Cells(path, packed, list(filled))


def as_cell(value: Any) -> str:
    """A typed value as a text file would hold it.

    >>> as_cell(7.0), as_cell(0.1), as_cell(None)
    ('7', '0.1', '')
    """
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return str(value.date())
    return "" if value is None else str(value)


def tidy(cell: str) -> str:
    """Without stray spaces, and with accents joined to their letters, which macOS parts."""
    return unicodedata.normalize("NFC", cell).strip()


def _dialect(path: Path, text: str) -> tuple[str, bool]:
    """The separator, and whether quotation marks enclose cells."""
    import clevercsv

    start = LONG_WORD.sub(r"\1", text[:SAMPLE_CHARACTERS])
    lines = [line for line in re.split("[\r\n]+", start) if line.strip()][:SAMPLE_LINES]
    sample = "\n".join(lines)
    words = sample.split()
    numeric = 2 * sum(bool(DIGITS.fullmatch(word)) for word in words) > len(words)
    spaced = numeric or path.suffix.lower() in SPACED_SUFFIXES
    # Offered a mark that a few sentences happen to hold, the sniffer would split them there.
    offered = [
        mark
        for mark in SEPARATORS + SPACES * spaced
        if lines and (mark in lines[0] or 2 * sum(mark in line for line in lines) > len(lines))
    ]
    if path.suffix.lower() == ".tsv" and "\t" in offered:
        offered = ["\t"]
    elif offered == [",", SPACES] and all(map(COMMA_NUMBER.fullmatch, words)):
        offered = [SPACES]
    found = clevercsv.Sniffer().sniff(sample, offered) if offered else None
    if not (found and found.delimiter):
        return (offered or [","])[0], True
    # Tab-separated text is often written without any quoting, and then its quotes are content.
    bare = found.delimiter == "\t" and '"' in sample and found.quotechar != '"'
    return found.delimiter, not bare


def _split(path: Path, text: str, separator: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    lines = _lines(text)
    if separator == SPACES:
        yield from enumerate(map(str.split, lines), 1)
        return
    quote = '"' if quoted else None
    reader = csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{path}, line {start:,}: a quotation mark is not closed, or a cell is too long "
            f"({error}). Put the whole cell in quotes, and double those inside it."
        ) from error


def _lines(text: str) -> Iterator[str]:
    """A stretch at a time, since `StringIO` takes four bytes for each character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + CHARACTERS_AT_ONCE) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline=None)
        start = end


def _require_small_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    allowed = min(max(MOST_EXPANSION * path.stat().st_size, HARMLESS_BYTES), MOST_WORKBOOK_BYTES)
    if size > allowed:
        raise LimitError(
            f"{path} would unpack to {size >> 20:,} MB, and the limit for a workbook of its size "
            f"is {allowed >> 20:,} MB. Save the table as CSV or Parquet."
        )
    require_memory(4 * size, str(path))


@contextmanager
def _workbook(path: Path, results: bool) -> Iterator[Any]:
    import openpyxl

    # openpyxl warns of each style and extension that it passes over.
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
        with closing(book):
            yield book


def _largest(path: Path, sheets: dict[str, Sheet]) -> str | None:
    sizes = {
        title: len(rows) * max(map(len, rows.values()), default=0) for title, rows in sheets.items()
    }
    tables = [title for title, size in sizes.items() if size * NOTES_RATIO > max(sizes.values())]
    if len(tables) > 1:
        raise DataError(
            f"{path} has tables on the sheets {', '.join(map(repr, tables[:5]))}. "
            "Hide all but one, or save that one as a file of its own."
        )
    return tables[0] if tables else None


def _sheet(path: Path, sheet: Any) -> Sheet:
    rows, width = {}, 0
    for line, cells in _rows(sheet):
        row = list(map(_shown, cells))
        if "".join(row).strip():
            rows[line] = row
        width = max(width, len(row), 1)
        if line * width > MOST_SHEET_CELLS:
            raise LimitError(
                f"Sheet {sheet.title!r} of {path} spans more than {MOST_SHEET_CELLS:,} cells. "
                "Delete stray cells, or save the table as CSV or Parquet."
            )
    return rows


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    # Many programs declare a wrong size, and openpyxl would cut or pad the rows to fit it.
    sheet.reset_dimensions()
    return enumerate(sheet.iter_rows(), 1)


def _shown(cell: Any) -> str:
    if cell.data_type == "f":
        return Formula("=")
    text = as_cell(cell.value)
    if cell.data_type != "n" or not text.isdecimal():
        return text
    if not CODE_FORMAT.fullmatch(form := cell.number_format.split(";")[0]):
        return text
    digits = list(text.zfill(form.count("0")))
    marks = [digits.pop() if mark == "0" else mark for mark in reversed(form.replace("\\", ""))]
    return "".join([*digits, *reversed(marks)])


def _with_results(path: Path, title: str, rows: Sheet) -> Sheet:
    """openpyxl gives either the formulas or their results, and None for one that was not saved."""
    if not any(isinstance(cell, Formula) for row in rows.values() for cell in row):
        return rows
    results = []
    with _workbook(path, results=True) as book:
        for line, cells in _rows(book[title]):
            for at, cell in enumerate(rows.get(line, ())):
                if isinstance(cell, Formula):
                    results.append(cells[at])
                    rows[line][at] = _shown(cells[at])
    # A result that is the empty text has no value either, but it has a type.
    unsaved = [cell for cell in results if cell.value is None and cell.data_type == "n"]
    if all(cell.value == 0 for cell in results):
        with zipfile.ZipFile(path) as archive:
            unsaved = results if NOT_CALCULATED in archive.read("xl/workbook.xml") else []
    if unsaved:
        raise DataError(
            f"{path}, cell {unsaved[0].coordinate}: a formula has no saved result. Open the "
            "workbook in a spreadsheet program, recalculate it and save it."
        )
    return rows
