"""Where a search stands: lines with real weights, and the totals that they give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from rulelens.search.points import kernels
from rulelens.search.points.parts import Part
from rulelens.search.points.targets import TrainingSet

# A job's work grows with the cube of its lines, so a class with more has several parts.
LINES_IN_A_PART = 100
# A row counts less the further the totals miss it: fidelity gains nothing from a smaller miss.
# This is the exponent of the generalised cross-entropy.
GIVING_UP = 0.45


@dataclass(frozen=True)
class State:
    training: TrainingSet
    parts: tuple[Part, ...]
    totals: np.ndarray
    """By class and row."""

    @staticmethod
    def blank(training: TrainingSet, size: int) -> "State":
        """Starts alone. With two classes, only the second gets lines."""
        count, width = len(training.labels), len(training.codes.by_column)
        starts = np.log((training.targets * training.masses).sum(1, dtype=np.float64))
        starts -= starts[0]
        labels = range(1 if count == 2 else 0, count)
        each = min(width, math.ceil(size / len(labels) / LINES_IN_A_PART))
        parts = [
            Part(label, np.arange(at, width, each), starts[[label]] / each)
            for at in range(each)
            for label in labels
        ]
        totals = np.repeat(starts.astype(np.float32)[:, None], len(training.masses), axis=1)
        return State(training, tuple(parts), totals)

    @staticmethod
    def of(training: TrainingSet, parts: tuple[Part, ...]) -> "State":
        totals = np.zeros(training.targets.shape, np.float32)
        for part in parts:
            totals[part.label] += kernels.spread(training.codes.fires(part.lines), part.weights)
        return State(training, parts, totals)

    @cached_property
    def scored(self) -> list[int]:
        """The classes that get lines."""
        return sorted({part.label for part in self.parts})

    def replacing(self, changed: dict[int, Part]) -> "State":
        parts, totals = list(self.parts), self.totals.copy()
        for index, new in changed.items():
            old, parts[index] = parts[index], new
            steps = dict(zip(new.lines, new.weights, strict=True))
            for line, weight in zip(old.lines, old.weights, strict=True):
                steps[line] = steps.get(line, 0) - weight
            fires = self.training.codes.fires(list(steps))
            totals[new.label] += kernels.spread(fires, np.array(list(steps.values())))
        return State(self.training, tuple(parts), totals)

    def remembering(self, others: Sequence[tuple[Part, ...]]) -> "State":
        """The same, with the lines of other states as candidates."""
        parts = []
        for own, *seen in zip(self.parts, *others, strict=True):
            lines = chain(*(part.lines[1:] for part in seen), seen[0].former)
            parts.append(replace(own, former=tuple(dict.fromkeys(lines))))
        return replace(self, parts=tuple(parts))

    def odds(self, label: int) -> np.ndarray:
        """The log odds of a class against all the others."""
        if len(self.totals) == 2:
            return self.totals[label] - self.totals[1 - label]
        top, powers, total = self._softmax
        rest = np.maximum(total - powers[label], 1e-15).astype(np.float32)
        return self.totals[label] - top - np.log(rest)

    def hopes(self, giving_up: float) -> np.ndarray:
        """For each row, 1 where the totals meet its target, and toward 0 as they miss it."""
        return np.exp(np.float32(-giving_up) * self._misses)

    @cached_property
    def loss(self) -> float:
        """The smooth loss, plus the weight of the wrong answers."""
        right = np.where(self.totals == self._softmax[0], self.training.targets, 1).min(0)
        losses = (1 - self.hopes(GIVING_UP)) / GIVING_UP + self.training.tops - right
        return float((losses * self.training.masses).sum(dtype=np.float64))

    @cached_property
    def _misses(self) -> np.ndarray:
        top, _, total = self._softmax
        misses = np.log(total, dtype=np.float32) - self.training.entropies
        return np.minimum(misses - ((self.totals - top) * self.training.targets).sum(0), 30)

    @cached_property
    def _softmax(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        top = self.totals.max(0)
        powers = np.exp(np.maximum(self.totals - top, -60))
        return top, powers, powers.sum(0, dtype=np.float64)
