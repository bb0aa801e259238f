"""From lines with weights to a scorecard with whole points."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rulelens.rules.model import Points
from rulelens.rules.rule import MOST_POINTS
from rulelens.search.bins import BinnedRule, BinnedRuleSet
from rulelens.search.points import kernels
from rulelens.search.points.contest import Contest, Standings
from rulelens.search.points.lines import Line, opposite
from rulelens.search.points.state import State
from rulelens.search.points.targets import TrainingSet
from rulelens.search.points.tuning import ClassLines, Tuner, drop_idle

# The points that the largest weight is tried at. Past 9 it is cut, and the others get finer steps.
TOPS = (7, 7.5, 8, 8.5, 9, 9.4, 10, 11, 12.5, 14, 17, 20, 25)
# A line must earn its part of this share of the rows, or of this share of the wrong answers if that
# is less; and in any case so many rows.
IDLE_SHARE, IDLE_ERRORS, LEAST_PRICE = 0.003, 0.1, 0.5


class Scorecard:
    """The lines of a state with whole points, while they are tuned."""

    def __init__(self, state: State, tuner: Tuner) -> None:
        self._training, self._scored, self._tuner = state.training, state.scored, tuner
        self._accounts, unit = _rounded(state)
        totals = np.array([own.totals for own in self._accounts])
        self._standings = Standings(state.training, totals, unit)

    def tune(self, passes: int) -> "Scorecard":
        for _ in range(passes):
            self._for_each_class(self._tuner.refit_conditions)
        return self

    def errors(self) -> float:
        """The weight of the wrong answers."""
        return self._standings.errors()

    def finished(self) -> BinnedRuleSet:
        budget = min(IDLE_SHARE * self._training.masses.sum(), IDLE_ERRORS * self.errors())
        price = max(budget / sum(len(own.lines) for own in self._accounts), LEAST_PRICE)
        self._for_each_class(partial(drop_idle, price=price))
        return _written(self._accounts, self._training)

    def _for_each_class(self, improve: Callable[[ClassLines, Contest], None]) -> None:
        for label in self._scored:
            if self._tuner.deadline.passed:
                return
            account, contest = self._accounts[label], self._standings.contest(label)
            self._tuner.step_points(account, contest)
            improve(account, contest)
            self._standings.put(label, account.totals)


def _rounded(state: State) -> tuple[list[ClassLines], np.float32]:
    """The weights in the unit that rounding harms least, and that unit."""
    training = state.training
    sums: list[dict[Line, float]] = [{(): 0} for _ in training.labels]
    for part in state.parts:
        for line, weight in zip(part.lines, part.weights, strict=True):
            sums[part.label][line] = sums[part.label].get(line, 0) + weight
    exact = [
        ClassLines(list(own), training.codes.fires(list(own)), np.array(list(own.values()), float))
        for own in sums
    ]
    units = max(np.abs(own.points[1:]).max(initial=1e-3) for own in exact) / np.array(TOPS)
    harms, shares = np.zeros(len(units)), []
    for label, own in enumerate(exact):
        lesser = 1 / (1 + np.exp(np.minimum(np.abs(state.odds(label)), 30)))
        curves = kernels.collect(own.fires, training.masses * lesser * (1 - lesser))
        shares.append(curves / curves[0])
        errors = _whole(own.points / units[:, None]) * units[:, None] - own.points
        harms += (errors**2 * curves * (1 - shares[-1])).sum(1)
    unit, accounts = units[harms.argmin()], []
    for label, (own, share) in enumerate(zip(exact, shares, strict=True)):
        weights = own.points / unit
        points = _whole(weights)
        # The start makes up for the mean error, and for the ties that a later class loses.
        lost = ((weights - points) * share)[1:].sum() + 0.5 * label / (len(exact) - 1)
        points[0] = np.round(weights[0] + lost)
        accounts.append(replace(own, points=points))
    return accounts, np.float32(unit)


def _whole(weights: np.ndarray) -> np.ndarray:
    return np.clip(np.round(weights), -MOST_POINTS, MOST_POINTS)


def _written(accounts: list[ClassLines], training: TrainingSet) -> BinnedRuleSet:
    """In the model's numbers for the classes. The first class that occurs starts at 0."""
    written = [
        _entries(account, label, training.masses)
        for account, label in zip(accounts, training.labels.tolist(), strict=True)
    ]
    first, own = written[0]
    # A class that the model never gave starts too low to win.
    starts = np.full(training.n_classes, sum(min(line.points or 0, 0) for line in own) - 1)
    starts[training.labels] = [start - first for start, _ in written]
    entries = [entry for _, some in written for entry in some]
    return BinnedRuleSet(entries, Points(tuple(starts.tolist())))


def _entries(account: ClassLines, label: int, masses: np.ndarray) -> tuple[int, list[BinnedRule]]:
    """The start, and the lines. A lone condition names its rare side."""
    start = 0
    entries: list[BinnedRule] = []
    shares = kernels.collect(account.fires, masses)
    shares /= shares[0]
    numbers = account.points.astype(int).tolist()
    for line, points, share, fires in zip(
        account.lines, numbers, shares, account.fires, strict=True
    ):
        if (fires == account.fires[0]).all():
            start += points
        elif points and len(line) == 1 and share > 0.5:
            start += points
            entries.append(BinnedRule(label, (opposite(line[0]),), points=-points))
        elif points and share:
            entries.append(BinnedRule(label, line, points=points))
    return start, entries
