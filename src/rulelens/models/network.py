"""A model as the rest of rulelens sees it: inputs to features, and features to class scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from typing import Any, Literal

import numpy as np

from rulelens.errors import DataError, LimitError, ModelError, OptionError
from rulelens.models.answers import MOST_REJECTED_SHARE, answers
from rulelens.models.backend import INPUT, Backend, Layer, OutOfMemoryError, Run
from rulelens.models.bands import Bands
from rulelens.models.layout import Shape, arrange, layouts
from rulelens.models.multi_label import OneLabel
from rulelens.models.scaling import Scaling
from rulelens.runtime.limits import MOST_INPUT_VALUES
from rulelens.runtime.workers import checkpoint

# Values in one batch. Small batches keep a CNN's maps in the cache; a head has no maps.
INPUT_BATCH = 2**17
FEATURE_BATCH = 2**20
# Each batch of a wide dense head reads all its weights and runs the body once, so it needs rows.
WIDE_BATCH, WIDE_ROWS = 2**24, 1024
LARGEST_BATCH = 4096
TAPPED = (0,)
"""The feature shape at a cut whose values are no features themselves, and are only `tapped`."""
NO_PROBABILITIES = "threshold needs a model that gives probabilities, and this one gives classes."
READINGS = {
    "logits": "The model's outputs were read as scores of classes that exclude each other, of "
    "which the highest wins. For a multi-label model, give the option output; for a regression, "
    "bands.",
    "logit": "The model's one output was read as a logit: above {logit:.3g} is the second class. "
    "For a regression, give the option bands.",
    "probability": "The model's one output was read as a probability: above {probability:g} is "
    "the second class.",
}


@dataclass(frozen=True)
class Wiring:
    """How samples go into a model, where it is cut, and how its result is read."""

    input_shape: Shape
    feature_shape: Shape
    cut: str = INPUT
    scaling: Scaling | None = None
    output: str = ""
    gives: Literal["scores", "probabilities"] = "scores"
    threshold: float | None = None
    """The probability from which a model of two classes chooses the second."""
    n_labels: int = 0
    """The number of classes, if `output` holds the class itself and no scores."""
    behind: str | None = None
    """The output with the scores that such a class is chosen by, if there is one."""
    read_as: Literal["", "logits", "logit", "probability"] = ""
    """What the output was taken for, where the model does not say."""
    target: OneLabel | Bands | None = None
    """What is explained, if not the model's choice of a class."""

    def __post_init__(self) -> None:
        if min(self.input_shape, default=0) < 1 or math.prod(self.input_shape) > MOST_INPUT_VALUES:
            raise LimitError(f"A sample may hold from 1 to {MOST_INPUT_VALUES:,} values.")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise OptionError(f"threshold must lie between 0 and 1, not {self.threshold!r}.")

    @property
    def n_features(self) -> int:
        return math.prod(self.feature_shape)

    @property
    def reading(self) -> str:
        """How a bare output was read, in words. Empty where the model leaves no doubt."""
        if self.target:
            return self.target.reading(self.threshold, self.read_as)
        chance = self.threshold or 0.5
        sentence = READINGS.get(self.read_as, "")
        return sentence.format(probability=chance, logit=math.log(chance / (1 - chance)))

    @property
    def choice(self) -> tuple[str, None] | None:
        """The `output` option for this output as a whole, even if it is named like a column."""
        return (self.output, None) if self.output else None

    def truth(self, labels: Any) -> Any:
        """The user's labels as those of the classes that are explained."""
        return self.target.truth(labels) if self.target and labels is not None else labels

    def conform(self, batch: np.ndarray) -> np.ndarray:
        """The batch in the model's layout and in the units that rules on the input test."""
        if self.scaling:
            batch = self.scaling.own_units(batch)
        shape = batch.shape[1:]
        if self.input_shape in layouts(shape):
            return arrange(batch, self.input_shape)
        if self.cut != INPUT and len(shape) == len(self.input_shape):
            return batch  # Pooling may take a longer text or a larger image. The model decides.
        raise DataError(
            f"The samples have shape {shape}, but the rules were made for {self.input_shape}."
        )


