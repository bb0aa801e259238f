"""How far each value of a reason can move before the answer does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.reasons.asking import Asking
from rulelens.reasons.fields import Field, spaced
from rulelens.reasons.population import Subject
from rulelens.reasons.sureness import FLATTERY, WANTED_SHARE, least_share
from rulelens.rules.condition import NAMES_IN_A_CONDITION, Condition
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.wording import premise

# Each value is tried on so many rows, of which so many more may lose the answer than with the row's
# own. A range that held only on average could reach far into values that never do.
DONORS, MISSES = 32, 1
# The values that are tried on each side: first all over it, then between the last two.
PROBES = (7, 6, 6)
MOST_ROWS = 4096
# Ranges that fail together are cut so many times at most, each time by such a share of a side.
MOST_PEELS, PEELS = 16, np.array([0.1, 0.25, 0.5, 1])


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included; or some categories."""

    place: int
    field: Field
    value: float
    """The row's own."""
    low: float
    high: float
    categories: tuple[float, ...] = ()
    gaps: bool = False

    def holds(self, values: np.ndarray) -> np.ndarray:
        if self._condition:
            return self._condition.holds(values)
        return ((values >= self.low) & (values <= self.high)) | (np.isnan(values) & self.gaps)

    @property
    def point(self) -> "Range":
        """With the row's own value alone."""
        categories = tuple(code for code in self.categories if code == self.value)
        gaps = bool(np.isnan(self.value))
        return replace(self, low=self.value, high=self.value, categories=categories, gaps=gaps)

    def cuts(self, values: np.ndarray) -> Iterator["Range"]:
        """Narrower ones that keep the row's own value, each without some of these values."""
        if self.gaps and not np.isnan(self.value):
            yield replace(self, gaps=False)
        for code in set(self.categories) - {self.value}:
            yield replace(self, categories=tuple(own for own in self.categories if own != code))
        if self.field.numeric:
            rungs, values = np.union1d(self.field.ladder, self.value), np.sort(values)
            below, above = values[values < self.value], values[values > self.value][::-1]
            for end in _peels(below):
                yield replace(self, low=float(rungs[rungs > end][0]))
            for end in _peels(above):
                yield replace(self, high=float(rungs[rungs < end][-1]))

    @property
    def words(self) -> str:
        field, name = self.field, self.field.feature.title
        if self._condition:
            return premise(Rule(0, (self._condition,)), lambda _: field.feature).strip("()")
        if np.isnan(self.value):
            return f"{name} is missing"
        low, high = (np.isfinite(bound) and field.text(bound) for bound in (self.low, self.high))
        if not field.numeric:
            text = f"{name} is as in this sample"
        elif not (low or high):
            text = f"{name} is present"
        elif field.feature.phrase:
            text = field.feature.name if self.value else field.feature.lacking
        elif low == high or field.feature.flag:
            text = f"{name} is {field.text(self.value)}"
        elif low and high:
            text = f"{low} <= {name} <= {high}"
        else:
            text = f"{name} >= {low}" if low else f"{name} <= {high}"
        return text + " or is missing" * self.gaps

    @property
    def _condition(self) -> Condition | None:
        if not self.categories:
            return None
        inside = tuple(map(int, self.categories))
        outside = tuple(int(code) for code in self.field.ladder if code not in inside)
        # "None of" would speak for rare categories as well, which were not tried.
        complete = np.isin(self.field.present, self.field.ladder).all()
        if complete and 0 < len(outside) < len(inside) > NAMES_IN_A_CONDITION:
            return Condition(0, "not in", categories=outside, or_missing=self.gaps)
        return Condition(0, "in", categories=inside, or_missing=self.gaps)


