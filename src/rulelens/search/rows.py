"""What the jobs of a search on bins share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRuleSet, Binner, Bins
from rulelens.search.compact.shaping import Reach
from rulelens.search.problem import RARE, Problem, SyntheticRows, rarity

# In a measure of fidelity, the real rows together weigh at least so many times the synthetic ones.
REAL_SHARE = 1.0


@dataclass(frozen=True)
class Rows:
    """The real samples, then any synthetic ones."""

    bins: Bins
    classes: np.ndarray
    source: np.ndarray
    """The real row that each comes from."""
    counted: np.ndarray
    """Which may shape rules at all."""
    n_real: int
    validation: np.ndarray | None = None
    """Which of those are the validation set: they choose the number of rules."""
    reaches: Mapping[int | None, Reach] = field(default_factory=dict)
    """Where the rules of each parent may put conditions. Anywhere, if the parent is not listed."""
    real_share: float = REAL_SHARE

    @staticmethod
    def of(
        problem: Problem,
        binner: Binner,
        workers: Workers,
        room: int = 0,
        made: Iterable[SyntheticRows] = (),
    ) -> "Rows":
        """The problem's samples, and up to `room` synthetic rows."""
        bins, filled = Bins.of(problem.features, binner, workers, room), len(problem.features)
        classes, source = [problem.classes], [np.arange(filled)]
        for piece in made:
            bins.put(slice(filled, filled := filled + len(piece.codes)), piece.codes)
            classes.append(piece.classes)
            source.append(piece.source)
        if filled < len(bins):
            bins = Bins(binner, bins.by_row[:filled], bins.by_column[:, :filled].copy())
        joined = np.concatenate(classes)
        # A class that only synthetic rows have would get rules that no real sample meets.
        counted = np.isin(joined, problem.classes)
        joined = np.where(counted, joined, problem.classes[0]).astype(np.int32)
        return Rows(bins, joined, np.concatenate(source), counted, len(problem.features))

    def __len__(self) -> int:
        return len(self.bins)

    @property
    def copies(self) -> float:
        """Rows for each real sample."""
        return len(self) / self.n_real

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.classes[self.counted], minlength=self.classes.max() + 1)

    @cached_property
    def rarity(self) -> np.ndarray:
        return rarity(self.counts)

    @cached_property
    def rare(self) -> np.ndarray:
        """For each row, whether its class is rare."""
        return (self.rarity >= RARE)[self.classes]

    @cached_property
    def weights(self) -> np.ndarray:
        """A rare class counts more. Synthetic rows are not quite like real ones, and count less."""
        weights = np.where(self.rarity >= RARE, self.rarity, 1).astype(np.float32)[self.classes]
        weights[: self.n_real] *= max(1, self.real_share * (self.copies - 1))
        return weights

    def fidelity(self, found: BinnedRuleSet, among: np.ndarray) -> float:
        right = found.predict(self.bins) == self.classes
        return float(np.average(right, weights=self.weights * among))

    def shaping(self, validating: bool) -> np.ndarray:
        left_out = self.validation if validating else None
        return self.counted if left_out is None else self.counted & ~left_out

    def reach(self, parent: int | None) -> Reach:
        return self.reaches.get(parent) or self._anywhere

    @cached_property
    def _anywhere(self) -> Reach:
        return Reach.within(self.bins)
