"""A collection of samples that can be read a batch at a time."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from rulelens.errors import DataError, first_line


@runtime_checkable
class Samples(Protocol):
    """An array, or something that reads like one without being in memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


def as_samples(inputs: Any) -> Samples:
    """Numeric samples along the first axis. Arrays, memory maps and tensors are not copied."""
    lazy = isinstance(inputs, Samples) and isinstance(inputs.dtype, np.dtype)
    samples = inputs if lazy and not hasattr(inputs, "__array__") else as_array(inputs)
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


def as_array(values: Any) -> np.ndarray:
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
