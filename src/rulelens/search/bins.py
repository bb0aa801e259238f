"""Features as small whole numbers, and rules in those terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from rulelens.runtime.workers import Workers
from rulelens.search import kernels
from rulelens.search.compact import shaping_kernels
from rulelens.search.rowsets import BLOCK, packed

# Values in one call of a kernel, and in one transposition: few enough for the cache and for Ctrl-C.
PIECE = 2**19
# Up to here, comparing a value with every edge is quicker than a binary search.
FEW_LEVELS = 64


class Bound(NamedTuple):
    """`code >= level` in one column of a grid if `above`, else `code < level`."""

    column: int
    level: int
    above: bool


def as_rule(bounds: Sequence[Bound], places: int) -> np.ndarray:
    """The bounds as kernels take them, followed by empty places."""
    numbers = chain(chain.from_iterable(bounds), repeat(-1))
    return np.fromiter(numbers, np.int64, 3 * places).reshape(places, 3)


@dataclass(frozen=True)
class BinnedRule:
    """A rule on codes."""

    label: int
    bounds: tuple[Bound, ...] = ()
    parent: int | None = None
    worth: float = field(default=0, compare=False)
    """What its rule set would lose without it, when that was last worked out."""


def by_class(drafts: list[BinnedRule]) -> dict[int, list[BinnedRule]]:
    classes: dict[int, list[BinnedRule]] = {}
    for draft in drafts:
        classes.setdefault(draft.label, []).append(draft)
    return classes


@dataclass(frozen=True)
class Binner:
    """Turns rows of features into rows of codes.

    Column `c` stands for feature `features[c]`, and its code is at least `level` exactly when the
    value is at least `edges[c][level - 1]`.
    """

    features: np.ndarray
    edges: Sequence[np.ndarray]
    code_type: type[np.unsignedinteger] = np.uint8

    @cached_property
    def levels(self) -> int:
        return 1 + max(map(len, self.edges), default=0)

    def encode(self, values: np.ndarray) -> np.ndarray:
        codes = np.empty((len(values), len(self.features)), self.code_type)
        values = np.require(values, self._padded.dtype, ["C", "W", "E"])
        kernel = kernels.encode_few if self.levels <= FEW_LEVELS else kernels.encode
        kernel(values, self.features, self._padded, codes)
        return codes

    @cached_property
    def _padded(self) -> np.ndarray:
        width = 1 << max(self.levels - 1, 1).bit_length()
        padded = np.full((len(self.features), width), np.nan, self.edges[0].dtype)
        for row, steps in zip(padded, self.edges, strict=True):
            row[: len(steps)] = steps
        return padded.T.copy() if self.levels <= FEW_LEVELS else padded


@dataclass(frozen=True)
class Bins:
    """The codes of some rows, by row for histograms and by column for filtering."""

    binner: Binner
    by_row: np.ndarray
    by_column: np.ndarray

    @staticmethod
    def of(values: np.ndarray, binner: Binner, workers: Workers, spare: int = 0) -> "Bins":
        """With room for `spare` further rows."""
        grid = Bins.blank(binner, len(values) + spare)
        step = max(BLOCK, PIECE // values.shape[1] // BLOCK * BLOCK)

        def fill(start: int) -> None:
            grid.put(
                slice(start, min(start + step, len(values))), binner.encode(values[start:][:step])
            )

        workers.map(fill, range(0, len(values), step))
        return grid

    @staticmethod
    def blank(binner: Binner, count: int) -> "Bins":
        shape = count, len(binner.features)
        return Bins(
            binner, np.empty(shape, binner.code_type), np.empty(shape[::-1], binner.code_type)
        )

    def put(self, rows: slice | np.ndarray, codes: np.ndarray) -> None:
        self.by_row[rows], self.by_column[:, rows] = codes, codes.T

    def __len__(self) -> int:
        return len(self.by_row)

    @property
    def features(self) -> np.ndarray:
        return self.binner.features

    @property
    def edges(self) -> Sequence[np.ndarray]:
        return self.binner.edges

    @cached_property
    def blocks(self) -> np.ndarray:
        return np.arange(-(-len(self) // BLOCK))

    @cached_property
    def possible(self) -> np.ndarray:
        """By column, the levels that a bound can have."""
        counts = np.array([len(edges) for edges in self.edges])
        levels = np.arange(self.binner.levels)
        return (levels > 0) & (levels <= counts[:, None])

    def passes(self, bound: Bound, rows: np.ndarray | None = None) -> np.ndarray:
        codes = self.by_column[bound.column]
        codes = codes if rows is None else codes.take(rows)
        return codes >= bound.level if bound.above else codes < bound.level

    @cached_property
    def everything(self) -> np.ndarray:
        """The set of all rows."""
        return packed(np.ones(len(self), bool))

    def cover(
        self, bounds: Sequence[Bound], among: np.ndarray | None = None,
        blocks: np.ndarray | None = None,
    ) -> np.ndarray:  # fmt: skip
        """The set of the rows that pass every bound: of all, or `among` those of some blocks."""
        among = self.everything if among is None else among
        blocks = self.blocks if blocks is None else blocks
        return shaping_kernels.cover(self.by_column, as_rule(bounds, len(bounds)), blocks, among)

    def rows_in(self, words: np.ndarray) -> np.ndarray:
        return shaping_kernels.members(words, self.blocks)

    def only(self, columns: np.ndarray) -> "Bins":
        edges = [self.edges[column] for column in columns]
        binner = Binner(self.features[columns], edges, self.binner.code_type)
        return Bins(binner, self.by_row.take(columns, axis=1), self.by_column[columns])
