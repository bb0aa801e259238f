"""Asking the network which features matter to it, by moving them one at a time.

A search that saw only samples and classes would test any feature that correlates with the class,
even one that the network never reads.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.networks.backend import INPUT
from rulelens.networks.network import Network
from rulelens.progress import task

# A feature counts when moving it across its range shifts the scores by this share of their spread.
LEAST_EFFECT = 0.005
# A feature is given up after so many samples. One that responds usually does so on the first.
TRIAL_SAMPLES = 72
MOST_COLUMNS = 256
# Bounds on the rows that go through the head: for each probe, and at one time.
MOST_ROWS = 2**18
MOST_VALUES = 2**23


@dataclass(frozen=True)
class Probe:
    network: Network
    features: np.ndarray
    scores: np.ndarray
    seed: int = 0

    def responsive(self) -> np.ndarray:
        """For each feature, whether the scores move with it."""
        low, high = np.fmin.reduce(self.features), np.fmax.reduce(self.features)
        varying = (low < high) | (np.isnan(self.features.max(0)) & ~np.isnan(low))
        effects, scores = np.zeros(len(low)), self.scores.clip(-1e9)
        spread = _differences(scores - scores.mean(0)).mean()
        pending = np.flatnonzero(varying)
        budget, samples = self._budget(), self._samples(TRIAL_SAMPLES)
        with task("Probing the network"):
            for turn, row in enumerate(samples):
                rows = np.full(len(pending), row)
                for end in (low, high, *self._inner_values[turn : turn + 1]):
                    moved = self.moved(rows, pending, end[pending])
                    effect = np.nan_to_num(_differences(moved - self.scores[row]))
                    effects[pending] = np.maximum(effects[pending], effect)
                # With thousands of features, even the strongest moves the scores only a little.
                floor = LEAST_EFFECT * min(spread, effects.max())
                budget -= 2 * len(pending)
                pending = pending[effects[pending] <= floor]
                if not len(pending) or (budget < 0 and row != samples[0]):
                    break
        return varying & (effects > LEAST_EFFECT * min(spread, effects.max()))

    def effective(self, columns: np.ndarray, edges: list[np.ndarray]) -> list[np.ndarray]:
        """For each edge of each column, whether crossing it changes some sample's class.

        A sample's feature is moved to both ends of its range. Where that changes the class,
        bisection finds an edge that does it.
        """
        counts = np.array([len(steps) for steps in edges])
        stairs = np.zeros((len(columns), counts.max(initial=0) + 1), self.features.dtype)
        samples = self._samples(max(8, self._budget() // (2 * max(len(columns), 1))))
        homes = np.zeros((len(samples), len(columns)), np.int64)
        for place, (column, steps) in enumerate(zip(columns, edges, strict=True)):
            values = self.features[:, column]
            # An observed value stands for a stair: the network may take no others, as with ids.
            known = np.sort(values)
            firsts = known[np.minimum(known.searchsorted(steps), len(known) - 1)]
            stairs[place, : len(steps) + 1] = np.r_[known[0], firsts]
            homes[:, place] = np.searchsorted(steps, values[samples], side="right")

        rows = np.tile(np.repeat(samples, len(columns)), 2)
        at = np.tile(np.arange(len(columns)), 2 * len(samples))
        near = np.tile(homes.ravel(), 2)
        far = np.where(np.arange(len(at)) < homes.size, 0, counts[at])

        def changes(trials: np.ndarray, levels: np.ndarray) -> np.ndarray:
            moved = self.moved(rows[trials], columns[at[trials]], stairs[at[trials], levels])
            return moved.argmax(1) != self.scores[rows[trials]].argmax(1)

        with task("Finding effective stairs"):
            found = np.flatnonzero(near != far)
            found = found[changes(found, far[found])]
            while len(wide := found[np.abs(near[found] - far[found]) > 1]):
                middle = (near[wide] + far[wide]) // 2
                changed = changes(wide, middle)
                far[wide[changed]], near[wide[~changed]] = middle[changed], middle[~changed]
        crossed = np.zeros(stairs.shape, bool)
        crossed[at[found], np.minimum(near, far)[found]] = True
        return [flags[:count] for flags, count in zip(crossed, counts, strict=True)]

    def moved(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The scores of the given samples, each with one feature set to a new value."""
        scores = np.empty((len(rows), self.scores.shape[1]), self.scores.dtype)
        size = max(1, MOST_VALUES // self.features.shape[1])
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            changed = self.features[rows[part]]
            changed[np.arange(len(changed)), columns[part]] = values[part]
            scores[part] = self.network.head(changed)
        return scores

    def classify(self, features: np.ndarray) -> np.ndarray:
        """The class of each made-up row, or -1 where the scores are not numbers."""
        scores = self.network.head(features)
        return np.where(np.isnan(scores).any(1), -1, scores.argmax(1))

    @property
    def cheap(self) -> bool:
        """Whether the head is just dense layers, with no maps to work through."""
        return max(self.network.wiring.feature_shape, default=1) == self.features.shape[1]

    @cached_property
    def _inner_values(self) -> np.ndarray:
        """For a table, further values to try: a single category or a gap may be all that counts."""
        if self.network.wiring.cut != INPUT or self.features.shape[1] > MOST_COLUMNS:
            return self.features[:0]
        columns = []
        for values in self.features.T:
            distinct = np.unique(values)[::-1]
            step = -(-len(distinct) // TRIAL_SAMPLES)
            columns.append(np.resize(distinct[::step], TRIAL_SAMPLES))
        return np.stack(columns, axis=1)

    def _budget(self) -> int:
        quick = self.cheap and self.network.backend.batch_size is None
        return MOST_ROWS if quick else MOST_ROWS // 8

    def _samples(self, count: int) -> np.ndarray:
        """Samples of every class in turn: by turns the closest calls and random ones."""
        rng = np.random.default_rng(self.seed)
        classes = self.scores.argmax(1)
        top = np.partition(self.scores, -2, axis=1)
        margins = top[:, -1] - top[:, -2]
        turns = np.empty(len(classes))
        for label in np.unique(classes):
            rows = np.flatnonzero(classes == label)
            closest = np.argsort(np.argsort(margins[rows], kind="stable"))
            turns[rows] = np.minimum(closest, rng.permutation(len(rows)) + 0.5)
        return np.argsort(turns, kind="stable")[:count]


def _differences(changes: np.ndarray) -> np.ndarray:
    """How far each row moves one class against another. A shift of all scores decides nothing."""
    return changes.max(1) - changes.min(1)
