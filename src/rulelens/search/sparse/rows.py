"""A matrix that is nearly all zeros."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Reads like a matrix of 0 and 1. Only a choice of whole rows by their numbers stays sparse."""

    matrix: Any
    """A scipy CSR array."""

    @staticmethod
    def of(columns: Sequence[Sequence[int]], width: int) -> "SparseRows":
        """From the columns that each row has."""
        from scipy.sparse import csr_array

        ends = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        indices = np.fromiter((at for row in columns for at in row), np.int32, ends[-1])
        ones = np.ones(len(indices), np.uint8)
        return SparseRows(csr_array((ones, indices, ends), (len(columns), width)))

    @staticmethod
    def stacked(parts: Sequence["SparseRows"]) -> "SparseRows":
        from scipy.sparse import vstack

        return SparseRows(vstack([part.matrix for part in parts], "csr"))

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        part = self.matrix[key]
        return SparseRows(part) if isinstance(key, np.ndarray) else part.toarray()
