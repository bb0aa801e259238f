"""How unordered rules reach one class.

Every rule votes for its class with `weight(rule) * NEAR_MISS[failed conditions]`. If any rule
fires, only classes with a rule that fires can win.

Votes are whole numbers, so that every implementation adds them up to exactly the same totals.
A tie goes to the class with the lowest index.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rulelens.rules.rule import Rule

# Each failed condition divides a vote by 3, so that several near misses can settle a conflict.
# Failures past the twelfth are not counted, which keeps the totals inside 64 bits.
NEAR_MISS = tuple(3 ** (12 - failed) for failed in range(13))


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
    """For each sample, the class that the rules give, and the classes whose rules fire."""

    classes: np.ndarray
    fired: np.ndarray

    @property
    def cases(self) -> np.ndarray:
        """The value of each sample's `Case`."""
        return np.minimum(self.fired.sum(1), Case.CONFLICT)


def weight(rule: Rule) -> int:
    """Ten times the root of the support. In plain proportion, the widest rules drown the rest."""
    return math.isqrt(100 * max(rule.training.support, 1))
