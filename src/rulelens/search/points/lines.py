"""Lines on codes: where they fire, and what they count toward the size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from rulelens.search.bins import Bound, as_rule
from rulelens.search.compact import shaping_kernels
from rulelens.search.points import kernels
from rulelens.search.rowsets import packed
from rulelens.search.sizes import Sizes

Line = tuple[Bound, ...]
"""Bounds that must all hold, sorted. The empty line always fires, and carries the start."""


@dataclass(frozen=True)
class Costs:
    """What lines may be, and what each takes of the size."""

    longest: int
    least: float = 1
    """A line takes at least this much, which is how the number of lines is limited too."""
    sizes: Sizes = field(default_factory=Sizes)

    def of(self, line: Line) -> float:
        return max(self.sizes.of(line), self.least) if line else 0


@dataclass(frozen=True)
class Codes:
    """The codes of the rows that a search works on."""

    by_column: np.ndarray
    n_bins: int

    def fires(self, lines: Sequence[Line]) -> np.ndarray:
        """For each line, the set of the rows that pass it."""
        fires = np.empty((len(lines), len(self._blocks)), np.uint64)
        for words, line in zip(fires, lines, strict=True):
            words[:] = self.cover(line)
        return fires

    def fires_on(self, lines: Sequence[Line], rows: np.ndarray) -> np.ndarray:
        """The same on some rows, in their order. They must fill whole words."""
        places = {bound: at for at, bound in enumerate(dict.fromkeys(chain(*lines)), 1)}
        bounds = np.fromiter(chain((0, 0, 1), *places), np.int64).reshape(-1, 3)
        columns, own = np.unique(bounds[:, 0], return_inverse=True)
        codes = kernels.gathered(self.by_column, columns, rows)[own]
        reached = codes >= bounds[:, 1:2].astype(codes.dtype)
        words = np.packbits(reached, axis=1, bitorder="little").view(np.uint64)
        words[bounds[:, 2] == 0] ^= ~np.uint64(0)
        # Every row passes the first bound, with which shorter lines are filled up.
        longest = max(1, *map(len, lines))
        tests = [[*map(places.get, line)] + [0] * (longest - len(line)) for line in lines]
        return np.bitwise_and.reduce(words[np.array(tests).T])

    def cover(self, line: Line) -> np.ndarray:
        rule = as_rule(line, len(line))
        return shaping_kernels.cover(self.by_column, rule, self._blocks, self._everything)

    def rows_in(self, words: np.ndarray) -> np.ndarray:
        return shaping_kernels.members(words, self._blocks)

    @cached_property
    def _everything(self) -> np.ndarray:
        return packed(np.ones(self.by_column.shape[1], bool))

    @cached_property
    def _blocks(self) -> np.ndarray:
        return np.arange(len(self._everything))


def joined(line: Line, bound: Bound) -> Line:
    """The line with one more bound, which replaces any on the same side of its column.

    A lone bound is always `>=`: with another start, its opposite gives the same totals.
    """
    others = [old for old in line if (old.column, old.above) != (bound.column, bound.above)]
    return tuple(sorted([*others, bound])) if others else (Bound(bound.column, bound.bin, True),)


def without(line: Line, at: int) -> Line:
    return line[:at] + line[at + 1 :]


def opposite(bound: Bound) -> Bound:
    return Bound(bound.column, bound.bin, not bound.above)


def moved(line: Line, at: int, step: int) -> Line:
    column, bin, above = line[at]
    return (*line[:at], Bound(column, bin + step, above), *line[at + 1 :])
