"""Features as small whole numbers, and rules in those terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulelens.search import kernels
from rulelens.workers import Workers

# Rows in one call of a kernel, and in one transposition: small enough for the cache and for Ctrl-C.
PIECE = 1024
# The quantiles come from so many rows, drawn so that a rare class has its say.
QUANTILE_ROWS = 4096


class Bound(NamedTuple):
    """`code >= level` in one column of a grid if `above`, else `code < level`."""

    column: int
    level: int
    above: bool


@dataclass(frozen=True)
class Draft:
    """A rule on codes."""

    label: int
    bounds: tuple[Bound, ...] = ()
    parent: int | None = None


@dataclass(frozen=True)
class Grid:
    """The codes of some features, by row for histograms and by column for filtering.

    Column `c` stands for feature `features[c]`, and its code is at least `level` exactly when the
    value is at least `edges[c][level - 1]`.
    """

    features: np.ndarray
    edges: Sequence[np.ndarray]
    by_row: np.ndarray
    by_column: np.ndarray

    def __len__(self) -> int:
        return len(self.by_row)

    @cached_property
    def levels(self) -> int:
        return 1 + max(map(len, self.edges), default=0)

    @cached_property
    def possible(self) -> np.ndarray:
        """By column, the levels that a bound can have."""
        counts = np.array([len(edges) for edges in self.edges])
        levels = np.arange(self.levels)
        return (levels > 0) & (levels <= counts[:, None])

    def passes(self, bound: Bound, rows: np.ndarray | None = None) -> np.ndarray:
        codes = self.by_column[bound.column]
        codes = codes if rows is None else codes.take(rows)
        return codes >= bound.level if bound.above else codes < bound.level

    def cover(self, draft: Draft) -> np.ndarray:
        covered = np.ones(len(self), bool)
        for bound in draft.bounds:
            covered &= self.passes(bound)
        return covered

    def only(self, columns: np.ndarray) -> "Grid":
        edges = [self.edges[column] for column in columns]
        by_row = self.by_row.take(columns, axis=1)
        return Grid(self.features[columns], edges, by_row, self.by_column[columns])


def make_grid(
    values: np.ndarray,
    features: np.ndarray,
    edges: Sequence[np.ndarray],
    code_type: type[np.unsignedinteger],
    workers: Workers,
) -> Grid:
    width = 1 << max(map(len, edges), default=1).bit_length()
    padded = np.full((len(features), width), np.inf, values.dtype)
    for row, steps in zip(padded, edges, strict=True):
        row[: len(steps)] = steps
    by_row = np.empty((len(values), len(features)), code_type)
    by_column = np.empty(by_row.shape[::-1], code_type)

    def fill(start: int) -> None:
        rows = slice(start, start + PIECE)
        piece = np.require(values[rows], requirements=["C", "W", "E"])
        kernels.encode(piece, features, padded, by_row[rows])
        by_column[:, rows] = by_row[rows].T

    workers.map(fill, range(0, len(values), PIECE))
    return Grid(features, edges, by_row, by_column)


def quantile_edges(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, levels: int
) -> list[np.ndarray]:
    """Up to `levels - 1` round numbers for each feature, with about equal shares between them."""
    weights = np.cumsum(np.bincount(classes)[classes] ** -0.5)
    rows = np.searchsorted(weights, (np.arange(QUANTILE_ROWS) + 0.5) * weights[-1] / QUANTILE_ROWS)
    sample = np.vstack([values[rows], values.min(0), values.max(0)]).T[features]
    sample.sort(axis=1)
    edges = []
    for column in sample:
        marks = column[np.r_[True, column[1:] > column[:-1]]]
        if len(marks) > levels:
            # A value that many samples share, like a ReLU's zero, takes up only one level.
            rest = column[column > column[0]]
            marks = np.unique(np.r_[column[0], rest[np.arange(1, levels) * len(rest) // levels]])
        edges.append(_round_between(marks[:-1], marks[1:]))
    return edges


def class_edges(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, most: int
) -> np.ndarray:
    """For each feature, the ends of the rarest classes' ranges, which quantiles would step over."""
    labels, counts = np.unique(classes, return_counts=True)
    ends = []
    for label in labels[np.argsort(counts, kind="stable")[: most // 2]]:
        own = values[classes == label]
        ends += [own.min(0), np.nextafter(own.max(0), values.dtype.type(np.inf))]
    return np.array(ends).T[features]


def stair_edges(values: np.ndarray, features: np.ndarray, stairs: int) -> list[np.ndarray]:
    """The edges of `stairs` equal steps over each feature's range."""
    ends = zip(values.min(0)[features], values.max(0)[features], strict=True)
    steps = (np.linspace(float(low), float(high), stairs + 1)[1:-1] for low, high in ends)
    return [np.unique(inner.astype(values.dtype)) for inner in steps]


def _round_between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """A number of few digits above each low and at most each high. Thresholds inherit them."""
    edges = highs.copy()
    widths = highs.astype(np.float64) - lows
    unit = 10.0 ** np.floor(np.log10(np.maximum(widths, 1e-300)))
    for step in (unit, 10 * unit):
        rounded = (np.round((highs - widths / 2) / step) * step).astype(highs.dtype)
        edges = np.where((lows < rounded) & (rounded <= highs), rounded, edges)
    return edges
