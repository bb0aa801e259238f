"""Choosing a network that fits the samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulelens.data.samples import as_samples
from rulelens.data.tables.columns import Columns, is_frame
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import DataError, OptionError
from rulelens.training.blueprint import Blueprint, InputSpec
from rulelens.training.inputs import channels_first, conformed
from rulelens.training.network import PHRASE_WIDTHS
from rulelens.training.recipe import SMALLEST_SIDE, Network, Recipe
from rulelens.training.vocabulary import Vectors, given_words, words_of

PAPER_SIDE, LARGEST_KEPT_SIDE = 28, 32
MEMBERS = {None: 1, "bagging": 25, "arcing": 3}
LEARNED_VECTOR_SIZE = 64

Prepared = tuple[InputSpec, Tensor, Vectors]
"""A description of the samples, the samples as a network takes them, and any word vectors."""


def choose_network(inputs: Any, vocabulary: Sequence[str] | None, recipe: Recipe) -> Network:
    """The network that was asked for, or else the papers' own for this kind of samples."""
    fitting: list[Network] = ["mlp", "dimlp"]
    kind = "rows of a table"
    if vocabulary is not None or as_texts(inputs):
        kind, fitting = "texts", ["text-cnn"]
    elif not is_frame(inputs) and len(as_samples(inputs).shape) > 2:
        kind, fitting = "images", ["image-cnn", *fitting]
    network = recipe.network or ("dimlp" if recipe.ensemble else fitting[0])
    if network not in fitting:
        raise OptionError(
            f"The samples are {kind}, which the {network} network does not take. "
            f"Choose {' or '.join(fitting)}."
        )
    recipe.require_fitting(network)
    return network


def gather(inputs: Any, vocabulary: Sequence[str] | None, recipe: Recipe) -> Prepared:
    if recipe.network == "text-cnn":
        return _texts(inputs, vocabulary, recipe)
    if is_frame(inputs):
        return _table(inputs, InputSpec(inputs.shape[1:], columns=Columns.of(inputs)))
    samples = as_samples(inputs)
    shape = tuple(samples.shape[1:])
    if len(shape) == 1:
        return _table(samples, InputSpec(shape))
    shape = channels_first(shape)
    resized = _working_size(shape[1:], recipe) if recipe.network == "image-cnn" else None
    spec = InputSpec(shape, resized, from_bytes=samples.dtype == np.uint8)
    return spec, conformed(samples, spec), {}


def design(
    spec: InputSpec, vectors: Vectors, class_names: tuple[str, ...], recipe: Recipe
) -> Blueprint:
    assert recipe.network
    hidden = {
        "text-cnn": (),
        "image-cnn": (256,),
        "mlp": (64, 32),
        # The papers make it as wide as the input, which is too few for a narrow table and slow
        # for an image.
        "dimlp": (min(max(spec.size, 16), 128),),
    }[recipe.network]
    learned = LEARNED_VECTOR_SIZE if spec.vocabulary else 0
    return Blueprint(
        recipe.network,
        class_names,
        spec,
        hidden=hidden if recipe.hidden is None else tuple(recipe.hidden),
        activation=recipe.activation or Blueprint.activation,
        members=recipe.members or MEMBERS[recipe.ensemble],
        stairs=recipe.stairs or Blueprint.stairs,
        vector_size=next(map(len, vectors.values()), learned),
    )


def _table(rows: Any, spec: InputSpec) -> Prepared:
    samples = conformed(rows, spec)
    coded = spec.categories
    gaps = torch.nonzero(samples.isnan().any(0))[:, 0].tolist()
    return replace(spec, gaps=tuple(at for at in gaps if at not in coded)), samples, {}


def _texts(inputs: Any, vocabulary: Sequence[str] | None, recipe: Recipe) -> Prepared:
    texts = as_texts(inputs)
    if vocabulary is None:
        words, vectors = words_of(texts or [], recipe.vectors)
    else:
        words, vectors = given_words(vocabulary, recipe.vectors)
    ids = words.encode(texts, None, None) if texts else as_samples(inputs)
    spec = InputSpec(tuple(ids.shape[1:]), vocabulary=words.vocabulary)
    if spec.size < max(PHRASE_WIDTHS):
        raise DataError(f"Rows of token ids need {max(PHRASE_WIDTHS)} columns. Pad them with 0.")
    return spec, conformed(ids, spec), vectors


def _working_size(given: tuple[int, ...], recipe: Recipe) -> tuple[int, int]:
    """Small images keep their size. Others get the papers' along their longer side."""
    longer = max(given)
    side = recipe.image_size or (
        longer if SMALLEST_SIDE <= longer <= LARGEST_KEPT_SIDE else PAPER_SIDE
    )
    height, width = (max(round(length * side / longer), SMALLEST_SIDE) for length in given)
    return height, width
