"""How far each value of a reason can move before the answer does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulelens.reasons.asking import Asking
from rulelens.reasons.fields import Field, spaced
from rulelens.reasons.population import Subject
from rulelens.reasons.sureness import FLATTERY, WANTED_SHARE, least_share
from rulelens.rules.condition import NAMES_IN_A_CONDITION, Condition
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.wording import premise

# Each side of a value is swept with so many rows, each at a further value and from another donor.
DONORS, SWEPT, FEWEST_SWEPT, ROWS_A_VALUE, MOST_ROWS = 61, 160, 32, 24, 2048
# A range goes on while under this share of those rows lose the answer, and ends at a run of losses.
# One that held only on average could reach far into values that never do.
TOLERATED, RUN = 0.05, 3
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
    base = subject.pinned(chosen, donors[:DONORS])
    room = int(np.clip(MOST_ROWS // (2 * len(chosen)), FEWEST_SWEPT, SWEPT))
    lines = []
    for at in chosen:
        loose = _unordered(fields[at], values[at])
        each = int(np.clip(4 * room // max(len(loose), 1), ROWS_A_VALUE // 3, ROWS_A_VALUE))
        lines += [_Line(at, way, _swept(own, room)) for way, own in _sides(fields[at], values[at])]
        lines += [_Line(at, 0, np.full(each, own)) for own in loose]
    ends = np.cumsum([len(base), *(len(line.values) for line in lines)])
    givers = np.arange(ends[-1]) % len(base)
    rows = base[givers]
    for line, part in zip(lines, np.split(rows, ends)[1:], strict=False):
        part[:, line.place] = line.values
    kept = (yield from subject.classes(rows)) == subject.label
    # A donor that loses the answer with the row's own values says nothing against another.
    losses = list(zip(lines, np.split(kept[givers] & ~kept, ends)[1:], strict=False))
    return [
        _range(at, fields[at], float(values[at]), [own for own in losses if own[0].place == at])
        for at in chosen
    ]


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


class _Line(NamedTuple):
    """Values of one field to try: a side of the row's own, the nearest first, or one other."""

    place: int
    way: int
    """-1 or 1 for a side, and else 0."""
    values: np.ndarray

    def reach(self, lost: np.ndarray, tolerated: float) -> int:
        """How many of them, from the first on, do about as well as the own."""
        credit = np.cumsum(tolerated + 1e-9 - lost)
        broken = np.maximum.accumulate(np.maximum.accumulate(np.fmax(credit, 0)) - credit > RUN)
        lasts = np.r_[np.diff(self.values) * self.way > 0, True]
        return int(np.r_[0, np.where(lasts & ~broken, credit, -1)].argmax())


def _range(place: int, field: Field, value: float, losses: list[tuple[_Line, np.ndarray]]) -> Range:
    """One that takes in every row would say nothing, so it is drawn again more strictly."""
    named = not field.numeric and (np.isnan(value) or value in field.ladder)
    for tolerated in (TOLERATED, 0):
        ends, passed = {-1: value, 1: value}, [value]
        for line, lost in losses:
            reach = line.reach(lost, tolerated) if len(lost) else 0
            if not line.way:
                passed += line.values[:reach][:1].tolist()
            elif reach == len(lost):
                ends[line.way] = line.way * np.inf
            elif reach:
                ends[line.way] = float(line.values[reach - 1])
        codes = sorted(own for own in passed if named and not np.isnan(own))
        gaps = bool(np.isnan(passed).any())
        found = Range(place, field, value, ends[-1], ends[1], tuple(codes), gaps)
        if not found.holds(field.cells).all():
            return found
    return found.point


def _swept(rungs: np.ndarray, room: int) -> np.ndarray:
    return np.repeat(spaced(rungs, room), np.clip(room // max(len(rungs), 1), 1, ROWS_A_VALUE))


def _peels(side: np.ndarray) -> np.ndarray:
    """Of some values from the outside in, the last that each peel takes."""
    return np.unique(side[(PEELS * (len(side) - 1)).astype(int)]) if len(side) else side


def _sides(field: Field, value: float) -> list[tuple[int, np.ndarray]]:
    if not field.numeric or np.isnan(value):
        return []
    return [(-1, field.ladder[field.ladder < value][::-1]), (1, field.ladder[field.ladder > value])]


def _unordered(field: Field, value: float) -> list[float]:
    gap = [np.nan] * bool(len(field.present) < len(field.cells) and not np.isnan(value))
    return gap if field.numeric else [*field.ladder[field.ladder != value].tolist(), *gap]
