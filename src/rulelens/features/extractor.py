"""The way from a user's samples to the features that rules test."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.images.processing import Processed, Processing, as_images
from rulelens.data.reading import Wanted, as_dataset
from rulelens.data.samples import Samples, as_array, as_samples
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns, is_frame, spellings
from rulelens.data.texts.encodings import as_encodings
from rulelens.data.texts.vocabulary import Vocabulary, as_texts
from rulelens.errors import DataError, ModelError
from rulelens.extraction.seen import Marks
from rulelens.features.phrases.lists import PhraseLists
from rulelens.features.pixels.space import Pixels
from rulelens.features.shards import Shard, results, shards_of
from rulelens.models.backend import INPUT
from rulelens.models.feeding import Feed
from rulelens.models.layout import layouts
from rulelens.models.network import Network, Wiring, as_matrix
from rulelens.models.scaling import Scaling
from rulelens.models.token_ids import ids_for
from rulelens.runtime.limits import require_memory
from rulelens.runtime.workers import ALONE, Workers


@dataclass(frozen=True)
class Flat:
    """The values of an input that is neither an image nor a text."""

    n_features: int

    def of(self, batch: np.ndarray) -> np.ndarray:
        return as_matrix(batch)


@dataclass(frozen=True)
class Route:
    """The part of a lens that a rule file keeps."""

    wiring: Wiring
    geometry: Geometry | None = None
    words: Vocabulary | None = None
    columns: Columns | None = None
    view: Pixels | PhraseLists | Flat | None = None
    """Takes the features from the input. Without one, they are those at the cut."""
    own_labels: tuple[str, ...] = ()
    """What the model or its training labels call the classes, if not by their indices."""
    feed: Feed | None = None
    """For token ids. Without one they go into the model as they are, and alone."""
    processing: Processing | None = None

    def __post_init__(self) -> None:
        size = math.prod(self.wiring.input_shape)
        sizes = [
            self.geometry.size if self.geometry else size,
            len(self.columns.columns) if self.columns else size,
            self.view.n_features if isinstance(self.view, Flat) else size,
        ]
        if set(sizes) != {size} or (
            isinstance(self.view, Pixels) and self.view.geometry != self.geometry
        ):
            raise ValueError("the description of the input does not fit its shape")

    @property
    def hidden(self) -> bool:
        """Whether the network is cut at a hidden layer, whatever the rules test."""
        return self.wiring.cut != INPUT

    @property
    def n_features(self) -> int:
        return (self.view or self.wiring).n_features

    def wanted(self, label: str | None = None) -> Wanted:
        """What to take from a data file that is to be scored."""
        return Wanted(
            label,
            "test",
            texts=self.words is not None,
            categories=spellings(self.columns),
            columns=self.columns,
        )


@dataclass(frozen=True)
class Sight:
    """What a lens shows of some samples. There are no scores unless the network was asked."""

    features: np.ndarray
    scores: np.ndarray
    marks: Marks
    hidden: np.ndarray
    """The features at a hidden cut. Those of traced rules are others."""

    @property
    def classes(self) -> np.ndarray:
        return self.scores.argmax(1)


@dataclass(frozen=True)
class FeatureExtractor:
    route: Route
    attached: Network | None = None
    tokenizer: Any = None
    codebook: Codebook | None = None
    transformer: Any = None
    processor: Any = None

    @cached_property
    def image_processor(self) -> Any:
        assert self.extractor.processing
        return self.extractor.processing.rebuilt() if self.processor is None else self.processor

    @property
    def network(self) -> Network:
        if self.attached is None:
            raise ModelError(
                "This needs the model, but the rules were loaded without it. "
                "Pass it to rulelens.load, or give --model."
            )
        return self.attached

    def samples(self, inputs: Any) -> Samples:
        route = self.extractor
        if route.words and isinstance(inputs, str) and not os.path.exists(inputs) and " " in inputs:  # noqa: PTH110
            raise DataError("A single string is taken for a path. Pass texts in a list.")
        dataset = as_dataset(inputs, route.wanted())
        backend = self.attached.backend if self.attached else None
        dataset.require_taken_whole(backend.other_inputs if backend else {})
        inputs, shape = dataset.inputs, route.wiring.input_shape
        if self.codebook:
            inputs = self.codebook.encode(inputs)
        elif route.words and (raw := as_texts(inputs)):
            texts = route.words.encodings(raw, self.tokenizer)
            inputs = ids_for(texts, route.words, route.feed, shape[0], backend)
        elif encoded := as_encodings(inputs):
            inputs = ids_for(encoded, route.words, route.feed, shape[0], backend)
        elif route.processing:
            inputs = self._processed(as_images(inputs), route.processing)
        elif route.geometry and hasattr(inputs, "shaped"):
            geometry, scaling = route.geometry, route.wiring.scaling
            as_bytes = scaling is not None and scaling.scale is not None
            inputs = inputs.shaped(geometry.channels, geometry.height, geometry.width, as_bytes)
        return as_samples(inputs)

    def one(self, sample: Any) -> Samples:
        """A single sample, with or without a batch axis, as a batch."""
        samples = self.samples(self._batch_of(sample))
        if len(samples) != 1:
            raise DataError(f"This takes one sample, but got {len(samples):,}.")
        return samples

    def conform(self, batch: np.ndarray) -> np.ndarray:
        # Phrase lists and a pooling network take texts of any length.
        batch = batch if self.extractor.words else self.extractor.wiring.conform(batch)
        wanted = self.extractor.wiring.input_shape
        if self.extractor.words:
            self.extractor.words.require_known(batch)
        elif self.extractor.view and batch.shape[1:] != wanted:
            raise DataError(
                f"The samples have shape {batch.shape[1:]}, but the rules test {wanted}."
            )
        return batch

    def batches(self, samples: Samples) -> Iterator[np.ndarray]:
        return map(self._read, shards_of(samples))

    def see(self, shard: Shard, ask_network: bool = True) -> Sight:
        batch, route, rows = self._read(shard), self.extractor, shard.rows
        hidden = scores = np.empty((len(batch), 0))
        if ask_network:
            at_cut, scores = self.network.forward(batch)
            # A score of minus infinity is a probability of zero, and fine.
            _require_numbers(scores.max(1), rows)
            if route.hidden:
                _require_numbers(hidden := at_cut, rows)
        marks = Marks.of(self._stable(batch))
        return Sight(route.view.of(batch) if route.view else hidden, scores, marks, hidden)

    def look(
        self, samples: Samples, ask_network: bool = True, workers: Workers = ALONE,
        rows: np.ndarray | None = None,
    ) -> Sight:  # fmt: skip
        """The sight of all the samples, or of some rows."""
        route, count = self.extractor, len(samples if rows is None else rows)
        ask_network = ask_network or not route.view
        width = route.n_features + route.wiring.n_features * bool(route.hidden and route.view)
        require_memory(4 * count * width, f"{count:,} samples of {width:,} features")
        viewed, hidden, scores, marks = _Matrix(count), _Matrix(count), _Matrix(count), []
        job, title = partial(self.see, ask_network=ask_network), "Running the network"
        shards = shards_of(samples, rows)
        for sight in results(job, shards, workers, title if ask_network else None, count):
            if route.view:
                viewed.add(sight.features)
            hidden.add(sight.hidden)
            scores.add(sight.scores)
            marks.append(sight.marks)
        features = (viewed if route.view else hidden).values
        return Sight(features, scores.values, Marks.joined(marks), hidden.values)

    def _processed(self, images: Any, processing: Processing) -> Any:
        shape, scaling = self.extractor.wiring.input_shape, self.extractor.wiring.scaling or Scaling()
        white = processing.white_of(images, shape, alike=scaling == Scaling())
        if white is None and processing.prepared:
            return images
        return Processed(
            images, processing, self.image_processor, white, shape, scaling.mean, scaling.std
        )

    def _stable(self, batch: np.ndarray) -> np.ndarray:
        """In a form that does not depend on the other samples, as the width of texts does."""
        route, width = self.extractor, self.extractor.wiring.input_shape[0]
        if route.words:
            return batch[:, -width:] if route.words.pad_left else batch[:, :width]
        return route.columns.stable(batch) if route.columns else batch

    def _read(self, shard: Shard) -> np.ndarray:
        batch = self.conform(shard.samples[:])
        if not self.extractor.columns and (at := _first_not_finite(batch)) is not None:
            raise DataError(
                f"Sample {shard.rows[at]} holds NaN or infinity. Fill the gaps as in "
                "training, or pass a DataFrame and a model that accepts them."
            )
        return batch

    def _batch_of(self, sample: Any) -> Any:
        if self.extractor.words and (isinstance(sample, str) or as_texts(sample)):
            return [sample] if isinstance(sample, str) else sample
        if is_frame(sample) or isinstance(sample, str | os.PathLike) or hasattr(sample, "shaped"):
            return sample
        if as_encodings(sample):
            return sample
        if self.extractor.processing:
            batch = isinstance(sample, list | Mapping) or len(getattr(sample, "shape", ())) == 4
            return sample if batch else [sample]
        array = as_array(sample)
        shape = self.extractor.wiring.input_shape
        alone = array.ndim <= len(shape) or (len(array) > 1 and shape in layouts(array.shape))
        return array[None] if alone else array


class _Matrix:
    """Filled a batch at a time, so that nothing is held twice."""

    def __init__(self, count: int) -> None:
        self.values = np.empty((count, 0))
        self.filled = 0

    def add(self, rows: np.ndarray) -> None:
        if not self.filled:
            self.values = np.empty((len(self.values), rows.shape[1]), rows.dtype)
        self.values[self.filled : self.filled + len(rows)] = rows
        self.filled += len(rows)


def _require_numbers(values: np.ndarray, rows: np.ndarray) -> None:
    if (at := _first_not_finite(values)) is not None:
        raise ModelError(
            f"The network gives NaN or infinity for sample {rows[at]}. Check its weights, "
            "and that the inputs are scaled and their gaps filled as they were in training."
        )


def _first_not_finite(values: np.ndarray) -> int | None:
    finite = np.isfinite(values)
    return None if finite.all() else int(finite.reshape(len(values), -1).all(1).argmin())
