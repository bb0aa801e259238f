"""Samples that are too many to hold as floats. Their codes say all that a rule can ask."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from rulelens.options import Options
from rulelens.search import kernels
from rulelens.search.bins import Binner, Bins, Bound
from rulelens.search.problem import RARE, rarity

# Past so many values, only a part of the samples stays as floats: so many values, or rows at least.
MOST_FLOATS, KEPT_FLOATS, FEWEST_KEPT = 2**26, 2**25, 1000
# Rows are synthetic only from floats, so a thorough search holds more of those.
THOROUGH_ROOM = 4
# With fewer samples of a class, the probe and the bins might miss what marks it.
ROWS_FOR_A_CLASS = 20


def kept_rows(count: int, width: int, options: Options) -> np.ndarray | None:
    """The samples to keep as floats, or None if all of them must be, or can be."""
    kept = max(FEWEST_KEPT, KEPT_FLOATS // width)
    most = MOST_FLOATS * (THOROUGH_ROOM if options.thorough else 1)
    if options.method == "dimlp" or count * width <= most or count <= 2 * kept:
        return None
    return np.sort(np.random.default_rng([options.seed, 6]).choice(count, kept, replace=False))


def with_rare_rows(kept: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The kept rows, and enough of each rare class of which they hold too few."""
    counts = np.bincount(classes)
    held = np.bincount(classes[kept], minlength=len(counts))
    starved = np.flatnonzero(
        (rarity(counts) >= RARE) & (held < np.minimum(counts, ROWS_FOR_A_CLASS))
    )
    each = int(np.clip(len(kept) // max(len(starved), 1), 1, 2 * ROWS_FOR_A_CLASS))
    more = [np.flatnonzero(classes == label)[:each] for label in starved]
    return np.unique(np.concatenate([kept, *more]))


@dataclass(frozen=True)
class Extremes:
    """By column and bin, the least and the greatest value that some samples have there."""

    lows: np.ndarray
    highs: np.ndarray

    @staticmethod
    def of(values: np.ndarray, codes: np.ndarray, binner: Binner) -> "Extremes":
        lows = np.full((len(binner.features), binner.n_bins), np.inf, values.dtype)
        highs = -lows
        values = np.require(values, requirements=["C", "W", "E"])
        kernels.stretch(values, binner.features, codes, lows, highs)
        return Extremes(lows, highs)

    def joined(self, other: "Extremes") -> "Extremes":
        return Extremes(np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs))

    def gap(self, bound: Bound) -> tuple[float, float]:
        """The values on either side of a bound that are nearest to it."""
        column, bin, _ = bound
        return float(self.highs[column, :bin].max()), float(self.lows[column, bin:].min())


@dataclass(frozen=True)
class Stretch:
    """What remains of some samples once their floats are gone."""

    rows: np.ndarray
    codes: np.ndarray
    extremes: Extremes
    classes: np.ndarray

    @staticmethod
    def of(rows: np.ndarray, values: np.ndarray, classes: np.ndarray, binner: Binner) -> "Stretch":
        codes = binner.encode(values)
        return Stretch(rows, codes, Extremes.of(values, codes, binner), classes)


@dataclass(frozen=True)
class Streamed:
    """All the samples, of which the `counted` ones may shape rules."""

    bins: Bins
    extremes: Extremes
    classes: np.ndarray
    counted: np.ndarray

    @staticmethod
    def of(binner: Binner, count: int, stretches: Iterable[Stretch]) -> "Streamed":
        bins, classes = Bins.blank(binner, count), np.empty(count, np.int32)
        extremes = None
        for stretch in stretches:
            bins.put(stretch.rows, stretch.codes)
            classes[stretch.rows] = stretch.classes
            extremes = stretch.extremes.joined(extremes or stretch.extremes)
        assert extremes
        return Streamed(bins, extremes, classes, np.ones(count, bool))


@dataclass(frozen=True)
class Decoded:
    """Some streamed rows, read like their matrix of features.

    Each value is the least of its bin. A threshold lies between bins, so a rule fires here
    exactly where it does on the real values.
    """

    streamed: Streamed
    rows: np.ndarray
    n_features: int
    tested: Collection[int]
    """Any other feature reads as zero."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> np.ndarray:
        bins, lows, chosen = self.streamed.bins, self.streamed.extremes.lows, self.rows[rows]
        matrix = np.zeros((self.n_features, len(chosen)), lows.dtype)
        for column in np.flatnonzero(np.isin(bins.features, list(self.tested))):
            matrix[bins.features[column]] = lows[column].take(bins.by_column[column].take(chosen))
        return matrix.T
