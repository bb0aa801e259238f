"""Finding out how samples of each kind reach a model."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset, UnreadLabels
from rulelens.data.images.geometry import Geometry
from rulelens.data.labels import as_labels, label_text, name_classes, own_labels
from rulelens.data.reading import as_dataset
from rulelens.data.samples import Samples, as_samples, spread
from rulelens.data.tables.codebook import Codebook
from rulelens.data.texts.encodings import as_encodings
from rulelens.errors import OptionError, RulelensError
from rulelens.features.extractor import FeatureExtractor, Flat, Route
from rulelens.features.pixels.space import Pixels
from rulelens.modalities.image.opening import fitted_images, processed, processor_for
from rulelens.modalities.setup import Setup, backend_of, load_model
from rulelens.modalities.table.file_types import in_its_types
from rulelens.modalities.table.opening import require_unaltered, table_of
from rulelens.modalities.text.opening import open_texts
from rulelens.models.backend import INPUT
from rulelens.models.connecting import connect
from rulelens.models.cuts import cut_network
from rulelens.models.feeding import Fed
from rulelens.models.loading import is_network
from rulelens.models.network import NO_PROBABILITIES, Network, survey_batch
from rulelens.models.predictor import Predictor, Prepared
from rulelens.models.scaling import Scaling

# Samples on which the model's conventions are found and a cut is proved.
TRIAL_SAMPLES = 32
ROWS_AT_ONCE = 50_000
COLUMN_ADVICE = "Leave out any label or id column, with --label or --drop."


@dataclass(frozen=True)
class Connection:
    """A lens that is cut at the input, and the samples for it."""

    extractor: FeatureExtractor
    samples: Samples
    trial: np.ndarray
    """A few conformed samples."""
    given: Dataset
    """The labels and names that came with the samples."""
    class_names: Sequence[Any] | None

    @property
    def n_classes(self) -> int:
        return self.extractor.network.forward(self.trial[:2])[1].shape[1]

    def classes(self, labels: Any) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray | None]:
        """The classes' names, their own labels if any, and the true class of each sample."""
        labels = self.given.labels_or(labels)
        count = self.n_classes
        names, own = name_classes(count, self.class_names, labels), self.extractor.own_labels
        if labels is None:
            return names, own, None
        own = own or own_labels(labels, count, names)
        return names, own, as_labels(labels, len(self.samples), names, own)

    def check_classes(self, labels: Any) -> None:
        """Raise now what `classes` would, except over labels that are yet to be read.

        A loader's labels are read with its samples, so call `classes` after the pass over those.
        """
        unread = isinstance(self.given.labels, UnreadLabels)
        (replace(self, given=replace(self.given, labels=None)) if unread else self).classes(labels)

    def cut_at(self, cut: str | None) -> FeatureExtractor:
        route = self.extractor
        cut = cut or (INPUT if route.columns and not self.extractor.network.backend.steps else None)
        network = cut_network(self.extractor.network, self.trial, cut)
        route, backend = replace(route, wiring=network.wiring), network.backend
        if (
            isinstance(backend, Fed)
            and route.hidden
            and backend.by_token(network.wiring.cut, self.trial)
        ):
            width = self.trial.shape[1]
            route = replace(route, feed=replace(backend.feed, least=width, longest=width))
        if route.hidden:
            route = replace(route, view=None)
        elif route.words:
            raise OptionError(
                "Token ids are no quantities, so a text network cannot be cut at its input. Use "
                "trace."
            )
        return replace(self.extractor, route=route, attached=network)


def open_model(model: Any, inputs: Any, setup: Setup) -> Connection:
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    setup = setup.completed_by(model)
    dataset = as_dataset(inputs, setup.wanted_by(model))
    processor = processor_for(model, dataset.inputs, setup)
    if setup.scaling is None and isinstance(inputs, str | os.PathLike):
        setup = replace(setup, scaling=Scaling())
    reader = model if setup.transformer is None else setup.transformer
    return in_its_types(
        reader, dataset, partial(_opened, model, replace(setup, processor=processor))
    )


def _opened(model: Any, setup: Setup, dataset: Dataset) -> Connection:
    processor = setup.processor
    words, codebook, processing, inputs = None, None, None, dataset.inputs
    if not (setup.wanted.texts or processor is not None or as_encodings(inputs)):
        inputs, codebook = table_of(model, inputs, setup)
    backend, predictor = backend_of(model, codebook, setup)
    dataset.require_taken_whole(backend.other_inputs)
    scaling, table = setup.scaling, inputs
    if codebook:
        inputs = codebook.encode(table)
    elif processor is not None:
        inputs, processing, scaling = processed(model, inputs, processor, setup)
    elif hasattr(inputs, "shaped"):
        inputs, scaling = fitted_images(inputs, backend, setup), scaling or Scaling()
    else:
        inputs, words, backend = open_texts(model, backend, inputs, setup)
    feed = backend.feed if isinstance(backend, Fed) else None
    scaling = None if feed else scaling
    samples = as_samples(inputs)
    if predictor and not hasattr(model, "classes_"):
        _discover_classes(predictor, samples, codebook)

    trial = samples[spread(len(samples), TRIAL_SAMPLES)]
    # `look` names the first sample with a gap. Until then, the model is tried without gaps.
    trial = trial if codebook else np.nan_to_num(trial, posinf=0, neginf=0)
    if words:
        words.require_known(trial)
    try:
        network = connect(backend, trial, scaling, setup.output)
    except RulelensError as error:
        if codebook and is_network(model) and "shape" in str(error):
            raise type(error)(f"{error} {COLUMN_ADVICE}") from error
        raise
    if (
        isinstance(backend, Prepared)
        and codebook
        and not (setup.columns or codebook.columns.as_array)
    ):
        require_unaltered(backend, table, samples[:])
    if predictor and setup.threshold is not None and not predictor.gives_probabilities:
        raise OptionError(NO_PROBABILITIES)
    network = replace(network, wiring=replace(network.wiring, threshold=setup.threshold))
    geometry = None if words or codebook else _canvas(network, samples.shape[1:])
    view = Pixels.suiting(geometry) if geometry else Flat(network.wiring.n_features)
    own = tuple(map(label_text, (predictor or backend).classes))
    columns = codebook.columns if codebook else None
    route = Route(network.wiring, geometry, words, columns, view, own, feed, processing)
    extractor = FeatureExtractor(route, network, setup.tokenizer, codebook, setup.transformer, processor)
    names = setup.class_names if setup.class_names is not None else own or None
    return Connection(extractor, samples, extractor.conform(trial), replace(dataset, inputs=None), names)


def _discover_classes(predictor: Predictor, samples: Samples, codebook: Codebook | None) -> None:
    size = max(1, ROWS_AT_ONCE * 64 // math.prod(samples.shape[1:]))
    batches = (samples[start : start + size] for start in range(0, len(samples), size))
    predictor.discover_classes(map(codebook.decode, batches) if codebook else batches)


def _canvas(network: Network, given: tuple[int, ...]) -> Geometry | None:
    shape = network.wiring.input_shape
    layers = network.backend.layers(survey_batch(network)) if len(shape) > 1 else []
    # Rows of numbers that a convolution runs along are signals, and no image.
    along = (layer.role == "convolution" and len(layer.gives or ()) == 2 for layer in layers)
    if len(shape) == 2 and any(along):
        return None
    return Geometry.of(given if len(shape) == 1 else shape, layers)
