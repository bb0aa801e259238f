"""The network and the photographs that both tools are given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import rulelens
from examples.skin_resnet import IMAGENET, Classifier, train_head
from rulelens.data.samples import part_of, spread

RESNET, BATCH = "microsoft/resnet-18", 8


class Network(nn.Module):
    """The example's classifier. Where no clock runs, it may recall the maps of an image."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body, self.pool, self.head = body, nn.AdaptiveAvgPool2d(1), nn.LazyLinear(1)
        self.recalls, self._maps = False, dict[int, torch.Tensor]()

    def features(self, images: torch.Tensor) -> torch.Tensor:
        keys = [hash(image.numpy().tobytes()) for image in images]
        if new := [at for at, key in enumerate(keys) if not (self.recalls and key in self._maps)]:
            maps = self.body(images if len(new) == len(keys) else images[new])
            maps = getattr(maps, "last_hidden_state", maps)
            self._maps.update(zip((keys[at] for at in new), maps, strict=True))
        return self.pool(torch.stack([self._maps[key] for key in keys])).flatten(1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images))

    @torch.no_grad()
    def pooled(self, images: Any) -> np.ndarray:
        """What the head takes, for images with values from 0 to 1."""
        batches = (images[start : start + BATCH] for start in range(0, len(images), BATCH))
        return np.vstack([self.features(torch.tensor(IMAGENET.for_model(b))) for b in batches])

    @torch.no_grad()
    def logits(self, pooled: np.ndarray) -> np.ndarray:
        return self.head(torch.tensor(pooled, dtype=torch.float32)).numpy()[:, 0]


@dataclass(frozen=True)
class Subject:
    """The head is not fitted yet."""

    network: Network
    training: rulelens.Dataset
    test: rulelens.Dataset

    def fit_head(self) -> None:
        train_head(self.network, self.training)


def lesions(data: Path, training: int, test: int) -> Subject:
    folder = data / "skin"
    return Subject(
        Network(Classifier(RESNET).body).eval(),
        some_of(rulelens.read(folder / "train_224.zip"), training),
        some_of(rulelens.read(folder / "test_224.zip"), test),
    )


def toy() -> Subject:
    """Noise, half of it with a red square, and a network of one random layer."""
    torch.manual_seed(0)
    rng, labels = np.random.default_rng(0), np.arange(160) % 2
    images = rng.uniform(0.3, 0.6, (len(labels), 3, 28, 28)).astype(np.float32)
    for image, (top, left) in zip(images[1::2], rng.integers(18, size=(80, 2)), strict=True):
        image[0, top : top + 10, left : left + 10] = 1
    network = Network(nn.Sequential(nn.Conv2d(3, 32, 4, 4), nn.ReLU())).eval()
    parts = (rulelens.Dataset(images[rows], labels[rows]) for rows in (slice(120), slice(120, 160)))
    return Subject(network, *parts)


def some_of(data: rulelens.Dataset, count: int | None) -> rulelens.Dataset:
    """Spread evenly, so each class keeps its share."""
    rows = spread(len(data), count or len(data))
    return rulelens.Dataset(part_of(data.inputs, rows), np.asarray(data.labels)[rows])
