"""Rounds of the points method. In each, the size is shared out and every part is improved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import Crew
from rulelens.search.points.lines import Costs
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.points.parts import Job, Part, improved
from rulelens.search.points.state import GIVING_UP, State
from rulelens.search.points.stepwise import SLACK
from rulelens.search.points.targets import TrainingSet

# Classes that change at the same time mend the same mistakes twice. So a round has about so many
# waves, and only the classes of one wave run side by side.
WAVES = 3
# A job sees about so many rows, or so many for each line of its class if that is more.
ROWS, ROWS_FOR_A_LINE = 4000, 100
# A new line must promise so many times the worth of an old one to take its room from another part.
INERTIA = 1.1


@dataclass(frozen=True)
class Step:
    size: float
    rows: float = 1
    """A factor on the rows that a job sees."""
    shaken: float = 0
    """The chance of each line to be thrown out first."""
    giving_up: float = GIVING_UP
    """How much less the rows count that the totals miss by far. At first, they miss all."""


@dataclass(frozen=True)
class Rounds:
    crew: Crew[TrainingSet]
    costs: Costs
    rng: np.random.Generator
    deadline: Deadline

    def run(self, state: State, step: Step) -> State:
        """One job for each part. If the deadline cuts that short, the size may be exceeded."""
        budgets, waiting = _budgets(state.parts, step.size), len(state.parts)
        spare = step.size - budgets.sum()
        for wave in self._waves(state):
            if self.deadline.passed:
                break
            # Room that no part has asked for, or that one has left, goes to those that still wait.
            if spare >= waiting * self.costs.least:
                offers = np.full(len(wave), spare / waiting)
            else:
                offers = spare * (np.arange(len(wave)) == 0)
            rooms = zip(wave, budgets[wave] + offers, strict=True)
            found = self.crew.map(improved, [self._job(state, *room, step) for room in rooms])
            spare = max(0, spare + budgets[wave].sum() - self.cost(found))
            waiting -= len(wave)
            state = state.replacing(dict(zip(wave, found, strict=True)))
        return state

    def cost(self, parts: Iterable[Part]) -> float:
        return sum(self.costs.of(line) for part in parts for line in part.lines)

    def _job(self, state: State, index: int, budget: float, step: Step) -> Job:
        part, training = state.parts[index], state.training
        count = int(step.rows * max(ROWS, ROWS_FOR_A_LINE * step.size / len(state.scored)))
        masses = (
            training.masses * state.hopes(step.giving_up) if step.giving_up else training.masses
        )
        sample = OneVsRest.of(
            state.odds(part.label), training.targets[part.label], masses, count, self.rng
        )
        reach = 2 + step.size / len(state.parts)
        seed = int(self.rng.integers(2**63))
        return Job(part, sample, self.costs, budget, reach, step.shaken, seed)

    def _waves(self, state: State) -> Iterator[list[int]]:
        """The parts in groups that run side by side. No group has two of one class."""
        classes = len(state.scored)
        width = wave_width(state)
        for start in range(0, len(state.parts), classes):
            order = (start + self.rng.permutation(classes)).tolist()
            yield from (order[at : at + width] for at in range(0, classes, width))


def wave_width(state: State) -> int:
    """How many classes are improved side by side. An even number keeps two cores busy."""
    classes = len(state.scored)
    return 2 * round(classes / WAVES / 2) if classes >= 2 * WAVES else 1


def _budgets(parts: tuple[Part, ...], size: float) -> np.ndarray:
    """The size goes to the lines, present or wished for, that are worth most for their cost."""
    offers = []
    for index, part in enumerate(parts):
        held = len(part.lines) - 1
        present = np.maximum.accumulate(part.rates[:held][::-1])[::-1] * INERTIA
        rates = np.concatenate([present, np.minimum.accumulate(part.rates[held:])])
        offers += [(-rate, index, cost) for rate, cost in zip(rates, part.costs, strict=True)]
    budgets, left = np.zeros(len(parts)), size + SLACK
    for _, index, cost in sorted(offers):
        if cost <= left:
            budgets[index] += cost
            left -= cost
    return budgets
