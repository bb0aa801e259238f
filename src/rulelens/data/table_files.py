"""Tables as people save them: CSV, TSV, whitespace-separated, Excel, Parquet and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelens.data.tables.cells import SPACED_SUFFIXES, as_cell, sheet_cells, text_cells, tidy
from rulelens.data.tables.date_cells import date_parts, dated
from rulelens.data.tables.layout import find_table
from rulelens.data.tables.values import CellColumn, Kind, Place, typed
from rulelens.data.text_files import read_lines
from rulelens.errors import DataError, OptionError, first_line
from rulelens.rules.spelling import folded
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.files import FilePath
from rulelens.runtime.foreign import reported_as
from rulelens.runtime.limits import require_memory

if TYPE_CHECKING:
    import pandas as pd


WORKBOOKS, OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods")
PARQUET, JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")
TABLE_SUFFIXES = frozenset(
    (".csv", ".tsv", ".tab", *SPACED_SUFFIXES, *WORKBOOKS, *OTHER_WORKBOOKS, *PARQUET, *JSON_LINES)
)
BYTES_PER_VALUE = 24
JSON_NUMBER = re.compile(r"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)?")

Kinds = Mapping[str, Kind]


@dataclass(frozen=True)
class Typing:
    """What becomes of the columns whose kind is not known."""

    codes: bool = True
    """Whether digits with zeros in front are text, and not numbers."""
    dates: bool = True
    """Whether dates get the type of dates, and do not stay as they are written."""
    lenient: bool = False
    """Whether a column that is in doubt is text, and no error."""

    def values(self, columns: list[CellColumn], separator: str | None) -> dict[str, Any]:
        found = dated([c for c in columns if self.dates or c.kind == "date"], self.lenient)
        others = [column for column in columns if column.name not in found]
        found |= typed(others, separator, self.lenient, self.codes)
        return {column.name: found[column.name] for column in columns}


def read_table(
    path: FilePath,
    *,
    names: Sequence[str] | None = None,
    columns: Kinds | None = None,
    typing: Typing | None = None,
) -> "pd.DataFrame":
    """The table in a file. One with an unknown suffix is read as text.

    `names` are those of all the file's columns, in order, for a file without a header. `columns`
    says of each expected name whether it holds a "number", a "text" or a "date". It helps to find
    the header and keeps codes such as 007 as they are; it selects and renames nothing.
    """
    import pandas as pd

    file, suffix = Path(path), Path(path).suffix.lower()
    kinds = dict(columns or {})
    typing = typing or Typing(lenient=bool(kinds))
    if not file.is_file():
        raise DataError(f"{file} {'is not a file' if file.exists() else 'does not exist'}.")
    if suffix in OTHER_WORKBOOKS:
        raise DataError(f"rulelens does not read {suffix} files. Save {file} as .xlsx or CSV.")
    if suffix in PARQUET or suffix in JSON_LINES:
        frame, place = _read_parquet(file) if suffix in PARQUET else _read_json_lines(file)
        return _conformed(file, frame, place, names, kinds, typing)

    read = sheet_cells if suffix in WORKBOOKS else text_cells
    header, body = find_table(read(file), names, kinds)
    _require_distinct(file, header)
    parts = zip(header, body.rows.columns(), _kinds(header, kinds), strict=True)
    found = [CellColumn.unpacked(*own, body.place) for own in parts]
    return pd.DataFrame(typing.values(found, body.separator))


@naming_extras()
def _read_parquet(path: Path) -> tuple["pd.DataFrame", Place]:
    from pyarrow import parquet

    fault = f"{path} is damaged, or no Parquet file"
    with reported_as(DataError, fault), parquet.ParquetFile(path) as file:
        facts = file.metadata
        packed = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
        require_memory(2 * packed + BYTES_PER_VALUE * facts.num_rows * facts.num_columns, str(path))
        frame = file.read().to_pandas()
    # An index with a name is data, such as a key. One without is what was left of a filter.
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    return frame.reset_index(drop=True), lambda row: f"{path}, row {row + 1:,}"


def _read_json_lines(path: Path) -> tuple["pd.DataFrame", Place]:
    import pandas as pd

    records, lines = [], []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            records.append(_record(line, f"{path}, line {number:,}"))
            lines.append(number)
    width = len({key for record in records for key in record})
    require_memory(BYTES_PER_VALUE * width * len(records), str(path))
    return pd.DataFrame(records), lambda row: f"{path}, line {lines[row]:,}"


def _record(line: str, place: str) -> dict[str, Any]:
    remedy = 'Write one object on each line, as in {"age": 30, "label": "yes"}.'
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", None) or first_line(error)
        raise DataError(f"{place} is not JSON ({cause}). {remedy}") from error
    if not isinstance(record, dict):
        raise DataError(f"{place} is not a JSON object. {remedy}")
    return {tidy(key): value for key, value in record.items()}


def _conformed(
    path: Path,
    frame: "pd.DataFrame",
    place: Place,
    names: Sequence[str] | None,
    kinds: Kinds,
    typing: Typing,
) -> "pd.DataFrame":
    """A table whose file has its own names and types, made like one that was read from text."""
    import pandas as pd

    if frame.empty:
        raise DataError(f"{path} is empty.")
    if names is not None:
        raise OptionError(f"{path} names its columns itself. Give no names for it.")
    header = [tidy(str(name)) for name in frame.columns]
    _require_distinct(path, header)
    values = {}
    for name, kind, (_, series) in zip(header, _kinds(header, kinds), frame.items(), strict=True):
        values[name] = series
        if _needs_reading(series, kind, typing):
            cells = np.array([as_cell(v) for v in series.to_numpy(object, na_value=None)], object)
            column = CellColumn(name, cells, kind or _own_kind(path, series), place)
            values[name] = typing.values([column], None)[name]
    return pd.DataFrame(values)


def _needs_reading(series: "pd.Series", kind: Kind | None, typing: Typing) -> bool:
    """Numbers and timestamps stay as they are unless another kind is expected. So do lists."""
    if series.dtype.kind in "biufM":
        return kind not in (None, "date" if series.dtype.kind == "M" else "number")
    written = (str, Decimal, date) if typing.dates else (str, Decimal)
    return kind is not None or any(isinstance(value, written) for value in series)


def _own_kind(path: Path, series: "pd.Series") -> Kind | None:
    """Strings are text, except that JSON has no dates, and many programs quote its numbers."""
    present = series.dropna().tolist()
    if not all(isinstance(value, str) for value in present):
        return None
    if path.suffix.lower() not in JSON_LINES:
        return "text"
    if all(map(JSON_NUMBER.fullmatch, present)):
        return "number"
    return None if all(map(date_parts, filter(None, present))) else "text"


def _kinds(header: list[str], kinds: Kinds) -> list[Kind | None]:
    by_key = {folded(name): kind for name, kind in kinds.items()}
    return [kinds.get(name) or by_key.get(folded(name)) for name in header]


def _require_distinct(path: Path, header: list[str]) -> None:
    name, count = Counter(header).most_common(1)[0]
    if count > 1:
        raise DataError(f"{path} has {count} columns named {name!r}. Give each its own name.")
