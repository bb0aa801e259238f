"""The papers' method: rules that match the network on every training sample."""

from dataclasses import dataclass

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRule, Binner, Bins
from rulelens.search.dimlp.pruning import prune
from rulelens.search.dimlp.tree import pure_leaves
from rulelens.search.problem import Oracle, Problem
from rulelens.search.thresholds import Placer

DEFAULT_STAIRS = 100
MOST_RANDOM_TREES, RANDOM_TREE_CODES = 6, 2**22


def dimlp_rules(problem: Problem, options: Options, workers: Workers) -> list[Rule]:
    stairs = Stairs.build(problem, options.stairs, workers, problem.oracle)
    stairs, classes = stairs.refined(problem.features, problem.classes, workers)
    rules = stairs.exact_cover(classes, options.seed, workers)
    return Placer(problem, stairs.bins).rules(rules, workers)


@dataclass(frozen=True)
class Stairs:
    """The candidate thresholds as bins, and by column the ones that the tree tries first."""

    bins: Bins
    preferred: list[np.ndarray]

    @staticmethod
    def build(
        problem: Problem, stairs: int | None, workers: Workers, oracle: Oracle | None = None
    ) -> "Stairs":
        """The model's own edges within each feature's range, or else equal steps over that."""
        values, features = problem.features, problem.usable
        edges = []
        for at, low, high in zip(
            features, values.min(0)[features], values.max(0)[features], strict=True
        ):
            if (own := problem.edges_of(at)) is None:
                steps = np.linspace(float(low), float(high), (stairs or DEFAULT_STAIRS) + 1)[1:-1]
                edges.append(np.unique(steps.astype(values.dtype)))
            else:
                steps = np.unique(own.astype(values.dtype))
                edges.append(steps[(low < steps) & (steps <= high)])
        effective = map(np.compress, oracle.effective(features, edges), edges) if oracle else edges
        return Stairs(Bins.of(values, Binner(features, edges, np.uint16), workers), list(effective))

    def refined(
        self, values: np.ndarray, classes: np.ndarray, workers: Workers, others: bool = True
    ) -> tuple["Stairs", np.ndarray]:
        """Add finer thresholds until rows with the same codes have the same class.

        Features outside the bins are a last resort, and only with `others`. Rows that nothing can
        part all take the commonest class among them; the classes returned reflect that.
        """
        stairs = self
        while True:
            groups = row_groups(stairs.bins.by_row)
            commonest = _commonest(groups, classes)
            odd = np.flatnonzero(classes != commonest)
            usual = np.zeros(groups.max() + 1, np.int64)
            usual[groups[classes == commonest]] = np.flatnonzero(classes == commonest)
            pairs = values[odd], values[usual[groups[odd]]]
            finer = _parting_edges(*pairs, stairs.bins.features)
            if not finer and others:
                finer = _parting_edges(*pairs, np.arange(values.shape[1]))
            if not finer:
                return stairs, commonest
            stairs = stairs._with(finer, values, workers)

    def exact_cover(self, classes: np.ndarray, seed: int, workers: Workers) -> list[BinnedRule]:
        """Pure rules that together cover every row, chosen from the leaves of a few trees.

        The first tree keeps to effective thresholds where it can, as in the papers. But the probe
        is bounded and misses some, so the second may use any. On small problems a few more, each
        on a random part of the features, cost next to nothing and give more leaves to choose from.
        """
        bins, rng = self.bins, np.random.default_rng([seed, 3])
        possible = bins.possible
        preferred = np.zeros_like(possible)
        for column, edges in enumerate(bins.edges):
            preferred[column, 1 : len(edges) + 1] = np.isin(edges, self.preferred[column])
        firsts = [possible] if (preferred == possible).all() else [preferred, possible]
        for _ in range(min(MOST_RANDOM_TREES, RANDOM_TREE_CODES // bins.by_row.size)):
            firsts.append(possible & (rng.random((len(possible), 1)) < 0.7))
        leaves = [
            leaf
            for first in firsts
            for leaf in pure_leaves(bins, classes, (first, possible), workers)
        ]
        return prune(bins, classes, list(dict.fromkeys(leaves)), workers)

    def _with(
        self, finer: list[tuple[int, float]], values: np.ndarray, workers: Workers
    ) -> "Stairs":
        features = self.bins.features.tolist()
        edges = dict(zip(features, self.bins.edges, strict=True))
        preferred = dict(zip(features, self.preferred, strict=True))
        for feature, edge in finer:
            for known in (edges, preferred):
                extra = np.array([edge], values.dtype)
                known[feature] = np.union1d(known.get(feature, extra), extra)
        binner = Binner(np.array(list(edges)), list(edges.values()), np.uint16)
        return Stairs(Bins.of(values, binner, workers), list(preferred.values()))


def row_groups(codes: np.ndarray) -> np.ndarray:
    """A number for each row, the same for equal rows."""
    known: dict[bytes, int] = {}
    return np.array([known.setdefault(row.tobytes(), len(known)) for row in codes])


def _commonest(groups: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each row, the commonest class in its group."""
    kinds = classes.max() + 1
    pairs, counts = np.unique(groups * kinds + classes, return_counts=True)
    order = np.lexsort((counts, pairs // kinds))
    last = np.r_[np.diff(pairs[order] // kinds) > 0, True]
    return (pairs[order][last] % kinds)[groups]


def _parting_edges(
    first: np.ndarray, second: np.ndarray, features: np.ndarray
) -> list[tuple[int, float]]:
    """Few thresholds that part the pairs of rows: each time, the one that parts the most."""
    lows = np.minimum(first, second)[:, features].T
    highs = np.maximum(first, second)[:, features].T
    differ = (lows < highs).any(0)
    lows, highs = lows[:, differ], highs[:, differ]
    found = []
    while lows.shape[1]:
        best = 0, 0, 0.0
        for column in np.flatnonzero((lows < highs).any(1)):
            starts, ends = np.sort(lows[column]), np.sort(highs[column])
            parted = starts.searchsorted(ends) - ends.searchsorted(ends)
            if parted.max() > best[0]:
                best = parted.max(), int(column), ends[parted.argmax()]
        _, chosen, edge = best
        found.append((int(features[chosen]), edge))
        left = ~((lows[chosen] < edge) & (edge <= highs[chosen]))
        lows, highs = lows[:, left], highs[:, left]
    return found
