"""Connecting a model to an array, and finding out whether it holds signals, volumes or images."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import Samples, as_samples
from rulelens.data.tables.columns import as_frame, is_frame
from rulelens.errors import DataError, ModelError, OptionError, RulelensError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.measures.axes import Axes
from rulelens.features.measures.space import Readings
from rulelens.features.pixels.space import Pixels
from rulelens.modalities.array import Array
from rulelens.modalities.connecting import Opening, backend_of, connected, trial_of
from rulelens.modalities.grids.roles import (
    EXAMPLES,
    PLANE,
    channel_names,
    guessed_roles,
    is_long,
    is_told,
    parsed,
    told_axes,
)
from rulelens.modalities.grids.turning import (
    Order,
    Turned,
    answers_each,
    may_declare_steps,
    order_for,
    seem_steps_first,
)
from rulelens.modalities.image.modality import Image
from rulelens.modalities.image.opening import as_image
from rulelens.modalities.series.modality import Series
from rulelens.modalities.setup import Setup
from rulelens.modalities.volume.modality import Volume
from rulelens.models.backend import Backend
from rulelens.models.layout import arrange, layouts
from rulelens.models.loading import is_network
from rulelens.models.network import filled
from rulelens.runtime.channels import MOST_CHANNELS

IMAGES = (PLANE, ("channel", *PLANE), (*PLANE, "channel"))
STEPS_FIRST, MOST_STEPS = (1, 0, 2), 4096


def open_told(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening | None:
    """Samples of whose axes the user has spoken. Even the rows of a table are then signals."""
    return open_array(model, backend, inputs, setup) if is_told(setup) else None


def open_rows(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening | None:
    """A table whose rows are signals, for a network that takes none but those."""
    if not (is_network(model) and is_frame(inputs)) or setup.transformer or setup.columns:
        return None
    with suppress(RulelensError, TypeError, ValueError):
        rows = as_frame(inputs).to_numpy(np.float32)
        if not answers_each(backend_of(model, setup), np.nan_to_num(rows[:3])):
            found = open_array(model, backend_of(model, setup), rows, setup)
            return found if isinstance(found[0].modality, Series) else None
    return None


def open_array(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening:
    samples = as_samples(inputs)
    shape, axes = samples.shape[1:], _stated(samples.shape[1:], setup)
    extractor, order = _connected(model, backend, samples, setup)
    if order == STEPS_FIRST and axes is None and seem_steps_first(samples):
        raise _steps_first(samples.shape)
    pictures = samples.dtype == np.uint8 or setup.image_shape is not None
    if axes is None and (roles := guessed_roles(shape, extractor.network, setup, pictures)):
        axes = told_axes(shape, roles, setup)
    if axes is None:
        extractor = as_image(extractor, samples) if not order else extractor
        axes = _banded(extractor, setup)
    if axes is None and (order or is_told(setup)):
        raise OptionError(f"Say what the axes of samples of shape {shape} stand for, {EXAMPLES}.")
    if axes is None:
        return extractor, samples
    axes = axes.fitted_to(extractor.wiring.input_shape)
    if axes.roles in IMAGES and not (axes.names or order):
        height, width = axes.extent
        geometry = Geometry(height, width, axes.channels, axes.roles[-1] == "channel")
        return replace(extractor, modality=Image(geometry), space=Pixels.suiting(geometry)), samples
    kind = Series if axes.is_signal else Volume
    return replace(extractor, modality=kind(axes, order), space=Readings(axes.size, axes)), samples


def _stated(shape: tuple[int, ...], setup: Setup) -> Axes | None:
    if isinstance(known := setup.axes, Axes):  # As some rules have them.
        names = known.names if setup.channel_names is None else setup.channel_names
        rate = setup.sampling_rate or known.rate
        setup = replace(setup, channel_names=names if len(names) else None, sampling_rate=rate)
        return told_axes(shape, known.fitted_to(shape).roles, setup)
    return None if known is None else told_axes(shape, parsed(known), setup)


def _connected(
    model: Any, backend: Backend, samples: Samples, setup: Setup
) -> tuple[FeatureExtractor, Order]:
    """The samples are turned only for a network that takes no batch of them as they are."""
    fixed, failure = backend.batch_size, None
    try:
        extractor = connected(model, backend, samples, Array(), setup)
        # A batch of one signal without its channel axis passes for an unbatched signal.
        if backend.batch_size == fixed and not may_declare_steps(backend, samples.shape[1:]):
            return extractor, ()
    except (ModelError, DataError) as error:
        failure = error
    opened, order = partial(backend_of, model, setup), Order()
    if is_network(model):
        trial = np.asarray(trial_of(samples, Array())[:3])
        if scaling := setup.scaling:
            trial = scaling.for_model(scaling.own_units(trial))
        order = order_for(opened, trial)
        if (
            failure
            and not order
            and trial.ndim == 3
            and (is_told(setup) or is_long(trial.shape[1:], 2))
        ):
            _require_run(opened(), trial)
    if order:
        turned = Turned(opened(), order)
        turned.input_shape = samples.shape[1:]
        return connected(model, turned, samples, Array(), setup), order
    if failure and is_network(model) and len(samples.shape) == 3 and min(samples.shape[:2]) > 1:
        # A file that declares its steps runs only on as many.
        turned_back = np.asarray(samples[:MOST_STEPS])[:, :3].swapaxes(0, 1)
        if order_for(opened, turned_back) == STEPS_FIRST:
            raise _steps_first(samples.shape) from failure
    if failure:
        raise failure
    return extractor, ()


def _steps_first(shape: tuple[int, ...]) -> DataError:
    """A recurrent network runs with its samples and steps exchanged, and answers with nonsense."""
    return DataError(
        f"The network takes the steps first, and the array of shape {shape} seems to hold "
        f"{shape[0]:,} steps of {shape[1]:,} samples. Put the samples first, as x.swapaxes(0, 1) "
        "does. The network will still get them in its own order. If the samples are first "
        "already, give axes='time,channel'."
    )


def _require_run(backend: Backend, signals: np.ndarray) -> None:
    """With the model's words on the signals as they are, and not on them as grey images."""
    if any(answers_each(backend, arrange(signals, own)) for own in layouts(signals.shape[1:])):
        return
    try:
        backend.run(filled(signals, backend.batch_size or len(signals)))
    except ModelError as error:
        raise ModelError(
            f"{error} No other order of the axes runs either. Give the samples on the first axis, "
            "with the channels and the steps that the model was trained on."
        ) from error


def _banded(extractor: FeatureExtractor, setup: Setup) -> Axes | None:
    """The axes of an image whose channels are too many to be colours, or have names."""
    if not isinstance(image := extractor.modality, Image):
        return None
    geometry = image.geometry
    if geometry.channels <= MOST_CHANNELS and not is_told(setup):
        return None
    last, shape, count = geometry.channels_last, geometry.shape, len(channel_names(setup))
    if count != geometry.channels and count in (shape[0], shape[-1]):
        last = count == shape[-1]
    roles = (*PLANE, "band") if last else ("band", *PLANE)
    return told_axes(shape, roles, setup)
