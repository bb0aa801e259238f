"""The hot loops of the points method, written as `search.kernels` describes.

`fires` has a row of words for each line, with a bit for each sample, as in `rowsets`. Sums run in
a fixed order and without BLAS, so that they do not depend on the number of threads.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rulelens.search.kernels import kernel

ONE, ZERO = np.uint64(1), np.float32(0)
# A step of `descend` moves no line's weight further: curvature says little about a longer one.
LONGEST_STEP = 2.0
# Slopes and curvatures become whole numbers that sum to this, so that each fits 32 bits.
UNITS = 2**30


@intrinsic
def _ones(typing: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), build


@kernel
def gathered(by_column: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some columns' codes for some rows."""
    out = np.empty((len(columns), len(rows)), by_column.dtype)
    for at in range(len(columns)):
        codes, own = by_column[columns[at]], out[at]
        for i in range(len(rows)):
            own[i] = codes[rows[i]]
    return out


@kernel
def histograms(
    by_column: np.ndarray, columns: np.ndarray, rows: np.ndarray, values: np.ndarray, n_bins: int
) -> np.ndarray:
    """By column and bin, the sum of the values of the rows with that code."""
    sums, last = np.zeros((len(columns) + 3, n_bins), np.int64), len(columns) - 1
    for group in range((len(columns) + 3) // 4):
        # Four columns at once, since additions to one crowded bin would wait for each other.
        at = 4 * group
        a, b = by_column[columns[at]], by_column[columns[min(at + 1, last)]]
        c, d = by_column[columns[min(at + 2, last)]], by_column[columns[min(at + 3, last)]]
        in_a, in_b, in_c, in_d = sums[at], sums[at + 1], sums[at + 2], sums[at + 3]
        for i in range(len(rows)):
            row, value = rows[i], values[i]
            in_a[a[row]] += value
            in_b[b[row]] += value
            in_c[c[row]] += value
            in_d[d[row]] += value
    return sums[: len(columns)]


@kernel
def best_bounds(sums: np.ndarray, whole: float, ridge: float) -> np.ndarray:
    """For each histogram, the bound whose rows gain most from a step, as (gain, bin, above).

    A sum has slopes in its upper 32 bits and curvatures in the lower, so that one addition serves
    both. Over all rows, in the histograms or not, slopes sum to 0 and curvatures to `whole`.
    """
    best, total = np.zeros((len(sums), 3)), 0
    for here in sums[0]:
        total += here
    for column in range(len(sums)):
        out, below = best[column], 0
        for bin in range(sums.shape[1]):
            here = sums[column, bin]
            for above in range(2 if here and below else 0):
                side = total - below if above else below
                slope, curve = float(side >> 32), float(side & 0xFFFFFFFF)
                stiffness = curve * (whole - curve) + ridge * whole
                if slope * slope * whole > out[0] * stiffness:
                    out[0], out[1], out[2] = slope * slope * whole / stiffness, bin, above
            below += here
    return best


@kernel
def extensions(
    by_column: np.ndarray, n_bins: int, stems: np.ndarray, absent: np.ndarray, weights: np.ndarray,
    slopes: np.ndarray, curves: np.ndarray, ridge: float,
) -> np.ndarray:  # fmt: skip
    """`best_bounds` among the rows of each stem, once an `absent` line has lost its weight."""
    count, width = len(slopes), len(by_column)
    best, columns = np.empty((len(stems), width, 3)), np.empty(width, np.int64)
    rows, pairs = np.empty(count, np.uint32), np.empty(count, np.int64)
    own, units = np.empty(count), np.empty(count, np.int64)
    curvature, whole = 0.0, 0.0
    for at in range(width):
        columns[at] = at
    for curve in curves:
        curvature += curve
    for i in range(count):
        units[i] = 1 + np.int64(curves[i] * (UNITS / curvature))
        whole += units[i]
    for stem in range(len(stems)):
        total, size, inside = 0.0, 1e-9, np.int64(0)
        for i in range(count):
            fires = absent[stem, i >> 6] >> np.uint64(i & 63) & ONE
            own[i] = slopes[i] - curves[i] * weights[stem] * fires
            total += own[i]
        for i in range(count):
            own[i] -= curves[i] * (total / curvature)
            size += abs(own[i])
        for i in range(count):
            rows[inside], pairs[inside] = i, (np.int64(own[i] * (UNITS / size)) << 32) + units[i]
            inside += np.int64(stems[stem, i >> 6] >> np.uint64(i & 63) & ONE)
        sums = histograms(by_column, columns, rows[:inside], pairs[:inside], n_bins)
        found = best_bounds(sums, whole, ridge * UNITS / curvature)
        for at in range(width):
            for place in range(3):
                best[stem, at, place] = found[at, place]
    return best


@kernel
def overlaps(fires: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Set `out[a, b]` to the weight of the rows in both lines. A word's rows share one weight."""
    for a in range(len(fires)):
        for b in range(a + 1):
            first, second, total = fires[a], fires[b], 0
            for w in range(len(weights)):
                total += _ones(first[w] & second[w]) * np.int64(weights[w])
            out[a, b] = out[b, a] = total


@kernel
def spread(fires: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the sum of the weights of the lines that fire."""
    out = np.zeros(64 * fires.shape[1], np.float32)
    for line in range(len(fires)):
        weight = np.float32(weights[line])
        for w in range(fires.shape[1]):
            word = fires[line, w]
            if word:
                for b in range(64):
                    value = weight if word >> np.uint64(b) & ONE else ZERO
                    out[np.uint64(64 * w + b)] += value
    return out


@kernel
def collect(fires: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each line, the sum of the values of the rows on which it fires."""
    out, lanes = np.zeros(len(fires)), np.zeros(64, np.float32)
    for line in range(len(fires)):
        for w in range(fires.shape[1]):
            word = fires[line, w]
            if word:
                for b in range(64):
                    value = values[np.uint64(64 * w + b)]
                    lanes[b] += value if word >> np.uint64(b) & ONE else ZERO
        for b in range(64):
            out[line] += lanes[b]
            lanes[b] = 0
    return out


@kernel
def losses(
    leads: np.ndarray, unit: float, softplus: np.ndarray, targets: np.ndarray,
    rewards: np.ndarray, masses: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Each row's smooth loss, less its reward if it leads by no fewer than 0 whole points.

    `softplus[n]` is log(1 + exp(-(n + 1/2) units)), and its last value serves any larger n.
    """
    out, half = np.empty(len(leads), np.float32), np.float32(0.5)
    last, step = np.float32(len(softplus) - 1), np.float32(unit)
    for i in range(len(leads)):
        lead = leads[i] + half
        won = lead * step - rewards[i] if lead > 0 else ZERO
        smooth = softplus[np.uint32(min(abs(lead), last))]
        out[i] = masses[i] * (smooth + won - targets[i] * lead * step)
    return out


@kernel
def descend(
    fires: np.ndarray, weights: np.ndarray, inverse: np.ndarray, ridges: np.ndarray,
    offsets: np.ndarray, targets: np.ndarray, masses: np.ndarray, steps: int,
) -> float:  # fmt: skip
    """Improve the weights of a logistic fit by conjugate gradients, and give its loss.

    `inverse` is roughly that of the loss's second derivatives.
    """
    count = len(weights)
    odds, way, before = spread(fires, weights), np.zeros(count), np.inf
    slopes, curves = np.empty(len(odds), np.float32), np.empty(len(odds), np.float32)
    one, loss = np.float32(1), 0.0
    for i in range(len(odds)):
        odds[i] += offsets[i]
    for _ in range(steps):
        for i in range(len(odds)):
            chance = one / (one + math.exp(-odds[i]))
            slopes[i] = masses[i] * (chance - targets[i])
            curves[i] = masses[i] * chance * (one - chance)
        slope, newton = collect(fires, slopes), np.zeros(count)
        now, fall, curve, longest = 1e-30, 0.0, 1e-30, 1e-30
        for a in range(count):
            slope[a] += ridges[a] * weights[a]
        for a in range(count):
            for b in range(count):
                newton[a] += inverse[a, b] * slope[b]
            now += newton[a] * slope[a]
        for a in range(count):
            way[a] = now / before * way[a] - newton[a]
            fall -= way[a] * slope[a]
            curve += ridges[a] * way[a] * way[a]
            longest = max(longest, abs(way[a]))
        change, before = spread(fires, way), now
        for i in range(len(odds)):
            curve += curves[i] * change[i] * change[i]
        step = max(min(fall / curve, LONGEST_STEP / longest), -LONGEST_STEP / longest)
        for a in range(count):
            weights[a] += step * way[a]
        for i in range(len(odds)):
            odds[i] += np.float32(step) * change[i]
    for i in range(len(odds)):
        soft = max(odds[i], np.float32(0)) + math.log(one + math.exp(-abs(odds[i])))
        loss += masses[i] * (soft - targets[i] * odds[i])
    for a in range(count):
        loss += ridges[a] * weights[a] * weights[a] / 2
    return loss
