"""How unordered rules reach one class."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

import numpy as np

from rulelens.rules.expression import DECISIVE, Tally, Term, Total
from rulelens.rules.failures import failures
from rulelens.rules.rule import Rule


class Case(IntEnum):
    """How a prediction came about."""

    NONE = 0
    """No rule fires. The rules that come closest decide."""
    AGREE = 1
    """All the rules that fire give one class."""
    CONFLICT = 2
    """Rules of several classes fire. The vote decides among those."""

    def __str__(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Decisions:
    """For each sample: its class, the classes whose rules fire, and the value of its `Case`."""

    classes: np.ndarray
    fired: np.ndarray
    cases: np.ndarray


class RuleModel(ABC):
    """Turns a matrix into decisions. Its fields are all the constants that these depend on."""

    cases: ClassVar[tuple[Case, ...]]
    """Where rules of 0, 1, ... classes fire. The last serves for more."""

    @abstractmethod
    def totals(self, rules: Sequence[Rule]) -> list[Total]:
        """The expression that numpy evaluates and the exports render, in the classes' order."""

    def predict(
        self, rules: Sequence[Rule], matrix: np.ndarray, fired: np.ndarray | None = None
    ) -> np.ndarray:
        tally, classes = Tally(self.totals(rules)), np.zeros(len(matrix), np.int64)
        for rows, failed in failures(rules, matrix):
            classes[rows] = tally.winners(failed, None if fired is None else fired[rows])
        return classes

    def decide(self, rules: Sequence[Rule], matrix: np.ndarray, n_classes: int) -> Decisions:
        fired = np.zeros((len(matrix), n_classes), bool)
        classes = self.predict(rules, matrix, fired)
        return Decisions(classes, fired, np.take(self.cases, fired.sum(1), mode="clip"))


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
