"""The way from a user's samples to the features that rules test."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.samples import Samples, as_array, as_samples
from rulelens.errors import DataError, ModelError
from rulelens.limits import require_memory
from rulelens.networks.backend import INPUT
from rulelens.networks.network import Network, Wiring, as_matrix
from rulelens.progress import task
from rulelens.seen import Marks

# Input values that are read and converted at one time.
VALUES_AT_ONCE = 2**21


@dataclass(frozen=True)
class Route:
    """The part of a lens that a rule file keeps."""

    wiring: Wiring

    @property
    def on_input(self) -> bool:
        """Whether the features can be had without the network."""
        return self.wiring.cut == INPUT

    @property
    def n_features(self) -> int:
        return self.wiring.n_features


@dataclass(frozen=True)
class Sight:
    """What a lens shows of some samples. There are no scores unless the network was asked."""

    features: np.ndarray
    scores: np.ndarray
    marks: Marks

    @property
    def classes(self) -> np.ndarray:
        return self.scores.argmax(1)


@dataclass(frozen=True)
class Lens:
    route: Route
    attached: Network | None = None

    @property
    def network(self) -> Network:
        if self.attached is None:
            raise ModelError(
                "This needs the model, but the rules were loaded without it. "
                "Pass it to rulelens.load, or give --model."
            )
        return self.attached

    def samples(self, inputs: Any) -> Samples:
        if isinstance(inputs, str | os.PathLike):
            from rulelens.data.reading import Wanted, read_dataset

            inputs = read_dataset(inputs, Wanted()).inputs
        return as_samples(inputs)

    def one(self, sample: Any) -> Samples:
        """A single sample, with or without a batch axis, as a batch."""
        array, wanted = as_array(sample), self.route.wiring.input_shape
        batched = array.ndim > len(wanted) and len(array) == 1
        return self.samples(array if batched else array[None])

    def conform(self, batch: np.ndarray) -> np.ndarray:
        return self.route.wiring.conform(batch)

    def batches(self, samples: Samples, title: str | None = None) -> Iterator[np.ndarray]:
        size = max(1, VALUES_AT_ONCE // int(np.prod(samples.shape[1:])))
        with task(title, len(samples)) as advance:
            for start in range(0, len(samples), size):
                batch = self.conform(samples[start : start + size])
                if batch.dtype.kind == "f" and (row := _first_not_finite(batch)) is not None:
                    raise DataError(
                        f"Sample {start + row} holds NaN or infinity. Fill the gaps as in "
                        "training, or pass a DataFrame and a model that accepts them."
                    )
                yield batch
                advance(len(batch))

    def look(self, samples: Samples, ask_network: bool = True) -> Sight:
        asks = ask_network or not self.route.on_input
        network = self.network if asks else None
        shape = len(samples), self.route.n_features
        require_memory(4 * shape[0] * shape[1], f"{shape[0]:,} samples of {shape[1]:,} features")
        features = np.empty((0, shape[1]))
        scores, marks, done = [], [], 0
        for batch in self.batches(samples, "Running the network" if asks else None):
            if network:
                found, answers = network.forward(batch)
                _require_numbers(found, answers, done)
                scores.append(answers)
            else:
                found = as_matrix(batch)
            if not done:
                features = np.empty(shape, found.dtype)
            features[done : done + len(batch)] = found
            marks.append(Marks.of(batch))
            done += len(batch)
        return Sight(features, np.concatenate(scores or [np.empty((0, 2))]), Marks.joined(marks))


def _require_numbers(features: np.ndarray, scores: np.ndarray, offset: int) -> None:
    # A score of minus infinity is a probability of zero, and fine.
    for values in (scores.max(1), features):
        if (row := _first_not_finite(values)) is not None:
            raise ModelError(
                f"The network gives NaN or infinity for sample {offset + row}. "
                "Check its weights, and that the inputs are scaled as they were in training."
            )


def _first_not_finite(values: np.ndarray) -> int | None:
    finite = np.isfinite(values)
    return None if finite.all() else int(finite.reshape(len(values), -1).all(1).argmin())
