"""Growing one rule, and refitting it.

Both give each row a worth, positive in the rule's class and negative outside it, and look for the
condition that keeps the most worth.
"""

from dataclasses import dataclass

import numpy as np

from rulelens.runtime.workers import checkpoint
from rulelens.search.bins import BinnedRule, Bins, Bound, as_rule
from rulelens.search.compact.shaping_kernels import Field, choose, grow, refit

RIGHT = 10
"""The worth of a row of the rule's own class. Whole numbers keep every sum exact."""
WRONG = -12
"""A wrong row costs a little more than a right one gains: it also spoils another rule's answer."""
WRONG_WHILE_GROWING = -60
"""Rules start out pure. A refit can widen a rule, but it seldom mends one that is too wide."""

# So many rows of each sign suggest columns, and so many of those are then tried on all the rows.
# Larger samples were slower and no better: their noise shakes a rule out of a poor shape.
SAMPLED_ROWS, TRIED_COLUMNS, TRIED_WHILE_GROWING = 100, 5, 2
# Growth ends at this many wrong rows for each right one.
PURE_ENOUGH = 0.02
# In a step of growth, the right rows together weigh this much more than the wrong ones.
TILT = 1.3


@dataclass(frozen=True)
class Reach:
    """The bins that a condition may use, by column: `>=` up to one, `<` from the other."""

    highest_above: np.ndarray
    lowest_below: np.ndarray

    @staticmethod
    def within(bins: Bins, allowed: np.ndarray | bool = True) -> "Reach":
        """Any bin of the allowed columns."""
        counts = np.array([len(edges) for edges in bins.edges], np.int32)
        lowest = np.where(allowed & (counts > 0), 1, bins.binner.n_bins)
        return Reach(counts * allowed, lowest.astype(np.int32))

    @staticmethod
    def around(codes: np.ndarray) -> "Reach":
        """Only conditions that a row with these codes meets."""
        return Reach(codes.astype(np.int32), codes.astype(np.int32) + 1)


@dataclass(frozen=True)
class Shaper:
    bins: Bins
    blocks: np.ndarray
    """The blocks that it works on. Every set of rows has a word for each."""
    reach: Reach
    max_conditions: int
    rng: np.random.Generator
    condition_price: float = RIGHT
    """The worth that a condition must add to keep its place."""

    def grow(self, blank: BinnedRule, worth: np.ndarray, free: np.ndarray) -> BinnedRule:
        """Add conditions until few of the free rows that are left have a negative worth."""
        checkpoint()
        array, phases = as_rule((), self.max_conditions), self.rng.random(self.max_conditions)
        field = self._field(SAMPLED_ROWS, TRIED_WHILE_GROWING)
        grow(field, array, worth, free, phases, PURE_ENOUGH, TILT, -WRONG_WHILE_GROWING / RIGHT)
        return _from_array(blank, array)

    def refit(self, rule: BinnedRule, worth: np.ndarray, free: np.ndarray) -> BinnedRule:
        """Drop or replace each condition in turn, then add more, for most worth in free rows."""
        checkpoint()
        bounds, phases = list(rule.bounds), self.rng.random(self.max_conditions)
        self.rng.shuffle(bounds)
        array = as_rule(bounds, self.max_conditions)
        field = self._field(SAMPLED_ROWS, TRIED_COLUMNS)
        refit(field, array, worth, free, phases, float(self.condition_price))
        return _from_array(rule, array)

    def replacement(self, old: Bound, rows: np.ndarray, worth: np.ndarray, sampled: int) -> Bound:
        """The condition that keeps the most worth of these rows."""
        field, array = self._field(sampled, TRIED_COLUMNS), as_rule((), 1)
        nothing = np.zeros((field.n_bins, len(field.by_column)), np.int32)
        choose(field, nothing, rows, worth, old.column, self.rng.random(), array[0])
        return (*_from_array(BinnedRule(0), array).bounds, old)[0]

    def _field(self, sampled: int, tries: int) -> Field:
        bins, reach = self.bins, self.reach
        return Field(
            bins.by_row, bins.by_column, self.blocks, bins.binner.n_bins, reach.highest_above,
            reach.lowest_below, sampled, tries,
        )  # fmt: skip


def _from_array(rule: BinnedRule, array: np.ndarray) -> BinnedRule:
    places = (place for place in array.tolist() if place[0] >= 0)
    bounds = tuple(Bound(column, bin, bool(above)) for column, bin, above in places)
    return BinnedRule(rule.label, bounds, rule.parent)


def worth_of(own: np.ndarray, wrong: int = WRONG) -> np.ndarray:
    return own.view(np.int8) * np.int8(RIGHT - wrong) + np.int8(wrong)
