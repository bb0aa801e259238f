"""From signals or volumes to a matrix of descriptors.

Most are a sum or an extreme over a box. Each plane is first reduced to the cells that the boxes'
edges cut it into, so a value is read once however many boxes hold it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from rulelens.features.measures.axes import Axes, Span, within
from rulelens.features.measures.measure import Measure
from rulelens.rules.feature import Part

# A stretch fades in and out over this share of its length, or a drift would leak into all bands.
FADE = 0.25

Spans = tuple[Span, ...]


class Measurer:
    """A value depends on no other sample, and on no other descriptor."""

    def __init__(self, axes: Axes, measures: Sequence[Measure]) -> None:
        self.axes, self.count = axes, len(measures)
        self.channels = sorted({at for own in measures for at in own.part.channels})
        places = {channel: at for at, channel in enumerate(self.channels)}
        alike = defaultdict(list)
        for column, own in enumerate(measures):
            channels = (places[at] for at in own.part.channels)
            alike[own.statistic, own.details, own.part.spans].append((column, *channels))
        # Each is measured on all its channels at once.
        self.groups = {key: np.array(members).T for key, members in alike.items()}
        boxes = [axes.whole, *(spans for _, _, spans in alike)]
        self.edges = [
            sorted({at for span in own for at in span}) for own in zip(*boxes, strict=True)
        ]

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """From (sample, channel, *grid) to float32 (sample, descriptor)."""
        found = np.empty((self.count, len(samples)), np.float32)
        batch = _Batch(self.axes, samples[:, self.channels].astype(np.float64), self.edges)
        for (statistic, details, spans), (columns, *channels) in self.groups.items():
            found[columns] = batch.measured(statistic, details, spans, *channels).T
        return np.ascontiguousarray(found.T)


class _Batch:
    def __init__(self, axes: Axes, values: np.ndarray, edges: list[list[int]]) -> None:
        self.axes, self.values, self.edges = axes, values, edges
        self._cells: dict[tuple[object, ...], np.ndarray] = {}
        self._spectra: dict[Spans, np.ndarray] = {}

    def measured(
        self, statistic: str, details: tuple[float, ...], spans: Spans, *channels: np.ndarray
    ) -> np.ndarray:
        if len(channels) == 1:
            return self._of_each(statistic, details, spans)[:, channels[0]]
        first, second = channels
        if statistic in ("excess", "index"):
            levels = self._mean(spans, "plain")
            one, other = levels[:, first], levels[:, second]
            if statistic == "excess":
                return one - other
            return np.divide(one - other, one + other, np.zeros_like(one), where=one + other != 0)
        stretch = self._centred(spans)
        stretch /= np.linalg.norm(stretch, axis=2, keepdims=True).clip(np.finfo(float).tiny)
        return (stretch @ stretch.swapaxes(1, 2))[:, first, second]

    def _of_each(self, statistic: str, details: tuple[float, ...], spans: Spans) -> np.ndarray:
        """As (sample, channel)."""
        match statistic:
            case "level":
                return self._mean(spans, "plain")
            case "peak" | "smooth peak":
                return self._reduced(np.maximum, spans, "plain", details)
            case "trough" | "smooth trough":
                return self._reduced(np.minimum, spans, "plain", details)
            case "spread":
                variance = self._mean(spans, "squares") - self._mean(spans, "offsets") ** 2
                return np.sqrt(variance.clip(0))
            case "roughness":
                return self._mean(spans, "steepness")
            case "share":
                return 100 * self._mean(spans, "above", details)
            case "rise":
                return self._reduced(np.maximum, spans, "steps")
            case "fall":
                return -self._reduced(np.minimum, spans, "steps")
            case "trend":
                line = np.linspace(-0.5, 0.5, spans[0][1] - spans[0][0])
                return self.values[within(spans)] @ line / (line @ line)
            case "power":
                if spans not in self._spectra:
                    self._spectra[spans] = spectrum(self.values[within(spans)])
                band = in_band(self.axes, spans[0][1] - spans[0][0], details)
                return np.sqrt(self._spectra[spans][..., band].sum(2))
        sign = 1 if statistic == "peak time" else -1
        return (sign * self.values).argmax(2) / (self.axes.pace or 1)

    def _centred(self, spans: Spans) -> np.ndarray:
        stretch = self.values[within(spans)]
        return stretch - stretch.mean(2, keepdims=True)

    def _mean(self, spans: Spans, plane: str, details: tuple[float, ...] = ()) -> np.ndarray:
        return self._reduced(np.add, spans, plane, details) / size_of(Part((), spans))

    def _reduced(
        self, reduce: np.ufunc, spans: Spans, plane: str, details: tuple[float, ...] = ()
    ) -> np.ndarray:
        if (key := (reduce, plane, details)) not in self._cells:
            cells = self._plane(plane, details)
            for axis, edges in enumerate(self.edges, 2):
                cells = reduce.reduceat(cells, edges[:-1], axis)
            # With the samples last, each step of a reduction runs along a long row.
            self._cells[key] = np.ascontiguousarray(np.moveaxis(cells, (0, 1), (-2, -1)))
        box = (slice(*map(own.index, span)) for own, span in zip(self.edges, spans, strict=True))
        return reduce.reduce(self._cells[key][tuple(box)], tuple(range(len(spans))))

    def _plane(self, plane: str, details: tuple[float, ...]) -> np.ndarray:
        values, grid = self.values, range(2, self.values.ndim)
        match plane:
            case "plain":
                return smoothed(values, details)
            case "above":
                return (values > details[0]).astype(np.float64)
            case "steps":
                return _steps(values, 2)
            case "steepness":
                return np.mean([np.abs(_steps(values, axis)) for axis in grid], axis=0)
        # Squares of values that lie far from zero would lose their spread to rounding.
        offsets = values - values.mean(tuple(grid), keepdims=True)
        return offsets**2 if plane == "squares" else offsets


def size_of(part: Part) -> int:
    return math.prod(stop - start for start, stop in part.spans)


def smoothed(samples: np.ndarray, details: tuple[float, ...]) -> np.ndarray:
    """The moving means over the width among a measure's details, if it has one."""
    if not details:
        return samples
    from scipy.ndimage import uniform_filter

    sizes = [1, 1, *(min(max(int(details[0]), 1), size) for size in samples.shape[2:])]
    return uniform_filter(samples, sizes, np.float64, mode="nearest")


def spectrum(signals: np.ndarray) -> np.ndarray:
    """The mean square at each frequency, along the last axis."""
    steps, window = signals.shape[-1], _window(signals.shape[-1])
    waves = np.fft.rfft((signals - signals.mean(-1, keepdims=True)) * window)
    squares = 2 * (waves.real**2 + waves.imag**2) / (steps * window @ window)
    if steps % 2 == 0:
        squares[..., -1] /= 2  # The highest frequency has no mirror image.
    return squares


def in_band(axes: Axes, steps: int, band: tuple[float, ...]) -> np.ndarray:
    frequencies = axes.frequencies(steps)
    return (band[0] <= frequencies) & (frequencies <= band[1])


@cache
def _window(steps: int) -> np.ndarray:
    inward = np.minimum(np.arange(steps), np.arange(steps)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(inward / (FADE * steps / 2), 1)) ** 2


def _steps(values: np.ndarray, axis: int) -> np.ndarray:
    """How far each value lies above the one before it."""
    return np.diff(values, axis=axis, prepend=values.take([0], axis))
