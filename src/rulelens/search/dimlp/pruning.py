"""Making pure rules as wide and as few as they can be while staying pure."""

import heapq
from dataclasses import replace
from functools import partial

import numpy as np

from rulelens.runtime.workers import Workers, checkpoint
from rulelens.search import kernels
from rulelens.search.bins import BinnedRule, Bins, Bound


def prune(
    bins: Bins, classes: np.ndarray, rules: list[BinnedRule], workers: Workers
) -> list[BinnedRule]:
    """A rule is widened on its own until nothing changes, so one round reaches the end."""
    rules = workers.map(partial(widen, bins, classes), rules, "Pruning rules")
    covers = [bins.rows_in(bins.cover(rule.bounds)) for rule in rules]
    return [rules[index] for index in needed(covers, len(bins))]


def widen(bins: Bins, classes: np.ndarray, rule: BinnedRule) -> BinnedRule:
    """Remove conditions, then move thresholds, always for the largest gain that keeps it pure."""
    bounds = dict(enumerate(rule.bounds))
    failures, blamed = np.zeros((2, len(bins)), np.int16)

    def count(index: int, sign: int) -> None:
        column, bin, above = bounds[index]
        kernels.blame(failures, blamed, bins.by_column[column], bin, above, index, sign)

    for index in bounds:
        count(index, 1)
    while True:
        checkpoint()
        near = np.flatnonzero(failures == 1)
        culprits, own = blamed[near], classes[near] == rule.label
        gains = np.bincount(culprits[own], minlength=len(rule.bounds))
        guards = np.bincount(culprits[~own], minlength=len(rule.bounds))
        if needless := [index for index in bounds if not guards[index]]:
            index = max(needless, key=lambda at: gains[at])
            count(index, -1)
            del bounds[index]
            continue
        moves = [
            (*_loosest(bins, bound, near[culprits == index], own[culprits == index]), index)
            for index, bound in bounds.items()
            if gains[index]
        ]
        gain, moved, index = max(moves, default=(0, Bound(0, 0, False), 0))
        if not gain:
            return replace(rule, bounds=tuple(bounds.values()))
        count(index, -1)
        bounds[index] = moved
        count(index, 1)


def needed(covers: list[np.ndarray], n_rows: int) -> list[int]:
    """Few of the covers that hold the same rows as all of them, and of which none is spare."""
    count = np.zeros(n_rows, np.int32)
    queue = [(-len(rows), index) for index, rows in enumerate(covers)]
    heapq.heapify(queue)
    chosen = []
    while queue:
        promised, index = heapq.heappop(queue)
        new = int((count[covers[index]] == 0).sum())
        if new == -promised:
            chosen.append(index)
            count[covers[index]] += 1
        elif new:
            heapq.heappush(queue, (-new, index))
    kept = []
    for index in reversed(chosen):
        if (count[covers[index]] > 1).all():
            count[covers[index]] -= 1
        else:
            kept.append(index)
    return kept[::-1]


def _loosest(bins: Bins, bound: Bound, near: np.ndarray, own: np.ndarray) -> tuple[int, Bound]:
    """The bound moved as far as lets in only rows of the class, and how many it lets in."""
    codes = bins.by_column[bound.column][near]
    if bound.above:
        gained = codes[own & (codes > codes[~own].max())]
        bin = int(gained.min(initial=bound.bin))
    else:
        gained = codes[own & (codes < codes[~own].min())]
        bin = int(gained.max(initial=bound.bin - 1)) + 1
    return len(gained), bound._replace(bin=bin)
