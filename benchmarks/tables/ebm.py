"""InterpretML's explainable boosting machine: as it comes, and held to a number of steps."""

import heapq
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.isolation import timed
from benchmarks.tables.task import Fit, Task

# Its default of 14 takes 14 times as long, for smoother graphs and their error bars.
BAGS = 1


def machines(task: Task) -> Iterator[Fit]:
    from interpret.glassbox import ExplainableBoostingClassifier

    def fitted(columns: Any = slice(None), **options: Any) -> Any:
        learner = ExplainableBoostingClassifier(
            outer_bags=BAGS, n_jobs=1, random_state=0, **options
        )
        return learner.fit(task.train[:, columns], task.classes)

    numbers = ["continuous"] * task.train.shape[1]
    seconds, whole = timed(partial(fitted, feature_types=numbers))
    yield Fit(None, steps_in(whole), seconds, whole.predict(task.test))

    first, graphs = timed(partial(fitted, feature_types=numbers, interactions=0))
    # The first and the last bin of a graph are for missing and unknown values.
    heights = [own[1:-1].reshape(len(own) - 2, -1) for own in graphs.term_scores_]
    ranked = strongest_steps(heights, [own[1:-1] for own in graphs.bin_weights_], max(task.limits))
    for limit in task.limits:
        cuts: dict[int, list[float]] = {}
        for column, bin in sorted(ranked[:limit]):
            cuts.setdefault(column, []).append(float(graphs.bins_[column][0][bin - 1]))
        refit = partial(fitted, list(cuts), feature_types=list(cuts.values()), interactions=0)
        seconds, small = timed(refit)
        yield Fit(limit, steps_in(small), first + seconds, small.predict(task.test[:, list(cuts)]))


def steps_in(machine: Any) -> int:
    """The thresholds at which a graph changes. Of a pair's grid, those on both of its axes."""
    count = 0
    for columns, scores in zip(machine.term_features_, machine.term_scores_, strict=True):
        inner = scores[(slice(1, -1),) * len(columns)]
        for axis in range(len(columns)):
            count += sum(step.any() for step in np.diff(np.moveaxis(inner, axis, 0), axis=0))
    return int(count)


def strongest_steps(
    heights: Sequence[np.ndarray], weights: Sequence[np.ndarray], most: int
) -> list[tuple[int, int]]:
    """Steps as (graph, first bin above), each of which most lowers the squared error in turn."""
    offers: list[tuple[float, int, int, int, int]] = []

    def offer(graph: int, start: int, stop: int) -> None:
        if stop - start > 1:
            own, weight = heights[graph][start:stop], weights[graph][start:stop]
            centred = own - np.average(own, 0, weight)
            sums, below = (centred * weight[:, None]).cumsum(0)[:-1], weight.cumsum()[:-1]
            gains = np.square(sums).sum(1) * (1 / below + 1 / (weight.sum() - below))
            if gains.max() > 1e-9:
                bin = start + 1 + int(gains.argmax())
                heapq.heappush(offers, (-gains.max(), graph, start, bin, stop))

    for graph, own in enumerate(heights):
        offer(graph, 0, len(own))
    steps: list[tuple[int, int]] = []
    while offers and len(steps) < most:
        _, graph, start, bin, stop = heapq.heappop(offers)
        steps.append((graph, bin))
        offer(graph, start, bin)
        offer(graph, bin, stop)
    return steps
