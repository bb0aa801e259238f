"""How well traced rules reproduce the rules that they came from."""

from dataclasses import dataclass

import numpy as np

from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import firing_rows

# Below either, the traced rules tell another story than their parent.
LEAST_PRECISION, LEAST_RECALL = 0.5, 0.25


@dataclass(frozen=True)
class Match:
    """The parent fires on `covered` samples, its traced `rules` on `fired`, and `both` on these."""

    rules: int
    covered: int
    fired: int
    both: int

    def __post_init__(self) -> None:
        if (
            not 0
            <= self.both
            <= min(self.covered, self.fired)
            <= max(self.covered, self.fired)
            < 2**31
        ):
            raise ValueError("a match's counts contradict each other")

    @property
    def precision(self) -> float | None:
        """How often the parent fires when one of its traced rules does."""
        return self.both / self.fired if self.fired else None

    @property
    def recall(self) -> float | None:
        """How often one of its traced rules fires when the parent does."""
        return self.both / self.covered if self.covered else None

    @property
    def remainder(self) -> int:
        """The parent's samples that no traced rule covers."""
        return self.covered - self.both

    @property
    def expressed(self) -> bool:
        """False where the input cannot express the parent, as far as these samples show."""
        wrong = self.precision is not None and self.precision < LEAST_PRECISION
        narrow = self.recall is not None and self.recall < LEAST_RECALL
        return bool(self.rules) and not wrong and not narrow


def matches(
    parents: RuleSet, hidden: np.ndarray, traced: RuleSet, features: np.ndarray
) -> tuple[Match, ...]:
    """One for each parent, on samples with these hidden features and traced features."""
    children: list[list[np.ndarray]] = [[] for _ in parents]
    for rule, rows in zip(traced, firing_rows(traced, features), strict=True):
        children[rule.parent or 0].append(rows)
    found = []
    for covered, own in zip(firing_rows(parents, hidden), children, strict=True):
        fired = np.unique(np.concatenate([covered[:0], *own]))
        found.append(Match(len(own), len(covered), len(fired), int(np.isin(fired, covered).sum())))
    return tuple(found)
