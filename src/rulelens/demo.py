"""A small CNN on scikit-learn's 8 x 8 digits, trained in a few seconds."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from rulelens.runtime.progress import task

EPOCHS = 40
BATCH = 64


@dataclass(frozen=True)
class Digits:
    model: nn.Module
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def trained_digits() -> Digits:
    digits = load_digits()
    x, y = digits.images[:, None].astype(np.float32) / 16, digits.target
    test = np.arange(len(x)) % 4 == 0
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
            nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten(), nn.Dropout(0.3), nn.Linear(128, 10),
        )  # fmt: skip
        _train(model, torch.tensor(x[~test]), torch.tensor(y[~test]))
    return Digits(model.eval(), x[~test], y[~test], x[test], y[test])


def _train(model: nn.Module, x: torch.Tensor, y: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005)
    with task("Training a small CNN", EPOCHS) as advance:
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(x)).split(BATCH):
                optimiser.zero_grad()
                nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
                optimiser.step()
            advance(1)
