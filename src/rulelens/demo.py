"""A small network on scikit-learn's 8 x 8 digits, trained in a few seconds."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from rulelens.runtime.extras import naming_extras
from rulelens.runtime.progress import task

EPOCHS, BATCH, LEARNING_RATE = 40, 64, 0.005


@dataclass(frozen=True)
class Digits:
    model: Any
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


@naming_extras()
def trained_digits() -> Digits:
    """The digits, with a PyTorch CNN."""
    return _digits(_cnn)


def demo_digits() -> Digits:
    """The same, but with a scikit-learn perceptron where PyTorch is not installed."""
    return _digits(_cnn if find_spec("torch") else _perceptron)


def _digits(train: Callable[[np.ndarray, np.ndarray], Any]) -> Digits:
    digits = load_digits()
    x, y = digits.images[:, None].astype(np.float32) / 16, digits.target
    test = np.arange(len(x)) % 4 == 0
    return Digits(train(x[~test], y[~test]), x[~test], y[~test], x[test], y[test])


def _cnn(images: np.ndarray, labels: np.ndarray) -> Any:
    import torch
    from torch import nn

    from rulelens.training.descent import learning, step

    x, y = torch.tensor(images), torch.tensor(labels)
    with learning(seed=0), task("Training a small CNN", EPOCHS) as advance:
        model = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
            nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(0.3), nn.Linear(128, 10),
        )  # fmt: skip
        optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(x)).split(BATCH):
                step(optimiser, nn.functional.cross_entropy(model(x[rows]), y[rows]))
            advance(1)
    return model.eval()


def _perceptron(images: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(batch_size=BATCH, learning_rate_init=LEARNING_RATE, random_state=0)
    with task("Training a perceptron"):
        model.fit(images.reshape(len(images), -1), labels)
    return lambda batch: model.predict_proba(batch.reshape(len(batch), -1))
