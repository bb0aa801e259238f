"""The features of rules on concepts, whatever the kind of data."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from rulelens.data.samples import Samples
from rulelens.features.activations import Activations
from rulelens.features.concepts.dictionary import Dictionary, Positions
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import Shard, results, shards_of
from rulelens.features.space import FeatureSpace
from rulelens.models.network import Network
from rulelens.rules.concept import Learned
from rulelens.rules.feature import Feature
from rulelens.runtime.workers import Workers


@dataclass(frozen=True)
class Concepts(FeatureSpace):
    """The network is cut at a layer that takes a vector for each position of a sample."""

    dictionary: Dictionary

    on_input, movable = False, False

    @property
    def subject(self) -> str:
        return "concepts"

    @property
    def n_features(self) -> int:
        return len(self.dictionary)

    @property
    def learned(self) -> dict[int, Learned]:
        return {at: own.learned for at, own in enumerate(self.dictionary.directions) if own.learned}

    @abstractmethod
    def positions(self, at_cut: np.ndarray, batch: np.ndarray) -> Positions:
        """From what the layer takes for some conformed samples."""

    def as_given(self, batch: np.ndarray) -> Any:
        """Some encoded samples, as a function of the user's expects them."""
        return batch

    def read(self, network: Network, batch: np.ndarray) -> tuple[Positions, np.ndarray]:
        """The vectors and the scores, from one run of the model."""
        at_cut, scores = network.tapped(batch)
        return self.positions(at_cut, batch), scores

    def measure(self, network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions, scores = self.read(network, batch)
        return self.dictionary.values(positions), scores

    def surveyed(
        self, extractor: FeatureExtractor, samples: Samples, rows: np.ndarray | None,
        workers: Workers, title: str | None = None,
    ) -> tuple[Positions, np.ndarray]:  # fmt: skip
        """The same for some rows of the user's samples. They must be few enough to hold."""
        count = len(samples if rows is None else rows)
        job = partial(_read, self, extractor)
        parts, scores = zip(
            *results(job, shards_of(samples, rows), workers, title, count), strict=True
        )
        return Positions.joined(parts), np.concatenate(scores)

    def having(self, dictionary: Dictionary) -> Self:
        return replace(self, dictionary=dictionary)

    def feature(self, index: int, activations: Activations) -> Feature:
        learned = self.learned.get(index)
        return Feature(f"concept {index}", alias=learned.name if learned else None)

    def named(self, names: Sequence[str], activations: Activations) -> dict[int, Feature]:
        return {at: self.feature(at, activations) for at in self.learned}


def _read(
    space: Concepts, extractor: FeatureExtractor, shard: Shard
) -> tuple[Positions, np.ndarray]:
    return space.read(extractor.network, extractor.batch(shard))
