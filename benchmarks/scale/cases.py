"""The generated cases, and how each is handed to `extract`."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

import rulelens
from benchmarks.isolation import Clock
from benchmarks.store import Row
from benchmarks.synthetic import TEST, TOY, Synthetic

GROWTH = 10
GROWN = ("samples", "features", "classes")
TEST_SAMPLES, LOADER_BATCH = 10_000, 4096


@dataclass(frozen=True)
class Case:
    title: str
    data: Synthetic
    source: Literal["array", "mapped", "loader"] = "array"


def cases(quick: bool) -> dict[str, Case]:
    million = TOY if quick else Synthetic(1_000_000, 512, 10)
    base = TOY if quick else Synthetic(50_000, 256, 10)
    wide = Synthetic(600, 32, 20) if quick else Synthetic(100_000, 512, 1_000)
    grown = {name: replace(base, **{name: GROWTH * getattr(base, name)}) for name in GROWN}
    return {
        "mapped": Case("a memory-mapped .npy file", million, "mapped"),
        "loader": Case("the same through a `DataLoader`", million, "loader"),
        "base": Case("base", base),
        **{name: Case(f"ten times the {name}", data) for name, data in grown.items()},
        "head": Case("a wide head", wide),
    }


class Rows(Dataset):
    """Samples and labels one at a time, as a user's own data set gives them."""

    def __init__(self, inputs: np.ndarray, labels: np.ndarray) -> None:
        self.inputs, self.labels = inputs, labels

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return torch.from_numpy(self.inputs[index].copy()), int(self.labels[index])


def generated(clock: Clock, case: Case, threads: int) -> Row:
    data = case.data
    inputs: Any
    if case.source == "array":
        inputs = data.inputs(data.samples)
    else:
        data.write(clock.folder / "inputs.npy")
        inputs = np.load(clock.folder / "inputs.npy", mmap_mode="r")
    if case.source == "loader":
        inputs = DataLoader(Rows(np.asarray(inputs), data.labels(data.samples)), LOADER_BATCH)
    explanation = timed_extraction(clock, data.network(), inputs, threads)
    return figures(explanation, data.inputs(min(TEST_SAMPLES, data.samples), TEST))


def timed_extraction(clock: Clock, model: Any, inputs: Any, threads: int) -> rulelens.Explanation:
    """A toy goes first, to do the lazy imports and to compile or load the kernels."""
    rulelens.extract(TOY.network(), TOY.inputs(TOY.samples))
    return clock.time(
        lambda: rulelens.extract(model, inputs, n_jobs=threads), repeat_if_short=False
    )


def figures(explanation: rulelens.Explanation, x_test: np.ndarray) -> Row:
    scores, rules = explanation.evaluate(x_test), explanation.rules
    return {
        "features": rules.n_features,
        "rules": len(rules),
        "conditions": sum(len(rule.conditions) for rule in rules) / len(rules),
        "fidelity": scores.fidelity,
        "explained": scores.explained,
    }
