"""Fitting one of the papers' networks, or an ensemble of DIMLPs, to its samples."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rulelens.data.images.geometry import Geometry
from rulelens.errors import DataError
from rulelens.modalities.image.augmentation import Mover
from rulelens.runtime.progress import task
from rulelens.training.descent import step, stop_early
from rulelens.training.network import Layered
from rulelens.training.recipe import Recipe

MOST_EPOCHS = 500
SMALLEST_BATCH, LARGEST_BATCH = 8, 64
# By default, training waits this many steps for a better tuning score, within bounds in epochs.
PATIENT_STEPS, FEWEST_PATIENT_EPOCHS, MOST_PATIENT_EPOCHS = 600, 3, 30
# Without it, a score that creeps toward zero would keep an easy task training to the last epoch.
LEAST_GAIN = 1e-4
# Augmented images move further than a search's copies, but little enough to keep a digit legible.
MOVING_STRENGTH = 2.5
# Breiman's arc-x4 draws a sample in proportion to 1 + its mistakes so far, to this power.
ARCING_POWER = 4


@dataclass(frozen=True)
class Examples:
    inputs: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows])

    def losses(self, network: Layered) -> Tensor:
        """As (samples, members)."""
        scores = network.member_scores(self.inputs).transpose(1, 2)
        labels = self.labels[:, None].expand(-1, scores.shape[2])
        return functional.cross_entropy(scores, labels, reduction="none")

    def mistakes(self, network: Layered) -> Tensor:
        return network.scores(self.inputs).argmax(1) != self.labels

    def accuracy(self, network: Layered) -> float:
        return 1 - int(self.mistakes(network).sum()) / len(self)

    def squared_error(self, network: Layered) -> float:
        """Smoother than accuracy. Unlike the loss, it is not ruled by a few confident mistakes."""
        chances = network.scores(self.inputs).softmax(1)
        return float((chances - functional.one_hot(self.labels, chances.shape[1])).square().mean())


@dataclass(frozen=True)
class TrainingData:
    training: Examples
    tuning: Examples
    """They decide when to stop, and may be none."""
    draws: Tensor | None = None
    """How often each member's bootstrap sample holds each training sample."""

    @property
    def batch_size(self) -> int:
        return min(max(len(self.training) // 16, SMALLEST_BATCH), LARGEST_BATCH)

    @property
    def steps(self) -> int:
        """In one epoch."""
        return math.ceil(len(self.training) / self.batch_size)


def fit(network: Layered, data: TrainingData, recipe: Recipe, title: str = "Training") -> int:
    """Leave the network with the weights of its best epoch. Returns the number of epochs run."""
    patience = recipe.patience or min(
        max(PATIENT_STEPS // data.steps, FEWEST_PATIENT_EPOCHS), MOST_PATIENT_EPOCHS
    )
    mean = copy.deepcopy(network)

    def errors() -> Iterator[float]:
        for epoch in _epochs(network, mean, data, recipe):
            advance(1)
            if recipe.stop_at and data.training.accuracy(mean) >= recipe.stop_at:
                yield -math.inf
                return
            yield data.tuning.squared_error(mean) if data.tuning else -epoch

    # Unless the user has set the number of epochs, nobody knows how many it will take.
    with task(title, recipe.epochs) as advance:
        epochs = stop_early(mean, errors(), patience, LEAST_GAIN)
    network.load_state_dict(mean.state_dict())
    network.eval()
    return epochs


def _epochs(network: Layered, mean: Layered, data: TrainingData, recipe: Recipe) -> Iterator[int]:
    """The number of each epoch, once `mean` holds the running mean of the weights after it.

    The mean over about an epoch is steadier and better than the last step's weights, which
    spares the user a schedule for the learning rate.
    """
    # Channels last, convolutions and pooling run about twice as fast on a CPU.
    layout = torch.channels_last if network.blueprint.network == "image-cnn" else None
    for each in (network, mean) if layout else ():
        each.to(memory_format=layout)  # type: ignore[call-overload]
    weights, means = (
        [tensor for tensor in each.parameters() if tensor.requires_grad] for each in (network, mean)
    )
    rate = recipe.learning_rate or _default_rate(network)
    optimiser = torch.optim.AdamW(weights, rate, fused=layout is None)
    network.train()
    steps, rng = 0, np.random.default_rng(recipe.seed)
    for epoch in range(recipe.epochs or MOST_EPOCHS):
        for rows in torch.randperm(len(data.training)).split(data.batch_size):
            batch = data.training[rows]
            if recipe.augment:
                _augment(batch.inputs.numpy(), recipe.augment == "turn", rng)
            draws = 1 if data.draws is None else data.draws[rows]
            step(optimiser, (batch.losses(network) * draws).mean())
            steps += 1
            with torch.no_grad():
                for kept, weight in zip(means, weights, strict=True):
                    kept.lerp_(weight, max(1 / data.steps, 4 / (steps + 3)))
        if not all(kept.isfinite().all() for kept in means):
            raise DataError(
                "Training diverged: some weights are no longer numbers. Look for extreme values "
                "in the samples, or lower learning_rate."
            )
        mean.eval()
        yield epoch


def _augment(images: np.ndarray, turn: bool, rng: np.random.Generator) -> None:
    """Half of the images are moved, and half stay like those that will be classified."""
    count, channels, height, width = images.shape
    mirrors = ("across",) if turn else ()
    mover = Mover(Geometry(height, width, channels), mirrors, MOVING_STRENGTH, any_angle=turn)
    images[count // 2 :] = mover.moved(images[count // 2 :], rng)


def _default_rate(network: Layered) -> float:
    """Adam moves every weight about as far, so a neuron with many inputs needs smaller steps."""
    match network.blueprint.network:
        case "text-cnn":
            return 0.001
        case "image-cnn":
            return 0.002
    return min(0.01, 0.05 / math.sqrt(network.blueprint.intake.size))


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
