"""From labelled samples to a model that the rest of rulelens can explain."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from rulelens.data.reading import Wanted
from rulelens.runtime.files import FilePath
from rulelens.runtime.limits import require_memory
from rulelens.runtime.progress import showing_progress
from rulelens.training.blueprint import Blueprint, Outcome
from rulelens.training.descent import learning
from rulelens.training.design import choose_network, design, gather
from rulelens.training.loop import Examples, TrainingData, arc, bag, fit
from rulelens.training.model import TrainedModel
from rulelens.training.preparing import Standardise
from rulelens.training.recipe import Activation, Augmentation, Ensemble, Network, Recipe
from rulelens.training.sources import read_classes, training_set, tuning_mask
from rulelens.training.vocabulary import Vectors

# A weight, its gradient, Adam's two moments, the running mean and the best so far.
BYTES_FOR_A_WEIGHT = 24
# Learned vectors start small, so that a rare word, which is seldom updated, adds little noise.
FRESH_VECTOR_SCALE = 0.1


def train(
    inputs: Any,
    labels: Any = None,
    *,
    network: Network | None = None,
    hidden: Sequence[int] | None = None,
    activation: Activation | None = None,
    ensemble: Ensemble | None = None,
    members: int | None = None,
    stairs: int | None = None,
    augment: Augmentation | None = None,
    image_size: int | None = None,
    vectors: FilePath | None = None,
    vocabulary: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    tuning: float | Sequence[int] = 0.1,
    epochs: int | None = None,
    patience: int | None = None,
    stop_at: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> TrainedModel:
    """One of the papers' networks, trained on the CPU. Pass it to `extract`, or `save` it.

    Args:
        inputs: A matrix, a DataFrame, images in any layout, a list of texts, or a path.
        labels: Class names, class indices or one-hot rows. A path may bring its own.
        network: "mlp", "dimlp", "image-cnn" or "text-cnn". By default, the one for the inputs.
        hidden: The width of each hidden dense layer.
        activation: Of the MLP: "relu" (the default), "sigmoid" or "tanh".
        ensemble: Train several DIMLPs, by "bagging" or by "arcing".
        members: How many; 25 for bagging and 3 for arcing by default.
        stairs: In a DIMLP's staircase; 50 by default.
        augment: "shift" moves the images a little. "turn" also turns and mirrors them.
        image_size: The longer side at which the image CNN works; 28 for all but small images.
        vectors: A text file of GloVe or word2vec vectors. Without one, they are learned.
        vocabulary: The word of each id, if the inputs are rows of token ids. Id 0 is padding.
        class_names: In the order that the model's outputs are to have.
        tuning: The samples that decide when to stop: a share, or their row numbers.
        epochs: The most passes over the samples; 500 by default.
        patience: Stop after so many epochs without a better score on the tuning samples.
        stop_at: Stop as soon as this share of the training samples is classified correctly.
        learning_rate: Adam's. By default, one that suits the network.
        progress: Show progress bars. By default, on a terminal and in a notebook.
    """
    recipe = Recipe(
        network, hidden, activation, ensemble, members, stairs, augment, image_size, vectors,
        epochs, patience, stop_at, learning_rate, seed,
    )  # fmt: skip
    texts = network == "text-cnn" or vectors is not None or vocabulary is not None
    dataset = training_set(inputs, Wanted(texts=texts))
    inputs, labels = dataset.inputs, dataset.labels_or(labels)
    recipe = replace(recipe, network=choose_network(inputs, vocabulary, recipe))
    names, classes = read_classes(labels, len(inputs), class_names)
    aside = torch.from_numpy(tuning_mask(tuning, classes, recipe.seed))
    with showing_progress(progress):
        spec, samples, table = gather(inputs, vocabulary, recipe)
        examples = Examples(samples, torch.from_numpy(classes))
        data = TrainingData(examples[~aside], examples[aside])
        return _trained(design(spec, table, names, recipe), data, table, recipe)


def _trained(
    blueprint: Blueprint, data: TrainingData, vectors: Vectors, recipe: Recipe
) -> TrainedModel:
    with torch.device("meta"):
        count = sum(tensor.numel() for tensor in TrainedModel(blueprint).parameters())
    require_memory(BYTES_FOR_A_WEIGHT * count, f"Training a network of {count:,} weights")
    with learning(recipe.seed):
        model = TrainedModel(blueprint)
        for layer in model.children():
            if isinstance(layer, Standardise):
                layer.measure(data.training.inputs)
            elif isinstance(layer, nn.Embedding):
                _start_vectors(layer, blueprint.intake.vocabulary, vectors)
        method = {"bagging": bag, "arcing": arc}[recipe.ensemble] if recipe.ensemble else fit
        epochs = method(model, data, recipe)
    model.zero_grad()
    training, tuning = data.training, data.tuning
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