@dataclass(frozen=True)
class Network:
    """Takes conformed batches of any length. Scores have a column for each class."""

    backend: Backend
    wiring: Wiring
    example: np.ndarray
    """Two samples that the model runs on. They carry features to the head."""

    @property
    def batch_size(self) -> int:
        if self.example.ndim == 2 and self.example.dtype.kind == "f":
            values = self.backend.batch_values or INPUT_BATCH
            return int(np.clip(values // self.example[0].size, 8, LARGEST_BATCH))
        return int(np.clip(INPUT_BATCH // self.example[0].size, 8, 128))

    def cut_at(self, cut: str, shape: Shape) -> "Network":
        return replace(self, wiring=replace(self.wiring, cut=cut, feature_shape=shape))

    def layers(self) -> list[Layer]:
        return self.backend.layers(survey_batch(self))

    def forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The feature matrix and the scores."""
        features, scores = self._in_batches(self._forward, self.batch_size, inputs)
        return features, scores

    def scores_of(self, synthetic: np.ndarray, share: float = MOST_REJECTED_SHARE) -> np.ndarray:
        """The scores of made-up samples, with NaN for the `share` that the model may reject."""
        return answers(lambda some: self.forward(some)[1], synthetic, self.example, share)

    def tapped(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a hidden cut takes, in the shape that it has for these inputs, and the scores."""

        def step(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            run = self.backend.run(self.for_model(batch), self.wiring.cut)
            assert run.features is not None
            return run.features.astype(np.float32, copy=False), self._scores(run, len(batch))

        at_cut, scores = self._in_batches(step, self.batch_size, inputs)
        return at_cut, scores

    def head(self, features: np.ndarray) -> np.ndarray:
        """The scores that the model gives when these features arrive at the cut."""
        shaped = features.reshape(len(features), *self.wiring.feature_shape)
        if self.wiring.cut == INPUT:
            return self.forward(shaped)[1]
        if not self._head_runs_alone:
            return self.injected(np.resize(self.example, (1, *self.example.shape[1:])), shaped)
        size = int(np.clip(FEATURE_BATCH // self.wiring.n_features, 8, LARGEST_BATCH))
        if size < min(len(features), WIDE_ROWS) and self.head_work is not None:
            size = min(WIDE_BATCH // self.wiring.n_features + 1, WIDE_ROWS)
        return self._in_batches(lambda part: self._inject(self.example, part), size, shaped)[0]

    def injected(self, inputs: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The scores when the model is fed `inputs`, but `features` arrive at the cut."""
        inputs = np.broadcast_to(inputs, (len(features), *inputs.shape[1:]))
        shaped = features.reshape(len(features), *self.wiring.feature_shape)
        return self._in_batches(self._inject, self.batch_size, inputs, shaped)[0]

    def results(self, inputs: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        """What each of the named layers gives."""

        def step(batch: np.ndarray) -> tuple[np.ndarray, ...]:
            found = self.backend.results(self.for_model(batch), names)
            return tuple(found[name] for name in names)

        return self._in_batches(step, self.batch_size, inputs)

    def traced(self, inputs: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        """The same, and last the scores."""

        def step(batch: np.ndarray) -> tuple[np.ndarray, ...]:
            run, found = self.backend.traced(self.for_model(batch), names)
            return *(found[name] for name in names), self._scores(run, len(batch))

        return self._in_batches(step, self.batch_size, inputs)

    def outputs(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The named outputs as the model gives them, with a row for each sample."""

        def step(batch: np.ndarray) -> tuple[np.ndarray, ...]:
            found = self.backend.run(self.for_model(batch)).outputs
            return tuple(found[name].values.reshape(len(batch), -1) for name in names)

        return dict(zip(names, self._in_batches(step, self.batch_size, inputs), strict=True))

    def for_model(self, inputs: np.ndarray) -> np.ndarray:
        return self.wiring.scaling.for_model(inputs) if self.wiring.scaling else inputs

    @cached_property
    def head_work(self) -> int | None:
        """The multiplications for one row of features. None if there are maps to work through."""
        cut, shape = self.wiring.cut, self.wiring.feature_shape
        if cut != INPUT and not (self.backend.batch_size or self._head_runs_alone):
            return None
        head = dropwhile(lambda layer: cut not in (INPUT, layer.name), self.layers())
        weighted = [layer for layer in head if layer.role in ("linear", "convolution")]
        if not weighted:  # The model shows nothing, so only the features can tell.
            return math.prod(shape) if max(shape, default=1) == math.prod(shape) else None
        if not all(layer.dense for layer in weighted):
            return None
        return sum(
            layer.calls * math.prod(layer.takes or ()) * math.prod(layer.gives or ())
            for layer in weighted
        )

    @cached_property
    def _head_runs_alone(self) -> bool:
        """Whether a large batch of features can ride on a small batch of inputs.

        Then the layers before the cut cost next to nothing. It fails where the head reshapes by
        the input's batch size.
        """
        if self.backend.batch_size:
            return False
        features, scores = self.forward(self.example[[0, 1, 1, 0, 1]])
        try:
            (alone,) = self._inject(self.example, features.reshape(5, *self.wiring.feature_shape))
        except ModelError:
            return False
        return same_scores(alone, scores)

    @cached_property
    def _fitting(self) -> dict[int, int]:
        """For a batch size that ran out of memory, a smaller one."""
        return {}

    @cached_property
    def _feature_type(self) -> np.dtype:
        inputs = filled(self.example, self.backend.batch_size or 2)
        features = self.backend.run(self.for_model(inputs), self.wiring.cut).features
        assert features is not None
        return features.dtype

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.wiring.feature_shape == TAPPED:
            run = self.backend.run(self.for_model(inputs))
            return np.empty((len(inputs), 0), np.float32), self._scores(run, len(inputs))
        cut = None if self.wiring.cut == INPUT else self.wiring.cut
        run = self.backend.run(self.for_model(inputs), cut)
        features = inputs if run.features is None else run.features
        if features.shape != (len(inputs), *self.wiring.feature_shape):
            raise DataError(
                f"Samples of shape {inputs.shape[1:]} give features of shape {features.shape[1:]}, "
                f"not {self.wiring.feature_shape}. Use samples of shape {self.wiring.input_shape}."
            )
        return as_matrix(features), self._scores(run, len(inputs))

    def _inject(self, inputs: np.ndarray, features: np.ndarray) -> tuple[np.ndarray]:
        features = features.astype(self._feature_type, copy=False)
        run = self.backend.run(self.for_model(inputs), self.wiring.cut, features)
        return (self._scores(run, len(features)),)

    def _scores(self, run: Run, count: int) -> np.ndarray:
        wiring = self.wiring
        if not wiring.n_labels:
            return self._read(run, wiring.output, count)
        if wiring.threshold is not None:
            if wiring.behind is None:
                raise OptionError(NO_PROBABILITIES)
            return self._read(run, wiring.behind, count)
        output = run.outputs.get(wiring.output)
        chosen = None if output is None else label_column(output.values, count)
        if chosen is None or chosen.min() < 0 or chosen.max() >= wiring.n_labels:
            raise ModelError(
                f"The model's output {wiring.output!r} is not always one of {wiring.n_labels} "
                "classes. Have it return its class scores, and name those as the output."
            )
        if wiring.behind is None:
            return np.eye(wiring.n_labels, dtype=np.float32)[chosen]
        return backing(self._read(run, wiring.behind, count), chosen)

    def _read(self, run: Run, name: str, count: int) -> np.ndarray:
        output = run.outputs.get(name)
        values = None if output is None else score_columns(output.values, count)
        if values is None:
            raise ModelError("The model does not give one row of class scores for each sample.")
        if self.wiring.target:
            values = self.wiring.target.read(values)
        if self.wiring.gives == "probabilities":
            values = _log(values) - (_log(1 - values) if values.shape[1] == 1 else 0)
        if (threshold := self.wiring.threshold) is not None:
            if values.shape[1] > 2:
                raise OptionError(f"threshold needs a model of 2 classes, not {values.shape[1]}.")
            odds = values if values.shape[1] == 1 else np.diff(values, axis=1)
            # The nudge gives a probability of exactly the threshold to the second class.
            values = odds.astype(np.float64) - math.log(threshold / (1 - threshold)) + 1e-9
        return np.hstack([-values, values]) if values.shape[1] == 1 else values

    def _in_batches(
        self, step: Callable[..., tuple[np.ndarray, ...]], size: int, *arrays: np.ndarray
    ) -> list[np.ndarray]:
        fixed = self.backend.batch_size
        results, start = [], 0
        while start < len(arrays[0]):
            checkpoint()
            parts = [a[start : start + (fixed or self._fitting.get(size, size))] for a in arrays]
            count = len(parts[0])
            try:
                # A lone sample is doubled, because `squeeze()` would drop its batch axis.
                result = step(*(filled(part, fixed or max(count, 2)) for part in parts))
            except OutOfMemoryError:
                if fixed or count <= 2:
                    raise
                self._fitting[size] = max(count // 2, 2)
            else:
                results.append([values[:count] for values in result])
                start += count
        return [np.concatenate(pieces) for pieces in zip(*results, strict=True)]


def survey_batch(network: Network) -> np.ndarray:
    """A batch of an unusual size, so that the batch axis stands out in every layer's shape."""
    return network.for_model(filled(network.example, network.backend.batch_size or 3))


def filled(batch: np.ndarray, count: int) -> np.ndarray:
    """Exactly `count` rows, by repeating or leaving out some."""
    return batch if len(batch) == count else batch[np.arange(count) % len(batch)]


def as_matrix(values: np.ndarray) -> np.ndarray:
    """One row of floats for each sample, in C order, wide enough to hold every value exactly."""
    return values.reshape(len(values), -1).astype(np.result_type(values, np.float32), copy=False)


def score_columns(values: np.ndarray, count: int) -> np.ndarray | None:
    """An output as a matrix, or None unless it is one vector of floats for each of the samples."""
    if values.dtype.kind != "f" or not values.size:
        return None
    if values.shape[:1] != (count,) and not (count == 1 and values.ndim <= 1):
        return None
    if sum(size > 1 for size in values.shape[1:]) > 1:
        return None
    return as_matrix(values.reshape(count, -1))


def label_column(values: np.ndarray, count: int) -> np.ndarray | None:
    """An output as a vector, or None unless it is one whole number for each of the samples."""
    whole = values.dtype.kind in "biu" and values.size == count
    return values.reshape(count).astype(np.int64) if whole else None


def backing(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The scores, with the chosen class raised to the top wherever another one leads."""
    scores, rows = scores.copy(), np.flatnonzero(scores.argmax(1) != chosen)
    top = scores[rows].max(1)
    scores[rows, chosen[rows]] = np.maximum(top + 1, np.nextafter(top, np.inf))
    return scores


def as_distribution(scores: np.ndarray) -> np.ndarray:
    """Probabilities for two classes or more, from logits or from probabilities."""
    bounded = scores.min() >= 0 and scores.max() <= 1
    if scores.shape[1] == 1:
        scores = np.hstack([1 - scores if bounded else 0 * scores, scores])
    if bounded and np.allclose(scores.sum(1), 1, atol=1e-2):
        return scores
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def same_scores(found: np.ndarray, wanted: np.ndarray, tolerance: float = 1e-3) -> bool:
    """Equal, but for the rounding that comes with another batch size or thread count."""
    finite = np.abs(wanted[np.isfinite(wanted)])
    slack = tolerance * finite.max(initial=0)
    return found.shape == wanted.shape and np.allclose(found, wanted, 0, slack, equal_nan=True)


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities.astype(np.float64), 1e-30))
