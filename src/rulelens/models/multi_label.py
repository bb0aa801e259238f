"""Multi-label models: one label is explained at a time, as present or absent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.errors import ModelError
from rulelens.models.backend import Output
from rulelens.models.targets import Target

# A probability of 0 or 1 has no logit. Trees give those often, and must not drown the others.
LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class OneLabel(Target):
    @staticmethod
    def of(column: int, width: int, among: tuple[str, ...], given: Sequence[str]) -> "OneLabel":
        """`given` are the user's words for absent and present."""
        name = among[column] if among else f"label {column}"
        return OneLabel(column, width, name, tuple(given) or (f"not {name}", name), among=among)

    def read(self, values: np.ndarray) -> np.ndarray:
        return values[:, [self.column]]

    def reading(self, threshold: float | None, read_as: str) -> str:
        chance = threshold or 0.5
        subject = f"This is about {self.name}, one of the model's {self.width:,} labels."
        if not read_as:
            return subject
        if read_as == "logit":
            logit = math.log(chance / (1 - chance))
            return f"{subject} Its output was read as a logit: above {logit:.3g} it is present."
        return f"{subject} It is present from a probability of {chance:g}."


def chances_of_labels(predict_proba: Callable[[Any], Any], classes: Any, rows: Any) -> np.ndarray:
    """A column for each label. Some estimators give a list, with a matrix for each."""
    if not isinstance(found := predict_proba(rows), list):
        return found
    return np.column_stack([own @ (kinds == 1) for own, kinds in zip(found, classes, strict=True)])


def marked_labels(marks: np.ndarray, chances: np.ndarray | None) -> Output:
    """Logits that are above zero just where the model itself marks a label."""
    if marks.dtype.kind not in "biuf" or not np.isin(marks, (0, 1)).all():
        raise ModelError(
            "The model gives several values for a sample that are neither scores nor 0 and 1. For "
            "quantities, give output and bands. If each column holds a class, pass a function "
            "that gives one of them, such as lambda x: model.predict(x)[:, 0]."
        )
    sizes = np.ones(marks.shape)
    if chances is not None and chances.shape == marks.shape:
        chances = chances.astype(float).clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        sizes = np.maximum(abs(np.log(chances / (1 - chances))), LEAST_CHANCE)
    sign = "it gives several labels for a sample"
    return Output(np.where(marks == 1, sizes, -sizes), True, kind="marks", sign=sign)
