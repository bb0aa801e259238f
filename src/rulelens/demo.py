"""Small networks on scikit-learn's digits, trained in a few seconds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import zoom
from sklearn.datasets import load_digits

from rulelens.runtime.extras import naming_extras
from rulelens.runtime.progress import task

EPOCHS, BATCH, LEARNING_RATE = 40, 64, 0.005
# At 8 x 8 a stroke is a blur. At 28 x 28, with this much contrast, it has tips, and closes loops.
ENLARGING, FAINTEST_INK, CONTRAST = 3.5, 0.45, 3


@dataclass(frozen=True)
class Digits:
    model: Any
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


@naming_extras()
def trained_digits() -> Digits:
    """The 8 x 8 digits, with a PyTorch CNN."""
    return _digits(_cnn, lambda images: images)


def demo_digits() -> Digits:
    """The digits at 28 x 28, with a scikit-learn perceptron, so that no extra is needed."""
    return _digits(_perceptron, _enlarged)


def _enlarged(images: np.ndarray) -> np.ndarray:
    large = zoom(images, (1, ENLARGING, ENLARGING), mode="grid-constant", grid_mode=True)
    return np.clip((large - FAINTEST_INK) * CONTRAST, 0, 1)


def _digits(
    train: Callable[[np.ndarray, np.ndarray], Any], drawn: Callable[[np.ndarray], np.ndarray]
) -> Digits:
    digits = load_digits()
    x, y = drawn(digits.images / 16)[:, None].astype(np.float32), digits.target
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
