"""Lines that might be worth a place, found from histograms of the loss's slope."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import numpy as np

from rulelens.search.bins import Bound
from rulelens.search.points import kernels
from rulelens.search.points.lines import Codes, Costs, Line, joined, moved, opposite, without
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.points.selection import RIDGE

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

Item = TypeVar("Item")
Stem = tuple[Line, int | None]
"""What a condition may be added to, and the line that the result would replace."""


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
        # What could replace a line shows no gain while that line is there.
        absent = [None, *self._some(list(range(len(self.lines))), 1)]
        new, *others = self._extended([((), at) for at in absent], columns, SINGLES + more)
        singles = new + [*chain(*others)][: SINGLES // 2]
        shortlist = self._shortlist(singles)
        found = [*singles, *self._neighbours(), *self._crossings(singles[: SINGLES // 3])]
        stems = self._some(list(self._stems()), min(STEMS, 2 * len(self.lines)))
        seeds: list[Line] = [
            (side,)
            for (bound,) in singles[:1] + self._some(singles[1:SINGLES], SEEDS - 1)
            for side in (bound, opposite(bound))
        ]
        for length in range(1, max(2, self.costs.longest)):
            growing: list[Stem] = [(seed, None) for seed in seeds if length < self.costs.longest]
            longer = self._extended(stems + growing, shortlist, FOR_A_STEM)
            found += chain(*longer)
            stems, seeds = [], [own[0] for own in longer[len(stems) :] if own]
        return found

    def _stems(self) -> Iterator[Stem]:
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

    def _shortlist(self, singles: list[Line]) -> np.ndarray:
        """Some columns in use, some that promise much alone, and some others."""
        width = len(self.codes.by_column)
        if width <= SHORTLIST:
            return np.arange(width)
        used = self._some([bound.column for line in self.lines for bound in line], SHORTLIST // 3)
        promising = [line[0].column for line in singles[: SHORTLIST // 3]]
        others = self.rng.choice(width, SHORTLIST, replace=False).tolist()
        return np.array(list(dict.fromkeys(used + promising + others))[:SHORTLIST])

    def _extended(self, stems: list[Stem], columns: np.ndarray, count: int) -> list[list[Line]]:
        """Each stem with the best bound in each of the `count` best columns."""
        if not stems:
            return []
        sample, lines = self.sample, [stem for stem, _ in stems]
        absent = [() if at is None else self.lines[at] for _, at in stems]
        weights = np.array([0.0 if at is None else self.weights[at] for _, at in stems])
        fires = self.codes.fires_on(lines + absent, sample.rows)
        best = kernels.extensions(
            self._codes_of(columns), self.codes.n_bins, fires[: len(stems)], fires[len(stems) :],
            weights, sample.slopes, sample.curves, RIDGE,
        )  # fmt: skip
        order = np.argsort(-best[:, :, 0], axis=1, kind="stable")[:, :count]
        best = best[np.arange(len(stems))[:, None], order]
        return [
            [
                joined(stem, Bound(column, int(bin), bool(above)))
                for column, (gain, bin, above) in zip(places, offers, strict=True)
                if gain > 0
            ]
            for stem, places, offers in zip(
                lines, columns[order].tolist(), best.tolist(), strict=True
            )
        ]

    def _codes_of(self, columns: np.ndarray) -> np.ndarray:
        """Half the time, a column of categories keeps only the bins for sets of the least size."""
        codes = kernels.gathered(self.codes.by_column, columns, self.sample.rows)
        for column, floors in self.costs.sizes.short_bins.items():
            for at in np.flatnonzero(columns == column) if self.rng.random() < 0.5 else ():
                codes[at] = floors.take(codes[at], mode="clip")
        return codes

    def _some(self, items: list[Item], count: int) -> list[Item]:
        return [items[at] for at in self.rng.permutation(len(items))[:count]]
