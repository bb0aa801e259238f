"""Changes to samples, which are in the model's own layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.models.network import Network

Pair = tuple[np.ndarray, np.ndarray]
Opposer = Callable[[np.ndarray, np.ndarray, Generator], Pair]
Donors = Callable[[bool, int, Generator], np.ndarray]


class Edit(ABC):
    """The part of a sample that a cue is about."""

    kind: ClassVar[str] = ""
    """Which sort of cue it is, where one kind of data has several."""

    @property
    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        """What makes two copies of a batch differ in this, with material from these samples."""

    def same(self, other: "Edit") -> bool:
        """Whether an audit of another model means this too."""
        return self.text == other.text

    def with_margin(self) -> Self:
        """As a repair applies it."""
        return self


class Mark(Edit):
    """Something that a sample has or lacks. Each donor is a sample as this one should become."""

    leaves_seam = False
    """Whether editing may itself sway the model, so that a sham edit is needed to compare with."""
    may_echo = False
    """Whether another mark can pass for it, as a bright spot adds to an image's contrast."""
    brings_more = False
    """Whether an edit brings more of its donor than the mark, so that no class may supply all."""

    @abstractmethod
    def has(self, batch: np.ndarray, /) -> np.ndarray: ...

    @abstractmethod
    def put(self, batch: np.ndarray, donors: np.ndarray, rng: Generator, /) -> np.ndarray: ...

    @abstractmethod
    def take(self, batch: np.ndarray, donors: np.ndarray, rng: Generator, /) -> np.ndarray: ...

    @abstractmethod
    def overlaps(self, other: Edit) -> bool: ...

    @abstractmethod
    def place(self, sample: np.ndarray) -> Any:
        """Where it lies, as the viewer of this kind of data takes it."""

    def places(self, before: np.ndarray, after: np.ndarray) -> tuple[Any, Any]:
        """Where to mark a sample and its edited copy."""
        return self.place(before), self.place(after)

    def sham_put(
        self, batch: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator, /
    ) -> np.ndarray:
        """As much of a change as `put`, but without the cue. `likes` lack it, as the batch does."""
        return self.put(batch, likes, rng)

    def sham_take(
        self, batch: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator, /
    ) -> np.ndarray:
        """As much of a change as `take`, but the cue stays. `likes` have it, as the batch does."""
        return self.take(batch, likes, rng)

    def spared(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Some other mark's edit, from `before` to `after`, with this one's place left alone."""
        return after

    def trimmed(self, network: Network, before: np.ndarray, after: np.ndarray) -> Self:
        """Without the parts whose change, from `before` to `after`, moves no score."""
        return self

    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        draw = self.donors(extractor, samples)

        def oppose(first: np.ndarray, second: np.ndarray, rng: Generator) -> Pair:
            first = self.put(first, draw(True, len(first), rng), rng)
            return first, self.take(second, draw(False, len(second), rng), rng)

        return oppose

    def donors(self, extractor: FeatureExtractor, samples: Samples) -> Donors:
        """What draws so many of these samples that have it, or that lack it."""
        having = np.concatenate([self.has(extractor.batch(part)) for part in shards_of(samples)])

        def draw(with_it: bool, count: int, rng: Generator) -> np.ndarray:
            fit = having == with_it
            rows = np.flatnonzero(fit if fit.any() else ~fit)
            return extractor.conform(samples[rng.choice(rows, count)])

        return draw


@dataclass(frozen=True, eq=False)
class Candidate:
    """What the model may lean on for a class. It has yet to confirm it."""

    edit: Mark
    label: int
    having: np.ndarray
    rules: tuple[int, ...] | None = None
    """None leaves it to the edits to show which rules it fires."""
    vague: bool = False
    """Whether samples shade from having it into lacking it, as with a part of their subject."""
    shown: bool = False
    """Whether the rules show it to their reader, who is then told its figures whatever they are."""
