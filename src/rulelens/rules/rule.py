"""A rule, and how well it did on some samples."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.runtime.viewable import Viewable

Z_95 = 1.959964
# One digit, so that a reader can add up a page in their head.
MOST_POINTS = 9


@dataclass(frozen=True)
class RuleStats:
    """Of `samples`, the rule fires on `support`.

    On `agreed` of those the model gives the rule's class, and on `correct` the true label does.
    A rule with negative points speaks against its class, so there any other class agrees with it.
    """

    samples: int = 0
    support: int = 0
    agreed: int = 0
    correct: int | None = None

    def __post_init__(self) -> None:
        parts = (self.agreed, self.correct or 0)
        if not 0 <= min(parts) <= max(parts) <= self.support <= self.samples < 2**31:
            raise ValueError("a rule's counts contradict each other")

    @property
    def share(self) -> float:
        """The share of the samples on which the rule fires."""
        return self.support / max(self.samples, 1)

    @property
    def precision(self) -> float | None:
        """How often the model agrees when the rule fires. None if it never fired."""
        return self.agreed / self.support if self.support else None

    @property
    def precision_low(self) -> float:
        """The lower end of the 95% Wilson interval of `precision`."""
        return wilson_low(self.agreed, self.support)

    @property
    def accuracy(self) -> float | None:
        """How often the true label agrees when the rule fires. None without labels."""
        return self.correct / self.support if self.support and self.correct is not None else None


@dataclass(frozen=True)
class Rule(Viewable):
    """IF all `conditions` hold THEN the class is `label`.

    `training` is counted on samples that the search saw, `held_out` on samples that it did not.
    A traced rule's `parent` is the index of the rule that it came from. A `local` rule was made
    for one sample and is no part of the rule set. A rule with `points` does not give its
    class, but adds them to that class's total.
    """

    label: int
    conditions: tuple[Condition, ...]
    training: RuleStats = RuleStats()
    held_out: RuleStats | None = None
    parent: int | None = None
    local: bool = False
    points: int | None = None

    @property
    def names(self) -> tuple[Mapping[int, Feature], tuple[str, ...]] | None:
        """The features and the class names of the rule set that it was taken from, if any."""
        return vars(self).get("_names")

    def named(self, features: Mapping[int, Feature], class_names: tuple[str, ...]) -> "Rule":
        """An equal rule that can show itself in words. The names are no field, so none is saved."""
        copy = object.__new__(Rule)
        vars(copy).update(vars(self), _names=(features, class_names))
        return copy

    @property
    def size(self) -> int:
        """How many conditions it counts as: a long set of categories is several."""
        return sum(condition.size for condition in self.conditions)

    @property
    def stats(self) -> RuleStats:
        """The figures to quote: held-out ones where there are any."""
        return self.held_out or self.training

    def fires(self, features: np.ndarray) -> np.ndarray:
        """Which rows of the feature matrix meet every condition."""
        passed = np.ones(len(features), bool)
        for condition in self.conditions:
            passed &= condition.holds(features[:, condition.feature])
        return passed


def wilson_low(successes: int, trials: int, z: float = Z_95) -> float:
    """The lower end of the Wilson score interval.

    >>> round(wilson_low(10, 10), 3), wilson_low(0, 0)
    (0.722, 0.0)
    """
    if not successes:
        return 0.0
    spread = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    return (successes + z * z / 2 - spread) / (trials + z * z)
