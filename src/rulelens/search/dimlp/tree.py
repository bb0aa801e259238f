"""A decision tree, grown until every leaf is pure."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import xlogy

from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers, checkpoint
from rulelens.search import kernels
from rulelens.search.bins import BinnedRule, Bins, Bound

# Codes that one call of the kernel reads, so that Ctrl-C never waits for long.
CODES_IN_A_CALL = 2**24

Node = tuple[np.ndarray, tuple[Bound, ...]]


class Unpartable(Exception):
    """Rows of different classes have the same codes in all the allowed columns."""


def pure_leaves(
    bins: Bins,
    classes: np.ndarray,
    choices: Sequence[np.ndarray],
    workers: Workers,
    most_rows: int | None = None,
) -> list[BinnedRule]:
    """The path to each leaf.

    Each of the `choices` marks bins by column. A node splits on the first that can part its rows.
    With `most_rows`, a split is chosen on so many rows of each class.
    """
    counts = np.arange(len(bins) + 1)
    xlogx = xlogy(counts, counts)

    def split(node: Node) -> list[Node]:
        rows, path = node
        views = [rows] if most_rows is None else [_thinned(rows, classes, most_rows), rows]
        for allowed, some in product(choices, views):
            if bound := _best_bound(bins, some, classes, allowed, xlogx):
                above = bins.passes(bound, rows)
                below = bound._replace(above=False)
                return [
                    (rows[above], _extended(path, bound)),
                    (rows[~above], _extended(path, below)),
                ]
        raise Unpartable

    leaves = []
    frontier: list[Node] = [(np.arange(len(bins), dtype=np.uint32), ())]
    with task("Growing the tree", len(bins)) as advance:
        while frontier:
            mixed = []
            for rows, path in frontier:
                if (classes[rows] == classes[rows[0]]).all():
                    leaves.append(BinnedRule(int(classes[rows[0]]), path))
                    advance(len(rows))
                else:
                    mixed.append((rows, path))
            frontier = [child for children in workers.map(split, mixed) for child in children]
    return leaves


def _thinned(rows: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
    own = classes[rows]
    parts = (rows[own == label] for label in np.flatnonzero(np.bincount(own)))
    return np.concatenate([part[:: -(-len(part) // most)] for part in parts])


def _best_bound(
    bins: Bins, rows: np.ndarray, classes: np.ndarray, allowed: np.ndarray, xlogx: np.ndarray
) -> Bound | None:
    _, present, totals = np.unique(classes[rows], return_inverse=True, return_counts=True)
    present = present.astype(np.uint32)
    best, least = None, np.inf
    width = max(1, CODES_IN_A_CALL // len(rows))
    for start in range(0, len(allowed), width):
        checkpoint()
        part = slice(start, start + width)
        column, bin, entropy = kernels.best_split(
            bins.by_column[part], rows, present, totals, allowed[part], xlogx
        )
        if entropy < least:
            best, least = Bound(start + column, bin, True), entropy
    return best


def _extended(path: tuple[Bound, ...], bound: Bound) -> tuple[Bound, ...]:
    """A later bound on the same side of a column is the tighter, and replaces the earlier."""
    others = (old for old in path if (old.column, old.above) != (bound.column, bound.above))
    return (*others, bound)
