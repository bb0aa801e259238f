"""The one way to measure an edit: run the model on the edited samples, and count."""

from dataclasses import dataclass

import numpy as np

from rulelens.networks.network import Network
from rulelens.networks.probe import classes_or_none
from rulelens.report.rate import Rate


@dataclass(frozen=True)
class Trial:
    """The model's class for some samples, before and after an edit."""

    old: np.ndarray
    new: np.ndarray
    """-1 where the model gives no answer. Such an edit is not counted."""

    @staticmethod
    def run(network: Network, old: np.ndarray, edited: np.ndarray) -> "Trial":
        return Trial(old, answers(network, edited))

    @property
    def turned(self) -> np.ndarray:
        return (self.new != self.old) & (self.new >= 0)

    def crossed(self, label: int) -> np.ndarray:
        """Which samples gained or lost the class."""
        return self.turned & ((self.old == label) | (self.new == label))

    def rate(self, label: int | None = None, among: np.ndarray | bool = True) -> Rate:
        """How many answers changed; given a class, to it or from it."""
        changed = self.turned if label is None else self.crossed(label)
        return Rate.of(changed[among & (self.new >= 0)])


def answers(network: Network, inputs: np.ndarray) -> np.ndarray:
    return classes_or_none(network.forward(inputs)[1]) if len(inputs) else np.zeros(0, int)
