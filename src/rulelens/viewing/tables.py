"""A table's lens: with the values of new rows, and with only what a rule file may keep.

Values that the columns do not list travel with the lens that read them, and not in the explanation.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.codebook import Codebook
from rulelens.data.columns import Column, is_frame
from rulelens.data.profiles import Profile
from rulelens.data.reading import as_dataset
from rulelens.data.samples import Samples, as_array, as_samples, is_sparse
from rulelens.errors import DataError
from rulelens.networks.predictor import Prepared
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.viewing.lens import Flat, Lens
from rulelens.viewing.pool import Pool


def read(lens: Lens, inputs: Any, needed: Collection[int] | None = None) -> tuple[Lens, Samples]:
    """The samples, and the lens through which the model gets their real values."""
    if lens.codebook is None:
        return lens, lens.samples(inputs)
    codebook, matrix = lens.codebook.read(as_dataset(inputs, lens.route.wanted()).inputs, needed)
    return _with_codebook(lens, codebook), as_samples(matrix)


def read_one(lens: Lens, sample: Any, needed: Collection[int] | None) -> tuple[Lens, Samples]:
    """The same for a single sample, with or without a batch axis."""
    if lens.codebook is None:
        return lens, lens.one(sample)
    lens, samples = read(lens, _as_table(sample), needed)
    if len(samples) != 1:
        raise DataError(f"This takes one sample, but got {len(samples):,}.")
    return lens, samples


def same_model(one: Lens, other: Lens) -> bool:
    """Whether they are one explanation's, whatever values each has read."""
    return (
        one.route.wiring is other.route.wiring if one.codebook else one.attached is other.attached
    )


def withheld(rules: RuleSet, pool: Pool, usable: np.ndarray | None) -> tuple[RuleSet, Lens]:
    """The rules and the lens as a rule file keeps them: with values only of the tested columns.

    Those that the model reads, the `usable` ones, get a profile to hold new data against.
    """
    lens, route = pool.lens, pool.lens.route
    if route.columns is None:
        return rules, lens
    tested = set(rules.tested if route.view else ())
    everything = range(len(route.columns.columns))
    used = tested.union(usable.tolist() if route.view and usable is not None else everything)
    matrix, distinct, kept = pool.samples[:], _distinct(pool), []
    for at, column in enumerate(route.columns.columns):
        profile = Profile.of(column, matrix[:, at], distinct) if at in used else None
        column = replace(column, profile=profile)
        kept.append(column if at in tested else column.withheld())
    columns = replace(route.columns, columns=tuple(kept))
    if route.view:
        bare = {at: Feature(own.name) for at, own in rules.features.items() if at not in tested}
        rules = replace(rules, features={**rules.features, **bare})
    lens = replace(lens, route=replace(route, columns=columns))
    return rules, _with_codebook(lens, Codebook(columns))


def profiled(rules: RuleSet, pool: Pool) -> dict[int, Column]:
    """The tested columns of a plain matrix of numbers, which has no codebook to keep profiles."""
    route = pool.lens.route
    if route.columns or not isinstance(route.view, Flat) or len(route.wiring.input_shape) > 1:
        return {}
    found, distinct = {}, _distinct(pool)
    for at in rules.tested:
        column = Column(rules.feature(at).name, "number")
        profile = Profile.of(column, pool.sight.features[:, at], distinct)
        found[at] = replace(column, profile=profile)
    return found


def _distinct(pool: Pool) -> np.ndarray:
    return np.isin(np.arange(len(pool)), pool.sight.marks.firsts)


def _with_codebook(lens: Lens, codebook: Codebook) -> Lens:
    network = lens.attached
    if codebook is not lens.codebook and network and isinstance(network.backend, Prepared):
        backend = Prepared(network.backend.inner, codebook.decode, lens.transformer)
        network = replace(network, backend=backend)
    return replace(lens, codebook=codebook, attached=network)


def _as_table(sample: Any) -> Any:
    import pandas as pd

    if is_frame(sample) or isinstance(sample, str | os.PathLike):
        return sample
    if hasattr(sample, "keys") and not is_sparse(sample):
        return pd.DataFrame([dict(sample)])
    foreign = is_sparse(sample) or hasattr(sample, "detach")
    return np.atleast_2d(as_array(sample) if foreign else np.asarray(sample, object))
