"""A collection of samples that can be read a batch at a time."""

import math
import mmap
from abc import ABC, abstractmethod
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rulelens.errors import DataError, first_line
from rulelens.runtime.foreign import to_numpy
from rulelens.runtime.limits import require_memory

LARGE_BYTES = 2**28
"""Samples from this size on are streamed, and never made into a table unless a model needs one."""
# The stretch of the file that is read before its pages are handed back.
WINDOW_BYTES = 2**25


@runtime_checkable
class Samples(Protocol):
    """An array, or something that reads like one without being in memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


class LazySamples(ABC):
    """Reads like an array, but holds no rows until they are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype = np.dtype(np.float32)

    @abstractmethod
    def read(self, rows: np.ndarray) -> np.ndarray:
        """The samples with these numbers."""

    def only(self, rows: Any) -> Samples:
        """Some rows, as little as can be sent to another process."""
        return self[rows]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        chosen = row_numbers(rows, len(self))
        return self.read(chosen.ravel()).reshape(*chosen.shape, *self.shape[1:])


class Chosen(LazySamples):
    """Some rows of other samples."""

    def __init__(self, source: Samples, rows: np.ndarray) -> None:
        self.source, self.rows = source, rows
        self.shape, self.dtype = (len(rows), *source.shape[1:]), source.dtype

    def read(self, rows: np.ndarray) -> np.ndarray:
        return self.source[self.rows[rows]]

    def only(self, rows: Any) -> Samples:
        return part_of(self.source, self.rows[rows])


class Mapped(LazySamples):
    """Reads a memory map without leaving the file in the process's memory.

    The system may keep the pages, but as its own cache.
    """

    def __init__(self, array: np.ndarray, mapping: mmap.mmap) -> None:
        self.array, self.mapping, self.shape, self.dtype = array, mapping, array.shape, array.dtype

    def read(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        # The system maps a row's neighbours too, so even a few scattered rows would add up.
        windows = rows // max(1, WINDOW_BYTES * len(self) // self.array.nbytes)
        order = np.argsort(windows, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1):
            values[at] = self.array[rows[at]]
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.array,)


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


def part_of(samples: Samples, rows: Any) -> Samples:
    return samples.only(rows) if isinstance(samples, LazySamples) else np.asarray(samples[rows])


def as_array(values: Any) -> np.ndarray:
    """A user's values in memory, if they fit there."""
    if (lazy := is_lazy(values)) or is_sparse(values):
        sparse = f"A sparse matrix of shape {values.shape}, with its zeros,"
        what = f"Reading all {len(values):,} samples at once" if lazy else sparse
        require_memory(math.prod(values.shape) * values.dtype.itemsize, what)
    if lazy:
        return values[:]
    try:
        return to_numpy(values)
    except ValueError as error:
        raise DataError(f"The samples differ in shape: {first_line(error)}") from error


def spread(count: int, most: int) -> np.ndarray:
    """At most so many row numbers from all over the data, which may be sorted by class.

    >>> spread(10, 3).tolist(), spread(2, 5).tolist()
    ([0, 3, 6], [0, 1])
    """
    size = min(count, most)
    return np.arange(size) * count // size


def streamed(values: Any) -> Any:
    """A large array on a read-only or shared memory map as `Mapped`; anything else as it is."""
    if not isinstance(values, np.ndarray) or values.nbytes < LARGE_BYTES:
        return values
    owner = values
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    # Handing back the pages of a copy-on-write map would undo the user's changes.
    shared = isinstance(owner, np.memmap) and owner.mode in ("r", "r+", "w+")
    if shared and isinstance(owner.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        return Mapped(np.asarray(values), owner.base)
    return values


def row_numbers(rows: Any, count: int) -> np.ndarray:
    """The rows that a slice, a mask or numbers stand for, at a cost that is free of `count`.

    >>> row_numbers(slice(3, 9), 5).tolist(), row_numbers([-1, 0], 5).tolist()
    ([3, 4], [4, 0])
    """
    if isinstance(rows, slice):
        return np.arange(*rows.indices(count))
    chosen = np.asarray(rows)
    if chosen.dtype == bool:
        return np.arange(count)[chosen]
    if ((chosen < -count) | (chosen >= count)).any():
        raise IndexError(f"there are only {count:,} rows")
    return np.where(chosen < 0, chosen + count, chosen).astype(np.intp)
