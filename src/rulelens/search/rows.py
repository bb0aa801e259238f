"""What the jobs of a compact search share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rulelens.runtime.workers import Workers
from rulelens.search.bins import Binner, Bins
from rulelens.search.compact.shaping import Reach
from rulelens.search.problem import RARE, Piece, Problem, rarity


@dataclass(frozen=True)
class Rows:
    """The real samples, then any made-up ones."""

    grid: Bins
    classes: np.ndarray
    source: np.ndarray
    """The real row that each comes from."""
    counted: np.ndarray
    """Which may shape rules at all."""
    n_real: int
    judges: np.ndarray | None = None
    """Which of those choose the number of rules, and until then shape none."""
    reaches: Mapping[int | None, Reach] = field(default_factory=dict)
    """Where the rules of each parent may put conditions. Anywhere, if the parent is not listed."""

    @staticmethod
    def of(
        problem: Problem,
        binner: Binner,
        workers: Workers,
        room: int = 0,
        made: Iterable[Piece] = (),
    ) -> "Rows":
        """The problem's samples, and up to `room` made-up rows."""
        grid, filled = Bins.of(problem.features, binner, workers, room), len(problem.features)
        classes, source = [problem.classes], [np.arange(filled)]
        for piece in made:
            grid.put(slice(filled, filled := filled + len(piece.codes)), piece.codes)
            classes.append(piece.classes)
            source.append(piece.source)
        if filled < len(grid):
            grid = Bins(binner, grid.by_row[:filled], grid.by_column[:, :filled].copy())
        joined = np.concatenate(classes)
        # A class that only made-up rows have would get rules that no real sample meets.
        counted = np.isin(joined, problem.classes)
        joined = np.where(counted, joined, problem.classes[0]).astype(np.int32)
        return Rows(grid, joined, np.concatenate(source), counted, len(problem.features))

    def __len__(self) -> int:
        return len(self.grid)

    @property
    def copies(self) -> float:
        """Rows for each real sample."""
        return len(self) / self.n_real

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.classes[self.counted], minlength=self.classes.max() + 1)

    @cached_property
    def rarity(self) -> np.ndarray:
        return rarity(self.counts)

    @cached_property
    def rare(self) -> np.ndarray:
        """For each row, whether its class is rare."""
        return (self.rarity >= RARE)[self.classes]

    def shaping(self, judged: bool) -> np.ndarray:
        return self.counted & ~self.judges if judged and self.judges is not None else self.counted

    def reach(self, parent: int | None) -> Reach:
        return self.reaches.get(parent) or self._anywhere

    @cached_property
    def _anywhere(self) -> Reach:
        return Reach.within(self.grid)
