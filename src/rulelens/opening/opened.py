"""Finding out how samples of each kind reach a model."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.data.codebook import Codebook
from rulelens.data.dataset import Dataset, UnreadLabels
from rulelens.data.labels import as_labels, label_text, name_classes, own_labels
from rulelens.data.reading import as_dataset
from rulelens.data.samples import Samples, as_samples, spread
from rulelens.data.texts import Words, as_texts
from rulelens.errors import DataError, ModelError, OptionError, RulelensError
from rulelens.meaning.canvas import Canvas
from rulelens.meaning.pixels import Pixels
from rulelens.networks.backend import INPUT, Backend
from rulelens.networks.connecting import connect, survey_batch
from rulelens.networks.cuts import cut_network
from rulelens.networks.loading import is_network
from rulelens.networks.network import Network
from rulelens.networks.predictor import Predictor, Prepared
from rulelens.networks.scaling import Scaling
from rulelens.opening.models import Setup, backend_of, load_model
from rulelens.opening.tables import require_unaltered, table_of
from rulelens.viewing.lens import Flat, Lens, Route

# Samples on which the model's conventions are found and a cut is proved.
TRIAL_SAMPLES = 32
ROWS_AT_ONCE = 50_000
# A pooling network runs on photographs of any size, but was hardly trained on them.
MOST_UNASKED_VALUES = 2**21
COLUMN_ADVICE = "Leave out any label or id column, with --label or --drop."
SIZE_ADVICE = "Give the size that the model was trained on: image_shape, or --image-size."


@dataclass(frozen=True)
class Opened:
    """A lens that is cut at the input, and the samples for it."""

    lens: Lens
    samples: Samples
    trial: np.ndarray
    """A few conformed samples."""
    given: Dataset
    """The labels and names that came with the samples."""
    class_names: Sequence[Any] | None

    @property
    def n_classes(self) -> int:
        return self.lens.network.forward(self.trial[:2])[1].shape[1]

    def classes(self, labels: Any) -> tuple[tuple[str, ...], tuple[str, ...], np.ndarray | None]:
        """The classes' names, their own labels if any, and the true class of each sample."""
        labels = self.given.labels_or(labels)
        count = self.n_classes
        names, own = name_classes(count, self.class_names, labels), self.lens.route.own_labels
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

    def cut_at(self, cut: str | None) -> Lens:
        route = self.lens.route
        cut = cut or (INPUT if route.columns and not self.lens.network.backend.steps else None)
        network = cut_network(self.lens.network, self.trial, cut)
        route = replace(route, wiring=network.wiring)
        if route.hidden:
            route = replace(route, view=None)
        elif route.words:
            raise OptionError(
                "Token ids are no quantities, so a text network cannot be cut at its input. Use "
                "trace."
            )
        return replace(self.lens, route=route, attached=network)


def open_model(model: Any, inputs: Any, setup: Setup) -> Opened:
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    setup = setup.completed_by(model)
    dataset = as_dataset(inputs, setup.wanted_by(model))
    if setup.scaling is None and isinstance(inputs, str | os.PathLike):
        setup = replace(setup, scaling=Scaling())

    words, codebook, inputs = None, None, dataset.inputs
    if setup.wanted.texts:
        words = Words.of(setup.vocabulary, setup.tokenizer).padded_like(inputs, setup.pad_left)
    else:
        inputs, codebook = table_of(model, inputs, setup)
    backend, predictor = backend_of(model, codebook, setup)
    scaling, table = None if words else setup.scaling, inputs
    if codebook:
        inputs = codebook.encode(table)
    elif words and (texts := as_texts(inputs)):
        declared = (backend.input_shape or (None,))[0]
        inputs = words.encode(texts, setup.tokenizer, setup.text_length or declared)
    elif hasattr(inputs, "shaped"):
        inputs, scaling = _fitted_images(inputs, backend, setup), scaling or Scaling()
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
        raise OptionError(
            "threshold needs a model that gives probabilities, and this one gives classes."
        )
    network = replace(network, wiring=replace(network.wiring, threshold=setup.threshold))
    canvas = None if words or codebook else _canvas(network, samples.shape[1:])
    view = Pixels.suiting(canvas) if canvas else Flat(network.wiring.n_features)
    own = tuple(map(label_text, (predictor or backend).classes))
    route = Route(network.wiring, canvas, words, codebook.columns if codebook else None, view, own)
    lens = Lens(route, network, setup.tokenizer, codebook, setup.transformer)
    names = setup.class_names if setup.class_names is not None else own or None
    return Opened(lens, samples, lens.conform(trial), replace(dataset, inputs=None), names)


def _fitted_images(images: Any, backend: Backend, setup: Setup) -> Any:
    """Image files in the size and colours that the model takes."""
    shape, declared = list(images.sample_shape), backend.input_shape or ()
    if len(declared) == 3:
        sizes = declared if declared[0] in (1, 3) else (declared[2], *declared[:2])
        shape = [new or old for new, old in zip(sizes, shape, strict=True)]
    if given := tuple(setup.image_shape or ()):
        if len(given) not in (2, 3) or min(given) < 1 or given[:-2] not in ((), (1,), (3,)):
            raise OptionError(
                f"The image shape must be (height, width) or (1 or 3, height, width), not {given}."
            )
        shape[-len(given) :] = given
    if math.prod(shape) > MOST_UNASKED_VALUES and not given and len(declared) != 3:
        raise DataError(f"The images are {shape[2]} x {shape[1]}. {SIZE_ADVICE}")
    as_bytes = backend.takes_bytes or (
        setup.scaling is not None and setup.scaling.scale is not None
    )
    errors = []
    for channels in (shape[0], 4 - shape[0]):
        fitted = images.shaped(channels, *shape[1:], as_bytes)
        try:
            connect(backend, fitted[:2], setup.scaling, setup.output)
        except (ModelError, OptionError) as error:
            errors.append(error)
        else:
            return fitted
    raise ModelError(f"{errors[0]} {SIZE_ADVICE}") from errors[0]


def _discover_classes(predictor: Predictor, samples: Samples, codebook: Codebook | None) -> None:
    size = max(1, ROWS_AT_ONCE * 64 // math.prod(samples.shape[1:]))
    batches = (samples[start : start + size] for start in range(0, len(samples), size))
    predictor.discover_classes(map(codebook.decode, batches) if codebook else batches)


def _canvas(network: Network, given: tuple[int, ...]) -> Canvas | None:
    shape = network.wiring.input_shape
    if len(shape) == 2:
        # Rows of numbers that a convolution runs along are signals, and no image.
        layers = network.backend.layers(survey_batch(network))
        if any(layer.role == "convolution" and len(layer.gives or ()) == 2 for layer in layers):
            return None
    return Canvas.of(given if len(shape) == 1 else shape)
