"""The inputs of a sample lie side by side in one row of numbers, tables first.

So all that takes a matrix takes these, and a table's column has the same place among the features.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np

from rulelens.data.reading import Wanted
from rulelens.data.samples import LazySamples, Samples, part_of
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.features.values import Values
from rulelens.modalities.base import Modality
from rulelens.modalities.setup import Setup
from rulelens.modalities.table.modality import Table
from rulelens.models.bundle import Bundle, Convention
from rulelens.models.network import Wiring
from rulelens.models.predictor import Predictor, Prepared

# The options that speak of the whole model. Each of the others may be a dict with one an input.
OF_THE_MODEL = ("device", "threshold", "class_names", "output", "target", "bands", "label_names")
# The values of all the samples that are made up for one purpose.
COPIED_VALUES = 2**24


@dataclass(frozen=True)
class Input:
    name: str
    place: int
    """Among the model's arguments."""
    modality: Modality
    wiring: Wiring
    dtype: str
    flat: bool = False
    """Whether the model takes one value for each sample, without an axis for it."""
    texts: Literal["", "list", "array", "series"] = ""
    """What holds them, if those values are texts. They are read as a table of one column."""

    @property
    def wanted(self) -> Wanted:
        return Wanted(texts=True) if self.texts else self.modality.wanted

    @property
    def is_table(self) -> bool:
        return isinstance(self.modality, Table)

    @property
    def size(self) -> int:
        return math.prod(self.wiring.input_shape)

    def extractor(self, space: FeatureSpace | None = None) -> FeatureExtractor:
        return FeatureExtractor(self.modality, self.wiring, space or Values(self.size))

    def shaped(self, values: np.ndarray) -> np.ndarray:
        """Its part of some rows, in its own shape; and in its own type, if that holds them."""
        values = values.reshape(len(values), *self.wiring.input_shape)
        with np.errstate(invalid="ignore", over="ignore"):
            typed = values.astype(self.dtype)
        fits = typed.dtype.kind == "f" or np.array_equal(typed, values)
        return typed if fits else values.astype(np.float32)

    def preparer(self) -> Callable[[np.ndarray], Any]:
        """From shaped values to what the model takes."""
        adapted = self.modality.adapted(Predictor(undecided, None, False), Setup())
        if not isinstance(adapted, Prepared):
            scaled = self.wiring.scaling.for_model if self.wiring.scaling else np.asarray
            return lambda values: self.as_given(scaled(values))
        if self.texts:  # A vectoriser or a tokenizer takes the texts themselves, and no table.
            return lambda values: adapted.transform(self.as_given(adapted.decode(values)))
        return lambda values: self.as_given(adapted.prepare(values))

    def as_given(self, part: Any) -> Any:
        """Without the axis that a flat input has here."""
        part = part[:, 0] if self.flat else part
        if self.texts == "series":
            import pandas as pd

            return pd.Series(part, name=self.name)
        return part.tolist() if self.texts == "list" else part


def undecided(batch: Any) -> np.ndarray:
    """Stands in for the model while one input is read by itself."""
    return np.full((batch.shape[0], 2), 0.5)


def stretches(sizes: Sequence[int]) -> list[slice]:
    """Where parts of these sizes lie, side by side.

    >>> stretches([2, 3])
    [slice(0, 2, None), slice(2, 5, None)]
    """
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def unpacked(inputs: Sequence[Input], rows: np.ndarray) -> list[np.ndarray]:
    spans = stretches([own.size for own in inputs])
    return [own.shaped(rows[:, span]) for own, span in zip(inputs, spans, strict=True)]


class Packed(LazySamples):
    """Reads each input's samples, and lays them side by side."""

    dtype = np.dtype(np.float64)  # A table's dates and large numbers need it.

    def __init__(self, inputs: Sequence[Input], parts: Sequence[Samples]) -> None:
        self.inputs, self.parts = inputs, parts
        self.shape = len(parts[0]), sum(own.size for own in inputs)

    def read(self, rows: np.ndarray) -> np.ndarray:
        batches = (
            own.extractor().conform(part[rows]).reshape(len(rows), own.size)
            for own, part in zip(self.inputs, self.parts, strict=True)
        )
        return np.concatenate([*batches], axis=1, dtype=self.dtype)

    def only(self, rows: Any) -> Samples:
        return Packed(self.inputs, [part_of(part, rows) for part in self.parts])


class Bundler:
    """From packed rows to what the model takes."""

    def __init__(self, inputs: Sequence[Input], convention: Convention) -> None:
        self.inputs, self.convention = inputs, convention
        self._preparers = [own.preparer() for own in inputs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Bundler, (self.inputs, self.convention)

    def __call__(self, rows: np.ndarray) -> Bundle:
        parts = zip(self.inputs, self._preparers, unpacked(self.inputs, rows), strict=True)
        found = {}
        for own, prepare, batch in sorted(parts, key=lambda part: part[0].place):
            found[own.name] = prepare(batch)
        return Bundle(found, self.convention)


def setup_for(setup: Setup, name: str, place: int, is_table: bool, texts: bool = False) -> Setup:
    """The options of one input. One that is no dict goes to the tables, or else to the arrays."""
    own = {}
    for option in (field.name for field in fields(setup) if field.name not in OF_THE_MODEL):
        if isinstance(value := getattr(setup, option), dict):
            value = value.get(name, value.get(place))
        elif texts or is_table != (option == "transformer"):
            value = None
        if value is not None:
            own[option] = value
    return replace(Setup(), **own)
