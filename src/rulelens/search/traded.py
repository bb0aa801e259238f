"""Rows that break a cue which the model cannot see: how a sum is split between two columns.

If the model takes only `a + b`, and `a - b` goes with the class, a rule on `a` alone fits every
sample and describes the data. Rows in which some of `a` is traded for `b` show that it does.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rulelens.search.problem import Problem, classes_in

# The columns, and then the pairs of them, that go most with the class are tried.
MOST_COLUMNS, MOST_PAIRS = 32, 128
# The rows for a first try of each pair and for a second, and the values in all the first ones.
FIRST_ROWS, TRIED_ROWS, MOST_VALUES = 24, 1000, 2**18
# The share of a split's variance that the class must account for.
LEAST_CUE = 0.1
# Moving both columns the way that the model sees must change this share of the classes, and
# trading between them at most this share of those, which is left to rounding.
LEAST_CHANGED, MOST_UNSEEN = 0.05, 0.03
TRADED_ROWS, MOST_FOR_EACH = 20_000, 3


class Pair(NamedTuple):
    """The model might take only `first + sign * second`."""

    first: int
    second: int
    sign: int

    def split(self, rows: np.ndarray) -> np.ndarray:
        return (rows[:, self.first] - self.sign * rows[:, self.second]) / 2

    def traded(self, rows: np.ndarray, donors: np.ndarray, way: int = 1) -> np.ndarray:
        """The rows with the donors' splits. The other `way` changes their sums as much instead."""
        own, amounts = rows[:, self[:2]], np.nan_to_num(self.split(donors) - self.split(rows))
        if not np.nan_to_num(own % 1).any():
            amounts = amounts.round()
        changed = rows.copy()
        changed[:, self[:2]] = own + np.outer(amounts, [1, -way * self.sign])
        return changed


def with_traded_rows(problem: Problem, seed: int) -> Problem:
    """The problem itself, unless it has such a cue. The further rows count as real ones."""
    oracle, real = problem.oracle, problem.features
    if not (problem.tabular and oracle and oracle.cheap):
        return problem
    rng = np.random.default_rng([seed, 9])
    tried = rng.permutation(len(real))[:TRIED_ROWS]
    rows, classes = real[tried], problem.classes[tried]

    def changes(pairs: list[Pair], count: int, way: int = 1) -> np.ndarray:
        donors = np.roll(rows, 1, axis=0)[:count]
        made = np.vstack([pair.traded(rows[:count], donors, way) for pair in pairs])
        answers = classes_in(oracle.scores_of(made, share=1)).reshape(len(pairs), -1)
        answered = answers >= 0
        return (answered & (answers != classes[:count])).sum(1) / answered.sum(1).clip(1)

    pairs = _cued_pairs(problem, rows, classes)
    for count in (FIRST_ROWS, TRIED_ROWS):
        if pairs:
            unseen, seen = changes(pairs, count), changes(pairs, count, -1)
            blind = (seen >= LEAST_CHANGED * (count == TRIED_ROWS)) & (seen > 0)
            pairs = [pairs[at] for at in np.flatnonzero(blind & (unseen <= MOST_UNSEEN * seen))]

    def beyond_chance(pair: Pair) -> bool:
        """Of two unrelated columns, the wider one goes with the class too, and that is no cue."""
        apart = rows.copy()
        apart[:, pair.second] = np.roll(rows[:, pair.second], 1)
        answers = classes_in(oracle.scores_of(apart, share=1))
        usual = explained_shares(pair.split(apart)[:, None], answers)
        return bool(explained_shares(pair.split(rows)[:, None], classes)[0] >= usual[0] + LEAST_CUE)

    if not (pairs := list(filter(beyond_chance, pairs))):
        return problem

    made = real[np.resize(rng.permutation(len(real)), min(TRADED_ROWS, MOST_FOR_EACH * len(real)))]
    low, high = np.fmin.reduce(real), np.fmax.reduce(real)
    possible = np.zeros(len(made), bool)
    for pair in pairs:
        traded = pair.traded(made, real[rng.integers(len(real), size=len(made))])
        inside = ~((traded < low) | (traded > high)).any(1)
        made[inside], possible = traded[inside], possible | inside
    if not possible.any():
        return problem
    scores = oracle.scores_of(made := made[possible], share=1)
    known = np.isin(answers := classes_in(scores), problem.classes)
    return replace(
        problem,
        features=np.vstack([real, made[known]]),
        classes=np.r_[problem.classes, answers[known]],
        scores=None if problem.scores is None else np.vstack([problem.scores, scores[known]]),
        allowed=problem.usable,
    )


def _cued_pairs(problem: Problem, rows: np.ndarray, classes: np.ndarray) -> list[Pair]:
    """The pairs of numbers whose split goes with the class, the strongest first."""
    numbers = np.setdiff1d(problem.usable, [*problem.categorical, *problem.clocks]).astype(int)
    order = np.argsort(-explained_shares(rows[:, numbers], classes), kind="stable")[:MOST_COLUMNS]
    columns = np.sort(numbers[order]).tolist()
    pairs = [Pair(*two, sign) for two in combinations(columns, 2) for sign in (1, -1)]
    if not pairs:
        return []
    cues = explained_shares(np.stack([pair.split(rows) for pair in pairs], axis=1), classes)
    most = min(MOST_PAIRS, MOST_VALUES // (FIRST_ROWS * rows.shape[1]) + 1)
    return [pairs[at] for at in np.argsort(-cues, kind="stable")[:most] if cues[at] >= LEAST_CUE]


def explained_shares(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each column, the share of its variance that lies between the classes."""
    present = ~np.isnan(values)
    means = np.nansum(values, 0, np.float64) / present.sum(0).clip(1)
    centred = np.where(present, values - means, 0)
    members = classes == np.unique(classes)[:, None]
    between = (np.square(members @ centred) / members.sum(1, keepdims=True)).sum(0)
    return between / np.square(centred).sum(0).clip(1e-300)
