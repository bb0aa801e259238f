"""Which lines of a pool to keep.

Near the present weights the loss is quadratic, so stepwise regression tells what each line adds
once all the others are refitted. That only suggests exchanges: the true loss decides.
"""

from dataclasses import dataclass

import numpy as np

from rulelens.search.points import kernels, stepwise
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.rowsets import BLOCK

# Keeps the weights finite where a line is never wrong. A row weighs about 1.
RIDGE = 0.1
# Steps of descent after an exchange, and after lines were added or dropped in bulk.
FEW_STEPS, MANY_STEPS = 2, 5
WEIGHT_UNITS = 2**24


@dataclass(frozen=True)
class Choice:
    """Some lines of a pool. The first is the empty line, which is always chosen."""

    table: np.ndarray
    """As `stepwise` describes."""
    costs: np.ndarray

    @staticmethod
    def of(
        sample: OneVsRest, fires: np.ndarray, costs: np.ndarray, weights: np.ndarray
    ) -> "Choice":
        """The pool begins with the present lines, which have the `weights`."""
        curves = sample.curves.reshape(-1, BLOCK).mean(1, dtype=np.float64)
        unit = curves.max() / WEIGHT_UNITS
        table = np.zeros((len(fires) + 1, len(fires) + 1))
        kernels.overlaps(fires, np.ceil(curves / unit).astype(np.int32), table)
        table *= unit
        pull = (table[:-1, : len(weights)] * weights).sum(1) - kernels.collect(fires, sample.slopes)
        table[-1, :-1] = table[:-1, -1] = pull
        table[np.diag_indices(len(fires))] += _ridges(len(fires))
        for line in range(len(weights)):
            stepwise.sweep(table, line)
        return Choice(table, costs)

    @property
    def chosen(self) -> np.ndarray:
        return self.table.diagonal()[:-1] < 0

    def resized(self, budget: float) -> "Choice":
        table = self.table.copy()
        stepwise.fit_into(table, self.costs, budget, 0, 0)
        return Choice(table, self.costs)

    def exchanged(self, old: int, new: int, budget: float) -> "Choice":
        table = self.table.copy()
        stepwise.sweep(table, new)
        stepwise.sweep(table, old)
        stepwise.fit_into(table, self.costs, budget, new, old)
        return Choice(table, self.costs)

    def margins(self, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """The costs and falling rates of the chosen lines, and of further ones up to `reach`."""
        lines, rates = stepwise.margins(self.table.copy(), self.table.copy(), self.costs, reach)
        return self.costs[lines], rates


@dataclass(frozen=True)
class Fit:
    choice: Choice
    weights: np.ndarray
    loss: float


@dataclass(frozen=True)
class Selector:
    sample: OneVsRest
    fires: np.ndarray
    offsets: np.ndarray
    """The sample's log odds without any line of the pool."""

    def best(self, present: Choice, weights: np.ndarray, budget: float, trials: int) -> Fit:
        """The best lines within the budget that so many exchanges lead to."""
        resized = present.resized(budget)
        if (resized.chosen == present.chosen).all():
            fit = self._fitted(present, FEW_STEPS, weights.copy())
        else:
            fit = self._fitted(resized, MANY_STEPS)
        tried, offers = np.zeros(len(self.fires), bool), None
        for _ in range(trials if len(fit.weights) > 1 else 0):
            gains, leaving = offers = offers or stepwise.exchanges(
                fit.choice.table, present.costs, budget
            )
            line = int(np.where(tried, -np.inf, gains).argmax())
            if tried[line] or gains[line] <= 0:
                break
            tried[line], other = True, fit.choice.exchanged(int(leaving[line]), line, budget)
            if other.table[-1, -1] < fit.choice.table[-1, -1]:
                rival = self._fitted(other, FEW_STEPS)
                if rival.loss < fit.loss:
                    fit, offers = rival, None
        return fit

    def _fitted(self, choice: Choice, steps: int, weights: np.ndarray | None = None) -> Fit:
        own, sample = np.flatnonzero(choice.chosen), self.sample
        weights = choice.table[-1, own] if weights is None else weights
        inverse = -choice.table[own].take(own, axis=1)
        loss = kernels.descend(
            self.fires[own], weights, inverse, _ridges(len(own)),
            self.offsets, sample.targets, sample.masses, steps,
        )  # fmt: skip
        return Fit(choice, weights, loss)


def _ridges(count: int) -> np.ndarray:
    """The start is all but free."""
    return np.where(np.arange(count), RIDGE, RIDGE / 100)
