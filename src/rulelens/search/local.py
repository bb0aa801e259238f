"""A rule made for one sample that the rule set does not explain."""

import numpy as np

from rulelens.rules.rule import Rule
from rulelens.search.compact import compact_grid
from rulelens.search.grid import Draft
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.shaping import WRONG_WHILE_GROWING, Reach, Shaper, worth_of
from rulelens.search.thresholds import Placer
from rulelens.workers import Workers

# A stray sample may sit among another class, and take many conditions to be told from it.
MAX_CONDITIONS = 12


def local_rule(problem: Problem) -> Rule:
    """A wide, pure rule that fires on the problem's last row and gives its class."""
    workers, label = Workers(1), int(problem.classes[-1])
    if not len(problem.usable):
        return Rule(label, ())
    if is_mixed(problem):
        widening = Widening.of(problem)
        return widening.narrowed(local_rule(widening.widened()))
    grid = compact_grid(problem.features, problem.usable, problem.classes, workers)
    reach = Reach.around(grid.by_row[-1])
    shaper = Shaper(grid, reach, MAX_CONDITIONS, np.random.default_rng(0))
    own = problem.classes == label
    draft = shaper.grow(Draft(label), np.flatnonzero(own), np.flatnonzero(~own))
    for _ in range(3):
        draft = shaper.refit(draft, worth_of(own, WRONG_WHILE_GROWING), np.ones(len(own), bool))
    return Placer(problem, grid, problem.features).rules([draft], workers)[0]
