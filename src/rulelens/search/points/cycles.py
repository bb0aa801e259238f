"""Growing a page to its size, and the cycles that lead it out of a poor choice of lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Helpers, checkpoint
from rulelens.search.points.lines import Costs
from rulelens.search.points.parts import Part
from rulelens.search.points.rounds import Rounds, Step, wave_width
from rulelens.search.points.state import State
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
# Where the classes are too few to share out, so many cycles run side by side from one start. The
# number is fixed, so that the result is the same on any number of threads.
ABREAST = 4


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
    size: int
    costs: Costs
    seed: int
    seconds: float


def fitted(rounds: Rounds, state: State, size: int, effort: Effort) -> State | None:
    """The best state within the size that growing and the cycles pass through, if any."""
    growth = [Step(now, effort.rows, giving_up=False) for now in _growth(rounds, state, size)]
    if not rounds.cost(state.parts):
        # However late it is, a page gets its first lines.
        state = replace(rounds, deadline=NEVER).run(state, growth.pop(0))
    cycle, abreast = effort.steps(size, CYCLE), ABREAST if wave_width(state) == 1 else 1
    with task("Finding lines", 1 + effort.cycles) as advance:
        best, state = _walked(rounds, state, growth + effort.steps(size, SETTLING), size)
        advance(1)
        for done in range(0, effort.cycles, abreast):
            if best is None or rounds.deadline.passed:
                break
            count, start = min(abreast, effort.cycles - done), best.remembering([state.parts])
            steps = cycle
            if count > 1:
                start, steps = _side_by_side(rounds, start, cycle, size, count), cycle[-1:]
            best, state = _walked(rounds, start, steps, size)
            advance(count)
    return best


def _walked(
    rounds: Rounds, state: State, steps: list[Step], size: int
) -> tuple[State | None, State]:
    """The best state within the size, the first included; and the last state."""

    def fits(state: State) -> bool:
        return rounds.cost(state.parts) <= size + 2 * SLACK

    best = state if fits(state) else None
    for step in steps:
        checkpoint()
        if rounds.deadline.passed:
            break
        state = rounds.run(state, step)
        if fits(state) and (best is None or state.loss < best.loss):
            best = state
    return best, state


def _side_by_side(rounds: Rounds, start: State, steps: list[Step], size: int, count: int) -> State:
    """The best that some cycles reach, with the lines that each ended on as candidates."""
    seconds = rounds.deadline.left / -(-count // rounds.crew.size)
    seeds = rounds.rng.integers(2**63, size=count).tolist()
    jobs = [Cycle(start.parts, steps, size, rounds.costs, seed, seconds) for seed in seeds]
    found = sorted(rounds.crew.map(_cycled, jobs), key=lambda own: own[0])
    return State.of(start.training, found[0][1]).remembering([last for _, _, last in found])


def _cycled(training: TrainingSet, job: Cycle) -> tuple[float, tuple[Part, ...], tuple[Part, ...]]:
    """The least loss within the size, the parts that have it, and the last parts."""
    rng, deadline = np.random.default_rng(job.seed), Deadline.after(job.seconds)
    rounds = Rounds(Helpers.sharing(training), job.costs, rng, deadline)
    best, last = _walked(rounds, State.of(training, job.parts), job.steps, job.size)
    assert best, "a cycle starts within the size"
    return best.loss, best.parts, last.parts


def _growth(rounds: Rounds, state: State, size: int) -> Iterator[float]:
    now = rounds.cost(state.parts)
    while now < size:
        now = min(
            size, max(GROWTH * now, now + 2, len(state.parts), size // GROWTH**GROWING_ROUNDS)
        )
        yield now
