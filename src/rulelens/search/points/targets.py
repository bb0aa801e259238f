"""What a search learns from: a bounded number of rows, each with a target and a weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.search.points.lines import Codes
from rulelens.search.problem import chances_for
from rulelens.search.rows import Rows
from rulelens.search.rowsets import BLOCK

# A page has too few numbers to learn more from further rows. Many classes get fewer rows, so that
# a value for each row and class stays within so many cells.
MOST_ROWS, MOST_CELLS = 2**17, 2**25
# Scores are scaled so that the median row of a typical class leads by this much, in log odds.
TYPICAL_LEAD = 10.0


@dataclass(frozen=True)
class TrainingSet:
    """Classes are numbered among those that occur. Rows of no weight fill up the last word."""

    codes: Codes
    labels: np.ndarray
    """The model's number for each class."""
    n_classes: int
    """Of the model, whether they occur or not."""
    targets: np.ndarray
    """By class and row, shares that sum to 1."""
    masses: np.ndarray

    @cached_property
    def entropies(self) -> np.ndarray:
        return -(self.targets * np.log(np.maximum(self.targets, 1e-30))).sum(0)

    @cached_property
    def tops(self) -> np.ndarray:
        return self.targets.max(0)

    @staticmethod
    def of(
        rows: Rows, scores: np.ndarray | None, n_classes: int, rng: np.random.Generator
    ) -> "TrainingSet":
        labels = np.flatnonzero(rows.counts)
        chosen, masses = _drawn(rows, min(MOST_ROWS, MOST_CELLS // len(labels)), rng)
        padding = -len(chosen) % BLOCK
        chosen, masses = np.pad(chosen, (0, padding), "edge"), np.pad(masses, (0, padding))
        classes = labels.searchsorted(rows.classes[chosen])
        targets = (classes == np.arange(len(labels))[:, None]).astype(np.float32)
        if scores is not None and len(labels) > 1:
            soften(targets, log_odds(scores[chosen])[:, labels], classes)
        codes = Codes(rows.bins.by_column.take(chosen, axis=1), rows.bins.binner.n_bins)
        n_classes = max(n_classes, len(rows.counts))
        return TrainingSet(codes, labels, n_classes, targets, masses.astype(np.float32))


def _drawn(rows: Rows, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows at most, and their weights. Small classes are thinned last."""
    counts = rows.counts
    shares = chances_for(1 / np.maximum(counts, 1)[rows.classes] * rows.counted, most)
    chosen = np.flatnonzero(rng.random(len(rows)) < shares)
    masses = rows.weights[chosen] / shares[chosen]
    return chosen, masses / masses.mean()


def log_odds(scores: np.ndarray) -> np.ndarray:
    """Probabilities become their logarithms. Any other scores are such already, up to a scale."""
    scores = scores.astype(np.float64)
    known = scores[np.isfinite(scores).all(1)]
    if len(known) and known.min() >= 0 and np.allclose(known.sum(1), 1, atol=0.01):
        return np.log(np.maximum(scores, known[known > 0].min() / 2))
    return scores


def soften(targets: np.ndarray, odds: np.ndarray, classes: np.ndarray) -> None:
    """A row keeps its plain class if its scores are missing, or do not single it out."""
    rows = np.flatnonzero(np.isfinite(odds.max(1)))
    odds, classes = odds[rows], classes[rows]
    odds = odds - odds.max(1, keepdims=True)
    leads = -np.partition(odds, -2, axis=1)[:, -2]
    agreed = (odds[np.arange(len(odds)), classes] == 0) & (leads > 0)
    if (known := agreed & np.isfinite(leads)).any():
        # A rare class often wins only narrowly. By the median of all rows it would hardly count.
        order = np.flatnonzero(known)[np.argsort(classes[known], kind="stable")]
        by_class = np.split(leads[order], np.flatnonzero(np.diff(classes[order])) + 1)
        typical = np.exp(np.log([np.median(own) for own in by_class]).mean())
        shares = np.exp(np.maximum(odds[agreed] * (TYPICAL_LEAD / typical), -40))
        targets[:, rows[agreed]] = (shares / shares.sum(1, keepdims=True)).T
