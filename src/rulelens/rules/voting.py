"""How unordered rules reach one class.

Every rule votes for its class with `weight(rule) * NEAR_MISS[failed conditions]`. If any rule
fires, only classes with a rule that fires can win.

Votes are whole numbers, so that every implementation adds them up to exactly the same totals.
A tie goes to the class with the lowest index.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rulelens.rules.rule import Rule

# Each failed condition divides a vote by 3, so that several near misses can settle a conflict.
# Failures past the twelfth are not counted, which keeps the totals inside 64 bits.
NEAR_MISS = tuple(3 ** (12 - failed) for failed in range(13))
# More than all the votes together. It puts a class with a rule that fires ahead of those without.
FIRING = 2**62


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


class Ballot:
    """Holds the vote for many samples at once, a class at a time."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._members: dict[int, list[int]] = {}
        for index in sorted(range(len(rules)), key=lambda index: rules[index].label):
            self._members.setdefault(rules[index].label, []).append(index)
        self._votes = np.outer(np.array([weight(rule) for rule in rules], np.int64), NEAR_MISS)

    def winners(self, failures: np.ndarray, fired: np.ndarray | None = None) -> np.ndarray:
        """The class of each sample. `failures` has a row for each rule, a column for each sample.

        The classes whose rules fire are marked in `fired`, which has a row for each sample.
        """
        classes, firing = np.zeros((2, failures.shape[1]), np.int64)
        for label, members in self._members.items():
            rows = np.flatnonzero(failures[members].min(0) == 0)
            classes[rows] = label
            firing[rows] += 1
            if fired is not None:
                fired[rows, label] = True
        unclear = np.flatnonzero(firing != 1)
        if 2 * len(unclear) > len(classes):  # Picking them out would cost more than it saves.
            return self._vote(failures)
        if len(unclear):
            classes[unclear] = self._vote(failures.take(unclear, axis=1, mode="wrap"))
        return classes

    def _vote(self, failures: np.ndarray) -> np.ndarray:
        classes, most = np.zeros((2, failures.shape[1]), np.int64)
        for label, members in self._members.items():
            failed = failures[members].clip(0, len(NEAR_MISS) - 1)
            votes, tables = (failed.min(0) == 0) * np.int64(FIRING), self._votes[members]
            # Look-ups take most of the time, and the counts of two rules fit into one byte.
            for at in range(1, len(members), 2):
                both = np.add.outer(tables[at - 1], tables[at])
                votes += both.take(failed[at - 1] * len(NEAR_MISS) + failed[at], mode="wrap")
            if len(members) % 2:
                votes += tables[-1].take(failed[-1], mode="wrap")
            classes[votes > most] = label
            np.maximum(most, votes, out=most)
        return classes


def weight(rule: Rule) -> int:
    """Ten times the root of the support. In plain proportion, the widest rules drown the rest."""
    return math.isqrt(100 * max(rule.training.support, 1))
