"""The one way to measure an edit: run the model on the edited samples, and count."""

from dataclasses import dataclass

import numpy as np

from rulelens.features.extractor import FeatureExtractor
from rulelens.models.answers import answers, classes_or_none
from rulelens.models.network import Network
from rulelens.rules.rate import Rate
from rulelens.runtime.privacy import is_shared


@dataclass(frozen=True)
class Trial:
    """The model's class for some samples, before and after an edit."""

    old: np.ndarray
    new: np.ndarray
    """-1 where the model gives no answer. Such an edit is not counted."""

    @staticmethod
    def run(network: Network, old: np.ndarray, edited: np.ndarray) -> "Trial":
        return Trial(old, classes_of(network, edited))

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
    return classes_or_none(answers(lambda x: network.forward(x)[1], edited, network.example))


def column_values(extractor: FeatureExtractor, index: int, cells: np.ndarray) -> np.ndarray:
    """What a column may be changed to, in order: the values in `cells`, and any known others.

    A gap counts only beside a single value. Nor does a stray spelling beside common categories.
    """
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if codebook := extractor.codebook:
        column = codebook.columns.columns[index]
        if column.kind == "category":
            # A rule file withholds the categories of untested columns, until data shows them.
            listed = codebook.categories(index).values[: len(column.values)]
            known = [code for code, value in enumerate(listed) if value is not None]
            common = np.union1d(known, values[is_shared(counts)])
            values = common if len(common) > 1 else np.union1d(common, values)
        elif len(values) < 2 and (column.profile or column.kind == "boolean"):
            ends = codebook.columns.synthetic(np.array([[0.0], [1.0]]))[:, index]
            values = np.union1d(values, ends[~np.isnan(ends)])
    return np.r_[values, np.nan] if len(values) == 1 and np.isnan(cells).any() else values
