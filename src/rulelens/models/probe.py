"""Asking the network which features matter to it, by moving them one at a time.

A search that saw only samples and classes would test any feature that correlates with the class,
even one that the network never reads.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.models.answers import (
    MOST_REJECTED,
    MOST_REJECTED_SHARE,
    answers,
    rejected,
    too_many_rejected,
)
from rulelens.models.backend import INPUT
from rulelens.models.network import Network
from rulelens.runtime import deadline
from rulelens.runtime.progress import task

# A feature counts when moving it across its range shifts the scores by this share of their spread.
LEAST_EFFECT = 0.005
# A feature is given up after so many samples. One that responds usually does so on the first.
TRIAL_SAMPLES = 72
# A call of a pipeline costs as much as a thousand rows. So each call takes so many times the trials
# of the one before, up to about so many rows. However many the features, a few trials are made.
GROWTH, ROWS_FOR_A_CALL, FEWEST_TRIALS = 16, 2048, 4
MOST_COLUMNS = 256
# The features that seem idle are then shuffled together on all samples, up to so many times, and
# tried again on the few samples that this moved most.
SHUFFLES, SHUFFLED_VALUES, SUSPECTS = 4, 2**22, 8
# A score of minus infinity is a probability of zero. As this, it can be subtracted.
LOWEST_SCORE = -1e9
# Bounds on the rows that go through the head: for each probe, and at one time.
MOST_ROWS = 2**18
MOST_VALUES, ROWS_AT_ONCE = 2**24, 4096
# Multiplications for a row of a cheap head. ResNet-50's head takes half as many, VGG's 30 times.
CHEAP_WORK = 2**22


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
        effects, spread = np.zeros(len(low)), self._spread()
        asked, answered = np.zeros((2, len(low)), np.int64)

        def idle() -> np.ndarray:
            # With thousands of features, even the strongest moves the scores only a little.
            return np.flatnonzero(varying & (effects <= LEAST_EFFECT * min(spread, effects.max())))

        def attempt(trials: Iterator[tuple[int, np.ndarray]], spared: float = np.inf) -> None:
            """Each trial is a sample and the values to move it to. So many moves can be spared."""
            for turn in itertools.count():
                pending = idle()
                at_once = max(1, min(GROWTH**turn, ROWS_FOR_A_CALL // max(len(pending), 1)))
                if not len(pending) or not (some := list(itertools.islice(trials, at_once))):
                    return
                rows = np.repeat([row for row, _ in some], len(pending))
                columns = np.tile(pending, len(some))
                values = np.concatenate([own[pending] for _, own in some])
                # The far ends of a few features may be impossible beside most samples.
                share = min(1, max(MOST_REJECTED_SHARE, MOST_REJECTED / len(pending)))
                for at, moved in self._moves(rows, columns, values, share):
                    np.fmax.at(effects, columns[at], _effects(moved, self.scores[rows[at]]))
                    np.add.at(asked, columns[at], 1)
                    np.add.at(answered, columns[at], ~rejected(moved))
                if (spared := spared - len(rows)) < 0 and turn + 1 >= FEWEST_TRIALS:
                    return

        finished = False
        with task("Probing the model"), deadline.optional():
            attempt(self._trials(low, high), self._budget())
            for turn in range(SHUFFLES):
                before = idle()
                suspects = self._suspects(before, turn, min(spread, effects.max()))
                attempt((row, self.features[donor]) for row, donor in suspects)
                if len(idle()) == len(before):
                    break
            finished = True
        # A feature whose every change is rejected is read, if anything is known of it.
        unknown = (asked > 0) & (answered == 0)
        if unknown.sum() > MOST_REJECTED_SHARE * varying.sum():
            raise too_many_rejected()
        if finished:  # A few trials without an effect prove nothing.
            varying[idle()] = False
        return varying | unknown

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
            own, values = rows[trials], stairs[at[trials], levels]
            changed = np.zeros(len(trials), bool)
            for part, moved in self._moves(own, columns[at[trials]], values):
                changed[part] = ~rejected(moved) & (moved.argmax(1) != self._classes[own[part]])
            return changed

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
        scores = self.scores[rows]
        for at, moved in self._moves(rows, columns, values):
            scores[at] = moved
        return scores

    def scores_of(self, features: np.ndarray, share: float = MOST_REJECTED_SHARE) -> np.ndarray:
        """The scores of some synthetic rows, or NaN where the model rejects one."""
        return answers(self.network.head, features, self.features[:2], share)

    @property
    def cheap(self) -> bool:
        """Whether the head is just dense layers of a modest size, with no maps to work through."""
        work = self.network.head_work
        return work is not None and work <= CHEAP_WORK

    def _trials(self, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        for turn, row in enumerate(self._samples(TRIAL_SAMPLES)):
            # The far end comes first. Most features respond to it, and need no second row.
            upper = self.features[row] > low / 2 + high / 2
            yield row, np.where(upper, low, high)
            yield row, np.where(upper, high, low)
            yield from ((row, values) for values in self._inner_values[turn : turn + 1])

    def _moves(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray,
        share: float = MOST_REJECTED_SHARE,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:  # fmt: skip
        """A piece at a time, the places of those moves that change a value, and their scores."""
        old, new = self.features[rows, columns], values.astype(self.features.dtype)
        real = np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
        for part in _pieces(len(real), max(self.features.shape[1], self.scores.shape[1])):
            at = real[part]
            changed = self.features[rows[at]]
            changed[np.arange(len(at)), columns[at]] = new[at]
            yield at, self.scores_of(changed, share)

    def _suspects(self, idle: np.ndarray, turn: int, usual: float) -> list[tuple[int, int]]:
        """Samples whose scores move when all the idle features are another's, each with that other.

        One pass finds the few on which a rare category, or a rare combination, decides.
        """
        if not len(idle):
            return []
        width = max(self.features.shape[1], self.scores.shape[1])
        rows = self._samples(min(self._budget(), SHUFFLED_VALUES // self.features.shape[1] + 1))
        donors = np.random.default_rng([self.seed, turn]).permutation(rows)
        effects = np.zeros(len(rows))
        for part in _pieces(len(rows), 16 * width):
            mixed = self.features[rows[part]]
            mixed[:, idle] = self.features[donors[part, None], idle]
            effects[part] = np.nan_to_num(_effects(self.scores_of(mixed), self.scores[rows[part]]))
        most = np.argsort(-effects, kind="stable")[:SUSPECTS]
        return [(rows[at], donors[at]) for at in most if effects[at] > LEAST_EFFECT * usual]

    def _spread(self) -> float:
        """How far a typical sample's scores lie from the mean scores."""
        parts = [self.scores[part] for part in _pieces(*self.scores.shape)]
        total = sum(part.clip(LOWEST_SCORE).sum(0, np.float64) for part in parts)
        mean = np.asarray(total / len(self.scores), self.scores.dtype)
        spreads = [_effects(part, mean) for part in parts]
        return float(np.concatenate(spreads).mean())

    @cached_property
    def _classes(self) -> np.ndarray:
        return self.scores.argmax(1)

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
        classes, margins = self._classes, np.empty(len(self.scores), self.scores.dtype)
        for part in _pieces(*self.scores.shape):
            top = np.partition(self.scores[part], -2, axis=1)
            margins[part] = top[:, -1] - top[:, -2]
        turns, order = np.empty(len(classes)), np.argsort(classes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
            closest = np.argsort(np.argsort(margins[rows], kind="stable"))
            turns[rows] = np.minimum(closest, rng.permutation(len(rows)) + 0.5)
        return np.argsort(turns, kind="stable")[:count]


def _pieces(count: int, width: int) -> Iterator[slice]:
    size = int(np.clip(MOST_VALUES // width, 1, ROWS_AT_ONCE))
    return (slice(start, start + size) for start in range(0, count, size))


def _effects(scores: np.ndarray, before: np.ndarray) -> np.ndarray:
    """How far each row moves one class against another. A shift of all scores decides nothing."""
    changes = scores.clip(LOWEST_SCORE)
    changes -= before.clip(LOWEST_SCORE)
    return changes.max(1) - changes.min(1)
