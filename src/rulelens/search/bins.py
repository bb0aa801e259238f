"""Features binned into small whole numbers, their codes, and rules in those terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.model import RuleModel
from rulelens.rules.rule import Rule, RuleStats
from rulelens.runtime.workers import Workers
from rulelens.search import kernels
from rulelens.search.compact import shaping_kernels
from rulelens.search.rowsets import BLOCK, packed, size

# Values in one call of a kernel, and in one transposition: few enough for the cache and for Ctrl-C.
PIECE = 2**19
# Up to here, comparing a value with every edge is quicker than a binary search.
FEW_BINS = 64
# Cells in a histogram: it stays in the cache, and a table's few columns still get 255 bins.
HISTOGRAM_CELLS = 2**14
# Bins that are kept for the ends of rare classes, where there are plenty.
CLASS_EDGES = 16
# Under a size there are always a few, or conditions are spent on mending a threshold between bins.
FEW_CLASS_EDGES = 4
# The quantiles come from so many rows, drawn so that a rare class has its say.
QUANTILE_ROWS = 4096
COLUMNS_AT_ONCE = 128


class Bound(NamedTuple):
    """`code >= bin` in one column if `above`, else `code < bin`."""

    column: int
    bin: int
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
    points: int | None = None


@dataclass(frozen=True)
class BinnedRuleSet:
    rules: list[BinnedRule]
    model: RuleModel

    def predict(self, bins: "Bins") -> np.ndarray:
        def on_codes(rule: BinnedRule) -> Rule:
            tests = (Condition(at, ">=" if up else "<", bin) for at, bin, up in rule.bounds)
            stats = RuleStats(len(bins), size(bins.cover(rule.bounds)))
            return Rule(rule.label, tuple(tests), stats, points=rule.points)

        return self.model.predict(list(map(on_codes, self.rules)), bins.by_column.T)


def by_class(rules: list[BinnedRule]) -> dict[int, list[BinnedRule]]:
    classes: dict[int, list[BinnedRule]] = {}
    for rule in rules:
        classes.setdefault(rule.label, []).append(rule)
    return classes


@dataclass(frozen=True)
class Binner:
    """Turns rows of features into rows of codes.

    Column `c` stands for feature `features[c]`, and its code is at least `bin` exactly when the
    value is at least `edges[c][bin - 1]`.
    """

    features: np.ndarray
    edges: Sequence[np.ndarray]
    code_type: type[np.unsignedinteger] = np.uint8

    @cached_property
    def n_bins(self) -> int:
        return 1 + max(map(len, self.edges), default=0)

    def encode(self, values: np.ndarray) -> np.ndarray:
        codes = np.empty((len(values), len(self.features)), self.code_type)
        values = np.require(values, self._padded.dtype, ["C", "W", "E"])
        kernel = kernels.encode_few if self.n_bins <= FEW_BINS else kernels.encode
        kernel(values, self.features, self._padded, codes)
        return codes

    @cached_property
    def _padded(self) -> np.ndarray:
        width = 1 << max(self.n_bins - 1, 1).bit_length()
        padded = np.full((len(self.features), width), np.nan, self.edges[0].dtype)
        for row, steps in zip(padded, self.edges, strict=True):
            row[: len(steps)] = steps
        return padded.T.copy() if self.n_bins <= FEW_BINS else padded


@dataclass(frozen=True)
class Bins:
    """The codes of some rows, by row for histograms and by column for filtering."""

    binner: Binner
    by_row: np.ndarray
    by_column: np.ndarray

    @staticmethod
    def of(values: np.ndarray, binner: Binner, workers: Workers, spare: int = 0) -> "Bins":
        """With room for `spare` further rows."""
        bins = Bins.blank(binner, len(values) + spare)
        step = max(BLOCK, PIECE // values.shape[1] // BLOCK * BLOCK)

        def fill(start: int) -> None:
            bins.put(
                slice(start, min(start + step, len(values))), binner.encode(values[start:][:step])
            )

        workers.map(fill, range(0, len(values), step))
        return bins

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
        """By column, the bins that a bound can have."""
        counts = np.array([len(edges) for edges in self.edges])
        n_bins = np.arange(self.binner.n_bins)
        return (n_bins > 0) & (n_bins <= counts[:, None])

    def passes(self, bound: Bound, rows: np.ndarray | None = None) -> np.ndarray:
        codes = self.by_column[bound.column]
        codes = codes if rows is None else codes.take(rows)
        return codes >= bound.bin if bound.above else codes < bound.bin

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


def compact_binner(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, workers: Workers,
    sized: bool = False,
) -> Binner:  # fmt: skip
    features = features if len(features) else np.zeros(1, np.int64)
    n_bins = int(np.clip(HISTOGRAM_CELLS // len(features), 32, 255))
    spare = CLASS_EDGES if n_bins >= 8 * CLASS_EDGES else FEW_CLASS_EDGES * sized
    weights = np.cumsum(np.bincount(classes)[classes] ** -0.5)
    count = min(QUANTILE_ROWS, 4 * len(values))
    rows = np.searchsorted(weights, (np.arange(count) + 0.5) * weights[-1] / count)

    def job(start: int) -> list[np.ndarray]:
        some = features[start : start + COLUMNS_AT_ONCE]
        span, at = values[:, some.min() : some.max() + 1], some - some.min()
        sample = np.vstack([span[rows], span.min(0), span.max(0)]).T[at]
        return _quantile_edges(np.ascontiguousarray(sample), n_bins - spare)

    parts = workers.map(job, range(0, len(features), COLUMNS_AT_ONCE))
    edges = [steps for part in parts for steps in part]
    if spare:
        edges = list(map(np.union1d, edges, _class_edges(values, features, classes, spare)))
    return Binner(features, edges)


def _quantile_edges(sample: np.ndarray, n_bins: int) -> list[np.ndarray]:
    """For each row, up to `bins - 1` round numbers with about equal shares between them."""
    sample.sort(axis=1)
    rises = sample[:, 1:] > sample[:, :-1]
    # A value that many samples share, like a ReLU's zero, takes up only one bin.
    first = 1 + rises.argmax(1)[:, None]
    places = first + np.arange(n_bins) * (sample.shape[1] - first) // n_bins
    places[:, 0] = 0
    for row in np.flatnonzero(rises.sum(1) < n_bins):
        distinct = 1 + np.flatnonzero(rises[row])
        places[row] = np.r_[np.zeros(n_bins - len(distinct), int), distinct]
    marks = np.take_along_axis(sample, places, axis=1)
    lows, highs = marks[:, :-1], marks[:, 1:]
    return list(map(np.compress, lows < highs, _round_between(lows, highs)))


def _class_edges(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, most: int
) -> np.ndarray:
    """For each feature, the ends of the rarest classes' ranges, which quantiles would step over."""
    labels, counts = np.unique(classes, return_counts=True)
    ends = []
    for label in labels[np.argsort(counts, kind="stable")[: most // 2]]:
        own = values[classes == label]
        ends += [own.min(0), np.nextafter(own.max(0), values.dtype.type(np.inf))]
    return np.array(ends).T[features]


def _round_between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """A number of few digits above each low and at most each high. Thresholds inherit them."""
    edges = highs.copy()
    widths = highs.astype(np.float64) - lows
    unit = 10.0 ** np.floor(np.log10(np.where(widths > 1e-300, widths, 1)))
    for step in (unit, 10 * unit):
        rounded = (np.round((highs - widths / 2) / step) * step).astype(highs.dtype)
        edges = np.where((lows < rounded) & (rounded <= highs), rounded, edges)
    return edges
