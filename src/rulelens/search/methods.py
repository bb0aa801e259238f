"""The ways in: rules for a whole problem, and a rule for one sample."""

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.workers import ALONE, Workers
from rulelens.search.bins import BinnedRule, Bins, compact_binner
from rulelens.search.compact.method import compact_rules
from rulelens.search.compact.shaping import WRONG_WHILE_GROWING, Reach, Shaper, worth_of
from rulelens.search.dimlp.method import dimlp_rules
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.rows import Rows
from rulelens.search.rowsets import packed
from rulelens.search.streamed import Streamed
from rulelens.search.synthetic import synthetic_rows
from rulelens.search.thresholds import Placer
from rulelens.search.traded import with_traded_rows

# Of a time budget, the share for synthesising rows; and of the rest, what the search leaves for
# placing thresholds and for scoring.
SYNTHESIS_SHARE, SEARCH_SHARE = 0.3, 0.9
# A stray sample may sit among another class, and take many conditions to be told from it.
LOCAL_CONDITIONS = 12


def find_rules(
    problem: Problem, options: Options, workers: Workers, deadline: Deadline = NEVER,
    streamed: Streamed | None = None,
) -> list[Rule]:  # fmt: skip
    """Rules in no order and without statistics. Of `streamed` samples, the problem has a part."""
    classes = streamed.classes if streamed else problem.classes
    if np.ptp(classes) == 0 or not len(problem.usable):
        return _with_a_default([], classes)
    problem = problem if streamed else with_traded_rows(problem, options.seed)
    widening = Widening.of(problem) if is_mixed(problem) else None
    numeric = widening.widened() if widening else problem
    if options.method == "dimlp":
        rules = dimlp_rules(numeric, options, workers)
    else:
        if streamed:
            rows = Rows(
                streamed.bins, classes, np.arange(len(classes)), streamed.counted, len(classes)
            )
        else:
            binner = compact_binner(numeric.features, numeric.usable, numeric.classes, workers)
            widen = widening.matrix if widening else None
            made = synthetic_rows(problem, binner, options, deadline.part(SYNTHESIS_SHARE), widen)
            rows = Rows.of(numeric, binner, workers, *made)
        found = compact_rules(rows, options, workers, deadline.part(SEARCH_SHARE))
        extremes = streamed.extremes if streamed else None
        rules = Placer(numeric, rows.bins, packed(rows.counted), extremes).rules(found, workers)
    return _with_a_default(list(map(widening.narrowed, rules)) if widening else rules, classes)


def local_rule(problem: Problem) -> Rule:
    """A wide, pure rule that fires on the problem's last row and gives its class."""
    label = int(problem.classes[-1])
    if not len(problem.usable):
        return Rule(label, ())
    if is_mixed(problem):
        widening = Widening.of(problem)
        return widening.narrowed(local_rule(widening.widened()))
    binner = compact_binner(problem.features, problem.usable, problem.classes, ALONE)
    bins = Bins.of(problem.features, binner, ALONE)
    reach = Reach.around(bins.by_row[-1])
    shaper = Shaper(bins, bins.blocks, reach, LOCAL_CONDITIONS, np.random.default_rng(0))
    worth = worth_of(problem.classes == label, WRONG_WHILE_GROWING)
    rule = shaper.grow(BinnedRule(label), worth, bins.everything)
    for _ in range(3):
        rule = shaper.refit(rule, worth, bins.everything)
    return Placer(problem, bins).rules([rule], ALONE)[0]


def _with_a_default(rules: list[Rule], classes: np.ndarray) -> list[Rule]:
    """Where nothing testable marks a class, its rule has no conditions. Only one can be right."""
    commonest = Rule(int(np.bincount(classes).argmax()), ())
    kept = [rule for rule in rules if rule.conditions or rule.label == commonest.label]
    return kept or [commonest]
