"""A network built from a blueprint."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from rulelens.errors import ModelError
from rulelens.models.backend import INPUT
from rulelens.training.blueprint import Blueprint
from rulelens.training.dimlp import Vote
from rulelens.training.layers import build_layers

SCORING_BATCH = 256


class Layered(nn.Module):
    """Runs its layers in order. It takes the user's values, and gives a score for each class."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        for name, layer in build_layers(blueprint).items():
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
