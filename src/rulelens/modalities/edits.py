"""Changes to samples, which are in the model's own layout."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.models.network import Network

Pair = tuple[np.ndarray, np.ndarray]
Opposer = Callable[[np.ndarray, np.ndarray, Generator], Pair]


class Edit(ABC):
    """The part of a sample that a cue is about."""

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

    def trimmed(self, network: Network, before: np.ndarray, after: np.ndarray) -> Self:
        """Without the parts whose change, from `before` to `after`, moves no score."""
        return self

    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        having = np.concatenate([self.has(extractor.batch(part)) for part in shards_of(samples)])

        def oppose(first: np.ndarray, second: np.ndarray, rng: Generator) -> Pair:
            def donors(fit: np.ndarray) -> np.ndarray:
                rows = np.flatnonzero(fit if fit.any() else ~fit)
                return extractor.conform(samples[rng.choice(rows, len(first))])

            return self.put(first, donors(having), rng), self.take(second, donors(~having), rng)

        return oppose


@dataclass(frozen=True, eq=False)
class Candidate:
    """What some rules suggest that the model leans on for a class. It has yet to confirm it."""

    edit: Mark
    label: int
    having: np.ndarray
    rules: tuple[int, ...]
