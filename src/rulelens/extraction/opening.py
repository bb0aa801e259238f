"""Bringing a model and its samples together, and naming its classes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast, get_args

import numpy as np

from rulelens.data.dataset import Dataset, UnreadLabels
from rulelens.data.labels import as_labels, better_order, name_classes, own_labels
from rulelens.data.samples import Samples
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import OptionError, UnfitFeaturesError
from rulelens.extraction.request import AUTO, Request
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.connecting import trial_of
from rulelens.modalities.dispatch import open_samples
from rulelens.modalities.setup import Setup
from rulelens.models import loading
from rulelens.models.cuts import cut_network
from rulelens.models.feeding import Fed
from rulelens.models.network import Network
from rulelens.models.pipelines import unwrapped
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.files import FilePath
from rulelens.runtime.foreign import to_numpy
from rulelens.runtime.workers import ALONE, Workers
from rulelens.storage.model_folder import is_model_folder

Classes = tuple[tuple[str, ...], tuple[str, ...], np.ndarray | None]
"""The classes' names, their own labels if any, and the true class of each sample."""


@dataclass(frozen=True)
class Connection:
    """A model that is cut at its input, and the samples for it."""

    extractor: FeatureExtractor
    samples: Samples
    given: Dataset
    """The labels and names that came with the samples."""
    class_names: Sequence[Any] | None
    """Those that the user or the model has declared."""
    texts: Sequence[str] | None = None
    """The samples as they were written, if they came as strings."""
    max_calls: int | None = None

    @cached_property
    def trial(self) -> np.ndarray:
        return self.extractor.conform(trial_of(self.samples, self.extractor.modality))

    @property
    def n_classes(self) -> int:
        return self.extractor.network.forward(self.trial[:2])[1].shape[1]

    def classes(self, labels: Any, answers: Callable[[], np.ndarray] | None = None) -> Classes:
        """Given the model's `answers`, labels of unknown order take the one that fits those."""
        labels, count = self.extractor.wiring.truth(self.given.labels_or(labels)), self.n_classes
        names, declared = name_classes(count, self.class_names, labels), self.extractor.own_labels
        if labels is None:
            return names, declared, None
        own = declared or own_labels(labels, count, names)
        truth = as_labels(labels, len(self.samples), names, own)
        guessed = own and not declared and (self.class_names is None or own != names)
        if not (guessed and answers) or (order := better_order(answers(), truth, count)) is None:
            return names, own, truth
        fitted = tuple(own[at] for at in order)
        return fitted if self.class_names is None else names, fitted, np.argsort(order)[truth]

    def check_classes(self, labels: Any) -> None:
        """Raise now what `classes` would, except over a loader's labels, which are yet unread."""
        unread = isinstance(self.given.labels, UnreadLabels)
        (replace(self, given=replace(self.given, labels=None)) if unread else self).classes(labels)

    def searched(self, extractor: FeatureExtractor, labels: Any) -> tuple["Connection", Any]:
        """With the samples that this extractor reads, and any labels that were given for those."""
        samples, rows = extractor.modality.searched(self.samples)
        if rows is None:
            other = replace(self, extractor=extractor, samples=samples)
            return self if samples is self.samples else other, labels
        labels, names = self.given.labels_or(labels), self.given.names
        labels = None if labels is None else to_numpy(labels)[rows]
        given = replace(self.given, labels=labels, names=names and tuple(names[at] for at in rows))
        return replace(self, extractor=extractor, samples=samples[rows], given=given), None

    def network_cut_at(self, cut: str | None) -> Network:
        network = self.extractor.network
        return cut_network(network, self.trial, cut or self.extractor.modality.default_cut(network))

    def extractor_for(self, request: Request, workers: Workers = ALONE) -> FeatureExtractor:
        modality, kind, cut = self.extractor.modality, request.features, request.cut
        named = request.feature_names is not None
        if kind == AUTO and request.concepts:
            kind = "concepts"
        elif kind == AUTO:
            kind = "units" if cut or named else modality.plainest_features(self.extractor)
        if kind not in get_args(Features):
            listed = ", ".join(map(repr, get_args(Features)))
            raise OptionError(f"features must be {listed} or {AUTO!r}, not {kind!r}.")
        if request.concepts and kind != "concepts":
            raise OptionError("Your own concepts need features='concepts'.")
        if kind == "units":
            return self.cut_at(cut, named)
        if named:
            raise OptionError(f"The {kind} have names of their own. Leave out feature_names.")
        from rulelens.extraction.split import may_be_held_back  # `load` needs no numba.

        chosen = request.features != AUTO or bool(request.concepts)
        asked = FeatureRequest(
            cast(Features, kind), cut, request.concepts or {}, chosen, request.options.seed,
            workers, self.texts, self.max_calls, request.options.size,
            partial(may_be_held_back, seed=request.options.seed),
        )  # fmt: skip
        try:
            return modality.with_features(asked, self.extractor, self.samples)
        except UnfitFeaturesError:
            if chosen:
                raise
            return self.cut_at(cut)

    def cut_at(self, cut: str | None, named: bool = False) -> FeatureExtractor:
        """With the values at the cut as features."""
        network, modality = self.network_cut_at(cut), self.extractor.modality
        wiring, backend = network.wiring, network.backend
        extractor = replace(self.extractor, wiring=wiring, model=network)
        if not extractor.hidden:
            return replace(extractor, space=modality.input_features(extractor, self.samples, named))
        if isinstance(backend, Fed) and backend.by_token(wiring.cut, self.trial):
            width = self.trial.shape[1]
            extractor = replace(extractor, feed=replace(backend.feed, least=width, longest=width))
        return replace(extractor, space=modality.units(wiring.n_features))


def open_model(model: Any, inputs: Any, setup: Setup) -> Connection:
    model = as_model(model)
    setup = setup.completed_by(model)
    (extractor, samples), dataset = open_samples(model, inputs, setup)
    names = setup.class_names if setup.class_names is not None else extractor.own_labels or None
    names = target.class_names if (target := extractor.wiring.target) else names
    if setup.cache is not None and samples.dtype != object:
        raise OptionError("cache is for a function or a pipeline on strings. Leave it out.")
    texts = as_texts(dataset.inputs) if setup.wanted.texts else None
    given = replace(dataset, inputs=None)
    return Connection(extractor, samples, given, names, texts, setup.max_calls)


def as_model(given: Any) -> Any:
    """The model that a path, a name on the hub or a pipeline stands for."""
    return unwrapped(load_model(given) if isinstance(given, str | os.PathLike) else given)


@naming_extras()
def load_model(source: FilePath, *, trust: bool = False, weights: FilePath | None = None) -> Any:
    """Open a model file or folder, or build the network in `file.py:function` and load `weights`.

    A string such as "owner/name" that is no path is downloaded from the Hugging Face hub.
    Formats that can run code when they are loaded need `trust`.
    """
    if os.path.isdir(source) and weights is None and is_model_folder(source):  # noqa: PTH112
        from rulelens.training.folder import read_model_folder

        return read_model_folder(source)
    return loading.load_model(source, trust=trust, weights=weights)
