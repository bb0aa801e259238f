"""The hot loops. Each is a free function over arrays, and has a plain twin in the tests.

They release the GIL and run in ordinary threads: `prange` would load a second OpenMP beside
torch's. None calls another, so numba's cache cannot go stale. Loops run from zero over a slice and
never `break`, which lets the compiler vectorise them.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(nogil=True, cache=True)(function)
    except RuntimeError:  # No folder is writable, so the kernel is compiled on each run.
        return numba.njit(nogil=True)(function)


@kernel
def encode(values: np.ndarray, columns: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    """Set each code to the number of its column's edges that the value has reached.

    Each row of `edges` is sorted, and padded with infinity to a power of two.
    """
    for i in range(len(values)):
        row, out = values[i], codes[i]
        for j in range(len(columns)):
            value, steps = row[columns[j]], edges[j]
            level, half = np.uint64(0), np.uint64(len(steps) // 2)
            while half:
                level += half * np.uint64(value >= steps[level + half - np.uint64(1)])
                half >>= np.uint64(1)
            out[j] = level


@kernel
def tally(histogram: np.ndarray, by_row: np.ndarray, rows: np.ndarray, worth: np.ndarray) -> None:
    """Add the worth of each of the rows to `histogram[code, column]`."""
    for i in range(len(rows)):
        codes, amount = by_row[rows[i]], worth[i]
        for column in range(len(codes)):
            histogram[codes[column], column] += amount


@kernel
def best_sides(
    histogram: np.ndarray, highest_above: np.ndarray, lowest_below: np.ndarray
) -> np.ndarray:
    """For each column, the most worth that `code < level` (row 0) and `>=` (row 1) can keep.

    Only levels from `lowest_below` up, and from `highest_above` down, may be used. Keeping
    everything is always possible.
    """
    levels, columns = histogram.shape
    kept = np.empty((2, columns), np.int32)
    below, above = kept[0], kept[1]
    running = np.empty(columns, np.int32)
    for column in range(columns):
        running[column], below[column], above[column] = 0, -(2**31), 0
    for level in range(levels):
        counts, edge = histogram[level], np.int32(level + 1)
        for column in range(columns):
            total = np.int32(running[column] + counts[column])
            running[column] = total
            most, least = below[column], above[column]
            below[column] = max(most, total) if edge >= lowest_below[column] else most
            above[column] = min(least, total) if edge <= highest_above[column] else least
    for column in range(columns):
        below[column] = max(below[column], running[column])
        above[column] = running[column] - above[column]
    return kept


@kernel
def best_split(
    by_column: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    totals: np.ndarray,
    allowed: np.ndarray,
    xlogx: np.ndarray,
) -> tuple[int, int, float]:
    """The allowed column and level that leave the least entropy, and that entropy.

    `classes` are those of the rows, and `totals` counts them. The column is -1 if no allowed
    level parts the rows. `xlogx[n]` is n log n.
    """
    columns, levels = allowed.shape
    size, kinds = len(rows), len(totals)
    counts = np.zeros((levels, kinds), np.int32)
    occupied = np.zeros(levels, np.bool_)
    left = np.zeros(kinds, np.int32)
    best_column, best_level, least = -1, 0, np.inf
    for column in range(columns):
        codes = by_column[column]
        for i in range(size):
            code = codes[rows[i]]
            counts[code, classes[i]] += 1
            occupied[code] = True
        for kind in range(kinds):
            left[kind] = 0
        passed, open_level = 0, -1
        for level in range(levels):
            if open_level < 0 and allowed[column, level]:
                open_level = level
            if occupied[level]:
                if passed and open_level >= 0:
                    entropy = xlogx[passed] + xlogx[size - passed]
                    for kind in range(kinds):
                        entropy -= xlogx[left[kind]] + xlogx[totals[kind] - left[kind]]
                    if entropy < least:
                        best_column, best_level, least = column, open_level, entropy
                for kind in range(kinds):
                    left[kind] += counts[level, kind]
                    passed += counts[level, kind]
                    counts[level, kind] = 0
                occupied[level], open_level = False, -1
    return best_column, best_level, least


@kernel
def blame(
    failures: np.ndarray, blamed: np.ndarray, codes: np.ndarray, level: int, above: bool,
    index: int, sign: int,
) -> None:  # fmt: skip
    """Add (sign 1) or take back (sign -1) the failures of condition number `index`.

    `blamed` sums the numbers of a row's failed conditions, so it names a lone one.
    """
    edge, step, number = np.uint16(level), np.int16(sign), np.int16(sign * index)
    for i in range(len(codes)):
        failed = np.int16((codes[i] >= edge) != above)
        failures[i] += failed * step
        blamed[i] += failed * number
