"""The case of VGG16, cut after its last pooling, with a head for skin lesions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from sklearn.linear_model import RidgeClassifier
from torch import nn

import rulelens
from benchmarks.isolation import Clock, timed
from benchmarks.scale.cases import figures, timed_extraction
from benchmarks.store import Row
from experiments import vgg
from rulelens.features.patterns.space import PatternUnits

FEATURES = 512 * 7 * 7
# Each image takes the convolutions about a quarter of a second on two cores.
SAMPLES, HEAD_SAMPLES, TEST_SAMPLES = 300, 80, 80


def lesions(clock: Clock, data: Path, threads: int, samples: int = SAMPLES) -> Row:
    few = min(samples, HEAD_SAMPLES)
    x, labels = _photographs(data / "skin" / "train_224.zip", samples)
    body = vgg.convolutions()
    _features(body, x[: vgg.BATCH])  # The first batch also sets up the convolutions.
    # The head needs this run anyway, and a pass takes as long for each further image.
    seconds, features = timed(lambda: _features(body, x[:few]))
    model = _with_head(body, features, labels[:few])
    with _timing_the_placing() as placing:
        explanation = timed_extraction(clock, model, x, threads)
    x_test, _ = _photographs(data / "skin" / "test_224.zip", min(samples, TEST_SAMPLES))
    costs = {"placing_seconds": sum(placing), "pass_seconds": seconds * samples / few}
    return figures(explanation, x_test) | costs


@contextmanager
def _timing_the_placing() -> Iterator[list[float]]:
    """The seconds that each feature takes to get its channel and its place."""
    spent, place = list[float](), PatternUnits.feature

    def timed_place(*arguments: Any) -> Any:
        seconds, feature = timed(lambda: place(*arguments))
        spent.append(seconds)
        return feature

    with patch.object(PatternUnits, "feature", timed_place):
        yield spent


def _photographs(file: Path, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some at random, as VGG takes them."""
    images = rulelens.read(file)
    rows = np.random.default_rng(0).choice(len(images.inputs), count, replace=False)
    mean, deviation = np.array([vgg.IMAGENET_MEAN, vgg.IMAGENET_STD], np.float32)[..., None, None]
    return (images.inputs[rows] - mean) / deviation, np.asarray(images.labels)[rows]


@torch.no_grad()
def _features(body: nn.Module, x: np.ndarray) -> torch.Tensor:
    return torch.cat([body(batch).flatten(1) for batch in torch.from_numpy(x).split(vgg.BATCH)])


@torch.no_grad()
def _with_head(body: nn.Module, features: torch.Tensor, labels: np.ndarray) -> nn.Module:
    """One dense layer, fitted by ridge regression."""
    ridge = RidgeClassifier().fit(features.double().numpy(), labels)
    head, signs = nn.Linear(FEATURES, 2), np.array([-1, 1])
    head.weight.copy_(torch.from_numpy(np.outer(signs, ridge.coef_)))
    head.bias.copy_(torch.from_numpy(signs * ridge.intercept_))
    return nn.Sequential(body, nn.Flatten(), head).eval()
