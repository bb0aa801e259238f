"""The steps of reaching a model that are the same for every kind of data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from rulelens.data.labels import label_text
from rulelens.data.samples import Samples, spread
from rulelens.errors import OptionError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.features.values import Values
from rulelens.modalities.base import Modality
from rulelens.modalities.setup import Setup
from rulelens.models.backend import Backend
from rulelens.models.bands import Bands
from rulelens.models.connecting import connect
from rulelens.models.feeding import Fed
from rulelens.models.huggingface import with_head_last
from rulelens.models.layout import Shape, arrange, layouts
from rulelens.models.loading import is_network, open_backend
from rulelens.models.memory import ACTIVE
from rulelens.models.network import NO_PROBABILITIES, Wiring
from rulelens.models.predictor import Measurer, Predictor, Prepared
from rulelens.models.readings import Question, read_answers

# Samples on which the model's conventions are found and a cut is proved.
TRIAL_SAMPLES = 32
VALUES_AT_ONCE = 3_200_000
# Bands are fitted to the outputs of so many samples. Large ones are slow to run, and get the least.
FEWEST_MEASURED, MOST_MEASURED, MEASURED_VALUES = 256, 10_000, 2**21

Opening = tuple[FeatureExtractor, Samples]
"""An extractor that is cut at the input, and the samples for it."""


def backend_of(model: Any, setup: Setup) -> Backend:
    if is_network(model):
        backend = open_backend(with_head_last(model), setup.device)
    elif setup.bands is not None or isinstance(setup.target, Bands):
        backend = Measurer(model, setup.output)
    else:
        backend = Predictor(model, setup.class_names, setup.threshold is not None, setup.output)
    backend.memory = ACTIVE.get()
    return backend


def trial_of(samples: Samples, modality: Modality) -> np.ndarray:
    trial = samples[spread(len(samples), TRIAL_SAMPLES)]
    # The full pass names the first sample with a gap. Until then, the model is tried without gaps.
    return trial if modality.has_gaps else np.nan_to_num(trial, posinf=0, neginf=0)


def as_given(batch: np.ndarray, backend: Backend, setup: Setup) -> np.ndarray:
    """A batch as a plain predictor will get it: in the layout and on the scale that it was told."""
    if (shape := backend.input_shape) in layouts(batch.shape[1:]):
        batch = arrange(batch, cast(Shape, shape))
    return setup.scaling.for_model(setup.scaling.own_units(batch)) if setup.scaling else batch


def connected(
    model: Any, backend: Backend, samples: Samples, modality: Modality, setup: Setup
) -> FeatureExtractor:
    """With the input's plain values as features. The backend takes the samples as they are."""
    inner, decode = backend, None
    while isinstance(inner, Prepared | Fed):
        inner, decode = inner.inner, getattr(inner, "decode", None)
    if isinstance(inner, Predictor) and not hasattr(model, "classes_"):
        size = max(1, VALUES_AT_ONCE // math.prod(samples.shape[1:]))
        batches = (samples[start : start + size] for start in range(0, len(samples), size))
        inner.discover_classes(
            map(decode or partial(as_given, backend=inner, setup=setup), batches)
        )
    trial = trial_of(samples, modality)
    network = connect(backend, trial, setup.scaling, setup.output)
    names = inner.classes, setup.label_names
    question = Question(
        setup.output, setup.bands, setup.threshold, setup.class_names, names, setup.target
    )  # fmt: skip
    more = partial(_measured_batches, samples, network.wiring)
    wiring = read_answers(network, network.wiring.conform(trial), question, more)
    labels_only = isinstance(inner, Predictor) and not inner.gives_probabilities
    if labels_only and setup.threshold is not None:
        raise OptionError(NO_PROBABILITIES)
    own = () if wiring.target else tuple(map(label_text, inner.classes))
    feed = getattr(backend, "feed", None)
    space = Values(wiring.n_features)
    return FeatureExtractor(modality, wiring, space, own, feed, replace(network, wiring=wiring))


def _measured_batches(samples: Samples, wiring: Wiring) -> Iterator[np.ndarray]:
    count = np.clip(MEASURED_VALUES // math.prod(samples.shape[1:]), FEWEST_MEASURED, MOST_MEASURED)
    # At random, since evenly spaced rows may fall in step with an order of the data.
    rows = np.random.default_rng(0).choice(len(samples), min(count, len(samples)), replace=False)
    return (wiring.conform(shard.samples[:]) for shard in shards_of(samples, np.sort(rows)))
