"""A table's rows as a matrix of numbers, seconds, category codes and NaN, and back again."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelens.data.tables.categories import Categories
from rulelens.data.tables.columns import (
    Columns,
    aligned,
    as_frame,
    as_numbers,
    is_frame,
    is_nameless,
)
from rulelens.data.tables.dates import as_times
from rulelens.errors import DataError
from rulelens.rules.spelling import folded

if TYPE_CHECKING:
    import pandas as pd

# NumPy's own types. Of these, only the floats can hold a gap.
PLAIN_WHOLE = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
PLAIN = (*PLAIN_WHOLE, "float16", "float32", "float64")
CELLS_AT_ONCE = 2**22

# Up to so many plain columns make a frame faster one by one than as blocks that are then sorted.
MOST_APART = 64


@dataclass(frozen=True, eq=False)
class Codebook:
    """Turns tables into matrices and back. It never changes."""

    columns: Columns
    met: Mapping[int, Categories] = field(default_factory=dict)
    """For category columns, with the values of the tables that were read to make this codebook."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Codebook, (self.columns, self.met)

    def categories(self, at: int) -> Categories:
        return self.met.get(at) or self._listed[at]

    def read(
        self, table: Any, needed: Collection[int] | None = None
    ) -> tuple["Codebook", np.ndarray]:
        """The table's matrix, and a codebook that decodes it as well as all that this one does.

        Columns other than the `needed` ones may be absent or unreadable, and are then all gaps.
        """
        columns = self.columns.revealed(as_frame(table).columns if is_frame(table) else ())
        if columns is not self.columns:
            return replace(self, columns=columns).read(table, needed)
        frame, met = self.aligned(table, needed), dict(self.met)
        matrix = np.full(frame.shape, np.nan)
        numeric = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes]
        kinds = enumerate(column.kind for column in self.columns.columns)
        plain = [at for at, kind in kinds if kind in ("number", "whole", "boolean") and numeric[at]]
        step = max(1, CELLS_AT_ONCE // max(frame.shape[1], 1))  # pandas copies them twice.
        for start in range(0, len(frame), step):
            rows = slice(start, start + step)
            matrix[rows, plain] = frame.iloc[rows].iloc[:, plain].to_numpy(np.float64)
        done = set(plain) - set(np.flatnonzero(np.isinf(matrix).any(0)).tolist())
        for at in (at for at in range(frame.shape[1]) if at not in done):
            column, cells = self.columns.columns[at], frame.iloc[:, at]
            try:
                if column.kind == "category":
                    met[at], matrix[:, at] = self.categories(at).read(cells)
                else:
                    matrix[:, at] = as_numbers(column, cells)
            except DataError:
                if needed is None or at in needed:
                    raise
                matrix[:, at] = np.nan
        same = all(own is self.categories(at) for at, own in met.items())
        return self if same else replace(self, met=met), matrix

    def encode(self, table: Any, needed: Collection[int] | None = None) -> np.ndarray:
        """The matrix alone. This codebook decodes values that it has not met as gaps."""
        return self.read(table, needed)[1]

    def decode(self, matrix: np.ndarray) -> Any:
        import pandas as pd

        columns = self.columns
        # A wide table is mostly of one type, and is converted in one piece.
        blocks = {
            dtype: _as_plain(matrix.take(places, 1), dtype) for dtype, places in self._by_type
        }
        whole = next(iter(blocks.values()), None)
        if whole is not None and whole.shape == matrix.shape:
            frame = pd.DataFrame(whole, copy=False)
        else:
            done = [(places, blocks[dtype]) for dtype, places in self._by_type]
            frame = self._joined(matrix, [own for own in done if own[1] is not None])
        if columns.sparse:
            from scipy.sparse import csr_array, csr_matrix

            return (csr_array if columns.sparse == "array" else csr_matrix)(frame.to_numpy())
        if columns.as_array:
            return frame.to_numpy(object) if columns.categorical else frame.to_numpy()
        if not columns.numbered:
            frame.columns = self._labels.copy()
        return frame

    def _joined(self, matrix: np.ndarray, blocks: list[tuple[list[int], Any]]) -> "pd.DataFrame":
        import pandas as pd

        width, done = matrix.shape[1], {at for places, _ in blocks for at in places}
        cells = {at: self._cells(at, own) for at, own in enumerate(matrix.T) if at not in done}
        if len(done) > MOST_APART:
            parts = [pd.DataFrame(block, columns=places) for places, block in blocks]
            return pd.concat([*parts, pd.DataFrame(cells)], axis=1)[list(range(width))]
        for places, block in blocks:
            cells |= zip(places, block.T, strict=True)
        return pd.DataFrame({at: cells[at] for at in range(width)}, copy=False)

    @cached_property
    def _labels(self) -> "pd.Index":
        import pandas as pd

        return pd.Index(self.columns.names)

    @cached_property
    def _listed(self) -> dict[int, Categories]:
        return {at: Categories.of(self.columns.columns[at]) for at in self.columns.categorical}

    @cached_property
    def _by_type(self) -> list[tuple[str, list[int]]]:
        places: dict[str, list[int]] = {}
        for at, column in enumerate(self.columns.columns):
            if column.dtype in PLAIN and column.kind != "category":
                places.setdefault(column.dtype, []).append(at)
        return list(places.items())

    def aligned(self, table: Any, needed: Collection[int] | None) -> "pd.DataFrame":
        names = self.columns.names
        if needed is not None and is_frame(table):
            table = as_frame(table).rename(columns=str)
            if not is_nameless(table.columns) and not is_nameless(names):
                present = set(map(folded, table.columns))
                unneeded = (name for at, name in enumerate(names) if at not in needed)
                absent = (name for name in unneeded if folded(name) not in present)
                table = table.reindex(columns=[*table.columns, *absent])
        return aligned(table, names)

    def _cells(self, at: int, values: np.ndarray) -> "pd.Series | pd.Categorical":
        import pandas as pd

        column, gaps = self.columns.columns[at], np.isnan(values)
        if column.dtype in PLAIN and column.kind != "category":
            plain = _as_plain(values, column.dtype)
            return pd.Series(values if plain is None else plain)
        if column.clock:
            cells = as_times(column, values)
        elif column.kind == "category":
            cells = self.categories(at).cells(values)
        else:
            cells = pd.Series(values)
            if column.kind != "number" and (values[~gaps] % 1).any():
                return cells
            if column.kind != "number":
                cells = cells.astype("Int64").astype(object).mask(gaps)
            if column.kind == "boolean" and np.isin(values[~gaps], (0, 1)).all():
                cells = cells.map({0: False, 1: True})
        if column.dtype == "object" and column.blank is None:
            objects = cells.to_numpy(object, copy=True)
            objects[gaps] = {"None": None, "<NA>": pd.NA, "NaT": pd.NaT}.get(column.gap, np.nan)
            return pd.Series(objects, dtype=object)
        if column.dtype != "category" and not column.clock:
            # Other data may not fit the training data's type.
            with suppress(TypeError, ValueError, OverflowError):
                return cells.astype(column.dtype)
            return cells if column.kind == "category" else pd.Series(values)
        return cells


def _as_plain(values: np.ndarray, dtype: str) -> np.ndarray | None:
    """None where the type cannot hold the values, as an integer cannot hold a gap."""
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(dtype, copy=False)
    return converted if dtype not in PLAIN_WHOLE or (converted == values).all() else None
