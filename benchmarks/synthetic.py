"""Generated problems of any size: a matrix, a table and texts, each with its model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

# A class lifts so many features by so many standard deviations. The classes then overlap a
# little, and each needs several rules.
LIFTED, LIFT = 8, 2.0
# Every other feature tells a little about the class too, or the search would soon leave it out.
TRACE = 0.05
VALUES_IN_A_PIECE = 2**22
WORDS_IN_A_TEXT = 20
TRAIN, TEST, FITTED = 1, 2, 3


@dataclass(frozen=True)
class Synthetic:
    """A prototype for each class, plus noise."""

    samples: int
    features: int
    classes: int

    def prototypes(self) -> np.ndarray:
        rng = np.random.default_rng(0)
        prototypes = TRACE * rng.standard_normal((self.classes, self.features), np.float32)
        for prototype in prototypes:
            prototype[rng.choice(self.features, LIFTED, replace=False)] = LIFT
        return prototypes

    def network(self) -> nn.Module:
        """It chooses the nearest prototype, which no network can better on such data."""
        layer, prototypes = nn.Linear(self.features, self.classes), self.prototypes()
        layer.weight.data = torch.from_numpy(prototypes)
        layer.bias.data = torch.from_numpy(-(prototypes**2).sum(1) / 2)
        return nn.Sequential(layer).eval()

    def labels(self, count: int, part: int = TRAIN) -> np.ndarray:
        return np.random.default_rng([part, 0]).integers(self.classes, size=count)

    def inputs(self, count: int, part: int = TRAIN) -> np.ndarray:
        return self._fill(np.empty((count, self.features), np.float32), part)

    def write(self, file: Path) -> None:
        """The training inputs as a .npy file, a piece at a time."""
        shape = (self.samples, self.features)
        mapped = np.lib.format.open_memmap(file, "w+", np.float32, shape)
        self._fill(mapped, TRAIN)
        mapped.flush()

    def _fill(self, inputs: np.ndarray, part: int) -> np.ndarray:
        rng, prototypes = np.random.default_rng([part, 1]), self.prototypes()
        labels, step = self.labels(len(inputs), part), max(1, VALUES_IN_A_PIECE // self.features)
        for start in range(0, len(inputs), step):
            centres = prototypes[labels[start : start + step]]
            inputs[start : start + step] = centres + rng.standard_normal(centres.shape, np.float32)
        return inputs


TOY = Synthetic(300, 16, 3)


@dataclass(frozen=True)
class Customers:
    """A table with gaps, three columns of categories, dates, ages and further numbers."""

    samples: int
    features: int
    classes: int = 2

    def inputs(self, count: int, part: int = TRAIN) -> pd.DataFrame:
        rng = np.random.default_rng([part, 2])
        columns: dict[str, Any] = {
            f"number {at}": rng.normal(size=count) for at in range(self.features - 5)
        }
        columns["number 0"][rng.random(count) < 0.05] = np.nan
        for name, kinds in [("plan", 4), ("region", 12), ("branch", 200)]:
            names = np.array([f"{name} {at}" for at in range(kinds)], object)
            columns[name] = names[rng.integers(kinds, size=count)]
        days = rng.integers(1500, size=count).astype("timedelta64[D]")
        columns["joined"] = np.datetime64("2020-01-01", "us") + days
        return pd.DataFrame(columns | {"age": rng.integers(18, 90, count)})

    def network(self) -> Callable[[pd.DataFrame], np.ndarray]:
        return _chance_of_leaving


def _chance_of_leaving(rows: pd.DataFrame) -> np.ndarray:
    a, b, c, d = (rows[f"number {at}"].fillna(0) for at in range(4))
    odds = a + 0.8 * b + 0.5 * c * d + (rows.age - 80) / 30
    odds += 1.5 * (rows.plan == "plan 1") + (rows.joined >= "2022-01-01")
    return 1 / (1 + np.exp(-odds.to_numpy(float)))


@dataclass(frozen=True)
class Texts:
    """Made-up words, as unevenly common as real ones. `features` is the vocabulary's size."""

    samples: int
    features: int
    classes: int = 2

    def inputs(self, count: int, part: int = TRAIN) -> list[str]:
        rng, chances = np.random.default_rng([part, 3]), 1 / np.arange(1, self.features + 1)
        words = np.array([f"w{at}" for at in range(self.features)], object)
        drawn = rng.choice(words, (count, WORDS_IN_A_TEXT), p=chances / chances.sum())
        return list(map(" ".join, drawn))

    def network(self) -> Any:
        """A pipeline on strings, which has learned that every seventh word leans one way."""
        texts = self.inputs(min(self.samples, 5000), FITTED)
        weights = np.random.default_rng(0).normal(size=self.features)
        weights[np.arange(self.features) % 7 > 0] = 0
        totals = np.array([sum(weights[int(w[1:])] for w in set(own.split())) for own in texts])
        model = make_pipeline(CountVectorizer(binary=True), LogisticRegression())
        return model.fit(texts, totals > np.median(totals))
