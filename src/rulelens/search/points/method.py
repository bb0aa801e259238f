"""The search for scorecards of given sizes."""

from dataclasses import replace

import numpy as np

from rulelens.options import Options
from rulelens.rules.model import Points
from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRuleSet
from rulelens.search.points.cycles import Effort, fitted
from rulelens.search.points.lines import Costs
from rulelens.search.points.rounding import Scorecard
from rulelens.search.points.rounds import Rounds
from rulelens.search.points.state import State
from rulelens.search.points.targets import TrainingSet
from rulelens.search.points.tuning import Tuner
from rulelens.search.rows import Rows
from rulelens.search.sizes import Sizes

DEFAULT_CONDITIONS = 3
# The share of the time that the search on real weights may take.
WEIGHTS_TIME = 0.75
QUICK, THOROUGH = Effort(0, 0.5, 1), Effort(20, 2.5, 10)
# A usual search has as many cycles as fit in some work, counted in conditions, within a range.
# Each class is a job, which takes as long as so many conditions even if it has none.
WORK, WORK_FOR_A_CLASS, FEWEST_CYCLES, MOST_CYCLES = 240, 10, 3, 12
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
        efforts.append(replace(QUICK, cycles=cycles))
    if not quick:
        work = max(limits[0], WORK_FOR_A_CLASS * len(training.labels))
        cycles = min(max(WORK // work, FEWEST_CYCLES), MOST_CYCLES)
        efforts[0] = THOROUGH if options.thorough else Effort(cycles, 1, 5)
    costs = [Costs(longest, max(1, size / (options.max_rules or size)), sizes) for size in limits]
    shares = [size * (0.5 + effort.cycles) for size, effort in zip(limits, efforts, strict=True)]
    start = blank = State.blank(training, max(limits) if quick else limits[0])
    states: list[tuple[int, State]] = []
    until = deadline.part(WEIGHTS_TIME)
    with workers.sharing(training) as crew:
        for at, size in enumerate(limits):
            rounds = Rounds(crew, costs[at], rng, until.part(shares[at] / sum(shares[at:])))
            found = fitted(rounds, start, size, efforts[at])
            start = found[0] if found and (quick or not at) else start
            # Rounding takes time, so only the first limit has several tries.
            states += [(at, state) for state in found[: 1 if at else None] or [blank]]

    def rounded(turn: int) -> Scorecard:
        (at, state), own = states[turn], np.random.default_rng([options.seed, 7, turn])
        return Scorecard(state, Tuner(training.codes, costs[at], own, deadline)).tune(1)

    def finished(at: int) -> BinnedRuleSet:
        rivals = (card for (own, _), card in zip(states, cards, strict=True) if own == at)
        return min(rivals, key=Scorecard.errors).tune(efforts[at].passes - 1).finished()

    # The loss says only roughly which lines will be best with whole points.
    cards = workers.map(rounded, range(len(states)))
    return workers.map(finished, range(len(limits)))
