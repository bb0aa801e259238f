"""Lines that might be worth a place, found from histograms of the loss's slope."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from rulelens.search.bins import Bound
from rulelens.search.points import kernels
from rulelens.search.points.lines import Codes, Costs, Line, joined, moved, opposite, without
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.points.selection import RIDGE
from rulelens.search.rowsets import unpacked

# Lone conditions are sought in every column, and so many are proposed besides those asked for.
SINGLES = 24
# A further condition is sought in a shortlist of so many columns, for so many stems, and the best
# few are proposed for each.
SHORTLIST, STEMS, FOR_A_STEM = 48, 16, 3
# New long lines grow from so many of the best lone conditions.
SEEDS = 2
# So many conditions are offered a nearby threshold on each side.
MOVED = 24
# So many lines are offered a condition of another line.
CROSSINGS = 24
# Slopes and curvatures become whole numbers that sum to this, so that each fits 32 bits.
UNITS = 2**30

Item = TypeVar("Item")


@dataclass(frozen=True)
class Proposer:
    codes: Codes
    sample: OneVsRest
    lines: Sequence[Line]
    """The present ones, without the empty line."""
    weights: np.ndarray
    costs: Costs
    rng: np.random.Generator

    def proposals(self, columns: np.ndarray, more: int) -> list[Line]:
        """New lines and variants of the present ones. Lone conditions test one of `columns`."""
        singles = self._extended((), self.sample.slopes, columns, SINGLES + more)
        if self.lines:
            # What could replace a line shows no gain while that line is there.
            slopes = self._slopes_without(int(self.rng.integers(len(self.lines))))
            singles += self._extended((), slopes, columns, SINGLES // 2)
        shortlist = self._shortlist(singles)
        found = [*singles, *self._neighbours(), *self._crossings(singles[: SINGLES // 3])]
        for stem, absent in self._some(list(self._stems()), min(STEMS, 2 * len(self.lines))):
            slopes = self.sample.slopes if absent is None else self._slopes_without(absent)
            found += self._extended(stem, slopes, shortlist, FOR_A_STEM)
        for (bound,) in singles[:1] + self._some(singles[1:SINGLES], SEEDS - 1):
            found += self._grown((bound,), shortlist) + self._grown((opposite(bound),), shortlist)
        return found

    def _stems(self) -> Iterator[tuple[Line, int | None]]:
        """What a condition may be added to, and the line that the result would replace."""
        for index, line in enumerate(self.lines):
            yield from ((without(line, at), index) for at in range(len(line)))
            if len(line) < self.costs.longest:
                yield from ((line, index), (line, None))
                if len(line) == 1:
                    yield (opposite(line[0]),), index
            if len(line) > 1:
                yield without(line, int(self.rng.integers(len(line)))), None

    def _neighbours(self) -> Iterator[Line]:
        places = [(line, at) for line in self.lines for at in range(len(line))]
        for line, at in self._some(places, MOVED):
            if len(line) > 1:
                rest = without(line, at)
                yield joined(rest[1:], rest[0])
            for sign in (-1, 1):
                step = sign * int((1 + self.codes.n_bins / 8) ** self.rng.random())
                if 0 < line[at].bin + step < self.codes.n_bins:
                    yield moved(line, at, step)

    def _crossings(self, singles: list[Line]) -> Iterator[Line]:
        """Conditions that work well apart may work better together."""
        stems = [line for line in (*self.lines, *singles) if len(line) < self.costs.longest]
        bounds = [bound for line in self.lines for bound in line]
        count = min(CROSSINGS, len(stems) * len(bounds))
        for one, other, turn, flip in self.rng.integers(2**30, size=(count, 4)).tolist():
            stem, bound = stems[one % len(stems)], bounds[other % len(bounds)]
            stem = (opposite(stem[0]),) if len(stem) == 1 and turn % 2 else stem
            yield joined(stem, opposite(bound) if flip % 2 else bound)

    def _grown(self, stem: Line, shortlist: np.ndarray) -> list[Line]:
        found: list[Line] = []
        for _ in range(self.costs.longest - 1):
            if longer := self._extended(stem, self.sample.slopes, shortlist, FOR_A_STEM):
                found, stem = found + longer, longer[0]
        return found

    def _shortlist(self, singles: list[Line]) -> np.ndarray:
        """Some columns in use, some that promise much alone, and some others."""
        width = len(self.codes.by_column)
        if width <= SHORTLIST:
            return np.arange(width)
        used = self._some([bound.column for line in self.lines for bound in line], SHORTLIST // 3)
        promising = [line[0].column for line in singles[: SHORTLIST // 3]]
        others = self.rng.choice(width, SHORTLIST, replace=False).tolist()
        return np.array(list(dict.fromkeys(used + promising + others))[:SHORTLIST])

    def _extended(
        self, stem: Line, slopes: np.ndarray, columns: np.ndarray, count: int
    ) -> list[Line]:
        """The stem with the best bound in each of the `count` best columns."""
        rows, curves = self.sample.rows, self.sample.curves
        slopes = slopes - curves * (slopes.sum() / self._curvature)
        units = slopes * np.float32(UNITS / (np.abs(slopes).sum() + 1e-9))
        pairs = (units.astype(np.int64) << 32) + self._curve_units
        if stem:
            inside = np.flatnonzero(self._passes(stem))
            rows, pairs = rows[inside], pairs[inside]
        ridge = RIDGE * UNITS / self._curvature
        sums = kernels.histograms(self.codes.by_column, columns, rows, pairs, self.codes.n_bins)
        best = kernels.best_bounds(sums, self._whole, ridge)
        if self.costs.sizes.categories:
            self._shorten_sets(best, sums, columns, ridge)
        order = np.argsort(-best[:, 0], kind="stable")[:count]
        return [
            joined(stem, Bound(column, int(bin), bool(above)))
            for column, (gain, bin, above) in zip(
                columns[order].tolist(), best[order].tolist(), strict=True
            )
            if gain > 0
        ]

    def _shorten_sets(
        self, best: np.ndarray, sums: np.ndarray, columns: np.ndarray, ridge: float
    ) -> None:
        """Half the time, a column of categories offers its best set of the least size."""
        for at, column in enumerate(columns.tolist()):
            ranked = self.costs.sizes.categories.get(column)
            if ranked and int(best[at, 1]) not in ranked.short and self.rng.random() < 0.5:
                starts = ranked.short
                merged = np.add.reduceat(sums[at : at + 1], starts, axis=1)
                best[at] = kernels.best_bounds(merged, self._whole, ridge)[0]
                best[at, 1] = starts[int(best[at, 1])]

    def _slopes_without(self, index: int) -> np.ndarray:
        step = np.float32(self.weights[index]) * self._passes(self.lines[index])
        return self.sample.slopes - self.sample.curves * step

    def _passes(self, line: Line) -> np.ndarray:
        return unpacked(self.codes.cover(line)).take(self.sample.rows)

    def _some(self, items: list[Item], count: int) -> list[Item]:
        return [items[at] for at in self.rng.permutation(len(items))[:count]]

    @cached_property
    def _curvature(self) -> float:
        return float(self.sample.curves.sum())

    @cached_property
    def _curve_units(self) -> np.ndarray:
        return 1 + (self.sample.curves * np.float32(UNITS / self._curvature)).astype(np.int64)

    @cached_property
    def _whole(self) -> float:
        return float(self._curve_units.sum())
