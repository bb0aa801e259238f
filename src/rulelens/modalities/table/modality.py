"""A table's lens: with the values of new rows, and with only what a rule file may keep.

Values that the columns do not list travel with the lens that read them, and not in the explanation.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.reading import as_dataset
from rulelens.data.samples import Samples, as_array, as_samples, is_sparse
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Column, is_frame
from rulelens.data.tables.profiles import Profile
from rulelens.errors import DataError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor, Flat
from rulelens.models.predictor import Prepared
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet


def read(extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None = None) -> tuple[FeatureExtractor, Samples]:
    """The samples, and the lens through which the model gets their real values."""
    if extractor.codebook is None:
        return extractor, extractor.samples(inputs)
    codebook, matrix = extractor.codebook.read(as_dataset(inputs, extractor.wanted()).inputs, needed)
    return _with_codebook(extractor, codebook), as_samples(matrix)


def read_one(extractor: FeatureExtractor, sample: Any, needed: Collection[int] | None) -> tuple[FeatureExtractor, Samples]:
    """The same for a single sample, with or without a batch axis."""
    if extractor.codebook is None:
        return extractor, extractor.one(sample)
    extractor, samples = read(extractor, _as_table(sample), needed)
    if len(samples) != 1:
        raise DataError(f"This takes one sample, but got {len(samples):,}.")
    return extractor, samples


def same_model(one: FeatureExtractor, other: FeatureExtractor) -> bool:
    """Whether they are one explanation's, whatever values each has read."""
    return (
        one.extractor.wiring is other.extractor.wiring if one.codebook else one.attached is other.attached
    )


def withheld(rules: RuleSet, activations: Activations, usable: np.ndarray | None) -> tuple[RuleSet, FeatureExtractor]:
    """The rules and the lens as a rule file keeps them: with values only of the tested columns.

    Those that the model reads, the `usable` ones, get a profile to hold new data against.
    """
    extractor, route = activations.extractor, activations.extractor
    if route.columns is None:
        return rules, extractor
    tested = set(rules.tested if route.view else ())
    everything = range(len(route.columns.columns))
    used = tested.union(usable.tolist() if route.view and usable is not None else everything)
    matrix, distinct, kept = activations.samples[:], _distinct(activations), []
    for at, column in enumerate(route.columns.columns):
        profile = Profile.of(column, matrix[:, at], distinct) if at in used else None
        column = replace(column, profile=profile)
        kept.append(column if at in tested else column.withheld())
    columns = replace(route.columns, columns=tuple(kept))
    if route.view:
        bare = {at: Feature(own.name) for at, own in rules.features.items() if at not in tested}
        rules = replace(rules, features={**rules.features, **bare})
    extractor = replace(extractor, route=replace(route, columns=columns))
    return rules, _with_codebook(extractor, Codebook(columns))


def profiled(rules: RuleSet, activations: Activations) -> dict[int, Column]:
    """The tested columns of a plain matrix of numbers, which has no codebook to keep profiles."""
    route = activations.extractor
    if route.columns or not isinstance(route.view, Flat) or len(route.wiring.input_shape) > 1:
        return {}
    found, distinct = {}, _distinct(activations)
    for at in rules.tested:
        column = Column(rules.feature(at).name, "number")
        profile = Profile.of(column, activations.features[:, at], distinct)
        found[at] = replace(column, profile=profile)
    return found


def _distinct(activations: Activations) -> np.ndarray:
    return np.isin(np.arange(len(activations)), activations.firsts)


def _with_codebook(extractor: FeatureExtractor, codebook: Codebook) -> FeatureExtractor:
    network = extractor.model
    if codebook is not extractor.codebook and network and isinstance(network.backend, Prepared):
        backend = Prepared(network.backend.inner, codebook.decode, extractor.transformer)
        network = replace(network, backend=backend)
    return replace(extractor, codebook=codebook, attached=network)


def _as_table(sample: Any) -> Any:
    import pandas as pd

    if is_frame(sample) or isinstance(sample, str | os.PathLike):
        return sample
    if hasattr(sample, "keys") and not is_sparse(sample):
        return pd.DataFrame([dict(sample)])
    foreign = is_sparse(sample) or hasattr(sample, "detach")
    return np.atleast_2d(as_array(sample) if foreign else np.asarray(sample, object))
