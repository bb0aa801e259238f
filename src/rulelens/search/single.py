"""One rule or one condition, fitted on its own."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.runtime.workers import ALONE
from rulelens.search.bins import BinnedRule, Bins, compact_binner
from rulelens.search.compact.shaping import WRONG, Reach, Shaper, worth_of
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.thresholds import Placer
from rulelens.search.traded import explained_shares

# A lone condition is sought among the categories, and so many columns of numbers.
MOST_COLUMNS = 16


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


def single_condition(
    problem: Problem, rows: np.ndarray, wanted: np.ndarray, barred: Collection[int]
) -> Condition | None:
    """The one that best lets the `wanted` of some rows pass, and tests no `barred` feature."""
    values, usable = problem.features[rows], np.setdiff1d(problem.usable, [*barred])
    numbers = np.setdiff1d(usable, [*problem.categorical])
    weaker = np.argsort(-explained_shares(values[:, numbers], wanted), kind="stable")[MOST_COLUMNS:]
    if not (columns := np.setdiff1d(usable, numbers[weaker]).tolist()):
        return None

    def renumbered(by_feature: Mapping[int, Any]) -> dict[int, Any]:
        return {at: by_feature[own] for at, own in enumerate(columns) if own in by_feature}

    narrow = Problem(
        values[:, columns],
        wanted.astype(int),
        unseen=np.delete(problem.features.take(columns, axis=1), rows, axis=0),
        categorical=renumbered(problem.categorical),
        allowed=np.arange(len(columns)),
        clocks=renumbered(problem.clocks),
    )
    found = single_rule(narrow, 1, 1, WRONG).conditions
    return replace(found[0], feature=columns[found[0].feature]) if found else None
