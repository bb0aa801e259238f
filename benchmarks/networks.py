"""The networks that are explained, with their data. torch is imported only when one is loaded."""

import importlib.util
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

PROBLEMS = ("mnist", "mnist-1000", "reviews", "reviews-1000", "skin", "skin-500", "thyroid")
# The image paper trains on the first 50,000 digits, and keeps the rest for deciding when to stop.
MOST_SAMPLES = {"mnist": 50_000}
BATCH = 256


@dataclass(frozen=True)
class Problem:
    model: Any
    x_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def classes(self, x: np.ndarray) -> np.ndarray:
        """One plain forward pass."""
        import torch

        with torch.no_grad():
            batches = torch.from_numpy(x).split(BATCH)
            return torch.cat([self.model(batch) for batch in batches]).argmax(1).numpy()

    def features_and_classes(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features are what the first dense layer takes. With no convolution, the input."""
        from torch import nn

        layers, parts = list(self.model.modules()), []
        if not any(isinstance(layer, nn.Conv1d | nn.Conv2d) for layer in layers):
            return x.reshape(len(x), -1), self.classes(x)
        head = next(layer for layer in layers if isinstance(layer, nn.Linear))
        with head.register_forward_pre_hook(lambda _, taken: parts.append(taken[0].numpy().copy())):
            classes = self.classes(x)
        return np.concatenate(parts), classes


@dataclass(frozen=True)
class Networks:
    """Those of a user's `file`, or those trained on `data` and kept in `work`, or else a toy."""

    file: Path | None = None
    data: Path | None = None
    work: Path | None = None

    @property
    def origin(self) -> str:
        return "given" if self.file else "trained" if self.data else "toy"

    def load(self, name: str) -> Problem:
        """A name such as "mnist-1000" takes so many samples, at even steps through the data."""
        network, _, count = name.partition("-")
        if self.file:
            problem = _from_file(self.file, network)
        elif self.data and self.work:
            problem = _from_experiments(self.data, self.work, network)
        else:
            problem = _toy()
        problem.model.eval()
        x = problem.x_train[: MOST_SAMPLES.get(network)]
        if count:
            x = x[np.unique(np.linspace(0, len(x) - 1, int(count)).astype(int))]
        return replace(problem, x_train=x)


def _from_file(file: Path, network: str) -> Problem:
    spec = importlib.util.spec_from_file_location("given_networks", file)
    if not spec or not spec.loader:
        raise SystemExit(f"--networks names {file}, which is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, network):
        raise SystemExit(f"{file} has no function {network}(). Add it, or leave that problem out.")
    given = getattr(module, network)()
    return Problem(given.model, *map(np.asarray, (given.x_train, given.x_test, given.y_test)))


def _from_experiments(data: Path, work: Path, network: str) -> Problem:
    from experiments import image_paper, text_paper
    from experiments.datasets import RealData
    from experiments.lab import Lab
    from experiments.results import Results

    source = {
        "mnist": image_paper.MNIST_CNN,
        "reviews": text_paper.cnn,
        "skin": image_paper.SKIN_CNN,
        "thyroid": image_paper.THYROID_MLP,
    }[network]
    work.mkdir(parents=True, exist_ok=True)
    subject = source(Lab(RealData(data, work), work, Results(work / "results")), 0)
    return Problem(subject.model, subject.split.x_train, subject.split.x_test, subject.split.y_test)


def _toy() -> Problem:
    from benchmarks.synthetic import TEST, TOY

    count = TOY.samples
    x_test, y_test = TOY.inputs(count, TEST), TOY.labels(count, TEST)
    return Problem(TOY.network(), TOY.inputs(count), x_test, y_test)
