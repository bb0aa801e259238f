"""From a blueprint and samples to a trained model."""

import numpy as np
import torch
from torch import nn

from rulelens.runtime.limits import require_memory
from rulelens.training.blueprint import Blueprint, Outcome
from rulelens.training.ensembles import arc, bag
from rulelens.training.loop import Lesson, fit
from rulelens.training.model import TrainedModel
from rulelens.training.preparing import Standardise
from rulelens.training.recipe import Recipe
from rulelens.training.vocabulary import Vectors

# A weight, its gradient, Adam's two moments, the running mean and the best so far.
BYTES_FOR_A_WEIGHT = 24
# Learned vectors start small, so that a rare word, which is seldom updated, adds little noise.
FRESH_VECTOR_SCALE = 0.1


def trained(blueprint: Blueprint, lesson: Lesson, vectors: Vectors, recipe: Recipe) -> TrainedModel:
    _require_room(blueprint)
    # The caller's random numbers and gradient mode are left as they were.
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        torch.default_generator.manual_seed(recipe.seed)
        model = TrainedModel(blueprint)
        for layer in model.children():
            if isinstance(layer, Standardise):
                layer.measure(lesson.training.inputs)
            elif isinstance(layer, nn.Embedding):
                _start_vectors(layer, blueprint.intake.vocabulary, vectors)
        match recipe.ensemble:
            case "bagging":
                epochs = bag(model, lesson, recipe)
            case "arcing":
                epochs = arc(model, lesson, recipe)
            case None:
                epochs = fit(model, lesson, recipe)
    model.zero_grad()
    training, tuning = lesson.training, lesson.tuning
    tuned = tuning.accuracy(model) if tuning else None
    model.outcome = Outcome(epochs, len(training), training.accuracy(model), len(tuning), tuned)
    return model


@torch.no_grad()
def _start_vectors(embedding: nn.Embedding, words: tuple[str, ...], vectors: Vectors) -> None:
    """Given vectors stay as they are, and a word without one counts as padding."""
    if not vectors:
        embedding.weight *= FRESH_VECTOR_SCALE
        return
    blank = np.zeros(embedding.embedding_dim, np.float32)
    table = np.stack([blank, *(vectors.get(word, blank) for word in words[1:])])
    embedding.weight.requires_grad_(False).copy_(torch.from_numpy(table))


def _require_room(blueprint: Blueprint) -> None:
    with torch.device("meta"):
        count = sum(tensor.numel() for tensor in TrainedModel(blueprint).parameters())
    require_memory(BYTES_FOR_A_WEIGHT * count, f"Training a network of {count:,} weights")