def widest(subject: Subject, chosen: Sequence[int], donors: np.ndarray) -> Asking[list[Range]]:
    """The values of each chosen field that do as well, while the others keep the row's own."""
    fields, values = subject.population.fields, subject.values
    rows = donors[: int(np.clip(MOST_ROWS // (2 * PROBES[0] * len(chosen) or 1), 8, DONORS))].copy()
    rows[:, chosen] = values[list(chosen)]
    sides = [_Side(at, side) for at in chosen for side in _outwards(fields[at], values[at])]
    loose = [(at, own) for at in chosen for own in _unordered(fields[at], values[at])]
    passed: list[tuple[int, float]] = []
    for count in PROBES:
        probes = [side.probes(count) for side in sides]
        moves = [(s.place, s.rungs[i]) for s, own in zip(sides, probes, strict=True) for i in own]
        if not (moves or loose):
            break
        good = iter((yield from _keeping(subject, rows, [*moves, *loose])))
        for side, own in zip(sides, probes, strict=True):
            side.learn(own, [next(good) for _ in own])
        passed, loose = passed + [move for move in loose if next(good)], []

    ranges = []
    for at in chosen:
        field, value = fields[at], float(values[at])
        others = [own for place, own in passed if place == at]
        gaps = bool(np.isnan([value, *others]).any())
        named = not field.numeric and (np.isnan(value) or value in field.ladder)
        codes = sorted(own for own in (value, *others) if named and not np.isnan(own))
        ends = [
            side.end(value, way)
            for side, way in zip((s for s in sides if s.place == at), (-1, 1), strict=False)
        ]
        low, high = ends or (value, value)
        ranges.append(Range(at, field, value, low, high, tuple(codes), gaps))
    return ranges


def peeled(ranges: list[Range], rows: np.ndarray, kept: np.ndarray) -> list[Range]:
    """Without the edges at which most of these rows lost the answer, as in Friedman's PRIM."""
    ranges = list(ranges)
    for _ in range(MOST_PEELS):
        now = Rate.of(kept)
        best: tuple[float, int, Range, np.ndarray] | None = None
        if least_share(now) >= WANTED_SHARE + FLATTERY:
            break
        for at, own in enumerate(ranges):
            for cut in own.cuts(rows[:, own.place]):
                rate = Rate.of(kept[inside := cut.holds(rows[:, own.place])])
                if least_share(rate) > least_share(now):
                    gain = (rate.share - now.share) / (now.total - rate.total)
                    best = best if best and best[0] >= gain else (gain, at, cut, inside)
        if best is None:
            break
        _, at, ranges[at], inside = best
        rows, kept = rows[inside], kept[inside]
    return ranges


def one_sided(ranges: list[Range]) -> list[Range]:
    """The row's own values, and each side that never ends: the one that helps the answer."""
    return [
        replace(
            own.point, low=own.low if np.isinf(own.low) else own.value,
            high=own.high if np.isinf(own.high) else own.value,
        )
        for own in ranges
    ]  # fmt: skip


def drawn(ranges: Sequence[Range], donors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The donors, with real values from within each range in the place of any outside it."""
    rows = donors.copy()
    for own in ranges:
        inside = np.r_[own.field.cells[own.holds(own.field.cells)], own.value]
        outside = ~own.holds(rows[:, own.place])
        rows[outside, own.place] = rng.choice(inside, outside.sum())
    return rows


@dataclass
class _Side:
    """The rungs on one side of a value, the nearest first, and which are known to do as well."""

    place: int
    rungs: np.ndarray
    good: int = -1
    bad: int | None = None

    def probes(self, count: int) -> np.ndarray:
        if self.bad is None:
            return spaced(np.arange(self.good + 1, len(self.rungs)), count)
        return spaced(np.arange(self.good, self.bad + 1), count + 2)[1:-1]

    def learn(self, probes: np.ndarray, passed: list[bool]) -> None:
        for at, own in zip(probes.tolist(), passed, strict=True):
            if not own:
                self.bad = at
                return
            self.good = at

    def end(self, value: float, way: int) -> float:
        if self.bad is None:
            return way * np.inf
        return float(self.rungs[self.good]) if self.good >= 0 else value


def _peels(side: np.ndarray) -> np.ndarray:
    """Of some values from the outside in, the last that each peel takes."""
    return np.unique(side[(PEELS * (len(side) - 1)).astype(int)]) if len(side) else side


def _outwards(field: Field, value: float) -> list[np.ndarray]:
    if not field.numeric or np.isnan(value):
        return []
    return [field.ladder[field.ladder < value][::-1], field.ladder[field.ladder > value]]


def _unordered(field: Field, value: float) -> list[float]:
    gap = [np.nan] * bool(len(field.present) < len(field.cells) and not np.isnan(value))
    return gap if field.numeric else [*field.ladder[field.ladder != value].tolist(), *gap]


def _keeping(
    subject: Subject, rows: np.ndarray, moves: list[tuple[int, float]]
) -> Asking[list[bool]]:
    """Whether each other value keeps the answer in about as many of the rows as the own does."""
    batch = np.tile(rows, (len(moves) + 1, 1, 1))
    for own, (place, value) in zip(batch, moves, strict=False):
        own[:, place] = value
    classes = yield from subject.classes(batch.reshape(-1, rows.shape[1]))
    misses = (classes != subject.label).reshape(len(batch), -1).sum(1)
    return (misses[:-1] <= misses[-1] + MISSES * len(rows) // DONORS).tolist()
