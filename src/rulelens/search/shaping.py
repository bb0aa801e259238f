"""Growing one rule, and refitting it.

Both give each row a worth, positive in the rule's class and negative outside it, and read the
condition that keeps the most worth off one histogram.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.search import kernels
from rulelens.search.grid import Bound, Draft, Grid
from rulelens.workers import checkpoint

RIGHT = 10
"""The worth of a row of the rule's own class. Whole numbers keep every sum exact."""
WRONG = -12
"""A wrong row costs a little more than a right one gains: it also spoils another rule's answer."""
WRONG_WHILE_GROWING = -60
"""Rules start out pure. A refit can widen a rule, but it seldom mends one that is too wide."""

# A step of growth reads this many rows of each side, and a refit this many near misses.
GROWTH_ROWS = 600
NEAR_ROWS = 1000
# Growth ends at this many wrong rows for each right one.
PURE_ENOUGH = 0.02
# In a step of growth, the right rows together weigh this much more than the wrong ones.
TILT = 1.3


@dataclass(frozen=True)
class Reach:
    """The levels that a condition may use, by column: `>=` up to one, `<` from the other."""

    highest_above: np.ndarray
    lowest_below: np.ndarray

    @staticmethod
    def within(allowed: np.ndarray) -> "Reach":
        """Any level of the allowed columns."""
        top = np.int32(np.iinfo(np.uint16).max)
        return Reach(top * allowed, top * ~allowed)

    @staticmethod
    def around(codes: np.ndarray) -> "Reach":
        """Only conditions that a row with these codes meets."""
        return Reach(codes.astype(np.int32), codes.astype(np.int32) + 1)


@dataclass(frozen=True)
class Shaper:
    grid: Grid
    reach: Reach
    max_conditions: int
    rng: np.random.Generator
    condition_price: int = RIGHT
    """The worth that a condition must add to keep its place."""

    def grow(self, draft: Draft, right: np.ndarray, wrong: np.ndarray) -> Draft:
        """Add conditions until few of the wrong rows are left among the right ones."""
        bounds = list(draft.bounds)
        while len(bounds) < self.max_conditions and len(wrong) > PURE_ENOUGH * len(right):
            checkpoint()
            penalty = min(-WRONG_WHILE_GROWING / RIGHT, len(right) / len(wrong) / TILT)
            histogram = self._empty()
            for rows, total in ((right, len(right)), (wrong, -penalty * len(wrong))):
                sample, _ = self._thinned(rows, GROWTH_ROWS)
                # Scaled so that the right rows come to 2**24, far from both rounding and overflow.
                each = round(2**24 * total / len(right) / len(sample))
                self._add(histogram, sample, np.full(len(sample), each, np.int32))
            bound = self._best(histogram)
            if bound is None:
                break
            bounds.append(bound)
            right, wrong = (rows[self.grid.passes(bound, rows)] for rows in (right, wrong))
        return replace(draft, bounds=tuple(bounds))

    def refit(self, draft: Draft, worth: np.ndarray, free: np.ndarray) -> Draft:
        """Drop or replace each condition in turn, then add more, for most worth in free rows."""
        checkpoint()
        grid = self.grid
        failures = np.where(free, np.uint8(0), np.uint8(2))
        for bound in draft.bounds:
            failures += ~grid.passes(bound)
        inside = np.flatnonzero(failures == 0)
        histogram = self._add(self._empty(), inside, worth[inside])

        waiting = [draft.bounds[index] for index in self.rng.permutation(len(draft.bounds))]
        settled: list[Bound] = []
        while waiting or len(settled) < self.max_conditions:
            old = waiting.pop() if waiting else None
            if old is None:
                near, widened = inside[:0], histogram
            else:
                near = np.flatnonzero((failures == 1) & ~grid.passes(old))
                sample, stride = self._thinned(near, NEAR_ROWS)
                widened = self._add(histogram.copy(), sample, worth[sample] * stride)

            # The histogram may rest on a sample, so its choice is weighed on all the rows.
            new = self._best(widened)
            stays = grid.passes(new, inside) if new else np.ones(len(inside), bool)
            enters = near[grid.passes(new, near)] if new else near
            gain = worth[enters].sum() - worth[inside[~stays]].sum()
            if old is None and gain <= self.condition_price:
                break
            if old and worth[near].sum() + self.condition_price >= max(gain, 0):
                new, stays, enters = None, np.ones(len(inside), bool), near
            elif old and (gain < 0 or new in (old, None)):
                settled.append(old)
                continue

            if old:
                failures -= ~grid.passes(old)
            if new:
                failures += ~grid.passes(new)
                settled.append(new)
            self._add(histogram, enters, worth[enters])
            self._add(histogram, inside[~stays], -worth[inside[~stays]])
            inside = np.concatenate([inside[stays], enters])
        return replace(draft, bounds=tuple(settled))

    def _best(self, histogram: np.ndarray) -> Bound | None:
        """The condition that keeps the most worth, or None if none beats keeping everything."""
        reach = self.reach
        kept = kernels.best_sides(histogram, reach.highest_above, reach.lowest_below)
        above, column = divmod(int(kept.argmax()), kept.shape[1])
        below = np.cumsum(histogram[:, column])
        if kept[above, column] <= below[-1]:
            return None
        levels = 1 + np.flatnonzero((below[-1] - below if above else below) == kept[above, column])
        if above:
            levels = levels[levels <= reach.highest_above[column]]
        else:
            levels = levels[levels >= reach.lowest_below[column]]
        level = int(levels[len(levels) // 2])
        return Bound(column, level, bool(above)) if level <= len(self.grid.edges[column]) else None

    def _empty(self) -> np.ndarray:
        return np.zeros((self.grid.levels, len(self.grid.features)), np.int32)

    def _add(self, histogram: np.ndarray, rows: np.ndarray, worth: np.ndarray) -> np.ndarray:
        kernels.tally(histogram, self.grid.by_row, np.ascontiguousarray(rows), worth)
        return histogram

    def _thinned(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, int]:
        """At most so many of the rows, and how many each stands for."""
        stride = -(-len(rows) // most)
        if stride <= 1:
            return rows, 1
        starts = np.arange(0, len(rows) - stride + 1, stride)
        return rows[starts + self.rng.integers(stride, size=len(starts))], stride


def worth_of(own: np.ndarray, wrong: int = WRONG) -> np.ndarray:
    return np.where(own, np.int32(RIGHT), np.int32(wrong))
