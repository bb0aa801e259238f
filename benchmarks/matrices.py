"""A problem as every tool gets it: features and the network's classes, in files."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.networks import Networks


@dataclass(frozen=True)
class Matrices:
    name: str
    networks: Networks
    folder: Path

    @staticmethod
    def write(name: str, networks: Networks, folder: Path) -> "Matrices":
        problem = networks.load(name)
        for part, x in [("train", problem.x_train), ("test", problem.x_test)]:
            features, classes = problem.features_and_classes(x)
            np.save(folder / f"{part}-features.npy", features)
            np.save(folder / f"{part}-classes.npy", classes)
        np.save(folder / "test-labels.npy", problem.y_test)
        return Matrices(name, networks, folder)

    def train(self) -> tuple[np.ndarray, np.ndarray]:
        return self._load("train-features"), self._load("train-classes")

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        return self._load("test-features"), self._load("test-classes")

    def test_labels(self) -> np.ndarray:
        return self._load("test-labels")

    def fingerprint(self) -> str:
        """Of the network's answers, so that runs on different networks are never compared."""
        classes = np.concatenate([self._load("train-classes"), self._load("test-classes")])
        return hashlib.sha256(classes.astype("<i8").tobytes()).hexdigest()[:12]

    def _load(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")
