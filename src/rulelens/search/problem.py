"""What a search is given, and what it gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from rulelens.options import Options
from rulelens.rules.clock import Clock
from rulelens.rules.model import RuleModel
from rulelens.rules.rule import Rule
from rulelens.search.bins import Binner

# A class is rare from this `rarity` on: with a sixteenth of an even share of the rows.
RARE = 4


class Oracle(Protocol):
    """The questions that a search may put to the network."""

    def responsive(self) -> np.ndarray:
        """For each feature, whether the network's scores move with it."""

    def effective(self, columns: np.ndarray, edges: list[np.ndarray]) -> list[np.ndarray]:
        """For each edge of each of the features, whether crossing it changes a sample's class."""

    def scores_of(self, features: np.ndarray, share: float = ...) -> np.ndarray:
        """The scores of some synthetic rows, or NaN for the `share` that may be rejected."""

    @property
    def cheap(self) -> bool:
        """Whether it can classify tens of thousands of rows in about a second."""


@dataclass(frozen=True)
class SyntheticRows:
    """Some synthetic rows, as codes. `source` is the real row that each comes from."""

    codes: np.ndarray
    classes: np.ndarray
    source: np.ndarray
    parents: np.ndarray | None = None
    """When tracing: for each row and each parent rule, whether that fires."""
    scores: np.ndarray | None = None
    features: np.ndarray | None = None


class Copier(Protocol):
    """Makes further inputs from the real ones, and runs the whole network on them."""

    def affordable(self, effort: float) -> int:
        """How many it can make with so much work, where 1 is a second or two."""

    def pieces(self, count: int, binner: Binner) -> Iterator[SyntheticRows]: ...


@dataclass(frozen=True)
class Problem:
    features: np.ndarray
    """A matrix of floats. NaN stands for a missing value."""
    classes: np.ndarray
    oracle: Oracle | None = None
    unseen: np.ndarray | None = None
    """More rows of features. They steer nothing, but thresholds keep clear of them too."""
    own_edges: np.ndarray | None = None
    """The edges of the model's own staircase: one row for all features, or one for each."""
    raw: bool = True
    """Whether the features are the user's own values, and not a hidden layer's."""
    categorical: Mapping[int, int] = field(default_factory=dict)
    """For each feature that holds category codes, how many categories have a name."""
    allowed: np.ndarray | None = None
    """The features that rules may test, where that is known already."""
    copier: Copier | None = None
    clocks: Mapping[int, Clock] = field(default_factory=dict)
    """The features that hold dates or durations."""
    scores: np.ndarray | None = None
    """The model's, with a column for each class: probabilities, or logits on any scale."""
    sources: np.ndarray | None = None
    """For sparse features: each row's real one, which is itself unless it is an edited copy."""
    unmixed: tuple[np.ndarray, np.ndarray] | None = None
    """The real samples' features and classes, where mixed samples have taken their place."""

    def __post_init__(self) -> None:
        if getattr(self.features, "dtype", None) == np.uint8:  # Words are held as bytes.
            object.__setattr__(self, "features", self.features.astype(np.float32))

    @cached_property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1 if self.scores is None else self.scores.shape[1]

    @property
    def tabular(self) -> bool:
        """Whether the features are a model's own inputs, which may be changed one at a time."""
        return self.raw and self.oracle is not None and self.copier is None

    def edges_of(self, feature: int) -> np.ndarray | None:
        if self.own_edges is None or self.own_edges.ndim == 1:
            return self.own_edges
        return self.own_edges[feature]

    @cached_property
    def usable(self) -> np.ndarray:
        """The indices of the features that rules may test."""
        if self.allowed is not None:
            return self.allowed
        if self.oracle:
            return np.flatnonzero(self.oracle.responsive())
        # A few rows settle most features, and only the others need all of them.
        varying = (self.features[:256] != self.features[0]).any(0)
        others = np.flatnonzero(~varying)
        varying[others] = np.ptp(self.features[:, others], axis=0) > 0
        return np.flatnonzero(varying)


@dataclass(frozen=True)
class Found:
    """Rules in no order and without statistics, and how they combine."""

    rules: list[Rule]
    model: RuleModel
    options: Options
    """With the method and the size that were used."""
    alternatives: tuple["Found", ...] = ()
    """What a quick search finds at half the size and at double, where that differs."""

    @property
    def size(self) -> int:
        return sum(rule.size for rule in self.rules)


def classes_in(scores: np.ndarray) -> np.ndarray:
    """The class of each row of an oracle's scores, or -1 where the model rejected the row."""
    return np.where(np.isfinite(scores.max(1)), scores.argmax(1), -1)


def stratified_mask(classes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A random share of each class, as a mask. Rounding down lets a tiny class keep its samples."""
    chosen = np.zeros(len(classes), bool)
    for rows in np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))):
        chosen[rng.choice(rows, int(share * len(rows)), replace=False)] = True
    return chosen


def chances_for(needs: np.ndarray, count: int) -> np.ndarray:
    """Chances of at most 1, in proportion to the needs, that sum to about `count`."""
    if np.count_nonzero(needs) <= count:
        return (needs > 0).astype(needs.dtype)
    scale = count / needs.sum()
    for _ in range(3):
        sure = needs * scale >= 1
        scale = float((count - np.count_nonzero(sure)) / (needs * ~sure).sum())
    return np.minimum(needs * scale, 1)


def rarity(counts: np.ndarray) -> np.ndarray:
    """For classes of these sizes, how much one sample counts: 1, or more in a rare class."""
    even_share = counts.sum() / np.count_nonzero(counts)
    return np.sqrt(np.maximum(1, even_share / np.maximum(counts, 1)))


@dataclass(frozen=True)
class Parent:
    """A rule that is to be traced."""

    index: int
    label: int
    rows: np.ndarray
    """The samples that it covers."""
    allowed: np.ndarray
    """For each feature of the input, whether the parent's features respond to it."""

    def covers(self, count: int) -> np.ndarray:
        covered = np.zeros(count, bool)
        covered[self.rows] = True
        return covered
