"""Ensembles of DIMLPs. Each member learns from a bootstrap sample of its own."""

from dataclasses import replace

import torch
from torch import Tensor

from rulelens.training.loop import TrainingData, fit
from rulelens.training.network import Layered
from rulelens.training.recipe import Recipe

# Breiman's arc-x4 draws a sample in proportion to 1 + its mistakes so far, to this power.
ARCING_POWER = 4


def bag(ensemble: Layered, data: TrainingData, recipe: Recipe) -> int:
    """The members do not depend on each other, so they learn at once, and stop together."""
    even = torch.ones(len(data.training))
    draws = torch.stack([bootstrap(even) for _ in range(ensemble.blueprint.members)], 1)
    return fit(ensemble, replace(data, draws=draws), recipe)


def arc(ensemble: Layered, data: TrainingData, recipe: Recipe) -> int:
    """Each member meets more often the samples that those before it got wrong."""
    count, epochs = ensemble.blueprint.members, 0
    mistakes = torch.zeros(len(data.training))
    for index in range(count):
        member = Layered(replace(ensemble.blueprint, members=1))
        # These are views of the ensemble's tensors, so the member trains in its place there.
        share = {
            name: tensor[index : index + 1] if name.startswith("members.") else tensor
            for name, tensor in ensemble.state_dict().items()
        }
        member.load_state_dict(share, assign=True)
        draws = bootstrap(1 + mistakes**ARCING_POWER)
        drawn = TrainingData(data.training[draws > 0], data.tuning, draws[draws > 0, None])
        epochs += fit(member, drawn, recipe, f"Training member {index + 1} of {count}")
        mistakes += data.training.mistakes(member)
    ensemble.eval()
    return epochs


def bootstrap(odds: Tensor) -> Tensor:
    """How often each sample comes up in as many draws as there are samples."""
    drawn = torch.multinomial(odds, len(odds), replacement=True)
    return torch.bincount(drawn, minlength=len(odds))
