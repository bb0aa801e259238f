"""Generated problems of any size: a prototype for each class, plus noise."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

# A class lifts so many features by so many standard deviations. The classes then overlap a
# little, and each needs several rules.
LIFTED, LIFT = 8, 2.0
# Every other feature tells a little about the class too, or the search would soon leave it out.
TRACE = 0.05
VALUES_IN_A_PIECE = 2**22
TRAIN, TEST = 1, 2


@dataclass(frozen=True)
class Synthetic:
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
