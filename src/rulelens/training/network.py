"""The papers' networks, each as its named layers in order. Saved weights depend on these names."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rulelens.errors import ModelError
from rulelens.models.backend import INPUT
from rulelens.training.blueprint import Blueprint
from rulelens.training.dimlp import Dimlps, Snap, Vote
from rulelens.training.preparing import Expand, Resize, Standardise

SCORING_BATCH = 256
Layers = dict[str, nn.Module]

ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}
MAPS, KERNEL, IMAGE_DROPOUT = 32, 5, 0.3
PHRASE_WIDTHS, FILTERS, TEXT_DROPOUT = (1, 2, 3), 40, 0.2


class Layered(nn.Module):
    """Runs its layers in order. It takes the user's values, and gives a score for each class."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        builders = {"mlp": _mlp, "dimlp": _dimlp, "image-cnn": _image_cnn, "text-cnn": _text_cnn}
        for name, layer in builders[blueprint.network](blueprint).items():
            self.add_module(name, layer)

    def forward(self, samples: Tensor) -> Tensor:
        spec, given = self.blueprint.intake, tuple(samples.shape[1:])
        # A flattening network would run on any layout of an image, and be wrong on all but one.
        if not spec.admits(given):
            raise ModelError(
                f"The samples have shape {given}, but the network was trained on {spec.shape}."
            )
        for layer in self.children():
            samples = layer(samples)
        return samples

    def member_scores(self, samples: Tensor) -> Tensor:
        """Scores as (samples, members, classes). Each member of an ensemble learns by itself."""
        for layer in self.children():
            if isinstance(layer, Vote):
                return samples
            samples = layer(samples)
        return samples[:, None]

    @torch.no_grad()
    def scores(self, samples: Tensor) -> Tensor:
        return torch.cat([self(batch) for batch in samples.split(SCORING_BATCH)])

    def train(self, mode: bool = True) -> Self:
        if self.blueprint.network == "dimlp" and not mode:
            self.snap.follow(self.members, self.standardise)  # type: ignore[operator, union-attr]
        return super().train(mode)

    def staircase_edges(self) -> tuple[str, np.ndarray] | None:
        """For a DIMLP, the values of each input at which some member steps to its next stair."""
        if self.blueprint.network != "dimlp":
            return None
        edges = self.get_buffer("snap.edges").cpu().numpy()
        # By way of text, each becomes the shortest decimal that is the same float32.
        return INPUT, edges.astype(str).astype(np.float64)


class Phrases(nn.Module):
    """The strongest response of each filter to any phrase of a text."""

    def __init__(self, vector_size: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(
            nn.Conv1d(vector_size, FILTERS, width) for width in PHRASE_WIDTHS
        )

    def forward(self, vectors: Tensor) -> Tensor:
        by_channel = vectors.transpose(1, 2).contiguous()
        return torch.cat([bank(by_channel).tanh().amax(2) for bank in self.filters], 1)


def _text_cnn(blueprint: Blueprint) -> Layers:
    words = len(blueprint.intake.vocabulary)
    return {
        "embedding": nn.Embedding(words, blueprint.vector_size, padding_idx=0),
        "phrases": Phrases(blueprint.vector_size),
        **_dense(len(PHRASE_WIDTHS) * FILTERS, blueprint, TEXT_DROPOUT),
    }


def _image_cnn(blueprint: Blueprint) -> Layers:
    spec = blueprint.intake
    assert spec.resized
    height, width = spec.resized
    for _ in range(2):
        height, width = (height - KERNEL + 1) // 2, (width - KERNEL + 1) // 2
    # Pooling before the ReLU gives the same values as after it, for a quarter of the work.
    return {
        "resize": Resize(spec.resized),
        "standardise": Standardise(spec),
        "convolution1": nn.Conv2d(spec.shape[0], MAPS, KERNEL),
        "pool1": nn.MaxPool2d(2),
        "relu1": nn.ReLU(),
        "convolution2": nn.Conv2d(MAPS, MAPS, KERNEL, groups=MAPS),
        "pool2": nn.MaxPool2d(2),
        "relu2": nn.ReLU(),
        "flatten": nn.Flatten(),
        **_dense(MAPS * height * width, blueprint, IMAGE_DROPOUT),
    }


def _mlp(blueprint: Blueprint) -> Layers:
    layers, width = _as_columns(blueprint)
    return layers | _dense(width, blueprint)


def _dimlp(blueprint: Blueprint) -> Layers:
    layers, width = _as_columns(blueprint)
    widths = [width, *blueprint.hidden, len(blueprint.class_names)]
    members = Dimlps(widths, blueprint.members, blueprint.stairs)
    return {"snap": Snap(), **layers, "members": members, "vote": Vote()}


def _as_columns(blueprint: Blueprint) -> tuple[Layers, int]:
    """The layers that turn a sample into one row of standardised numbers, and its width."""
    spec = blueprint.intake
    layers: Layers = {"standardise": Standardise(spec)}
    if spec.is_image:
        return layers | {"flatten": nn.Flatten()}, spec.size
    expand = Expand(spec)
    return layers | {"expand": expand}, expand.width


def _dense(takes: int, blueprint: Blueprint, dropout: float = 0) -> Layers:
    layers: Layers = {}
    for depth, gives in enumerate([*blueprint.hidden, 0], 1):
        if dropout:
            layers[f"dropout{depth}"] = nn.Dropout(dropout)
        if gives:
            layers[f"hidden{depth}"] = nn.Linear(takes, gives)
            layers[f"activation{depth}"] = ACTIVATIONS[blueprint.activation]()
            takes = gives
    return layers | {"output": nn.Linear(takes, len(blueprint.class_names))}
