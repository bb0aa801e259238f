"""The hot loops. Each is a free function over arrays, and has a plain twin in the tests.

They release the GIL and run in ordinary threads: `prange` would load a second OpenMP beside
torch's. They call only kernels of their own file, or numba's cache would go stale. Loops run from
zero over a slice and never `break`, which lets the compiler vectorise them. They avoid numpy's
functions and slice assignment, each of which adds a good part of a second to the compiling.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    # No kernel divides by zero or is passed as a value, and code for either slows the compiling.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable, so the kernel is compiled on each run.
        return numba.njit(**options)(function)
    # numba has no public way to go on without its cache when saving fails, as on a full disk.
    if cache := getattr(compiled, "_cache", None):
        cache._guard_against_spurious_io_errors = partial(suppress, OSError)
    return compiled


@kernel
def encode(values: np.ndarray, columns: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """Set each code to the number of its column's edges that the value has reached.

    Each row of `edges` is sorted, and padded to a power of two with NaN, which no value reaches.
    """
    for i in range(len(values)):
        row, out = values[i], codes[i]
        for j in range(len(columns)):
            value, steps = row[columns[j]], edges[j]
            bin, half = np.uint64(0), np.uint64(len(steps) // 2)
            while half:
                bin += half * np.uint64(value >= steps[bin + half - np.uint64(1)])
                half >>= np.uint64(1)
            out[j] = bin


@kernel
def encode_few(
    values: np.ndarray, columns: np.ndarray, edges: np.ndarray, codes: np.ndarray
) -> None:
    """The same for a few edges, with a column of `edges` for each: all are compared, in vectors."""
    row, counts = np.empty(len(columns), values.dtype), np.empty(len(columns), np.int32)
    for i in range(len(values)):
        for j in range(len(columns)):
            row[j], counts[j] = values[i, columns[j]], 0
        for pair in range(len(edges) // 2):
            lower, upper = edges[2 * pair], edges[2 * pair + 1]
            for j in range(len(columns)):
                counts[j] += np.int32(row[j] >= lower[j]) + np.int32(row[j] >= upper[j])
        out = codes[i]
        for j in range(len(columns)):
            out[j] = counts[j]


@kernel
def stretch(
    values: np.ndarray, columns: np.ndarray, codes: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> None:
    """Widen `lows[column, code]` and `highs[column, code]` to take in each value."""
    for i in range(len(values)):
        row, own = values[i], codes[i]
        for j in range(len(columns)):
            value, bin = row[columns[j]], own[j]
            lows[j, bin] = min(lows[j, bin], value)
            highs[j, bin] = max(highs[j, bin], value)


@kernel
def best_split(
    by_column: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    totals: np.ndarray,
    allowed: np.ndarray,
    xlogx: np.ndarray,
) -> tuple[int, int, float]:
    """The allowed column and bin that leave the least entropy, and that entropy.

    `classes` are those of the rows, and `totals` counts them. The column is -1 if no allowed
    bin parts the rows. `xlogx[n]` is n log n.
    """
    columns, n_bins = allowed.shape
    size, kinds = len(rows), len(totals)
    counts = np.zeros((n_bins, kinds), np.int32)
    occupied = np.zeros(n_bins, np.bool_)
    left = np.zeros(kinds, np.int32)
    best_column, best_bin, least = -1, 0, np.inf
    for column in range(columns):
        codes = by_column[column]
        for i in range(size):
            code = codes[rows[i]]
            counts[code, classes[i]] += 1
            occupied[code] = True
        for kind in range(kinds):
            left[kind] = 0
        passed, open_bin = 0, -1
        for bin in range(n_bins):
            if open_bin < 0 and allowed[column, bin]:
                open_bin = bin
            if occupied[bin]:
                if passed and open_bin >= 0:
                    entropy = xlogx[passed] + xlogx[size - passed]
                    for kind in range(kinds):
                        entropy -= xlogx[left[kind]] + xlogx[totals[kind] - left[kind]]
                    if entropy < least:
                        best_column, best_bin, least = column, open_bin, entropy
                for kind in range(kinds):
                    left[kind] += counts[bin, kind]
                    passed += counts[bin, kind]
                    counts[bin, kind] = 0
                occupied[bin], open_bin = False, -1
    return best_column, best_bin, least


@kernel
def blame(
    failures: np.ndarray, blamed: np.ndarray, codes: np.ndarray, bin: int, above: bool,
    index: int, sign: int,
) -> None:  # fmt: skip
    """Add (sign 1) or take back (sign -1) the failures of condition number `index`.

    `blamed` sums the numbers of a row's failed conditions, so it names a lone one.
    """
    edge, step, number = np.uint16(bin), np.int16(sign), np.int16(sign * index)
    for i in range(len(codes)):
        failed = np.int16((codes[i] >= edge) != above)
        failures[i] += failed * step
        blamed[i] += failed * number
