"""Growing a page to its size, and the cycles that lead it out of a poor choice of lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.runtime.deadline import NEVER, Deadline, watched
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Helpers, checkpoint
from rulelens.search.points.lines import Costs
from rulelens.search.points.parts import Part
from rulelens.search.points.rounds import Rounds, Step, wave_width
from rulelens.search.points.state import GIVING_UP, State
from rulelens.search.points.stepwise import SLACK
from rulelens.search.points.targets import TrainingSet

# The size grows by this factor in a round, and after the first has so many rounds at most.
GROWTH, GROWING_ROUNDS = 2, 4
# Growing ends with rounds at these sizes, as factors.
SETTLING = (1.4, 1)
# A cycle throws out a share of the lines, grows past the size and shrinks back to it. These are
# its sizes. Lines that only pay together get in on the way up.
SHAKEN, CYCLE = 0.5, (0.6, 1.2, 2, 1.5, 1.2, 1, 1)
# The rounds at the size itself see so many times the usual rows.
LAST_ROWS = 2
# Where the classes are too few to share out, some cycles run side by side from one start: as many
# on any number of threads. They differ in how soon they give a row up. More is nearer to fidelity
# itself, which suits a page that must miss many rows, but it also sticks sooner.
TEMPERS = (GIVING_UP, 0.9, 0.65, 0.8)
# No more follow once they lower the loss by less than this share.
LEAST_PROGRESS = 0.002


@dataclass(frozen=True)
class Effort:
    cycles: int
    rows: float
    """A factor on the rows that a job sees."""
    passes: int
    """Of the search on whole numbers."""

    def steps(self, size: int, factors: Sequence[float]) -> list[Step]:
        return [
            Step(
                round(factor * size),
                self.rows * (LAST_ROWS if factor == 1 else 1),
                SHAKEN if factor < 1 else 0,
            )
            for factor in factors
        ]


@dataclass(frozen=True)
class Cycle:
    """A job that needs only the shared rows beside it."""

    parts: tuple[Part, ...]
    steps: list[Step]
    costs: Costs
    seed: int
    seconds: float


def fitted(rounds: Rounds, state: State, size: int, effort: Effort) -> list[State]:
    """States within the size: the best by the loss, if any; and the ends of cycles side by side."""
    growth = [Step(now, effort.rows, giving_up=0) for now in _growth(rounds, state, size)]
    if not rounds.cost(state.parts):
        # However late it is, a page gets its first lines.
        state = replace(rounds, deadline=NEVER).run(state, growth.pop(0))
    cycle, abreast = effort.steps(size, CYCLE), len(TEMPERS) if wave_width(state) == 1 else 1
    ends: list[State] = []
    with task("Finding lines", 1 + effort.cycles) as advance:
        best, state = _walked(rounds, state, growth + effort.steps(size, SETTLING), size)
        advance(1)
        for done in range(0, effort.cycles, abreast):
            if best is None or rounds.deadline.passed:
                break
            count, start = min(abreast, effort.cycles - done), best.remembering([state.parts])
            steps, before = cycle, best.loss
            if count > 1:
                found = _side_by_side(rounds, start, cycle, size, count)
                start = min([start, *found], key=lambda own: own.loss)
                start, steps = (
                    start.remembering([own.parts for own in found or [state]]),
                    cycle[-1:],
                )
                ends += found
            best, state = _walked(rounds, start, steps, size)
            advance(count)
            if best and count > 1 and best.loss > (1 - LEAST_PROGRESS) * before:
                break
    return [best, *ends] if best else []


def _walked(
    rounds: Rounds, state: State, steps: list[Step], size: int
) -> tuple[State | None, State]:
    """The best state within the size, the first included; and the last state."""
    best = state if _fits(rounds, state.parts, size) else None
    for step in steps:
        checkpoint()
        if rounds.deadline.passed:
            break
        state = rounds.run(state, step)
        if _fits(rounds, state.parts, size) and (best is None or state.loss < best.loss):
            best = state
    return best, state


def _side_by_side(
    rounds: Rounds, start: State, steps: list[Step], size: int, count: int
) -> list[State]:
    """Where some cycles end, unless time cut them short past the size."""
    seconds, jobs = rounds.deadline.left / -(-count // rounds.crew.size), []
    for temper in TEMPERS[:count]:
        own = [replace(step, giving_up=temper) for step in steps]
        jobs.append(Cycle(start.parts, own, rounds.costs, int(rounds.rng.integers(2**63)), seconds))
    found = rounds.deadline.noting(rounds.crew.map(partial(watched, _cycled), jobs))
    return [State.of(start.training, own) for own in found if _fits(rounds, own, size)]


def _cycled(training: TrainingSet, job: Cycle) -> tuple[Part, ...]:
    rng, deadline = np.random.default_rng(job.seed), Deadline.after(job.seconds)
    rounds = Rounds(Helpers.sharing(training), job.costs, rng, deadline)
    state = State.of(training, job.parts)
    for step in job.steps:
        checkpoint()
        state = rounds.run(state, step)
    return state.parts


def _fits(rounds: Rounds, parts: tuple[Part, ...], size: int) -> bool:
    return rounds.cost(parts) <= size + 2 * SLACK


def _growth(rounds: Rounds, state: State, size: int) -> Iterator[float]:
    now = rounds.cost(state.parts)
    while now < size:
        now = min(
            size, max(GROWTH * now, now + 2, len(state.parts), size // GROWTH**GROWING_ROUNDS)
        )
        yield now
