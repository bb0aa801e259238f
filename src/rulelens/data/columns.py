"""A table's columns: their names, kinds and categories."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rulelens.data.column_names import find_column
from rulelens.data.samples import as_array, is_lazy
from rulelens.errors import DataError
from rulelens.rules.clock import Clock

if TYPE_CHECKING:
    import pandas as pd

# A column with more values than this, like names or ids, keeps only its common ones. The rest
# could not make a rule, and a rule file is no place for them.
MOST_CATEGORIES, FEWEST_OF_A_CATEGORY = 64, 5
MOST_LEVELS = 256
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
    dtype: str = ""
    """The column's type in pandas, in which the model gets it."""
    levels: tuple[Value, ...] = ()
    """For a pandas Categorical: all its categories, in their own order."""
    ordered: bool = False
    opaque: bool = False
    """Whether its values, like dates or intervals, are kept only as text, or not at all."""
    clock: Clock | None = None

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(map(category_key, self.values))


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
        columns = (
            replace(_column(name, cells), dtype=str(cells.dtype))
            for name, (_, cells) in zip(names, frame.items(), strict=True)
        )
        return Columns(tuple(columns), numbered=list(frame.columns) == list(range(len(names))))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> dict[int, int]:
        """For each category column, how many categories a rule can name."""
        return {at: len(c.values) for at, c in enumerate(self.columns) if c.kind == "category"}

    @property
    def clocks(self) -> dict[int, Clock]:
        return {at: column.clock for at, column in enumerate(self.columns) if column.clock}

    def made_up(self, shares: np.ndarray) -> np.ndarray:
        """Rows that lie at the given shares, from 0 to 1, of each column's range."""
        low, high = np.array([(column.low, column.high) for column in self.columns]).T
        rows = low + shares * (high - low)
        rows = np.where([column.kind == "number" for column in self.columns], rows, rows.round())
        return np.where([column.opaque for column in self.columns], np.nan, rows)

    def stable(self, matrix: np.ndarray) -> np.ndarray:
        """With one code for all unlisted values, whose own codes depend on what was read before."""
        return np.minimum(
            matrix, [self.categorical.get(at, np.inf) for at in range(len(self.columns))]
        )


def spellings(columns: Columns | None) -> dict[str, tuple[str, ...]]:
    """For each category column, its known values as text."""
    return {
        c.name: c.categories for c in (columns.columns if columns else ()) if c.kind == "category"
    }


def aligned(table: Any, names: Sequence[str]) -> "pd.DataFrame":
    """The named columns in order: found by name, or by place where either side has no names."""
    import pandas as pd

    if not is_frame(table):
        table = as_array(table) if hasattr(table, "detach") or is_lazy(table) else table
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
            np.quantile(as_numbers(Column(name, "number"), present), [0.1, 0.9])
            if len(present)
            else (0, 1)
        )
        low, high = (float(f"{end:.2g}") for end in ends)
        return Column(name, "whole" if kind == "integer" else "number", (), low, high)
    counts = present.astype(object).value_counts()
    if len(counts) > min(MOST_CATEGORIES, max(2, len(present) / 2)):
        counts = counts[counts >= FEWEST_OF_A_CATEGORY][:MOST_CATEGORIES]
    values = {category_key(value): _plain(value) for value in counts.index}
    listed = tuple(values[key] for key in sorted(values))
    opaque = not listed or kind not in ("string", "categorical", "mixed", "mixed-integer")
    column = Column(name, "category", listed, 0, max(len(listed) - 1, 0), opaque=opaque)
    if cells.dtype != "category":
        return column
    levels = cells.cat.categories.tolist()
    storable = len(levels) <= min(MOST_LEVELS, len(present) / 2) and all(
        isinstance(v, Value) for v in levels
    )
    kept = tuple(levels) if storable else ()
    return replace(column, levels=kept, ordered=bool(cells.cat.ordered), opaque=not storable)


def _plain(value: Any) -> Value:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Value) else str(value)


def category_key(value: Any) -> str:
    """A category is the same whether a file gave it as 3, 3.0 or "3"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def as_numbers(column: Column, cells: "pd.Series") -> np.ndarray:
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
