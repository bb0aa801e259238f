"""Choosing a network that fits the samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rulelens.data.samples import as_samples
from rulelens.data.tables.columns import Columns, is_frame
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import DataError, OptionError
from rulelens.training.blueprint import Blueprint, Intake
from rulelens.training.intake import channels_first, conformed
from rulelens.training.layers import PHRASE_WIDTHS
from rulelens.training.recipe import SMALLEST_SIDE, Network, Recipe
from rulelens.training.vocabulary import Vectors, given_words, words_of

PAPER_SIDE, LARGEST_KEPT_SIDE = 28, 32
MEMBERS = {None: 1, "bagging": 25, "arcing": 3}
LEARNED_VECTOR_SIZE = 64


@dataclass(frozen=True)
class Material:
    """The samples as a network takes them, and a description of them."""

    intake: Intake
    samples: Tensor
    vectors: Vectors = field(default_factory=dict)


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


def gather(inputs: Any, vocabulary: Sequence[str] | None, recipe: Recipe) -> Material:
    if recipe.network == "text-cnn":
        return _texts(inputs, vocabulary, recipe)
    if is_frame(inputs):
        return _table(inputs, Intake(inputs.shape[1:], columns=Columns.of(inputs)))
    samples = as_samples(inputs)
    shape = tuple(samples.shape[1:])
    if len(shape) == 1:
        return _table(samples, Intake(shape))
    shape = channels_first(shape)
    resized = _working_size(shape[1:], recipe) if recipe.network == "image-cnn" else None
    intake = Intake(shape, resized, from_bytes=samples.dtype == np.uint8)
    return Material(intake, conformed(samples, intake))


def design(material: Material, class_names: tuple[str, ...], recipe: Recipe) -> Blueprint:
    assert recipe.network
    intake = material.intake
    hidden = {
        "text-cnn": (),
        "image-cnn": (256,),
        "mlp": (64, 32),
        # The papers make it as wide as the input, which is too few for a narrow table and slow
        # for an image.
        "dimlp": (min(max(intake.size, 16), 128),),
    }[recipe.network]
    learned = LEARNED_VECTOR_SIZE if intake.vocabulary else 0
    return Blueprint(
        recipe.network,
        class_names,
        intake,
        hidden=hidden if recipe.hidden is None else tuple(recipe.hidden),
        activation=recipe.activation or Blueprint.activation,
        members=recipe.members or MEMBERS[recipe.ensemble],
        stairs=recipe.stairs or Blueprint.stairs,
        vector_size=next(map(len, material.vectors.values()), learned),
    )


def _table(rows: Any, intake: Intake) -> Material:
    samples = conformed(rows, intake)
    coded = intake.categories
    gaps = torch.nonzero(samples.isnan().any(0))[:, 0].tolist()
    return Material(replace(intake, gaps=tuple(at for at in gaps if at not in coded)), samples)


def _texts(inputs: Any, vocabulary: Sequence[str] | None, recipe: Recipe) -> Material:
    texts = as_texts(inputs)
    if vocabulary is None:
        words, vectors = words_of(texts or [], recipe.vectors)
    else:
        words, vectors = given_words(vocabulary, recipe.vectors)
    ids = words.encode(texts, None, None) if texts else as_samples(inputs)
    intake = Intake(tuple(ids.shape[1:]), vocabulary=words.vocabulary)
    if intake.size < max(PHRASE_WIDTHS):
        raise DataError(f"Rows of token ids need {max(PHRASE_WIDTHS)} columns. Pad them with 0.")
    return Material(intake, conformed(ids, intake), vectors)


def _working_size(given: tuple[int, ...], recipe: Recipe) -> tuple[int, int]:
    """Small images keep their size. Others get the papers' along their longer side."""
    longer = max(given)
    side = recipe.image_size or (
        longer if SMALLEST_SIDE <= longer <= LARGEST_KEPT_SIDE else PAPER_SIDE
    )
    height, width = (max(round(length * side / longer), SMALLEST_SIDE) for length in given)
    return height, width
