"""A table's columns, and its rows as a matrix of numbers, category codes and NaN."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rulelens.data.column_names import find_column
from rulelens.data.samples import as_array
from rulelens.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

# A column with more values than this, like names or ids, keeps only its common ones. The rest
# could not make a rule, and a rule file is no place for them.
MOST_CATEGORIES, FEWEST_OF_A_CATEGORY = 64, 5
YES_OR_NO = {"true": 1.0, "false": 0.0}

Value = bool | int | float | str


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "whole", "boolean", "category"]
    values: tuple[Value, ...] = ()
    """A category column's values, in the order of their codes."""
    low: float = 0.0
    high: float = 1.0
    """Roughly the range of the codes or numbers, from which made-up rows are drawn."""

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(map(_key, self.values))


@dataclass(frozen=True)
class Columns:
    columns: tuple[Column, ...]
    as_array: bool = False
    """Whether the model takes a plain array, and no frame with names."""
    numbered: bool = False
    """Whether the frame's columns are labelled 0, 1, 2 and so on."""

    @staticmethod
    def of(frame: "pd.DataFrame") -> "Columns":
        names = [str(label) for label in frame.columns]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise DataError(f"The table has several columns named {twice[0]!r}. Rename one.")
        columns = (_column(name, frame.iloc[:, at]) for at, name in enumerate(names))
        return Columns(tuple(columns), numbered=list(frame.columns) == list(range(len(names))))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def categorical(self) -> dict[int, int]:
        """For each category column, how many categories a rule can name."""
        return {at: len(c.values) for at, c in enumerate(self.columns) if c.kind == "category"}

    def made_up(self, shares: np.ndarray) -> np.ndarray:
        """Rows that lie at the given shares, from 0 to 1, of each column's range."""
        low, high = np.array([(column.low, column.high) for column in self.columns]).T
        rows = low + shares * (high - low)
        return np.where([column.kind == "number" for column in self.columns], rows, rows.round())


class Codebook:
    """Turns tables into matrices and back.

    A value that the columns do not list gets the next free code, so rules see it as some other
    category while the model still gets the value itself.
    """

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._values: list[list[Any]] = [list(column.values) for column in columns.columns]
        self._codes = [{_key(value): at for at, value in enumerate(own)} for own in self._values]

    def encode(self, table: Any) -> np.ndarray:
        frame = aligned(table, self.columns.names)
        matrix = np.empty(frame.shape)
        for at, column in enumerate(self.columns.columns):
            cells = frame.iloc[:, at]
            matrix[:, at] = (
                self._coded(at, cells) if column.kind == "category" else _numbers(column, cells)
            )
        return matrix

    def decode(self, matrix: np.ndarray) -> Any:
        import pandas as pd

        cells = {}
        for at, (column, values) in enumerate(zip(self.columns.columns, matrix.T, strict=True)):
            gaps = np.isnan(values)
            if column.kind == "category":
                known = np.array([*self._values[at], np.nan], object)
                codes = np.where(gaps | (values >= len(known)), -1, values).astype(int)
                cells[at] = pd.Series(known[codes]).infer_objects()
            elif column.kind == "number" or gaps.any() or (values % 1).any():
                cells[at] = pd.Series(values)
            else:
                cells[at] = pd.Series(values.astype(bool if column.kind == "boolean" else np.int64))
        frame = pd.DataFrame(cells)
        if self.columns.as_array:
            return frame.to_numpy(object if self.columns.categorical else None)
        return frame if self.columns.numbered else frame.set_axis(self.columns.names, axis=1)

    def _coded(self, at: int, cells: "pd.Series") -> np.ndarray:
        positions, distinct = cells.factorize()
        values, codes = self._values[at], self._codes[at]
        # Reading a file strips its cells, but the model may have been trained on " Private".
        stripped = {key.strip(): code for key, code in codes.items()}
        for value in distinct:
            if codes.setdefault(_key(value), stripped.get(_key(value), len(values))) == len(values):
                values.append(value)
        return np.array([*(codes[_key(value)] for value in distinct), np.nan])[positions]


def aligned(table: Any, names: Sequence[str]) -> "pd.DataFrame":
    """The named columns in order: found by name, or by place where either side has no names."""
    import pandas as pd

    if not is_frame(table):
        table = as_array(table) if hasattr(table, "detach") else table
        if np.ndim(table) != 2:
            raise DataError("A table must be a DataFrame, or an array with one sample in each row.")
    frame = (as_frame(table) if is_frame(table) else pd.DataFrame(table)).rename(columns=str)
    by_place = is_nameless(frame.columns) or is_nameless(names)
    if set(names) <= set(frame.columns) or not by_place:
        return frame[[find_column(frame, name) for name in names]]
    if frame.shape[1] != len(names):
        raise DataError(
            f"The model takes {len(names)} columns, but the table has {frame.shape[1]} and they "
            "cannot be matched by name. If one holds the labels, say which with --label."
        )
    return frame


def is_nameless(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"(feature |column )?\d+", name) for name in names)


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


def as_frame(table: Any) -> "pd.DataFrame":
    """A pandas frame as it is, and one from Polars or Arrow converted."""
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def frame_of_array(array: np.ndarray, names: Sequence[str] | None) -> "pd.DataFrame":
    import pandas as pd

    default = [f"feature {at}" for at in range(array.shape[1])]
    fits = names is not None and len(names) == len(default)
    return pd.DataFrame(array, columns=names if fits else default).infer_objects()


def _column(name: str, cells: "pd.Series") -> Column:
    from pandas.api.types import infer_dtype

    present = cells.dropna()
    kind = infer_dtype(present)
    if kind == "boolean":
        return Column(name, "boolean")
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        ends = (
            np.quantile(_numbers(Column(name, "number"), present), [0.1, 0.9])
            if len(present)
            else (0, 1)
        )
        low, high = (float(f"{end:.2g}") for end in ends)
        return Column(name, "whole" if kind == "integer" else "number", (), low, high)
    counts = present.astype(object).value_counts()
    if len(counts) > min(MOST_CATEGORIES, max(2, len(present) / 2)):
        counts = counts[counts >= FEWEST_OF_A_CATEGORY][:MOST_CATEGORIES]
    plain = (value.item() if isinstance(value, np.generic) else value for value in counts.index)
    values = {_key(value): value for value in plain if isinstance(value, Value)}
    ordered = tuple(values[key] for key in sorted(values))
    return Column(name, "category", ordered, 0, max(len(ordered) - 1, 0))


def _key(value: Any) -> str:
    """A category is the same whether a file gave it as 3, 3.0 or "3"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _numbers(column: Column, cells: "pd.Series") -> np.ndarray:
    import pandas as pd

    plain = cells
    if not pd.api.types.is_numeric_dtype(cells):
        plain = cells.astype(object).map(lambda cell: YES_OR_NO.get(str(cell).lower(), cell))
    values = pd.to_numeric(plain, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(wrong := np.flatnonzero(~np.isfinite(values) & cells.notna().to_numpy())):
        raise DataError(
            f"Column {column.name!r} must hold finite numbers, but row {wrong[0]} has "
            f"{str(cells.iloc[wrong[0]])[:40]!r}."
        )
    return values
