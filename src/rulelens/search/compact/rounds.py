"""Rounds of the compact method. In each, a class is a job with its own random numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from rulelens.options import Options
from rulelens.runtime.deadline import Deadline, watched
from rulelens.runtime.workers import Crew
from rulelens.search import rowsets
from rulelens.search.bins import BinnedRule, by_class
from rulelens.search.compact.class_rules import Job, work_on_class
from rulelens.search.rows import Rows

# Until the last refits, a job sees about so many rows of its class: while growing, and for a rule.
ROWS_FOR_GROWTH, ROWS_FOR_A_RULE = 12_000, 1500
# The share of the remaining time that growth may take.
GROWTH_TIME = 0.4
# A round with newcomers tries one more rule in so many.
NEWCOMERS = 10
# A factor on the price of a condition: whoever asks for the best rules of a given length would
# rather have them use it.
LAVISH = 0.08

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Rounds:
    rows: Rows
    crew: Crew[Rows]
    options: Options
    default_conditions: int
    deadline: Deadline
    validating: bool = False
    """Whether the validation set is left out."""
    condition_price: float = 0

    @property
    def max_conditions(self) -> int:
        return self.options.max_conditions or self.default_conditions

    def grow(self, most: int, least_share: float = 0) -> list[BinnedRule]:
        """About `most` rules at most, each explaining at least a share of the rows."""
        counts = self.rows.counts
        labels = np.flatnonzero(counts).tolist()
        jobs = [
            replace(
                self.job(label, (0,)),
                seconds=GROWTH_TIME * self._seconds(len(labels)),
                own_rows=ROWS_FOR_GROWTH,
                new_rules=1 + int(most * max(counts[label] / counts.sum(), 1 / len(labels))),
                least_share=least_share,
            )
            for label in labels
        ]
        return self.run(work_on_class, jobs, "Growing rules")

    def refit(
        self, rules: list[BinnedRule], turn: int = 0, rows_for_a_rule: float = ROWS_FOR_A_RULE,
        newcomers: bool = False,
    ) -> list[BinnedRule]:  # fmt: skip
        """Refit each rule to the rows that no other rule of its class covers, and rate it."""
        jobs = [
            replace(
                job,
                own_rows=rows_for_a_rule * len(job.rules),
                new_rules=newcomers * math.ceil(len(job.rules) / NEWCOMERS),
            )
            for job in self.jobs(rules, (1, turn, len(rules), newcomers))
        ]
        return self.run(work_on_class, jobs)

    def best(self, rules: list[BinnedRule], size: int) -> list[BinnedRule]:
        counts = self.rows.counts
        order = np.lexsort(([counts[d.label] for d in rules], [d.worth for d in rules]))
        return [rules[index] for index in np.sort(order[::-1][:size])]

    def explained(self, rules: list[BinnedRule], among: np.ndarray) -> float:
        """The share of the rows with a rule of their class and no other. Rare ones count more."""
        bins, classes = self.rows.bins, self.rows.classes
        right, wrong = np.zeros((2, len(bins.blocks)), np.uint64)
        for label, own in by_class(rules).items():
            covered = np.bitwise_or.reduce([bins.cover(rule.bounds) for rule in own])
            members = rowsets.packed(classes == label)
            right |= covered & members
            wrong |= covered & ~members
        rows = np.flatnonzero(among)
        flags = rowsets.unpacked(right & ~wrong)[rows]
        return float(np.average(flags, weights=self.rows.rarity[classes[rows]]))

    def job(self, label: int, turn: tuple[int, ...]) -> Job:
        thrift = LAVISH if self.options.thorough and self.options.max_conditions else 1
        seed = self.options.seed, 2, *turn
        job = Job(label, (), seed, self.max_conditions, thrift, self.validating)
        return replace(job, condition_price=self.condition_price)

    def jobs(self, rules: list[BinnedRule], turn: tuple[int, ...]) -> list[Job]:
        """One for each class. The longest come first, so that the workers finish together."""
        classes = sorted(by_class(rules).items(), key=lambda item: (-len(item[1]), item[0]))
        return [
            replace(self.job(label, turn), rules=tuple(own), seconds=self._seconds(len(classes)))
            for label, own in classes
        ]

    def run(
        self,
        work: Callable[[Rows, Item], list[BinnedRule]],
        jobs: list[Item],
        title: str | None = None,
    ) -> list[BinnedRule]:
        return [rule for found in self.map(work, jobs, title) for rule in found]

    def map(
        self, work: Callable[[Rows, Item], Result], jobs: list[Item], title: str | None = None
    ) -> list[Result]:
        return self.deadline.noting(self.crew.map(partial(watched, work), jobs, title))

    def _seconds(self, n_jobs: int) -> float:
        """Each job's part of the remaining time, so that the last classes get their turn."""
        return self.deadline.left / math.ceil(n_jobs / self.crew.size)
