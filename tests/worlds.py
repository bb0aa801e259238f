"""Small problems of each kind, whose true logic is known, with models that follow it."""

from functools import cache

import numpy as np
import pandas as pd
import torch
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from tests import zoo

WORDS = ["<pad>", "good", "great", "bad", "dull", "not", *(f"w{at}" for at in range(24))]


def corners(count=600, side=8, channels=1, seed=0):
    """Noisy images with a bright patch at the top left, the bottom right, both or neither."""
    rng = np.random.default_rng(seed)
    images = rng.uniform(0, 0.3, (count, channels, side, side))
    half = side // 2
    images[:, 0, :half, :half] += 0.7 * rng.integers(2, size=(count, 1, 1))
    images[:, 0, half:, half:] += 0.7 * rng.integers(2, size=(count, 1, 1))
    return images.astype(np.float32)


def corner_cnn(side=8, channels=1):
    """Features: the first channel's mean in each quarter. Class 1: only the top left is bright."""
    convolution = nn.Conv2d(channels, 1, side // 2, side // 2, bias=False)
    with torch.no_grad():
        convolution.weight.zero_()[:, 0] = 4 / side**2
    head = zoo.linear([[0, 0, 0, 0], [10, 0, 0, -10]], [0, -3.5])
    return nn.Sequential(convolution, nn.Flatten(), head)


def reviews(count=600, seed=0):
    rng = np.random.default_rng(seed)
    ids = rng.integers(1, len(WORDS), (count, 9))
    return np.where(np.arange(9) < rng.integers(4, 10, (count, 1)), ids, 0)


def as_strings(ids):
    return [" ".join(WORDS[token] for token in row if token) for row in ids]


@cache
def review_cnn():
    return zoo.balanced(zoo.TextCnn, reviews())


def loans(count=1500, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(count) + 10_000 * seed,
            "name": [f"customer {seed}-{at}" for at in range(count)],
            "age": rng.integers(18, 80, count),
            "income": np.where(
                rng.random(count) < 0.15, np.nan, rng.uniform(1e4, 9e4, count).round(2)
            ),
            "status": rng.choice(["single", "married", "widowed", "divorced", "apart"], count),
            "smoker": rng.random(count) < 0.3,
        }
    )


def verdicts(frame):
    settled = frame.status.isin(["married", "widowed"]) & (frame.age >= 30) & (frame.age < 45)
    return np.where(
        frame.income.isna(), "ask", np.where(settled & ~frame.smoker, "grant", "refuse")
    )


def loan_encoder():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, ["age", "income"]),
        (OneHotEncoder(handle_unknown="ignore"), ["status"]),
        ("passthrough", ["smoker"]),
    )


@cache
def loan_pipeline():
    frame = loans(5000, seed=9)
    return make_pipeline(loan_encoder(), DecisionTreeClassifier(random_state=0)).fit(
        frame, verdicts(frame)
    )


class _Praise(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.eye(30)[:, 1:5])
        self.conv, self.out = nn.Conv1d(4, 2, 1, bias=False), zoo.linear([[0, 0], [2, -4]], [1, 0])
        self.conv.weight.data = torch.tensor([[1.0, 1, 0, 0], [0, 0, 1, 1]])[:, :, None]

    def forward(self, ids):
        return self.out(self.conv(self.embedding(ids).transpose(1, 2)).amax(2))


def praise_cnn():
    """Class 1: the text has "good" or "great", and neither "bad" nor "dull"."""
    return _Praise()
