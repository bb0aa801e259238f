"""One job of the compact method: growing, refitting and rating the rules of one class."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulelens.runtime.deadline import Deadline
from rulelens.search import rowsets
from rulelens.search.bins import BinnedRule, Bound
from rulelens.search.compact.shaping import RIGHT, WRONG_WHILE_GROWING, Shaper, worth_of
from rulelens.search.compact.shaping_kernels import losses, weighed
from rulelens.search.rows import Rows

# No job takes more rows than this, so that sums of worth fit in 32 bits.
MOST_ROWS = 2**22
# A condition must set right one row in so many, more than one row, and more synthetic rows than
# stand for this much of a real sample.
ROWS_FOR_A_CONDITION = 15_000
SAMPLES_FOR_A_CONDITION = 0.5


@dataclass(frozen=True)
class Job:
    """All that a job needs beside the shared rows. Its result follows from these alone."""

    label: int
    rules: tuple[BinnedRule, ...]
    seed: tuple[int, ...]
    max_conditions: int
    thrift: float = 1
    """A factor on the price of a condition."""
    validating: bool = False
    """Whether it leaves out the validation set."""
    seconds: float = math.inf
    own_rows: float = math.inf
    """It works on a random part of the rows, with about so many of its class."""
    new_rules: int = 0
    """So many are grown at most, each for `least_share` of the rows that no other rule covers."""
    least_share: float = 0
    refit: bool = True
    condition_price: float = 0
    """The worth, on all the rows, that a condition must add where room is short."""


def work_on_class(rows: Rows, job: Job) -> list[BinnedRule]:
    """The job's rules with any new ones, refitted, and each with its worth."""
    work, rules = ClassWork(rows, job), list(job.rules)
    worth = worth_of(work.own)
    if job.new_rules:
        least = job.least_share * work.n_rows / rows.rarity[job.label]
        strict = worth_of(work.own, WRONG_WHILE_GROWING)
        rules += work.grown(BinnedRule(job.label), work.free_of(rules), worth, strict, least)
    return work.rated(work.refitted(rules, worth) if job.refit else rules, worth)


def least_gain(rows: Rows) -> float:
    """The rows that a condition must set right to be worth reading."""
    return max(len(rows) / ROWS_FOR_A_CONDITION, SAMPLES_FOR_A_CONDITION * rows.copies)


class ClassWork:
    """A job's view of the rows: the blocks that it drew, and sets of rows on those."""

    def __init__(self, rows: Rows, job: Job) -> None:
        self.rows, self.job, self.deadline = rows, job, Deadline.after(job.seconds)
        self.rng = np.random.default_rng([*job.seed, job.label])
        self.own = rows.classes == job.label
        share = min(job.own_rows / max(rows.counts[job.label], 1), MOST_ROWS / len(rows), 1)
        self.blocks = rowsets.some_blocks(len(rows.bins.blocks), share, self.rng)
        self.share = len(self.blocks) / len(rows.bins.blocks)
        self.counted = self.as_set(rows.shaping(job.validating))
        self.n_rows = rowsets.size(self.counted)
        self._covers: dict[tuple[Bound, ...], np.ndarray] = {}

    def as_set(self, flags: np.ndarray) -> np.ndarray:
        return rowsets.packed(flags)[self.blocks]

    def cover(self, rule: BinnedRule) -> np.ndarray:
        if (bounds := rule.bounds) not in self._covers:
            self._covers[bounds] = self.rows.bins.cover(bounds, self.counted, self.blocks)
        return self._covers[bounds]

    def free_of(self, rules: list[BinnedRule]) -> np.ndarray:
        free = self.counted.copy()
        for rule in rules:
            free &= ~self.cover(rule)
        return free

    def worth_in(self, some: np.ndarray, worth: np.ndarray) -> int:
        return weighed(some, self.blocks, worth)[2]

    def grown(
        self,
        blank: BinnedRule,
        free: np.ndarray,
        worth: np.ndarray,
        strict: np.ndarray,
        least: float,
    ) -> list[BinnedRule]:
        """New rules on the free rows, shaped by the `strict` worth, until they stop paying."""
        shaper, wanted = self.shaper(blank.parent), self.as_set(worth > 0)
        rules: list[BinnedRule] = []
        misses, last = 0, None
        while misses < 2 and len(rules) < self.job.new_rules and (wanted & free).any():
            # A class gets its first rule however few rows that covers, and however late it is.
            first = not rules and not self.job.rules
            if self.deadline.passed and not first:
                break
            last = shaper.grow(blank, worth, free)
            rule = shaper.refit(last, strict, free)
            if (gain := self.worth_in(self.cover(rule) & free, worth)) <= 0 and first:
                rule, gain = last, self.worth_in(self.cover(last) & free, worth)
            if gain > (0 if first else RIGHT * max(least, 1)):
                rules.append(rule)
                free = free & ~self.cover(rule)
            else:
                misses += 1
        return rules or ([last] if last and not self.job.rules else [])

    def refitted(self, rules: list[BinnedRule], worth: np.ndarray) -> list[BinnedRule]:
        """Each rule in turn, fitted to the rows that no other covers."""
        rules, order = list(rules), self.rng.permutation(len(rules))
        covers = [self.cover(rules[at]) for at in order[:0:-1]]
        later = np.bitwise_or.accumulate([np.zeros_like(self.counted), *covers])[::-1]
        # Two rules that are wrong on one row would each leave it to the other. A rare class has
        # none to spare.
        free, rare = self.counted, self.counted & self.as_set(self.rows.rare & ~self.own)
        for at, taken in zip(order, later, strict=False):
            if self.deadline.passed:
                break
            new = self.shaper(rules[at].parent).refit(rules[at], worth, free & ~taken | rare)
            covered = self.cover(new)
            # A refit may shrink a poor rule to nothing, and a class's only rule must stay.
            if len(rules) > 1 or (covered & self.as_set(self.own)).any():
                rules[at] = new
            free = free & ~covered
        return rules

    def rated(self, rules: list[BinnedRule], worth: np.ndarray) -> list[BinnedRule]:
        """Each with what dropping it costs, when the cheapest always goes first.

        The last rule of a class is priceless, so that a rare class keeps one.
        """
        if not rules:
            return []
        found = losses(np.array([self.cover(rule) for rule in rules]), self.blocks, worth)
        found *= self.rows.rarity[self.job.label] / self.share
        return [replace(rule, worth=own) for rule, own in zip(rules, found.tolist(), strict=True)]

    def shaper(self, parent: int | None) -> Shaper:
        rows = self.rows
        price = least_gain(rows)
        asked = self.job.condition_price / rows.rarity[self.job.label] / RIGHT
        return Shaper(
            rows.bins, self.blocks, rows.reach(parent), self.job.max_conditions, self.rng,
            RIGHT * max(1, max(price * self.job.thrift, asked) * self.share),
        )  # fmt: skip
