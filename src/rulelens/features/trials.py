"""The one way to measure an edit: run the model on the edited samples, and count."""

from dataclasses import dataclass

import numpy as np

from rulelens.models.answers import classes_or_none
from rulelens.models.network import Network
from rulelens.rules.rate import Rate


@dataclass(frozen=True)
class Trial:
    """The model's class for some samples, before and after an edit."""

    old: np.ndarray
    new: np.ndarray
    """-1 where the model gives no answer. Such an edit is not counted."""

    @property
    def turned(self) -> np.ndarray:
        return (self.new != self.old) & self._answered

    def crossed(self, label: int) -> np.ndarray:
        """Which samples gained or lost the class."""
        return self.turned & ((self.old == label) | (self.new == label))

    def rate(self, label: int | None = None, among: np.ndarray | bool = True) -> Rate:
        """How many answers changed; given a class, to it or from it."""
        changed = self.turned if label is None else self.crossed(label)
        return Rate.of(changed[among & self._answered])

    @property
    def _answered(self) -> np.ndarray:
        return (self.old >= 0) & (self.new >= 0)


def classes_of(network: Network, edited: np.ndarray) -> np.ndarray:
    if not len(edited):
        return np.zeros(0, int)
    return classes_or_none(network.scores_of(edited))
