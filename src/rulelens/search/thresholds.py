"""From bins to thresholds that a person can read and that every machine compares alike."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile

import numpy as np

from rulelens.rules.clock import Clock
from rulelens.rules.condition import Condition
from rulelens.rules.failures import transpose
from rulelens.rules.rule import Rule
from rulelens.runtime.privacy import is_shared
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRule, Bins, Bound
from rulelens.search.problem import Problem
from rulelens.search.rowsets import packed
from rulelens.search.streamed import Extremes

# Features move by about a millionth of their size with the batch size. A threshold keeps ten times
# that away from every observed value, where the gap has room for it.
CLEARANCE = 1e-5
TRIES_FOR_EACH_LENGTH = 8
# For the sake of a short decimal, a threshold may pass this share of the synthetic rows.
LEEWAY = 0.002
ROWS_AT_ONCE, COLUMNS_AT_ONCE = 4096, 16


@dataclass(frozen=True)
class Observations:
    """The sorted values of one feature."""

    values: np.ndarray
    whole: bool = False
    clock: Clock | None = None

    @staticmethod
    def of(problem: Problem, feature: int) -> "Observations":
        parts = (rows for rows in (problem.features, problem.unseen) if rows is not None)
        values = np.concatenate([rows[:, feature] for rows in parts])
        values = np.sort(values[~np.isnan(values)])
        return Observations(values, _all_whole(values), problem.clocks.get(feature))

    def threshold(self, low: float, high: float) -> float:
        """The shortest decimal that parts `low` from `high`, clear of every observed value.

        >>> Observations(np.array([0.1, 0.38, 0.5])).threshold(0.38, 0.5)
        0.4
        >>> Observations(np.array([0.4, 0.5])).threshold(0.4, 0.5)
        0.45
        >>> Observations(np.array([29.0, 30.0]), whole=True).threshold(29, 30)
        30.0
        """
        if self.clock and (time := self.clock.round_between(low, high)) is not None:
            return time
        if self.whole and math.floor(high) > low:
            wholes = _decimals(math.floor(low) + 0.5, math.floor(high) + 0.5)
            choices = list(islice(takewhile(float.is_integer, wholes), TRIES_FOR_EACH_LENGTH))
            return next(filter(self._discreet, choices), choices[0] if choices else high)
        quartiles = (self.values.item(at * len(self.values) // 4) for at in (1, 3))
        typical = max(map(abs, quartiles))
        size = max(abs(low), abs(high), typical)
        clearance = min(CLEARANCE * size, (high - low) / 4)
        as_stored = self.values.dtype.type
        for candidate in _decimals(low + clearance, high - clearance):
            nearest = self.values.searchsorted(as_stored(candidate))
            neighbours = self.values[max(nearest - 1, 0) : nearest + 1].tolist()
            clear = all(abs(value - candidate) > clearance for value in neighbours)
            if clear and as_stored(low) < as_stored(candidate) < as_stored(high):
                return candidate
        # Observed values crowd the range, so the widest gap among them decides.
        marks = np.unique(np.r_[low, self.values[(low < self.values) & (self.values < high)], high])
        if len(marks) > 2:
            widest = int(np.diff(marks).argmax())
            return self.threshold(float(marks[widest]), float(marks[widest + 1]))
        return high  # No float lies between the two.

    def _discreet(self, whole: float) -> bool:
        """Whether it is plainly a round number, or else not the value of just a few samples."""
        count = self.values.searchsorted(whole, "right") - self.values.searchsorted(whole)
        return not count or is_shared(count) or float(f"{whole:.2g}") == whole

    def about(self, edge: np.floating, share: float = LEEWAY) -> tuple[float, float]:
        """A value below the edge and one from it up, each a share of the samples away."""
        values, at = self.values, int(self.values.searchsorted(edge))
        reach = int(share * len(values))
        low = values[max(at - 1 - reach, 0)] if at else np.nextafter(edge, -np.inf)
        high = values[min(at + reach, len(values) - 1)] if at < len(values) else edge
        return float(low), float(high)


@dataclass(frozen=True)
class Placer:
    """Turns rules on bins into rules on values that cover exactly the same samples.

    The first binned rows are the problem's, and any further ones are synthetic. With `extremes`,
    there are many more samples than the problem has kept as floats.
    """

    problem: Problem
    bins: Bins
    counted: np.ndarray | None = None
    """The set of the rows that may move a threshold. By default, all."""
    extremes: Extremes | None = None
    _columns: dict[int, tuple[np.ndarray, Observations]] = field(default_factory=dict)

    def rules(self, rules: list[BinnedRule], workers: Workers) -> list[Rule]:
        columns = sorted({bound.column for rule in rules for bound in rule.bounds})
        if missing := [column for column in columns if column not in self._columns]:
            self._load(missing, workers)
        # The rest is mostly Python, for which threads would only wait on each other.
        return list(filter(None, map(self._rule, rules)))

    def _load(self, columns: list[int], workers: Workers) -> None:
        problem, features = self.problem, self.bins.features[columns]
        real = problem.features
        unseen = real[:0] if problem.unseen is None else problem.unseen
        observed = np.empty((len(columns), len(real) + len(unseen)), real.dtype)
        starts = range(0, len(real), ROWS_AT_ONCE)
        pieces = [(real[at:][:ROWS_AT_ONCE], at) for at in starts] + [(unseen, len(real))]

        def turn(piece: tuple[np.ndarray, int]) -> None:
            rows, start = piece
            transpose(rows, features, observed[:, start : start + len(rows)])

        def order(start: int) -> None:
            some = observed[start : start + COLUMNS_AT_ONCE]
            for column, values, seen in zip(columns[start:], some, np.sort(some), strict=False):
                whole = problem.raw and _all_whole(seen[-16:]) and _all_whole(seen)
                clock = problem.clocks.get(int(self.bins.features[column]))
                self._columns[column] = values[: len(real)], Observations(seen, whole, clock)

        workers.map(turn, pieces)
        workers.map(order, range(0, len(columns), COLUMNS_AT_ONCE))

    def _rule(self, rule: BinnedRule) -> Rule | None:
        """Centre each threshold between the rows inside and the rows that only it keeps out."""
        bins = self.bins
        among = bins.everything if self.counted is None else self.counted
        later = [among]
        for bound in rule.bounds[::-1]:
            later.append(bins.cover([bound], later[-1]))
        inside, earlier, placed = bins.rows_in(later.pop()), among, []
        if not len(inside):
            return None
        for bound in rule.bounds:
            passing = bins.cover([bound])
            if not len(kept_out := bins.rows_in(earlier & later.pop() & ~passing)):
                continue
            feature = int(bins.features[bound.column])
            threshold = self._own_edge(feature, bins.edges[bound.column][bound.bin - 1])
            if threshold is None:
                sides = (kept_out, inside) if bound.above else (inside, kept_out)
                threshold = self._threshold(bound, *sides)
            condition = Condition(feature, ">=" if bound.above else "<", threshold)
            if self.extremes is None:
                # The rows that this lets in are now kept out by the later conditions alone.
                # The last word may hold synthetic rows too, which keep what their codes say.
                real = packed(condition.holds(self._columns[bound.column][0]))
                passing[: len(real) - 1] = 0
                passing[: len(real)] |= real
            earlier = earlier & passing
            placed.append((-len(kept_out), feature, condition))
        # The conditions that do the most work come first.
        placed.sort(key=lambda item: item[:2])
        conditions = tuple(item[2] for item in placed)
        return Rule(rule.label, conditions, parent=rule.parent, points=rule.points)

    def _threshold(self, bound: Bound, lower: np.ndarray, upper: np.ndarray) -> float:
        values, observations = self._columns[bound.column]
        edges, codes = self.bins.edges[bound.column], self.bins.by_column[bound.column]
        edge = edges[bound.bin - 1]
        if self.extremes is not None:
            low, high = self.extremes.gap(bound)
            # Among so many samples no gap has room for a clearance, and the edge is a round number.
            crowded = low < edge < high and high - low < 4 * CLEARANCE * abs(edge)
            return float(str(edge)) if crowded else observations.threshold(low, high)
        real_lower, made_lower = np.split(lower, [lower.searchsorted(np.uint32(len(values)))])
        real_upper, made_upper = np.split(upper, [upper.searchsorted(np.uint32(len(values)))])
        low = values.take(real_lower).max(initial=-np.inf)
        high = values.take(real_upper).min(initial=np.inf)
        # Of synthetic rows only the bins are known, and a few on the wrong side do no harm.
        if len(made_lower):
            low = max(low, observations.about(edges[codes.take(made_lower).max()])[0])
        if len(made_upper):
            high = min(high, observations.about(edges[codes.take(made_upper).min() - 1])[1])
        return observations.threshold(float(low), float(high))

    def _own_edge(self, feature: int, edge: np.floating) -> float | None:
        """A model with a staircase changes its mind exactly at an edge, so rules keep to those."""
        steps = self.problem.edges_of(feature)
        if steps is None:
            return None
        same = steps[steps.astype(edge.dtype) == edge]
        return float(same[0]) if len(same) else None


def _all_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _decimals(low: float, high: float) -> Iterator[float]:
    """Decimals strictly between two numbers: the shortest first, and among those the central."""
    if low < 0 < high:
        yield 0.0
    top = math.floor(math.log10(max(abs(low), abs(high), 1e-290)))
    middle = low / 2 + high / 2
    for exponent in range(top, top - 17, -1):
        unit = 10.0**exponent
        centre = round(middle / unit)
        reach = int(min(TRIES_FOR_EACH_LENGTH // 2, (high / 2 - low / 2) / unit + 0.51))
        nearby = range(centre - reach, centre + reach + 1)
        candidates = [float(f"{digits}e{exponent}") for digits in nearby]
        inside = [candidate for candidate in candidates if low < candidate < high]
        yield from sorted(inside, key=lambda candidate: abs(candidate - middle))
