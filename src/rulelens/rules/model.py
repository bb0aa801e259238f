"""How unordered rules reach one class.

Every model is one expression: the highest of some totals, each a sum of terms. A tie goes to the
first. All numbers are whole, so that numpy and every export add them up to exactly the same.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rulelens.rules.failures import failures
from rulelens.rules.rule import MOST_POINTS, Rule
from rulelens.runtime.viewable import Viewable

# More than all the terms together, and with them still inside 64 bits.
DECISIVE = 10**18
# The factors of a term that counts only where its rule fires.
ALL_OR_NOTHING = (1, 0)


class Case(IntEnum):
    """How a prediction came about."""

    NONE = 0
    """No rule fires. The rules that come closest decide."""
    AGREE = 1
    """All the rules that fire give one class."""
    CONFLICT = 2
    """Rules of several classes fire. The vote decides among those."""
    ELSE = 3
    """No rule fires, so the class is that of the ELSE."""
    SUM = 4
    """The points were added up. Lines that pull different ways are no conflict."""

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Decisions(Viewable):
    """For each sample: its class, the classes whose rules fire, and the value of its `Case`."""

    classes: np.ndarray
    fired: np.ndarray
    cases: np.ndarray


class Term(NamedTuple):
    """`weight * factors[n]`, where a rule fails n conditions. The last factor serves for more."""

    rule: int
    weight: int
    factors: tuple[int, ...]


class Total(NamedTuple):
    """A class's `start`, plus its `terms`, plus `lead` if the rule of any of those fires."""

    label: int
    terms: Sequence[Term]
    start: int = 0
    lead: int = 0


class RuleModel(ABC):
    """Turns a matrix into decisions. Its fields are all the constants that these depend on."""

    cases: ClassVar[tuple[Case, ...]]
    """Where rules of 0, 1, ... classes fire. The last serves for more."""

    @abstractmethod
    def totals(self, rules: Sequence[Rule]) -> list[Total]:
        """The expression that numpy evaluates and the exports render, in the classes' order."""

    def fits(self, rules: Sequence[Rule], n_classes: int) -> bool:
        """Whether it can combine these rules."""
        return all(rule.points is None for rule in rules)

    def without(self, dropped: Sequence[Rule]) -> Self:
        """The model for the rules that remain."""
        return self

    def predict(
        self, rules: Sequence[Rule], matrix: np.ndarray, fired: np.ndarray | None = None
    ) -> np.ndarray:
        tally, classes = Tally(self.totals(rules)), np.zeros(len(matrix), np.int64)
        for rows, failed in failures(rules, matrix):
            classes[rows] = tally.winners(failed, None if fired is None else fired[rows])
        return classes


@dataclass(frozen=True)
class Vote(RuleModel):
    """Every rule votes for its class. If any fires, only a class with a rule that fires can win."""

    near_miss: int = 3
    """Each failed condition divides a vote by this, so that near misses can settle a conflict."""
    most_failures: int = 12
    """Further failed conditions are not counted, which keeps the totals inside 64 bits."""
    scale: int = 10
    """A rule weighs this times the root of its support, lest the widest drown the rest."""

    cases = (Case.NONE, Case.AGREE, Case.CONFLICT)

    def __post_init__(self) -> None:
        small = 0 < self.most_failures < 16 and min(self.near_miss, self.scale) > 0
        if not small or self.scale * self.factors[0] > 10**7:
            raise ValueError("the vote's constants are out of range")

    @property
    def factors(self) -> tuple[int, ...]:
        """What a rule's weight is multiplied by where it fails 0, 1, ... conditions."""
        return tuple(self.near_miss**left for left in range(self.most_failures, -1, -1))

    def totals(self, rules: Sequence[Rule]) -> list[Total]:
        terms: dict[int, list[Term]] = {} if rules else {0: []}
        factors = self.factors
        for at, rule in enumerate(rules):
            weight = math.isqrt(self.scale**2 * max(rule.training.support, 1))
            terms.setdefault(rule.label, []).append(Term(at, weight, factors))
        return [Total(label, terms[label], lead=DECISIVE) for label in sorted(terms)]


