"""The cells of a text file or a worksheet, before anything is known of their meaning."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rulelens.data.text_files import read_text
from rulelens.errors import DataError, LimitError, RulelensError, first_line
from rulelens.limits import require_memory

SEPARATORS = ",;\t|"
SPACES = " "
SPACED_SUFFIXES = (".data", ".dat")
SAMPLE_LINES, SAMPLE_CHARACTERS = 60, 2**15
BYTES_PER_CELL = 80
# Worksheets shrink about tenfold in their archive; a bomb shrinks about a thousandfold.
MOST_EXPANSION, HARMLESS_BYTES = 200, 2**24
MOST_WORKBOOK_BYTES = 2**30
MOST_SHEET_CELLS = 20_000_000
# A sheet that is this many times smaller than another holds notes, and no second table.
NOTES_RATIO = 5
DIGITS = re.compile(r"[-+.,\deE]+")
COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")


@dataclass(frozen=True)
class Cells:
    """The rows that are not blank, and the line of the file on which each begins."""

    path: Path
    rows: list[list[str]]
    lines: list[int]
    separator: str | None = None
    """None unless the file is text."""

    def place(self, row: int) -> str:
        return f"{self.path}, {'line' if self.separator else 'row'} {self.lines[row]:,}"


def text_cells(path: Path) -> Cells:
    # Fixed-width exports pad their cells with NUL.
    text = read_text(path).replace("\0", "")
    separator, quoting = _dialect(path, text)
    require_memory(BYTES_PER_CELL * (text.count(separator) + text.count("\n")), str(path))
    rows, lines = [], []
    for line, row in _split(path, text, separator, quoting):
        if "".join(row).strip():
            rows.append(row)
            lines.append(line)
    return Cells(path, rows, lines, separator)


def sheet_cells(path: Path) -> Cells:
    """The visible worksheet that holds the table."""
    import openpyxl

    try:
        _require_small_archive(path)
        # openpyxl warns of each style and extension that it passes over.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
                return _largest(path, {sheet.title: _sheet(path, sheet) for sheet in visible})
    except RulelensError:
        raise
    except Exception as error:
        raise DataError(
            f"{path} is damaged, locked with a password, or no workbook ({first_line(error)}). "
            "Save it again as .xlsx or CSV."
        ) from error


def as_cell(value: Any) -> str:
    """A typed value as a text file would hold it.

    >>> as_cell(7.0), as_cell(0.1), as_cell(None)
    ('7', '0.1', '')
    """
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return "" if value is None else str(value)


def tidy(cell: str) -> str:
    """Without stray spaces, and with accents joined to their letters, which macOS parts."""
    return unicodedata.normalize("NFC", cell).strip()


def _dialect(path: Path, text: str) -> tuple[str, bool]:
    """The separator, and whether quotation marks enclose cells."""
    import clevercsv

    lines = [line for line in re.split("[\r\n]+", text[:SAMPLE_CHARACTERS]) if line.strip()]
    lines = lines[:SAMPLE_LINES]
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
    lines = io.StringIO(text, newline=None)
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


def _largest(path: Path, sheets: dict[str, Cells]) -> Cells:
    sizes = {title: sum(map(len, cells.rows)) for title, cells in sheets.items()}
    tables = [title for title, size in sizes.items() if size * NOTES_RATIO > max(sizes.values())]
    if len(tables) > 1:
        raise DataError(
            f"{path} has tables on the sheets {', '.join(map(repr, tables[:5]))}. "
            "Hide all but one, or save that one as a file of its own."
        )
    return sheets[tables[0]] if tables else Cells(path, [], [])


def _sheet(path: Path, sheet: Any) -> Cells:
    # Many programs declare a wrong size, and openpyxl would cut or pad the rows to fit it.
    sheet.reset_dimensions()
    rows, lines, width = [], [], 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        row = list(map(as_cell, values))
        if "".join(row).strip():
            rows.append(row)
            lines.append(line)
        width = max(width, len(row), 1)
        if line * width > MOST_SHEET_CELLS:
            raise LimitError(
                f"Sheet {sheet.title!r} of {path} spans more than {MOST_SHEET_CELLS:,} cells. "
                "Delete stray cells, or save the table as CSV or Parquet."
            )
    return Cells(path, [row + [""] * (width - len(row)) for row in rows], lines)
