"""One rule, fitted on its own."""

import numpy as np

from rulelens.rules.rule import Rule
from rulelens.runtime.workers import ALONE
from rulelens.search.bins import BinnedRule, Bins, compact_binner
from rulelens.search.compact.shaping import Reach, Shaper, worth_of
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.thresholds import Placer


def single_rule(
    problem: Problem, label: int, longest: int, wrong: int, through_last: bool = False
) -> Rule:
    """`wrong` is the worth of a row of another class. It may have to fire on the last row."""
    if not len(problem.usable):
        return Rule(label, ())
    if is_mixed(problem):
        widening = Widening.of(problem)
        rule = single_rule(widening.widened(), label, longest, wrong, through_last)
        return widening.narrowed(rule)
    binner = compact_binner(problem.features, problem.usable, problem.classes, ALONE)
    bins = Bins.of(problem.features, binner, ALONE)
    reach = Reach.around(bins.by_row[-1]) if through_last else Reach.within(bins)
    shaper = Shaper(bins, bins.blocks, reach, longest, np.random.default_rng(0))
    worth = worth_of(problem.classes == label, wrong)
    shaped = shaper.grow(BinnedRule(label), worth, bins.everything)
    for _ in range(3):
        shaped = shaper.refit(shaped, worth, bins.everything)
    return next(iter(Placer(problem, bins).rules([shaped], ALONE)), Rule(label, ()))
