"""Memory-mapped arrays, read without leaving the file in the process's memory."""

import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np

LARGE_BYTES = 2**28
"""Samples from this size on are streamed, and never made into a table unless a model needs one."""
# The stretch of the file that is read before its pages are handed back.
WINDOW_BYTES = 2**25


@dataclass(frozen=True, eq=False)
class Mapped:
    """Gives copies of an array's rows. The system may keep their pages, but as its own cache."""

    array: np.ndarray
    mapping: mmap.mmap

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: Any) -> np.ndarray:
        chosen = row_numbers(rows, len(self))
        flat = chosen.ravel()
        values = np.empty((len(flat), *self.shape[1:]), self.dtype)
        # The system maps a row's neighbours too, so even a few scattered rows would add up.
        windows = flat // max(1, WINDOW_BYTES * len(self) // self.array.nbytes)
        order = np.argsort(windows, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1):
            values[at] = self.array[flat[at]]
            self.mapping.madvise(mmap.MADV_DONTNEED)
        return values.reshape(*chosen.shape, *self.shape[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.array,)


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
