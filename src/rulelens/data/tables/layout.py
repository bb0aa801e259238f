"""Where the table lies among a file's cells: below its titles, under its header if it has one."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import median_low

from rulelens.data.tables.cells import Cells, PackedRows, tidy
from rulelens.data.tables.values import is_number
from rulelens.errors import DataError, LimitError, OptionError
from rulelens.rules.spelling import folded
from rulelens.runtime.limits import MOST_FEATURES

MOST_TITLE_ROWS = 50
# Rows below a possible header that show what its columns hold.
ROWS_COMPARED = 200
LEAST_FILLED = 0.2
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

Row = list[str]


def find_table(
    cells: Cells, names: Sequence[str] | None, expected: Collection[str]
) -> tuple[list[str], Cells]:
    """The name of each column, and the rows of data, all of that length."""
    if not cells.rows:
        raise DataError(f"{cells.path} is empty.")
    if (width := max(map(len, cells.rows))) > MOST_FEATURES:
        raise LimitError(f"{cells.path} has {width:,} columns, but the limit is {MOST_FEATURES:,}.")
    head = [list(map(tidy, row)) for row in cells.rows[: MOST_TITLE_ROWS + ROWS_COMPARED]]
    start = _row_with_names(head, [*expected, *(names or ())])
    has_header = start is not None
    if start is None:
        start = _first_wide_row(head)
        has_header = _is_header(head[start], head[start + 1 :], unless_shown=names is None)
    titled = any(not row[0].startswith("#") for row in head[:start])
    if titled and not has_header and names is None:
        raise DataError(
            f"{cells.place(start)}: the table seems to begin here, below other text, but has no "
            "header. Give it one, or delete the lines above."
        )
    body = _body(cells, start, has_header)
    header = head[start] if has_header else [""] * len(head[start])
    _refuse_totals(body)
    # Separators at the ends of the lines, and margins in a sheet, have neither name nor values.
    kept = [at for at, name in enumerate(header) if name or any(r[at].strip() for r in body.rows)]
    if not has_header:
        kept = list(range(kept[-1] + 1))  # Only its place tells a column apart, so gaps stay.
    if kept != list(range(max(map(len, body.rows)))):
        body = replace(body, rows=PackedRows([row[at] for at in kept] for row in body.rows))
    return _named(cells, [header[at] for at in kept], names), body


def _row_with_names(head: list[Row], expected: list[str]) -> int | None:
    """The first row with the most expected names. Names such as "0" could be data as well."""
    keys = {folded(name) for name in expected if not is_number(name)}
    counts = [len(keys.intersection(map(folded, row))) for row in head[: MOST_TITLE_ROWS + 1]]
    best = max(counts)
    # One name far down is likelier a value that happens to match, or a line of export details.
    return counts.index(best) if best > 1 or (best and counts[_first_wide_row(head)]) else None


def _first_wide_row(head: list[Row]) -> int:
    filled = [{at for at, cell in enumerate(row) if cell} for row in head]
    middle = len(head) // 2
    later, usual_length = filled[middle:], median_low(map(len, head[middle:]))
    counts = Counter(at for row in later for at in row if at < usual_length)
    # A column that is nearly empty may be a remark beside the table.
    used = {at for at, count in counts.items() if count >= LEAST_FILLED * len(later)}
    # pandas and R leave the name of the first column out.
    needed = used - {0} or used
    full = next((at for at, row in enumerate(filled) if needed <= row), 0)
    if _is_header(head[full], head[full + 1 :], unless_shown=True):
        return full
    # That row is data, so the header, or the first row of data, has a gap.
    return next((at for at in range(full) if 2 * len(filled[at] & used) > len(used)), full)


def _is_header(row: Row, below: list[Row], unless_shown: bool) -> bool:
    """Words above numbers are a header. A number, or a value that comes again, shows data."""
    below = [other for other in below[:ROWS_COMPARED] if other != row or len(row) == 1]
    recurs = False
    for at, cell in enumerate(row):
        column = [other[at] for other in below if at < len(other) and other[at]]
        if cell in column:
            recurs = True
        elif is_number(cell) is False and 2 * sum(map(bool, map(is_number, column))) > len(column):
            return True
    numbers = [cell for cell in row if is_number(cell)]
    if numbers:
        return _counts_columns(numbers, row, below)
    return unless_shown and not recurs


def _counts_columns(numbers: list[str], row: Row, below: list[Row]) -> bool:
    """Whether the numbers are the 0, 1, 2 that pandas gives to unnamed columns, or years."""
    first = int(numbers[0]) if re.fullmatch(r"0|(19|20)\d\d", numbers[0]) else -1
    if first < 0 or numbers != [str(first + step) for step in range(len(numbers))]:
        return False
    if first:
        return 1 < len(numbers) < len(row)
    fractions = any("." in cell for other in below for cell in other[:1])
    return len(numbers) > 2 or (len(numbers) == 2 and fractions)


def _body(cells: Cells, start: int, has_header: bool) -> Cells:
    first = cells.rows[start]
    width = len(first)
    least = max(at for at, cell in enumerate(first, 1) if cell.strip())
    rows, lines = PackedRows(), []
    for at in range(start + has_header, len(cells.rows)):
        row = cells.rows[at]
        if len(row) < least or "".join(row[width:]).strip():
            raise DataError(
                f"{cells.place(at)}: the number of cells is {len(row)}, but {width} on line "
                f"{cells.lines[start]}. Complete or delete the line, or put quotes round any "
                f"cell that holds {cells.separator!r}."
            )
        # Files that were joined end to end repeat their header.
        if not (has_header and width > 1 and row == first):
            rows.append(row + [""] * (width - len(row)) if len(row) < width else row)
            lines.append(cells.lines[at])
    if not rows:
        raise DataError(f"{cells.path} has a header but no rows of data.")
    return replace(cells, rows=rows, lines=lines)


def _refuse_totals(body: Cells) -> None:
    words = [(at, tidy(cell)) for at, cell in enumerate(body.rows[-1]) if cell.strip()]
    at, word = words[0]
    figures = words[1:] and all(is_number(cell) for _, cell in words[1:])
    if TOTAL.fullmatch(word) and figures and sum(tidy(row[at]) == word for row in body.rows) == 1:
        raise DataError(f"{body.place(-1)}: {word!r} begins a row of totals. Delete that row.")


def _named(cells: Cells, header: Row, names: Sequence[str] | None) -> list[str]:
    if names is not None and len(names) != len(header):
        raise OptionError(
            f"{cells.path} has {len(header):,} columns, but {len(names):,} names were given."
        )
    # A header that holds the given names knows their order better.
    if names is None or set(map(folded, names)) == set(map(folded, header)):
        names = [name or f"column {number}" for number, name in enumerate(header, 1)]
    return list(names)
