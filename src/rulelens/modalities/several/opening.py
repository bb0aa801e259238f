"""Reading each input by itself, and finding out how the model takes them together."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.reading import as_dataset
from rulelens.data.samples import Samples, as_array, is_lazy
from rulelens.data.several import are_several, joined
from rulelens.data.tables.columns import is_frame
from rulelens.data.texts.strings import as_column, is_prose
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import ModelError, OptionError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.modalities.connecting import Opening, connected, trial_of
from rulelens.modalities.setup import Setup
from rulelens.modalities.several.modality import Several, about
from rulelens.modalities.several.packing import OF_THE_MODEL, Input, Packed, setup_for, undecided
from rulelens.modalities.several.space import Joined
from rulelens.modalities.several.tables import with_words
from rulelens.models.backend import Backend
from rulelens.models.bundle import Convention
from rulelens.models.loading import is_network
from rulelens.models.network import filled

Opener = Callable[[Any, Any, Setup], tuple[Opening, Dataset]]
"""Opens a model with one input."""


def open_several(
    open_one: Opener, model: Any, backend: Backend, inputs: Any, setup: Setup
) -> Opening | None:
    if not are_several(inputs):
        return None
    given = joined(
        inputs, lambda _, part: as_dataset(part, replace(setup.wanted, codes=True))
    ).inputs
    _require_known_inputs(setup, list(given.parts))
    # Rows of numbers are a table's, unless nothing else could be the signal that the user means.
    told = any(not isinstance(own, dict | None) for own in (setup.axes, setup.sampling_rate))
    signals = told and all(np.ndim(part) <= 2 for part in given.parts.values() if not is_lazy(part))
    found = []
    for place, (name, part) in enumerate(given.parts.items()):
        with about(name):
            found.append(_opened(open_one, name, place, part, setup, signals))
    own, spaces, parts = zip(*sorted(found, key=lambda one: not one[0].is_table), strict=True)
    samples = Packed(own, parts)
    convention = _convention(backend, samples, _conventions(model, given.named))
    whole = Setup(**{option: getattr(setup, option) for option in OF_THE_MODEL})

    def reaching(samples: Packed) -> FeatureExtractor:
        modality = Several(tuple(samples.inputs), convention)
        extractor = connected(model, modality.adapted(backend, whole), samples, modality, whole)
        # A table's features are its columns, to which words may have been added.
        each = zip(modality.inputs, spaces, strict=True)
        features = (getattr(one.modality, "features", space) for one, space in each)
        return replace(extractor, space=Joined(tuple(features), modality.inputs))

    extractor = reaching(samples)
    if setup.columns or (worded := with_words(extractor, samples)) is samples:
        return extractor, samples
    return reaching(worded), worded


def _opened(
    open_one: Opener, name: str, place: int, part: Any, setup: Setup, signals: bool
) -> tuple[Input, FeatureSpace, Samples]:
    if not is_frame(part) and (texts := as_texts(part)):
        own = setup_for(setup, name, place, is_table=True, texts=True)
        if is_prose(texts) or isinstance(part, list) or (own.columns and own.columns.sources):
            return _opened_texts(open_one, name, place, part, texts, own)
    if not is_frame(part) and not hasattr(part, "dtype"):
        part = as_array(part)
    if flat := len(part.shape) == 1:
        part = as_array(part)[:, None]
    is_table = is_frame(part) or (len(part.shape) == 2 and not (signals and part.shape[1] > 1))
    setup = setup_for(setup, name, place, is_table)
    if is_table and not is_frame(part):
        names = [f"{name} {at}" for at in range(part.shape[1])]
        setup = replace(setup, feature_names=names if names[1:] else [name])
    (extractor, samples), _ = open_one(undecided, part, setup)
    wiring, dtype = extractor.wiring, extractor.conform(samples[:1]).dtype.name
    return Input(name, place, extractor.modality, wiring, dtype, flat), extractor.space, samples


def _opened_texts(
    open_one: Opener, name: str, place: int, part: Any, texts: list[str], setup: Setup
) -> tuple[Input, FeatureSpace, Samples]:
    plain = Setup(feature_names=[name], columns=setup.columns)
    (extractor, samples), _ = open_one(undecided, as_column(texts), plain)
    table = extractor.modality.equipped(None, setup)
    held: Any = "series" if hasattr(part, "iloc") else "array" if hasattr(part, "ndim") else "list"
    own = Input(name, place, table, extractor.wiring, samples.dtype.name, flat=True, texts=held)
    return own, extractor.space, samples


def _require_known_inputs(setup: Setup, names: list[str]) -> None:
    if setup.feature_names is not None:
        raise OptionError("With several inputs, name a table's columns by passing a DataFrame.")
    if setup.tokenizer is not None or setup.vocabulary is not None:
        raise OptionError(
            "With several inputs, pass texts as strings, and leave out tokenizer and vocabulary. "
            "For a network, give the function from a list of texts to its token ids, as in "
            f"transformer={{{names[0]!r}: encode}}."
        )
    for option in (field.name for field in fields(setup) if field.name not in OF_THE_MODEL):
        keys = value if isinstance(value := getattr(setup, option), dict) else ()
        if unknown := [key for key in keys if key not in (*names, *range(len(names)))]:
            raise OptionError(
                f"{option} speaks of the input {unknown[0]!r}, but there are only "
                f"{', '.join(map(repr, names))}, which are also numbered from 0."
            )


def _conventions(model: Any, named: bool) -> Iterator[Convention]:
    for floats in (False, True)[: 1 + is_network(model)]:
        yield from (Convention(named, whole, floats) for whole in (False, True))


def _convention(backend: Backend, samples: Packed, conventions: Iterator[Convention]) -> Convention:
    """The first way of handing over the inputs that the model takes."""
    errors = []
    for convention in conventions:
        modality = Several(tuple(samples.inputs), convention)
        trial = filled(np.asarray(trial_of(samples, modality)), backend.batch_size or 2)
        adapted = modality.adapted(backend, Setup())
        try:
            backend.try_on(adapted.prepare(trial))  # type: ignore[attr-defined]
        except ModelError as error:
            errors.append(error)
        else:
            return convention
    # A wrong number of arguments says less than what went wrong once the model had them.
    cause = next((own for own in errors if "argument" not in str(own)), errors[0])
    raise ModelError(
        f"{str(cause).rstrip('.')}. Give each input in the shape and type that the model takes: "
        "as a tuple in the order of its arguments, or as a dict with their names. Labels go in "
        "labels."
    ) from cause
