"""From levels to thresholds that a person can read and that every machine compares alike."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.search.grid import Draft, Grid
from rulelens.search.problem import Problem
from rulelens.workers import Workers

# Features move by about a millionth of their size with the batch size. A threshold keeps ten times
# that away from every observed value, where the gap has room for it.
CLEARANCE = 1e-5
TRIES_FOR_EACH_LENGTH = 8


@dataclass(frozen=True)
class Observations:
    """The sorted values of one feature."""

    values: np.ndarray
    whole: bool = False

    def threshold(self, low: float, high: float) -> float:
        """The shortest decimal that parts `low` from `high`, clear of every observed value.

        >>> Observations(np.array([0.1, 0.38, 0.5])).threshold(0.38, 0.5)
        0.4
        >>> Observations(np.array([0.4, 0.5])).threshold(0.4, 0.5)
        0.45
        >>> Observations(np.array([29.0, 30.0]), whole=True).threshold(29, 30)
        30.0
        """
        if self.whole and math.floor(high) > low:
            return next(_decimals(math.floor(low) + 0.5, math.floor(high) + 0.5))
        typical = float(np.abs(self.values[np.array([1, 2, 3]) * len(self.values) // 4]).max())
        size = max(abs(low), abs(high), typical)
        clearance = min(CLEARANCE * size, (high - low) / 4)
        as_stored = self.values.dtype.type
        for candidate in _decimals(low + clearance, high - clearance):
            nearest = self.values.searchsorted(as_stored(candidate))
            neighbours = self.values[max(nearest - 1, 0) : nearest + 1].astype(np.float64)
            clear = np.abs(neighbours - candidate).min() > clearance
            if clear and as_stored(low) < as_stored(candidate) < as_stored(high):
                return candidate
        # Observed values crowd the range, so the widest gap among them decides.
        marks = np.unique(np.r_[low, self.values[(low < self.values) & (self.values < high)], high])
        if len(marks) > 2:
            widest = int(np.diff(marks).argmax())
            return self.threshold(float(marks[widest]), float(marks[widest + 1]))
        return high  # No float lies between the two.


@dataclass(frozen=True)
class Placer:
    """Turns drafts into rules that cover exactly the same of the grid's rows, `values`."""

    problem: Problem
    grid: Grid
    values: np.ndarray
    _columns: dict[int, tuple[np.ndarray, Observations]] = field(default_factory=dict)

    def rules(self, drafts: list[Draft], workers: Workers) -> list[Rule]:
        columns = sorted({bound.column for draft in drafts for bound in draft.bounds})
        missing = [column for column in columns if column not in self._columns]
        workers.map(self._load, [missing[at : at + 32] for at in range(0, len(missing), 32)])
        return workers.map(self._rule, drafts)

    def _load(self, columns: list[int]) -> None:
        problem, features = self.problem, self.grid.features[columns]
        searched = self.values.take(features, axis=1).T.copy()
        observed = searched[:, : len(problem.features)]
        if problem.unseen is not None:
            observed = np.hstack([observed, problem.unseen.take(features, axis=1).T])
        for column, values, seen in zip(columns, searched, np.sort(observed), strict=True):
            whole = problem.raw and bool((seen == np.round(seen)).all())
            self._columns[column] = values, Observations(seen, whole)

    def _rule(self, draft: Draft) -> Rule:
        """Centre each threshold between the rows inside and the rows that only it keeps out."""
        failing = [~self.grid.passes(bound) for bound in draft.bounds]
        failures = np.sum(failing, axis=0, dtype=np.int32)
        inside = np.flatnonzero(failures == 0)
        placed = []
        for bound, failed in zip(draft.bounds, failing, strict=True):
            values, observations = self._columns[bound.column]
            kept_out = values[np.flatnonzero(failed & (failures == 1))]
            failures -= failed
            if not len(kept_out):
                continue
            edge = self.grid.edges[bound.column][bound.level - 1]
            within = values[inside] if len(inside) else np.array([edge])
            lower, upper = (kept_out, within) if bound.above else (within, kept_out)
            feature = int(self.grid.features[bound.column])
            threshold = self._own_edge(feature, edge)
            if threshold is None:
                threshold = observations.threshold(float(lower.max()), float(upper.min()))
            condition = Condition(feature, ">=" if bound.above else "<", threshold)
            failures += ~condition.holds(values)
            placed.append((-len(kept_out), feature, condition))
        # The conditions that do the most work come first.
        placed.sort(key=lambda item: item[:2])
        return Rule(draft.label, tuple(item[2] for item in placed), parent=draft.parent)

    def _own_edge(self, feature: int, edge: np.floating) -> float | None:
        """A model with a staircase changes its mind exactly at an edge, so rules keep to those."""
        steps = self.problem.edges_of(feature)
        if steps is None:
            return None
        same = steps[steps.astype(edge.dtype) == edge]
        return float(same[0]) if len(same) else None


def _decimals(low: float, high: float) -> Iterator[float]:
    """Decimals strictly between two numbers: the shortest first, and among those the central."""
    if low < 0 < high:
        yield 0.0
    top = math.floor(math.log10(max(abs(low), abs(high), 1e-290)))
    middle = low / 2 + high / 2
    for exponent in range(top, top - 17, -1):
        centre = round(middle / 10.0**exponent)
        nearby = range(centre - TRIES_FOR_EACH_LENGTH // 2, centre + TRIES_FOR_EACH_LENGTH // 2 + 1)
        candidates = [float(f"{digits}e{exponent}") for digits in nearby]
        inside = [candidate for candidate in candidates if low < candidate < high]
        yield from sorted(inside, key=lambda candidate: abs(candidate - middle))
