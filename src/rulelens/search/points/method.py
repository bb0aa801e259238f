"""The search for scorecards of given sizes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulelens.options import Options
from rulelens.rules.model import Points
from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRuleSet
from rulelens.search.points.lines import Costs
from rulelens.search.points.rounding import scorecard
from rulelens.search.points.rounds import Rounds, Step
from rulelens.search.points.selection import SLACK
from rulelens.search.points.state import State
from rulelens.search.points.targets import TrainingSet
from rulelens.search.points.tuning import Tuner
from rulelens.search.rows import Rows
from rulelens.search.sizes import Sizes

DEFAULT_CONDITIONS = 3
# The size grows by this factor in a round, and after the first has so many rounds at most.
GROWTH, GROWING_ROUNDS = 2, 4
# A cycle throws out a share of the lines, grows past the size and shrinks back to it. These are
# its sizes, as factors. Lines that only pay together get in on the way up.
SHAKEN, CYCLE = 0.5, (0.6, 1.2, 2, 1.5, 1.2, 1, 1)
# The rounds at the size itself see so many times the usual rows.
LAST_ROWS = 2
# The share of the time that the search on real weights may take.
WEIGHTS_TIME = 0.75


@dataclass(frozen=True)
class Effort:
    factors: tuple[float, ...]
    """The sizes of the rounds after growing."""
    rows: float
    """A factor on the rows that a job sees."""
    passes: int
    """Of the search on whole numbers."""


QUICK = Effort((1.4, 1), 0.5, 1)
THOROUGH = Effort(20 * CYCLE, 2.5, 10)
# A usual search has as many cycles as fit in some work, counted in conditions, within a range.
WORK, FEWEST_CYCLES, MOST_CYCLES = 240, 3, 12
# A few lines are easily caught in a poor choice, so even a quick search gives them cycles. Here
# the work is counted in conditions times classes.
QUICK_WORK, MOST_QUICK_CYCLES = 160, 2


def scorecards(
    rows: Rows, sizes: Sizes, limits: list[int], options: Options, workers: Workers,
    deadline: Deadline = NEVER, quick: bool = False, scores: np.ndarray | None = None,
    n_classes: int = 0,
) -> list[BinnedRuleSet]:  # fmt: skip
    """Lines and points within each of the limits on the size. `scores` are the model's.

    A `quick` search shows what each size can do, and each grows from the one before. Otherwise the
    first limit gets full effort, and the others are quickly grown or shrunk from it.
    """
    rng = np.random.default_rng([options.seed, 7])
    training = TrainingSet.of(rows, scores, n_classes, rng)
    if len(training.labels) == 1 or training.codes.n_bins == 1:
        commonest = np.arange(training.n_classes) == rows.counts.argmax()
        return [BinnedRuleSet([], Points(tuple(commonest.astype(int).tolist())))] * len(limits)
    longest = options.max_conditions or DEFAULT_CONDITIONS
    limits = [min(size, (options.max_rules or size) * longest) for size in limits]
    efforts = []
    for size in limits:
        cycles = min(QUICK_WORK // (size * len(training.labels)), MOST_QUICK_CYCLES)
        efforts.append(replace(QUICK, factors=QUICK.factors + cycles * CYCLE))
    if not quick:
        cycles = min(max(WORK // limits[0], FEWEST_CYCLES), MOST_CYCLES)
        efforts[0] = THOROUGH if options.thorough else Effort(cycles * CYCLE, 1, 5)
    work = [size * len(effort.factors) for size, effort in zip(limits, efforts, strict=True)]
    start = blank = State.blank(training, max(limits) if quick else limits[0])
    found = []
    with workers.sharing(training.codes) as crew:
        for at, (size, effort) in enumerate(zip(limits, efforts, strict=True)):
            own = deadline.part(work[at] / sum(work[at:]))
            costs = Costs(longest, max(1, size / (options.max_rules or size)), sizes)
            state = _fitted(Rounds(crew, costs, rng, own.part(WEIGHTS_TIME)), start, size, effort)
            tuner = Tuner(training.codes, costs, rng, own)
            found.append(scorecard(state or blank, tuner, effort.passes))
            start = state if state and (quick or not at) else start
    return found


def _fitted(rounds: Rounds, state: State, size: int, effort: Effort) -> State | None:
    """The best state within the size that growing and the cycles pass through, if any."""
    steps = [Step(now, effort.rows, giving_up=False) for now in _growth(rounds, state, size)]
    for factor in effort.factors:
        rows = effort.rows * (LAST_ROWS if factor == 1 else 1)
        steps.append(Step(round(factor * size), rows, SHAKEN if factor < 1 else 0))

    def fits(state: State) -> bool:
        return rounds.cost(state.parts) <= size + 2 * SLACK

    best = state if fits(state) else None
    with task("Finding lines", len(steps)) as advance:
        for step in steps:
            if rounds.deadline.passed:
                break
            state = rounds.run(best.remembering(state) if best and step.shaken else state, step)
            if fits(state) and (best is None or state.loss < best.loss):
                best = state
            advance(1)
    return best


def _growth(rounds: Rounds, state: State, size: int) -> Iterator[float]:
    now = rounds.cost(state.parts)
    while now < size:
        now = min(
            size, max(GROWTH * now, now + 2, len(state.parts), size // GROWTH**GROWING_ROUNDS)
        )
        yield now
