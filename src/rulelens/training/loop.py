"""Gradient descent with early stopping."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from rulelens.errors import DataError
from rulelens.runtime.progress import task
from rulelens.training.augmentation import augmented
from rulelens.training.network import Layered
from rulelens.training.recipe import Recipe

MOST_EPOCHS = 500
SMALLEST_BATCH, LARGEST_BATCH = 8, 64
# By default, training waits this many steps for a better tuning score, within bounds in epochs.
PATIENT_STEPS, FEWEST_PATIENT_EPOCHS, MOST_PATIENT_EPOCHS = 600, 3, 30
# Without it, a score that creeps toward zero would keep an easy task training to the last epoch.
LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Examples:
    inputs: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor) -> "Examples":
        return Examples(self.inputs[rows], self.labels[rows])

    def mistakes(self, network: Layered) -> Tensor:
        return network.scores(self.inputs).argmax(1) != self.labels

    def accuracy(self, network: Layered) -> float:
        return 1 - int(self.mistakes(network).sum()) / len(self)

    def squared_error(self, network: Layered) -> float:
        """Smoother than accuracy. Unlike the loss, it is not ruled by a few confident mistakes."""
        chances = network.scores(self.inputs).softmax(1)
        return float((chances - functional.one_hot(self.labels, chances.shape[1])).square().mean())


@dataclass(frozen=True)
class Lesson:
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


def fit(network: Layered, lesson: Lesson, recipe: Recipe, title: str = "Training") -> int:
    """Leave the network with the weights of its best epoch. Returns the number of epochs run."""
    patience = recipe.patience or min(
        max(PATIENT_STEPS // lesson.steps, FEWEST_PATIENT_EPOCHS), MOST_PATIENT_EPOCHS
    )
    best, least_error, best_epoch = network.state_dict(), math.inf, 0
    # Unless the user has set the number of epochs, nobody knows how many it will take.
    with task(title, recipe.epochs) as advance:
        for epoch, latest in enumerate(_epochs(network, lesson, recipe), 1):
            advance(1)
            error = lesson.tuning.squared_error(latest) if lesson.tuning else -epoch
            learned = recipe.stop_at and lesson.training.accuracy(latest) >= recipe.stop_at
            if learned or error < least_error - LEAST_GAIN:
                best, least_error, best_epoch = copy.deepcopy(latest.state_dict()), error, epoch
            if learned or epoch - best_epoch >= patience:
                break
    network.load_state_dict(best)
    network.eval()
    return epoch


def _epochs(network: Layered, lesson: Lesson, recipe: Recipe) -> Iterator[Layered]:
    """After each epoch, a network with the running mean of the weights.

    The mean over about an epoch is steadier and better than the last step's weights, which
    spares the user a schedule for the learning rate.
    """
    mean = copy.deepcopy(network)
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
    steps = 0
    for _ in range(recipe.epochs or MOST_EPOCHS):
        for rows in torch.randperm(len(lesson.training)).split(lesson.batch_size):
            optimiser.zero_grad()
            _loss(network, lesson, rows, recipe).backward()
            optimiser.step()
            steps += 1
            with torch.no_grad():
                for kept, weight in zip(means, weights, strict=True):
                    kept.lerp_(weight, max(1 / lesson.steps, 4 / (steps + 3)))
        if not all(kept.isfinite().all() for kept in means):
            raise DataError(
                "Training diverged: some weights are no longer numbers. Look for extreme values "
                "in the samples, or lower learning_rate."
            )
        yield mean.eval()


def _loss(network: Layered, lesson: Lesson, rows: Tensor, recipe: Recipe) -> Tensor:
    batch = lesson.training[rows]
    inputs = batch.inputs
    if recipe.augment:
        # Moving an image also blurs it, so half stay as sharp as those that will be classified.
        half = len(inputs) // 2
        inputs = torch.cat([inputs[:half], augmented(inputs[half:], recipe.augment)])
    scores = network.member_scores(inputs).transpose(1, 2)
    labels = batch.labels[:, None].expand(-1, scores.shape[2])
    losses = functional.cross_entropy(scores, labels, reduction="none")
    return (losses if lesson.draws is None else losses * lesson.draws[rows]).mean()


def _default_rate(network: Layered) -> float:
    """Adam moves every weight about as far, so a neuron with many inputs needs smaller steps."""
    match network.blueprint.network:
        case "text-cnn":
            return 0.001
        case "image-cnn":
            return 0.002
    return min(0.01, 0.05 / math.sqrt(network.blueprint.intake.size))
