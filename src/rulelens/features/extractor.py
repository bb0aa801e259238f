"""The way from a user's samples to the features that rules test."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rulelens.data.reading import Wanted
from rulelens.data.samples import Samples
from rulelens.errors import DataError, ModelError
from rulelens.features.shards import Shard
from rulelens.features.space import FeatureSpace
from rulelens.models.backend import INPUT
from rulelens.models.feeding import Feed
from rulelens.models.network import Network, Wiring

if TYPE_CHECKING:
    from rulelens.modalities.base import Modality

Finding = TypeVar("Finding")


class Remembering:
    def remembered(self, kind: type[Finding], find: Callable[[], Finding]) -> Finding:
        """Something that takes runs of the model to find out, found once."""
        findings = vars(self).setdefault("_findings", {})
        if kind not in findings:
            findings[kind] = find()
        return findings[kind]


@dataclass(frozen=True)
class FeatureExtractor(Remembering):
    """A kind of data, a model with its cut, and a kind of feature. Files keep all but the model."""

    modality: "Modality"
    wiring: Wiring
    space: FeatureSpace
    own_labels: tuple[str, ...] = ()
    """What the model or its training labels call the classes, if not by their indices."""
    feed: Feed | None = None
    """For token ids. Without one they go into the model as they are, and alone."""
    model: Network | None = field(default=None, compare=False)

    @property
    def network(self) -> Network:
        if self.model is None:
            raise ModelError(
                "This needs the model, but the rules were loaded without it. "
                "Pass it to rulelens.load, or give --model."
            )
        return self.model

    @property
    def hidden(self) -> bool:
        """Whether the network is cut at a hidden layer, whatever the rules test."""
        return self.wiring.cut != INPUT

    @property
    def n_features(self) -> int:
        return self.space.n_features

    def wanted(self, label: str | None = None) -> Wanted:
        """What to take from a data file that is to be scored."""
        return replace(self.modality.wanted, label=label, part="test")

    def read(
        self, inputs: Any, needed: Collection[int] | None = None
    ) -> tuple["FeatureExtractor", Samples]:
        """The samples, and the extractor through which the model gets their real values.

        If only some features are `needed`, the samples may lack whatever the others rest on.
        """
        dataset = self.modality.dataset(inputs)
        dataset.require_taken_whole(self.model.backend.other_inputs if self.model else {})
        extractor, encoded = self.modality.encode(self, dataset.inputs, needed)
        return extractor, self.modality.samples(encoded)

    def read_one(
        self, sample: Any, needed: Collection[int] | None = None
    ) -> tuple["FeatureExtractor", Samples]:
        """The same for a single sample, with or without a batch axis."""
        extractor, samples = self.read(self.modality.as_batch(sample, self.wiring), needed)
        if len(samples) != 1:
            raise DataError(f"This takes one sample, but got {len(samples):,}.")
        return extractor, samples

    def conform(self, batch: np.ndarray) -> np.ndarray:
        """The batch in the model's layout, and in the units that rules on the input test."""
        return self.modality.conform(batch, self)

    def batch(self, shard: Shard) -> np.ndarray:
        batch = self.conform(shard.samples[:])
        if not self.modality.has_gaps and (at := _first_not_finite(batch)) is not None:
            raise DataError(
                f"Sample {shard.rows[at]} holds NaN or infinity. Fill the gaps as in "
                "training, or pass a DataFrame and a model that accepts them."
            )
        return batch

    def compute(self, shard: Shard, ask_model: bool = True) -> tuple[np.ndarray, ...]:
        """The features, the scores, the values at a hidden cut, and a checksum of each sample."""
        batch = self.batch(shard)
        hidden = scores = np.empty((len(batch), 0))
        if ask_model:
            at_cut, scores = self.space.measure(self.network, batch)
            # A score of minus infinity is a probability of zero, and fine.
            _require_numbers(scores.max(1), shard.rows)
            if self.hidden:
                _require_numbers(hidden := at_cut, shard.rows)
        features = self.space.of(batch) if self.space.on_input else hidden
        return features, scores, hidden, self.checksums(batch)

    def checksums(self, batch: np.ndarray) -> np.ndarray:
        return _checksums(self.modality.stable(batch, self.wiring))

    def witnesses(self, whole_inputs: bool) -> np.ndarray:
        """Synthetic samples on which a model shows who it is."""
        return self.modality.witnesses(self.wiring.input_shape, whole_inputs)


def _checksums(batch: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(batch.reshape(len(batch), -1), np.float32)
    return np.array([zlib.crc32(row) for row in rows], np.uint64)


def _require_numbers(values: np.ndarray, rows: np.ndarray) -> None:
    if (at := _first_not_finite(values)) is not None:
        raise ModelError(
            f"The model gives NaN or infinity for sample {rows[at]}. Check its weights, "
            "and that the inputs are scaled and their gaps filled as they were in training."
        )


def _first_not_finite(values: np.ndarray) -> int | None:
    finite = np.isfinite(values)
    return None if finite.all() else int(finite.reshape(len(values), -1).all(1).argmin())
