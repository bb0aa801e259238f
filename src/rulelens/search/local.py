"""A rule made for one sample that the rule set does not explain."""

import numpy as np

from rulelens.rules.rule import Rule
from rulelens.runtime.workers import ALONE
from rulelens.search.bins import BinnedRule, Bins
from rulelens.search.compact.shaping import WRONG_WHILE_GROWING, Reach, Shaper, worth_of
from rulelens.search.levels import compact_binner
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.thresholds import Placer

# A stray sample may sit among another class, and take many conditions to be told from it.
MAX_CONDITIONS = 12


def local_rule(problem: Problem) -> Rule:
    """A wide, pure rule that fires on the problem's last row and gives its class."""
    label = int(problem.classes[-1])
    if not len(problem.usable):
        return Rule(label, ())
    if is_mixed(problem):
        widening = Widening.of(problem)
        return widening.narrowed(local_rule(widening.widened()))
    binner = compact_binner(problem.features, problem.usable, problem.classes, ALONE)
    grid = Bins.of(problem.features, binner, ALONE)
    reach = Reach.around(grid.by_row[-1])
    shaper = Shaper(grid, grid.blocks, reach, MAX_CONDITIONS, np.random.default_rng(0))
    worth = worth_of(problem.classes == label, WRONG_WHILE_GROWING)
    draft = shaper.grow(BinnedRule(label), worth, grid.everything)
    for _ in range(3):
        draft = shaper.refit(draft, worth, grid.everything)
    return Placer(problem, grid).rules([draft], ALONE)[0]
