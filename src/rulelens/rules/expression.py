"""The expression that gives a sample its class: the highest of some totals, each a sum of terms.

A tie goes to the first total. All numbers are whole, so that numpy and every export add them up
to exactly the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# More than all the terms together, and with them still inside 64 bits.
DECISIVE = 10**18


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
