"""A collection of samples that can be read a batch at a time."""

import math
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rulelens.data.mapped import LARGE_BYTES, streamed
from rulelens.errors import DataError, first_line
from rulelens.runtime.limits import require_memory


@runtime_checkable
class Samples(Protocol):
    """An array, or something that reads like one without being in memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Chosen:
    """Some rows of other samples, read only when they are asked for."""

    source: Samples
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.source.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.source[self.rows[rows]]

    def only(self, rows: np.ndarray) -> Samples:
        return part_of(self.source, self.rows[rows])


def as_samples(inputs: Any) -> Samples:
    """Numeric samples along the first axis. Arrays, memory maps and tensors are not copied."""
    samples = inputs if is_lazy(inputs) else streamed(as_array(inputs))
    if not samples.shape:
        raise DataError(
            f"A {type(inputs).__name__} is not a collection of samples. "
            "Pass an array or a tensor with one sample in each row."
        )
    if 0 in samples.shape:
        raise DataError(f"The data is empty: it has shape {samples.shape}.")
    if samples.dtype.kind not in "biuf":
        raise DataError(
            f"The samples must be numbers, not {samples.dtype.name}. For texts, give a vocabulary "
            "or a tokenizer; for tables, pass a DataFrame."
        )
    if len(samples.shape) == 1:
        raise DataError(
            f"The data has shape {samples.shape}, but needs one sample in each row. "
            "Use x[None] for a single sample, or x[:, None] for a single feature."
        )
    return samples


def is_lazy(inputs: Any) -> bool:
    """Whether these are samples that are read only when their rows are asked for."""
    readable = not hasattr(inputs, "__array__") and isinstance(inputs, Samples)
    return readable and not is_sparse(inputs) and isinstance(inputs.dtype, np.dtype)


def is_sparse(inputs: Any) -> bool:
    return hasattr(inputs, "tocsr")


def is_streamed(inputs: Any) -> bool:
    """Whether these samples are not in memory, and are too many to be put there lightly."""
    inputs = streamed(inputs)
    return is_lazy(inputs) and math.prod(inputs.shape) * inputs.dtype.itemsize >= LARGE_BYTES


def part_of(samples: Samples, rows: np.ndarray) -> Samples:
    """Some rows, as little as can be sent to another process. Image files go by their names."""
    return samples.only(rows) if hasattr(samples, "only") else np.asarray(samples[rows])


def as_array(values: Any) -> np.ndarray:
    if is_lazy(values):
        size = math.prod(values.shape) * values.dtype.itemsize
        require_memory(size, f"Reading all {len(values):,} samples at once")
        return values[:]
    if is_sparse(values):
        size = math.prod(values.shape) * values.dtype.itemsize
        require_memory(size, f"A sparse matrix of shape {values.shape}, with its zeros,")
        return values.toarray()
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        narrow = values.is_floating_point() and values.element_size() < 4
        return (values.float() if narrow else values).numpy()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_array(value) for value in values]
    try:
        return np.asarray(values)
    except ValueError as error:
        raise DataError(f"The samples differ in shape: {first_line(error)}") from error


def spread(count: int, most: int) -> np.ndarray:
    """At most so many row numbers from all over the data, which may be sorted by class.

    >>> spread(10, 3).tolist(), spread(2, 5).tolist()
    ([0, 3, 6], [0, 1])
    """
    size = min(count, most)
    return np.arange(size) * count // size
