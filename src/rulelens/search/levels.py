"""Where the edges between a feature's levels lie."""

import numpy as np

from rulelens.runtime.workers import Workers
from rulelens.search.bins import Binner

# Cells in a histogram: it stays in the cache, and a table's few columns still get 255 levels.
HISTOGRAM_CELLS = 2**14
# Levels that are kept for the ends of rare classes, where there are plenty.
CLASS_EDGES = 16
# The quantiles come from so many rows, drawn so that a rare class has its say.
QUANTILE_ROWS = 4096
COLUMNS_AT_ONCE = 128


def compact_binner(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, workers: Workers
) -> Binner:
    features = features if len(features) else np.zeros(1, np.int64)
    levels = int(np.clip(HISTOGRAM_CELLS // len(features), 32, 255))
    spare = CLASS_EDGES if levels >= 8 * CLASS_EDGES else 0
    weights = np.cumsum(np.bincount(classes)[classes] ** -0.5)
    count = min(QUANTILE_ROWS, 4 * len(values))
    rows = np.searchsorted(weights, (np.arange(count) + 0.5) * weights[-1] / count)

    def job(start: int) -> list[np.ndarray]:
        some = features[start : start + COLUMNS_AT_ONCE]
        span, at = values[:, some.min() : some.max() + 1], some - some.min()
        sample = np.vstack([span[rows], span.min(0), span.max(0)]).T[at]
        return _quantile_edges(np.ascontiguousarray(sample), levels - spare)

    parts = workers.map(job, range(0, len(features), COLUMNS_AT_ONCE))
    edges = [steps for part in parts for steps in part]
    if spare:
        edges = list(map(np.union1d, edges, _class_edges(values, features, classes, spare)))
    return Binner(features, edges)


def stair_edges(values: np.ndarray, features: np.ndarray, stairs: int) -> list[np.ndarray]:
    """The edges of `stairs` equal steps over each feature's range."""
    ends = zip(values.min(0)[features], values.max(0)[features], strict=True)
    steps = (np.linspace(float(low), float(high), stairs + 1)[1:-1] for low, high in ends)
    return [np.unique(inner.astype(values.dtype)) for inner in steps]


def _quantile_edges(sample: np.ndarray, levels: int) -> list[np.ndarray]:
    """For each row, up to `levels - 1` round numbers with about equal shares between them."""
    sample.sort(axis=1)
    rises = sample[:, 1:] > sample[:, :-1]
    # A value that many samples share, like a ReLU's zero, takes up only one level.
    first = 1 + rises.argmax(1)[:, None]
    places = first + np.arange(levels) * (sample.shape[1] - first) // levels
    places[:, 0] = 0
    for row in np.flatnonzero(rises.sum(1) < levels):
        distinct = 1 + np.flatnonzero(rises[row])
        places[row] = np.r_[np.zeros(levels - len(distinct), int), distinct]
    marks = np.take_along_axis(sample, places, axis=1)
    lows, highs = marks[:, :-1], marks[:, 1:]
    return list(map(np.compress, lows < highs, _round_between(lows, highs)))


def _class_edges(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, most: int
) -> np.ndarray:
    """For each feature, the ends of the rarest classes' ranges, which quantiles would step over."""
    labels, counts = np.unique(classes, return_counts=True)
    ends = []
    for label in labels[np.argsort(counts, kind="stable")[: most // 2]]:
        own = values[classes == label]
        ends += [own.min(0), np.nextafter(own.max(0), values.dtype.type(np.inf))]
    return np.array(ends).T[features]


def _round_between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """A number of few digits above each low and at most each high. Thresholds inherit them."""
    edges = highs.copy()
    widths = highs.astype(np.float64) - lows
    unit = 10.0 ** np.floor(np.log10(np.where(widths > 1e-300, widths, 1)))
    for step in (unit, 10 * unit):
        rounded = (np.round((highs - widths / 2) / step) * step).astype(highs.dtype)
        edges = np.where((lows < rounded) & (rounded <= highs), rounded, edges)
    return edges
