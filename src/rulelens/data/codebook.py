"""A table's rows as a matrix of numbers, category codes and NaN, and back again."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelens.data.column_names import name_key
from rulelens.data.columns import (
    Columns,
    aligned,
    as_frame,
    as_numbers,
    category_key,
    is_frame,
    is_nameless,
)

if TYPE_CHECKING:
    import pandas as pd

# The types that cannot hold a gap.
PLAIN_WHOLE = ("bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))


class Codebook:
    """Turns tables into matrices and back.

    A value that the columns do not list gets the next free code, so rules see it as some other
    category while the model still gets the value itself.
    """

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._values: list[list[Any]] = [list(column.values) for column in columns.columns]
        self._codes = [
            {category_key(value): at for at, value in enumerate(own)} for own in self._values
        ]
        self._dtypes: dict[int, Any] = {}

    def encode(self, table: Any, needed: Collection[int] | None = None) -> np.ndarray:
        """Columns other than the `needed` ones may be absent, and are then all gaps."""
        names = self.columns.names
        if needed is not None and is_frame(table):
            table = as_frame(table).rename(columns=str)
            if not is_nameless(table.columns) and not is_nameless(names):
                present = set(map(name_key, table.columns))
                absent = (
                    n
                    for at, n in enumerate(names)
                    if at not in needed and name_key(n) not in present
                )
                table = table.reindex(columns=[*table.columns, *absent])
        frame = aligned(table, names)
        matrix = np.empty(frame.shape)
        for at, column in enumerate(self.columns.columns):
            cells = frame.iloc[:, at]
            matrix[:, at] = (
                self._coded(at, cells) if column.kind == "category" else as_numbers(column, cells)
            )
        return matrix

    def decode(self, matrix: np.ndarray) -> Any:
        import pandas as pd

        frame = pd.DataFrame({at: self._cells(at, values) for at, values in enumerate(matrix.T)})
        if self.columns.as_array:
            return frame.to_numpy(object) if self.columns.categorical else frame.to_numpy()
        return frame if self.columns.numbered else frame.set_axis(self.columns.names, axis=1)

    def _cells(self, at: int, values: np.ndarray) -> "pd.Series":
        import pandas as pd

        column, gaps = self.columns.columns[at], np.isnan(values)
        dtype: Any = column.dtype
        if column.kind == "category":
            known = np.fromiter([*self._values[at], np.nan], object)
            cells = pd.Series(
                known[np.where(gaps | (values >= len(known)), -1, values).astype(int)], dtype=object
            )
            if dtype == "category":
                levels = pd.CategoricalDtype(column.levels or None, column.ordered)
                dtype = self._dtypes.get(at, levels)
                if dtype.categories is not None and not cells.dropna().isin(dtype.categories).all():
                    dtype = object
        else:
            cells = pd.Series(values)
            if column.kind != "number" and (
                (values[~gaps] % 1).any() or (gaps.any() and dtype in PLAIN_WHOLE)
            ):
                return cells
            if column.kind == "boolean":
                cells = cells.map({0: False, 1: True})
        with suppress(TypeError, ValueError):  # Other data may not fit the training data's type.
            converted = cells.astype(dtype)
            if column.kind != "whole" or (converted[~gaps] == values[~gaps]).all():
                return converted
        return cells

    def _coded(self, at: int, cells: "pd.Series") -> np.ndarray:
        positions, distinct = cells.factorize()
        column, values, codes = self.columns.columns[at], self._values[at], self._codes[at]
        if cells.dtype == "category" and not column.levels:
            self._dtypes.setdefault(at, cells.dtype)
        for value in distinct:
            code = codes.setdefault(category_key(value), len(values))
            if code == len(values) or column.opaque:
                values[code : code + 1] = [value]
        return np.array([*(codes[category_key(value)] for value in distinct), np.nan])[positions]
