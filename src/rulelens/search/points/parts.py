"""The job of a points search: improve some lines of one class, while all others stay."""

from dataclasses import dataclass, field, replace

import numpy as np

from rulelens.search.points import kernels
from rulelens.search.points.lines import Costs, Line
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.points.proposals import Proposer
from rulelens.search.points.selection import Choice, Selector
from rulelens.search.points.targets import TrainingSet

# Exchanges that a job tries on the true loss.
TRIALS = 8
# So many lines that a part has dropped stay candidates.
FORMER = 40
# Lines are proposed from this share of a job's rows, and chosen on all of them.
PROPOSING_SHARE, FEWEST_PROPOSING = 0.3, 1000


@dataclass(frozen=True)
class Part:
    """Lines of one class that are fitted together. The first is the empty line."""

    label: int
    columns: np.ndarray
    """Where it looks for lone conditions."""
    weights: np.ndarray
    lines: tuple[Line, ...] = ((),)
    former: tuple[Line, ...] = ()
    """Lines that it once had, the latest first. They may fit again among other ones."""
    costs: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Of its lines from the strongest down, and then of those that it would add next."""
    rates: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """What each of those is worth for its cost."""


@dataclass(frozen=True)
class Job:
    part: Part
    sample: OneVsRest
    costs: Costs
    budget: float
    reach: float
    """How far past its budget the part should say what it could use."""
    shaken: float
    """The chance of each line to be thrown out first."""
    seed: int


def improved(training: TrainingSet, job: Job) -> Part:
    part, sample, rng = job.part, job.sample, np.random.default_rng(job.seed)
    few = sample.thinned(max(FEWEST_PROPOSING, int(PROPOSING_SHARE * len(sample.rows))), rng)
    proposer = Proposer(training.codes, few, part.lines[1:], part.weights[1:], job.costs, rng)
    more = max(job.budget - sum(map(job.costs.of, part.lines)), job.reach)
    proposals = proposer.proposals(part.columns, int(more))
    pool = list(dict.fromkeys([*part.lines, *part.former, *proposals]))
    fires = training.codes.fires_on(pool, sample.rows)
    offsets = sample.odds - kernels.spread(fires[: len(part.lines)], part.weights)
    costs = np.array(list(map(job.costs.of, pool)), float)
    costs[1 : len(part.lines)][rng.random(len(part.lines) - 1) < job.shaken] = np.inf
    present = Choice.of(sample, fires, costs, part.weights)
    fit = Selector(sample, fires, offsets).best(present, part.weights, float(job.budget), TRIALS)
    lines = tuple(pool[index] for index in np.flatnonzero(fit.choice.chosen))
    costs, rates = fit.choice.margins(float(job.reach))
    kept = set(lines)
    former = tuple(line for line in dict.fromkeys(part.lines + part.former) if line not in kept)
    return replace(
        part, former=former[:FORMER], lines=lines, weights=fit.weights, costs=costs, rates=rates
    )
