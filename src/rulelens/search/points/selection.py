"""Which lines of a pool to keep.

Near the present weights the loss is quadratic, so stepwise regression tells what each line adds
once all the others are refitted. That only suggests exchanges: the true loss decides.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.search.points import kernels
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.rowsets import BLOCK

# Keeps the weights finite where a line is never wrong. A row weighs about 1.
RIDGE = 0.1
# A line must lower the loss by this much for each condition: about what one doubtful row costs.
LEAST_GAIN = 0.5
# Steps of descent after an exchange, and after lines were added or dropped in bulk.
FEW_STEPS, MANY_STEPS = 2, 5
# Lets costs that are not whole add up to exactly the budget.
SLACK = 1e-9
WEIGHT_UNITS = 2**24


@dataclass(frozen=True)
class Choice:
    """Some lines of a pool. The first is the empty line, which is always chosen."""

    table: np.ndarray
    """Second derivatives, with the slopes as a last row and column, swept on the chosen lines."""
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
            kernels.sweep(table, line)
        return Choice(table, costs)

    @property
    def chosen(self) -> np.ndarray:
        return self.table.diagonal()[:-1] < 0

    @property
    def cost(self) -> float:
        return float(self.costs[self.chosen].sum())

    @property
    def worth(self) -> np.ndarray:
        """What the loss would rise without each chosen line, or fall with each other one."""
        return self.table[-1, :-1] ** 2 / np.abs(2 * self.table.diagonal()[:-1])

    def copy(self) -> "Choice":
        return replace(self, table=self.table.copy())

    def flip(self, line: int) -> None:
        kernels.sweep(self.table, line)

    def weakest(self, spared: int = 0) -> tuple[int, float]:
        """The chosen line that is worth least for its cost, and that rate. 0 if there is none."""
        rates = np.where(self.chosen, self._rates(), np.inf)
        rates[0] = rates[spared] = np.inf
        return int(rates.argmin()), float(rates.min())

    def strongest(self, room: float, barred: int = 0) -> tuple[int, float]:
        """The other line that fits and is worth most for its cost. 0 if none is worth having."""
        rates = np.where(self.chosen | (self.costs > room + SLACK), 0, self._rates())
        rates[barred] = 0
        return int(rates.argmax()) if rates.max() > LEAST_GAIN else 0, float(rates.max())

    def fit_into(self, budget: float, spared: int = 0, barred: int = 0) -> None:
        while self.cost > budget + SLACK:
            self.flip(self.weakest(spared)[0])
        while line := self.strongest(budget - self.cost, barred)[0]:
            self.flip(line)

    def exchanges(self, budget: float) -> tuple[np.ndarray, np.ndarray]:
        """For each line, what it promises in place of a chosen one, and which one."""
        table, chosen = self.table, self.chosen
        own = np.flatnonzero(chosen)[1:]
        links, spans = table[own, :-1], -table[own, own][:, None]
        pulls = table[-1, :-1] + links * (table[own, -1:] / spans)
        gains = pulls**2 / (2 * (np.abs(table.diagonal()[:-1]) + links**2 / spans))
        extra = np.minimum(self.costs, budget + 1) - self.costs[own, None] - (budget - self.cost)
        rates = np.where(extra > 0, self.weakest()[1], self.strongest(budget)[1])
        gains -= self.worth[own, None] + extra * rates
        gains[:, chosen | (self.costs > budget + SLACK)] = -np.inf
        return gains.max(0), own[gains.argmax(0)]

    def _rates(self) -> np.ndarray:
        return self.worth / np.maximum(self.costs, 1)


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
        resized = present.copy()
        resized.fit_into(budget)
        if (resized.chosen == present.chosen).all():
            fit = self._fitted(present, FEW_STEPS, weights.copy())
        else:
            fit = self._fitted(resized, MANY_STEPS)
        tried, offers = np.zeros(len(self.fires), bool), None
        for _ in range(trials if len(fit.weights) > 1 else 0):
            gains, leaving = offers = offers or fit.choice.exchanges(budget)
            line = int(np.where(tried, -np.inf, gains).argmax())
            if tried[line] or gains[line] <= 0:
                break
            tried[line], other = True, fit.choice.copy()
            other.flip(line)
            other.flip(int(leaving[line]))
            other.fit_into(budget, spared=line, barred=int(leaving[line]))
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


def margins(choice: Choice, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The costs and falling rates of the chosen lines, and of further ones up to `reach`."""
    fewer, more, kept, wanted = choice.copy(), choice.copy(), [], []
    while (found := fewer.weakest())[0]:
        kept.append((choice.costs[found[0]], found[1]))
        fewer.flip(found[0])
    while more.cost < choice.cost + reach and (found := more.strongest(choice.cost + 2 * reach))[0]:
        wanted.append((choice.costs[found[0]], found[1]))
        more.flip(found[0])
    costs, rates = np.array(kept[::-1] + wanted).reshape(-1, 2).T
    return costs, rates


def _ridges(count: int) -> np.ndarray:
    """The start is all but free."""
    return np.where(np.arange(count), RIDGE, RIDGE / 100)
