"""So many of so many: the form of every figure that is measured on the model."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from rulelens.rules.rule import wilson_low
from rulelens.rules.wording import percent

# The chance that any of the findings of one kind is only luck.
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Rate:
    """A share with its counts: `count` of `total` samples.

    >>> str(Rate(216, 3000)), str(Rate())
    ('7.2% (216 of 3,000)', '-')
    """

    count: int = 0
    total: int = 0

    @staticmethod
    def of(flags: np.ndarray) -> "Rate":
        return Rate(int(flags.sum()), flags.size)

    @property
    def share(self) -> float:
        """From 0 to 1. It is 0 if nothing was counted."""
        return self.count / max(self.total, 1)

    def interval(self, tried: int = 1) -> tuple[float, float]:
        """Wilson's 95% interval. Those of `tried` rates hold together, by Bonferroni."""
        z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2 / tried)
        misses = self.total - self.count
        return wilson_low(self.count, self.total, z), 1 - wilson_low(misses, self.total, z)

    def exceeds(self, other: "Rate", tried: int = 1) -> bool:
        """Whether it is surely the higher by Fisher's exact test, as one of so many comparisons.

        >>> Rate(1, 1).exceeds(Rate(200, 500)), Rate(60, 100).exceeds(Rate(200, 500))
        (False, True)
        """
        from scipy.stats import hypergeom

        if not self.count or not other.total:
            return False
        both = self + other
        chance = hypergeom.sf(self.count - 1, both.total, both.count, self.total)
        return bool(chance <= SIGNIFICANCE / 2 / tried)

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.count + other.count, self.total + other.total)

    def __str__(self) -> str:
        return f"{percent(self.share)} ({self.count:,} of {self.total:,})" if self.total else "-"
