"""Which of several descriptors that tell the same is put to the reader.

A spike raises the peak, the spread, the largest jump and every band of its channel, over any
stretch that holds it. All of those part the classes alike, but only one says what is there.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.features.measures.axes import Axes
from rulelens.features.measures.measure import Measure
from rulelens.features.measures.measuring import size_of

# These must stand out from the noise so many times less than the others.
PLAIN, PLAINER = ("peak", "trough", "level", "power"), 2.0
# An extreme is about as clear in any part that holds it, so a smaller part gains by this power.
EXTREMES, TIGHTER = ("peak", "trough", "smooth peak", "smooth trough", "rise", "fall"), 0.25
# Two tests are twins if they part on under this share of the samples that the rarer side holds.
TWINS = 0.03
# A kind of descriptor is judged by those of its parts that tell this share of what its best does.
NEARLY_BEST = 0.9
# A class stands out at some time or place if it does by so many standard errors more than chance.
BEYOND_CHANCE = 1.0
MOST_CLASSES, MOST_COMPARED = 20, 600


@dataclass(frozen=True)
class Splits:
    """For each descriptor, the threshold that best parts some samples from the others."""

    scores: np.ndarray
    """The square of the phi coefficient, from 0 to 1."""
    above: np.ndarray
    """Whether those samples lie above it."""
    gaps: np.ndarray
    """The values on either side of it, as (2, descriptor)."""


class Splitter:
    def __init__(self, measures: Sequence[Measure], values: np.ndarray) -> None:
        self.measures, self.values = measures, values
        self._largest = max(size_of(own.part) for own in measures)
        columns = np.ascontiguousarray(values.T)
        self._order = columns.argsort(1)
        self._sorted = np.take_along_axis(columns, self._order, 1)
        self._distinct = np.diff(self._sorted, axis=1) > 0

    def splits(self, own: np.ndarray) -> Splits:
        count, share, rows = len(own), own.mean(dtype=np.float32), np.arange(len(self.measures))
        below = np.arange(1, count, dtype=np.float32)
        excess = own[self._order[:, :-1]].cumsum(1, np.float32) - share * below
        scores = (
            self._distinct * excess**2 * (count / (below * (count - below) * share * (1 - share)))
        )
        at = scores.argmax(1)
        gaps = np.array([self._sorted[rows, at], self._sorted[rows, at + 1]])
        return Splits(scores[rows, at], excess[rows, at] < 0, gaps)

    def best(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each descriptor, its highest score for any class, and the lowest value above that."""
        labels = np.argsort(-np.bincount(classes), kind="stable")[: len(np.unique(classes))]
        tried = labels[: 1 if len(labels) == 2 else MOST_CLASSES]
        each = [self.splits(classes == label) for label in tried]
        scores, edges = np.array([(own.scores, own.gaps[1]) for own in each]).swapaxes(0, 1)
        return scores.max(0), np.take_along_axis(edges, scores.argmax(0)[None], 0)[0]

    def clarity(self, column: int, lowest_above: float) -> float:
        """How far the two sides lie apart, against the noise of the quieter one."""
        measure, values = self.measures[column], self._sorted[column]
        low, high = np.split(values.astype(float), [np.searchsorted(values, lowest_above)])
        gap = high.mean() - low.mean()
        clarity = gap / (min(low.std(), high.std()) + gap / 1000)
        if measure.statistic in EXTREMES:
            clarity *= (self._largest / size_of(measure.part)) ** TIGHTER
        return clarity * PLAINER ** (measure.statistic in PLAIN)


def misplaced(
    axes: Axes, measures: Sequence[Measure], values: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """Which descriptors name a time or a place, on a channel where all of those are alike.

    In windows that were cut from a long recording, "between 1 and 4 s" would be true by chance.
    """
    alike = defaultdict(list)
    for column, own in enumerate(measures):
        if own.statistic in (*PLAIN, "spread") and own.part.spans != axes.whole:
            sides = tuple(stop - start for start, stop in own.part.spans)
            alike[own.channel, own.statistic, own.details, sides].append(column)
    members = [rows for at in np.unique(classes) if (rows := classes == at).sum() > 1]
    shares = np.array([rows / rows.sum() for rows in members]).reshape(-1, len(classes))
    counts, errors = (shares > 0).sum(1, keepdims=True), defaultdict[int, list[float]](list)
    for (channel, *_), columns in alike.items():
        if len(columns) > 1:
            offsets = values[:, columns] - values[:, columns].mean(1, float, keepdims=True)
            means, squares = shares @ offsets, shares @ offsets**2
            noise = np.sqrt((squares - means**2).clip(np.finfo(float).tiny) / (counts - 1))
            errors[channel] += (np.abs(means) / noise).ravel().tolist()
    # The largest of so many standard normal values is about the root of twice their logarithm.
    even = {
        channel
        for channel, own in errors.items()
        if own and max(own) < math.sqrt(2 * math.log(len(own))) + BEYOND_CHANCE
    }
    placed = (own.part.spans != axes.whole or "time" in own.statistic for own in measures)
    return np.fromiter(placed, bool) & np.isin([own.channel for own in measures], [*even])


def redundant(
    measures: Sequence[Measure], values: np.ndarray, classes: np.ndarray,
    real: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:  # fmt: skip
    """Those whose best test is that of a clearer descriptor, which tells no less.

    Mixing samples blurs what stands out in them, so the `real` ones choose the statistic.
    """
    if len(np.unique(classes)) < 2 or not measures:
        return np.zeros(0, int)
    splitter = Splitter(measures, values)
    scores, edges = splitter.best(classes)
    best = np.argsort(-scores, kind="stable")[:MOST_COMPARED]
    best = best[scores[best] > 0]
    best = best[np.argsort([-splitter.clarity(at, edges[at]) for at in best], kind="stable")]
    if real:
        best = best[np.argsort(-_clarity_of_kinds(measures, best, *real), kind="stable")]
    sides = np.where(values[:, best] >= edges[best], 1, -1).astype(np.float32)
    parted = (len(values) - np.abs(sides.T @ sides)) / 2
    rarer, told = (len(values) - np.abs(sides.sum(0))) / 2, scores[best]
    # A twin on another channel is another cause, between which only the model can decide.
    channels = np.array([measures[at].channel for at in best])
    beats = (
        (parted <= TWINS * rarer) & (told[:, None] >= told - 1e-4) & (channels[:, None] == channels)
    )
    return best[np.triu(beats, 1).any(0)]


def _clarity_of_kinds(
    measures: Sequence[Measure], columns: np.ndarray, values: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """For each column, that of the clearest which measures the same in any part of its channel."""
    splitter, clearest = Splitter(measures, values), defaultdict[object, float](float)
    scores, edges = splitter.best(classes)
    kinds = [(own.channel, own.statistic, own.details) for own in measures]
    highest = defaultdict[object, float](float)
    for at in columns:
        highest[kinds[at]] = max(highest[kinds[at]], scores[at])
    # A test that merely splits off an outlier tells nothing, and yet is very clear.
    for at in columns[scores[columns] > 0]:
        if scores[at] >= NEARLY_BEST * highest[kinds[at]]:
            clearest[kinds[at]] = max(clearest[kinds[at]], splitter.clarity(at, edges[at]))
    return np.array([clearest[kinds[at]] for at in columns])
