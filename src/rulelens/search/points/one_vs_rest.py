"""One class against the rest. While the other totals stay, that is a plain logistic fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.search.problem import chances_for
from rulelens.search.rowsets import BLOCK

# A row that is confidently wrong has almost no curvature, and would promise an endless gain. It
# is given enough to ask for no longer a step than this.
LONGEST_ASK = 4.0
# Lines come and go in steps that reach rows far from the boundary, so curvature is read as if
# they were this much nearer to it.
NEARER = 0.6


@dataclass(frozen=True)
class OneVsRest:
    """A weighted sample of rows, in order of curvature, so that those of a word are alike."""

    rows: np.ndarray
    odds: np.ndarray
    """The log odds of the class, as the lines stand."""
    targets: np.ndarray
    masses: np.ndarray

    @staticmethod
    def of(
        odds: np.ndarray, targets: np.ndarray, masses: np.ndarray, count: int,
        rng: np.random.Generator,
    ) -> "OneVsRest":  # fmt: skip
        """About `count` rows. Those near the boundary or on its wrong side are the likeliest."""
        curves = _curves(odds, targets)
        chances = chances_for(masses * np.sqrt(curves), count)
        rows = np.flatnonzero(rng.random(len(odds), np.float32) < chances)
        weights = masses[rows] / chances[rows]
        # The upper half of a float sorts as the float does, and whole numbers sort much faster.
        order = (weights * curves[rows]).view(np.uint32) >> 16
        order = np.argsort(order.astype(np.uint16), kind="stable")
        padding = np.zeros(-len(rows) % BLOCK, np.int64)
        rows = rows[np.concatenate([padding, order])]
        weights = np.concatenate([padding, weights[order]], dtype=np.float32)
        return OneVsRest(rows.astype(np.uint32), odds[rows], targets[rows], weights)

    def thinned(self, count: int, rng: np.random.Generator) -> "OneVsRest":
        """About `count` of the rows, drawn by their curvature, in the order of memory."""
        chances = chances_for(self.curves, count)
        # The rows are sorted by their chances, so even steps draw a fair share of each kind.
        drawn = np.flatnonzero(
            np.diff((chances.cumsum(dtype=float) + rng.random()) // 1, prepend=0)
        )
        padding = -len(drawn) % BLOCK
        drawn = np.r_[drawn[np.argsort(self.rows[drawn])], drawn[:1].repeat(padding)]
        masses = self.masses[drawn] / chances[drawn]
        masses[len(masses) - padding :] = 0
        return OneVsRest(self.rows[drawn], self.odds[drawn], self.targets[drawn], masses)

    @cached_property
    def slopes(self) -> np.ndarray:
        return self.masses * (_chances(self.odds) - self.targets)

    @cached_property
    def curves(self) -> np.ndarray:
        return self.masses * _curves(self.odds, self.targets)


def _chances(odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(odds, -30, 30)))


def _curves(odds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    smaller = _chances(-NEARER * np.abs(odds))
    return np.maximum(smaller * (1 - smaller), np.abs(_chances(odds) - targets) / LONGEST_ASK)
