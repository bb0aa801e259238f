"""A slice: one short rule under which something, such as an error, is far commoner than elsewhere.

A beam search on the binned features maximises the log-likelihood ratio of two rates against one.
Unlike the rules that stand in for a model, a slice need not be pure.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.runtime.privacy import FEWEST_SHARING
from rulelens.runtime.workers import ALONE
from rulelens.search.bins import Bins, Bound, compact_binner
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.thresholds import Observations

BEAM_WIDTH = 8
# A range takes two bounds, so a slice on a few features may have one bound more.
MOST_FEATURES = 3
# Of more columns than these, only those that do best alone are combined.
MOST_COLUMNS = 192
# The best of n useless bounds gains about log n by chance. A bound must gain so much more.
MARGIN = 2.5
# A rounder threshold may cost this much of the gain, or this share of it.
SLACK, SLACK_SHARE = 1.0, 0.005
CELLS_AT_ONCE = 2**18

Bounds = tuple[Bound, ...]


def best_slice(
    problem: Problem, least_rate: float = 0.0, first: Collection[int] | None = None
) -> Rule | None:
    """The rule in which class 1 stands out most, or None if none does by more than chance.

    Args:
        least_rate: Prefer slices in which class 1 has at least this share.
        first: Features of which the rule must test one.
    """
    if not problem.classes.any() or problem.classes.all():
        return None
    widening = Widening.of(problem) if is_mixed(problem) else None
    numeric = widening.widened() if widening else problem
    if not len(numeric.usable):
        return None
    binner = compact_binner(numeric.features, numeric.usable, numeric.classes, ALONE, sized=True)
    owners = np.array([own.feature for own in widening.derived]) if widening else None
    owners = binner.features if owners is None else owners[binner.features]
    starts = np.ones(len(owners), bool) if first is None else np.isin(owners, list(first))
    bins, price = Bins.of(numeric.features, binner, ALONE), math.log(2 * len(owners)) + MARGIN
    search = _Search(bins, problem.classes == 1, owners, starts, least_rate, price).screened()
    if not (bounds := search.best()):
        return None
    rule = Rule(1, tuple(search.condition(bounds, bound, numeric) for bound in bounds))
    return widening.narrowed(rule) if widening else _tightest(rule)


def roundest(known: Observations, low: float, high: float) -> float:
    """A threshold above `low` and up to `high`. One that is plainly round may equal a value.

    >>> roundest(Observations(np.array([39.7, 40.0, 40.2])), 39.7, 40.2)
    40.0
    """
    short = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in (1, 2) if not known.clock)
    fitting = (own for own in short if low < own <= high and not (known.whole and own % 1))
    return next(fitting, None) or known.threshold(low, high)


def gain(
    hits: np.ndarray, rows: np.ndarray, whole: tuple[int, int], least: float = 0
) -> np.ndarray:
    """The log-likelihood ratio of slices with so many hits and rows, at a rate of `least` or more.

    >>> gain(np.array([10, 5]), np.array([10, 10]), (10, 20)).round(2).tolist()
    [13.86, 0.0]
    """

    def likelihood(
        count: np.ndarray | int, total: np.ndarray | int, floor: float = 0
    ) -> np.ndarray:
        rate = np.maximum(count / np.maximum(total, 1), floor)
        return xlogy(count, rate) + xlogy(total - count, 1 - rate)

    all_hits, all_rows = whole
    apart = likelihood(hits, rows, least) + likelihood(all_hits - hits, all_rows - rows)
    return apart - likelihood(all_hits, all_rows)


@dataclass(frozen=True)
class _Search:
    bins: Bins
    hits: np.ndarray
    owners: np.ndarray
    """The feature that each column comes from."""
    starts: np.ndarray
    """Whether a slice may begin with the column."""
    least_rate: float
    price: float

    def screened(self) -> "_Search":
        if len(self.owners) <= MOST_COLUMNS:
            return self
        alone = self._gains(())[0].max((0, 2))
        needed = self.starts & ~self.starts.all()
        kept = np.sort(np.lexsort((-alone, ~needed))[:MOST_COLUMNS])
        bins, owners, starts = self.bins.only(kept), self.owners[kept], self.starts[kept]
        return replace(self, bins=bins, owners=owners, starts=starts)

    def best(self) -> Bounds:
        beam: list[Bounds] = [()]
        best: tuple[float, Bounds] = 0.0, ()
        shorter = -math.inf
        for length in range(1, MOST_FEATURES + 2):
            plain: dict[Bounds, float] = {}
            pure: dict[Bounds, float] = {}
            for bounds in beam:
                for found, gains in zip((plain, pure), self._gains(bounds), strict=True):
                    found.update(self._extensions(bounds, gains))
            if not pure:
                break
            plainest, purest = (sorted(own, key=own.__getitem__)[::-1] for own in (plain, pure))
            worth, bounds = self._refitted(purest[0], pure[purest[0]])
            best = max(best, (worth - length * self.price, bounds))
            # Further bounds will not pay where this one has added next to nothing.
            if worth < shorter + self.price / 3:
                break
            shorter, beam = (
                worth,
                list(dict.fromkeys([bounds, *plainest[:BEAM_WIDTH], *purest[:BEAM_WIDTH]])),
            )
        return self._pruned(best[1])

    def condition(self, bounds: Bounds, bound: Bound, problem: Problem) -> Condition:
        """With the roundest threshold that does about as well."""
        others = tuple(own for own in bounds if own != bound)
        gains = self._gains(others)[1][int(bound.above), bound.column]
        poor = np.flatnonzero(gains < gains[bound.bin] - max(SLACK, SLACK_SHARE * gains[bound.bin]))
        lowest = poor[poor < bound.bin].max(initial=0) + 1
        highest = poor[poor > bound.bin].min(initial=len(gains)) - 1
        feature, codes = int(self.bins.features[bound.column]), self.bins.by_column[bound.column]
        values = problem.features[:, feature]
        low, high = float(values[codes < lowest].max()), float(values[codes >= highest].min())
        known = Observations.of(problem, feature)
        threshold = roundest(known, low, high) if problem.raw else known.threshold(low, high)
        return Condition(feature, ">=" if bound.above else "<", threshold)

    def _gains(self, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
        """With one more bound, by side, column and bin: at any rate, and at the least one."""
        inside = np.ones(len(self.hits), bool)
        for bound in bounds:
            inside &= self.bins.passes(bound)
        hits, rows = self._passing(inside & self.hits), self._passing(inside)
        whole = int(self.hits.sum()), len(self.hits)
        # A bound that every row passes adds nothing, and has no rows on its other side.
        useful = self.bins.possible & (rows < inside.sum())
        useful &= (rows >= FEWEST_SHARING) & (hits * whole[1] > whole[0] * rows)
        plain, pure = np.full((2, *rows.shape), -np.inf)
        plain[useful] = pure[useful] = gain(hits[useful], rows[useful], whole)
        short = useful & (hits < self.least_rate * rows)
        pure[short] = gain(hits[short], rows[short], whole, self.least_rate)
        return plain, pure

    def _passing(self, rows: np.ndarray) -> np.ndarray:
        """How many of the rows lie below each bin of each column, and how many from it up."""
        n_bins, codes = self.bins.binner.n_bins, self.bins.by_row[rows]
        width = codes.shape[1]
        parts = np.array_split(codes, 1 + codes.size // CELLS_AT_ONCE)
        cells = ((part + np.arange(width) * n_bins).ravel() for part in parts)
        counts = np.reshape(
            sum(np.bincount(own, minlength=width * n_bins) for own in cells), (width, -1)
        )
        below = counts.cumsum(1) - counts
        return np.array([below, len(codes) - below])

    def _extensions(self, bounds: Bounds, gains: np.ndarray) -> Iterator[tuple[Bounds, float]]:
        """The best few, with at most one for each side of a column."""
        tested = self.owners[[bound.column for bound in bounds]]
        allowed = np.isin(self.owners, tested) | (len(set(tested)) < MOST_FEATURES)
        if not self.starts[[bound.column for bound in bounds]].any():
            allowed &= self.starts
        tops = np.where(allowed, gains.max(2), -np.inf)
        for place in np.argsort(-tops, axis=None, kind="stable")[:BEAM_WIDTH].tolist():
            side, column = divmod(place, len(self.owners))
            if np.isfinite(top := tops[side, column]):
                bound = Bound(column, int(gains[side, column].argmax()), bool(side))
                yield tuple(sorted((*bounds, bound))), float(top)

    def _pruned(self, bounds: Bounds) -> Bounds:
        """Without any bound that the others have made idle."""
        for bound in bounds:
            others = tuple(own for own in bounds if own != bound)
            if np.isinf(self._gains(others)[1][int(bound.above), bound.column, bound.bin]):
                return self._pruned(others)
        return bounds

    def _refitted(self, bounds: Bounds, worth: float) -> tuple[float, Bounds]:
        """Each bound was chosen before the later ones, so each is chosen again beside them."""
        for bound in bounds[:] if len(bounds) > 1 else ():
            others = tuple(own for own in bounds if own != bound)
            new, gained = next(self._extensions(others, self._gains(others)[1]), (bounds, worth))
            worth, bounds = (gained, new) if gained > worth else (worth, bounds)
        return worth, bounds


def _tightest(rule: Rule) -> Rule:
    order = sorted(rule.conditions, key=lambda c: c.threshold if c.op == ">=" else -c.threshold)
    kept = {(condition.feature, condition.op): condition for condition in order}
    return replace(rule, conditions=tuple(kept[key] for key in sorted(kept)))
