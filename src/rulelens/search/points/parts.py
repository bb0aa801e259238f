"""The job of a points search: improve some lines of one class, while all others stay."""

from dataclasses import dataclass, field, replace

import numpy as np

from rulelens.search.bins import Bound
from rulelens.search.points import kernels
from rulelens.search.points.lines import Codes, Costs, Line
from rulelens.search.points.one_vs_rest import OneVsRest
from rulelens.search.points.proposals import Proposer
from rulelens.search.points.selection import Choice, Selector, margins

# Exchanges that a job tries on the true loss.
TRIALS = 8
# So many lines that a part has dropped stay candidates.
FORMER = 40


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


def improved(codes: Codes, job: Job) -> Part:
    part, sample, rng = job.part, job.sample, np.random.default_rng(job.seed)
    proposer = Proposer(codes, sample, part.lines[1:], part.weights[1:], job.costs, rng)
    more = max(job.budget - sum(map(job.costs.of, part.lines)), job.reach)
    proposals = proposer.proposals(part.columns, int(more))
    pool = list(dict.fromkeys([*part.lines, *part.former, *proposals]))
    fires = _fires(codes, pool, sample.rows)
    offsets = sample.odds - kernels.spread(fires[: len(part.lines)], part.weights)
    costs = np.array(list(map(job.costs.of, pool)), float)
    costs[1 : len(part.lines)][rng.random(len(part.lines) - 1) < job.shaken] = np.inf
    present = Choice.of(sample, fires, costs, part.weights)
    fit = Selector(sample, fires, offsets).best(present, part.weights, job.budget, TRIALS)
    lines = tuple(pool[index] for index in np.flatnonzero(fit.choice.chosen))
    costs, rates = margins(fit.choice, job.reach)
    former = tuple(line for line in dict.fromkeys(part.lines + part.former) if line not in lines)
    return replace(
        part, former=former[:FORMER], lines=lines, weights=fit.weights, costs=costs, rates=rates
    )


def _fires(codes: Codes, lines: list[Line], rows: np.ndarray) -> np.ndarray:
    """As `codes.fires`, on some rows in their order."""
    columns = sorted({bound.column for line in lines for bound in line})
    place = {column: at for at, column in enumerate(columns)}
    local = Codes(codes.by_column[columns].take(rows, axis=1), codes.n_bins)
    renumbered = [tuple(Bound(place[b.column], b.bin, b.above) for b in line) for line in lines]
    return local.fires(renumbered)
