"""Whole totals, and what each row stands to lose when those of one class change."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.search.points import kernels
from rulelens.search.points.targets import TrainingSet

# A wrong answer weighs so much beside the smooth loss, which only steadies the moves.
WRONG_ANSWER = 10.0
# The smooth loss is looked up for leads of up to so many points.
LONGEST_LEAD = 1024


@dataclass(frozen=True)
class Contest:
    """One class against its best rival on each row, while the other totals stay."""

    unit: np.float32
    """The log odds of a point."""
    needed: np.ndarray
    """The least total that wins."""
    targets: np.ndarray
    stakes: np.ndarray
    """How much better the class is as an answer than its rival."""
    masses: np.ndarray

    def losses(self, totals: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Of some rows, if they had these totals."""
        leads = (totals - self.needed[rows]).astype(np.float32, copy=False)
        return kernels.losses(
            leads, float(self.unit), self._softplus, self.targets[rows], self._rewards[rows],
            self.masses[rows],
        )  # fmt: skip

    @cached_property
    def _softplus(self) -> np.ndarray:
        odds = np.minimum(self.unit * (np.arange(LONGEST_LEAD) + 0.5), 30)
        return np.log1p(np.exp(-odds)).astype(np.float32)

    @cached_property
    def _rewards(self) -> np.ndarray:
        return np.float32(WRONG_ANSWER) * self.stakes


class Standings:
    """The two leading classes of each row, so that a contest costs the same among any number.

    A key holds a total and its class, and the highest key of a row is its answer.
    """

    def __init__(self, training: TrainingSet, totals: np.ndarray, unit: np.float32) -> None:
        self._training, self._unit, self._count = training, unit, len(totals)
        self._keys = np.array([self._keyed(label, own) for label, own in enumerate(totals)])
        self._second, self._first = np.sort(self._keys, axis=0)[-2:].copy()

    def put(self, label: int, totals: np.ndarray) -> None:
        old, new = self._keys[label], self._keyed(label, totals)
        rows = np.flatnonzero((old != new) & (np.maximum(old, new) >= self._second))
        self._keys[label] = new
        self._second[rows], self._first[rows] = np.sort(self._keys[:, rows], axis=0)[-2:]

    def contest(self, label: int) -> Contest:
        keys = np.where(self._keys[label] == self._first, self._second, self._first)
        totals, places = np.divmod(keys, self._count)
        rivals, targets = self._count - 1 - places, self._training.targets
        needed = (totals + (rivals < label)).astype(np.float32)
        stakes = targets[label] - targets[rivals, np.arange(len(keys))]
        return Contest(self._unit, needed, targets[label], stakes, self._training.masses)

    def errors(self) -> float:
        """The weight of the wrong answers. One counts less the closer the model's own call was."""
        targets, answers = self._training.targets, self._count - 1 - self._first % self._count
        missed = self._training.tops - targets[answers, np.arange(len(answers))]
        return float((missed * self._training.masses).sum(dtype=np.float64))

    def _keyed(self, label: int, totals: np.ndarray) -> np.ndarray:
        return totals.astype(np.int32) * self._count + (self._count - 1 - label)