@dataclass(frozen=True)
class Otherwise(RuleModel):
    """Rules for one of two classes, and an ELSE that gives the other, `label`."""

    label: int

    cases = (Case.ELSE, Case.AGREE)

    def fits(self, rules: Sequence[Rule], n_classes: int) -> bool:
        labels = {rule.label for rule in rules}
        apart = len(labels) <= 1 and self.label in set(range(n_classes)) - labels
        return apart and super().fits(rules, n_classes)

    def totals(self, rules: Sequence[Rule]) -> list[Total]:
        if not rules:
            return [Total(self.label, [])]
        terms = [Term(at, 0, ALL_OR_NOTHING) for at in range(len(rules))]
        return sorted([Total(rules[0].label, terms, lead=2), Total(self.label, [], start=1)])


@dataclass(frozen=True)
class Points(RuleModel):
    """The class with the highest `start` plus the points of its rules that fire."""

    start: tuple[int, ...]

    cases = (Case.SUM,)

    def fits(self, rules: Sequence[Rule], n_classes: int) -> bool:
        whole = all(rule.points in range(-MOST_POINTS, MOST_POINTS + 1) for rule in rules)
        return whole and len(self.start) == n_classes and max(map(abs, self.start)) < 2**31

    def without(self, dropped: Sequence[Rule]) -> Self:
        """What those lines added on average moves into the start."""
        start = np.array(self.start, float)
        for rule in dropped:
            start[rule.label] += (rule.points or 0) * rule.training.share
        return replace(self, start=tuple(map(round, start.tolist())))

    def totals(self, rules: Sequence[Rule]) -> list[Total]:
        terms: list[list[Term]] = [[] for _ in self.start]
        for at, rule in enumerate(rules):
            terms[rule.label].append(Term(at, rule.points or 0, ALL_OR_NOTHING))
        return list(map(Total, range(len(terms)), terms, self.start))


class Tally:
    """Evaluates the expression for many samples at once, a class at a time."""

    def __init__(self, totals: Sequence[Total]) -> None:
        self._totals = totals
        self._members = [[term.rule for term in total.terms] for total in totals]
        self._amounts = [
            np.array([term.factors for term in total.terms], np.int64, ndmin=2)
            * np.array([term.weight for term in total.terms], np.int64)[:, None]
            for total in totals
        ]

    def winners(self, failures: np.ndarray, fired: np.ndarray | None = None) -> np.ndarray:
        """The class of each sample. `failures` has a row for each rule, a column for each sample.

        The classes whose rules fire are marked in `fired`, which has a row for each sample.
        """
        classes, firing = np.zeros((2, failures.shape[1]), np.int64)
        for total, members in zip(self._totals, self._members, strict=True):
            rows = np.flatnonzero(failures[members].min(0, initial=1) == 0)
            classes[rows] = total.label
            # A class that fires alone wins with such a lead, and nothing need be added up.
            firing[rows] += 1 if total.lead >= DECISIVE else 2
            if fired is not None:
                fired[rows, total.label] = True
        unclear = np.flatnonzero(firing != 1)
        if 2 * len(unclear) > len(classes):  # Picking them out would cost more than it saves.
            return self._highest(failures)
        if len(unclear):
            classes[unclear] = self._highest(failures.take(unclear, axis=1, mode="wrap"))
        return classes

    def _highest(self, failures: np.ndarray) -> np.ndarray:
        classes, most = np.full((2, failures.shape[1]), -DECISIVE)
        for total, members, tables in zip(self._totals, self._members, self._amounts, strict=True):
            failed = failures[members].clip(0, max(tables.shape[1] - 1, 0))
            sums = (failed.min(0, initial=1) == 0) * np.int64(total.lead) + total.start
            # Look-ups take most of the time, and the counts of two rules fit into one byte.
            for at in range(1, len(members), 2):
                both = np.add.outer(tables[at - 1], tables[at])
                sums += both.take(failed[at - 1] * len(both) + failed[at], mode="wrap")
            if len(members) % 2:
                sums += tables[-1].take(failed[-1], mode="wrap")
            classes[sums > most] = total.label
            np.maximum(most, sums, out=most)
        return classes
