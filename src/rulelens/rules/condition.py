"""One test on one feature."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

Op = Literal["<", ">=", "in", "not in", "missing", "present"]

# A short list of names is read at one glance, like a threshold.
NAMES_IN_A_CONDITION = 3


@dataclass(frozen=True)
class Condition:
    """A test on column `feature` of the feature matrix.

    `<` and `>=` compare with `threshold`. `in` and `not in` look the value up in `categories`,
    which index the feature's list of categories. A missing value (NaN) passes `missing`, and
    fails every other test unless that has `or_missing`.
    """

    feature: int
    op: Op
    threshold: float = 0.0
    categories: tuple[int, ...] = ()
    or_missing: bool = False
    phrases: tuple[tuple[str, int], ...] = ()
    """For text: typical phrases that reach the threshold, each with its count of texts."""
    words: str = ""
    """The test in plain words, where its number says little: "darker than 9 images in 10"."""

    def __post_init__(self) -> None:
        if self.feature < 0 or not math.isfinite(self.threshold):
            raise ValueError("a condition needs a feature index and a finite threshold")

    @property
    def size(self) -> int:
        """How many conditions it counts as: a long set of categories is several."""
        return max(1, math.ceil(len(self.categories) / NAMES_IN_A_CONDITION))

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which values of the feature pass.

        >>> Condition(0, "<", 0.5).holds(np.array([0.2, 0.5, np.nan])).tolist()
        [True, False, False]
        """
        return self._test(values) | np.isnan(values) if self.or_missing else self._test(values)

    def _test(self, values: np.ndarray) -> np.ndarray:
        match self.op:
            case "<":
                return values < self.threshold
            case ">=":
                return values >= self.threshold
            case "in":
                return np.isin(values, self.categories)
            case "not in":
                return ~np.isin(values, self.categories) & ~np.isnan(values)
            case "missing":
                return np.isnan(values)
            case "present":
                return ~np.isnan(values)
