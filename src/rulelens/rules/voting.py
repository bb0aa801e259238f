"""How unordered rules reach one class.

Votes are whole numbers, so that every implementation adds them up to exactly the same totals.
A tie goes to the class with the lowest index.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rulelens.rules.rule import Rule

# When no rule fires, each failed condition divides a rule's vote by 12: a near miss by a narrow
# rule then counts for more than a clear miss by a wide one. Failures past the eighth are not
# counted, which keeps the totals inside 64 bits.
NEAR_MISS = tuple(12 ** (8 - failed) for failed in range(9))


class Case(IntEnum):
    """How a prediction came about."""

    NONE = 0
    """No rule fires. The rules that come closest decide."""
    AGREE = 1
    """All the rules that fire give one class."""
    CONFLICT = 2
    """Rules of several classes fire. The wider ones decide."""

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


def near_miss_weight(rule: Rule) -> int:
    return max(rule.training.support, 1)


def firing_weight(rule: Rule) -> int:
    return round(1000 * math.log1p(near_miss_weight(rule)))
