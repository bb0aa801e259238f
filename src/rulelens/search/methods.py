"""The way in to both methods."""

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.workers import Workers
from rulelens.search.compact.method import compact_drafts
from rulelens.search.dimlp.method import dimlp_rules
from rulelens.search.levels import compact_binner
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.search.rows import Rows
from rulelens.search.rowsets import packed
from rulelens.search.streamed import Streamed
from rulelens.search.synthetic import synthetic_rows
from rulelens.search.thresholds import Placer
from rulelens.search.traded import with_traded_rows

# Of a time budget, the share for making up rows; and of the rest, what the search leaves for
# placing thresholds and for scoring.
MAKING_SHARE, SEARCH_SHARE = 0.3, 0.9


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
                streamed.grid, classes, np.arange(len(classes)), streamed.counted, len(classes)
            )
        else:
            binner = compact_binner(numeric.features, numeric.usable, numeric.classes, workers)
            widen = widening.matrix if widening else None
            made = synthetic_rows(problem, binner, options, deadline.part(MAKING_SHARE), widen)
            rows = Rows.of(numeric, binner, workers, *made)
        drafts = compact_drafts(rows, options, workers, deadline.part(SEARCH_SHARE))
        extremes = streamed.extremes if streamed else None
        rules = Placer(numeric, rows.grid, packed(rows.counted), extremes).rules(drafts, workers)
    return _with_a_default(list(map(widening.narrowed, rules)) if widening else rules, classes)


def _with_a_default(rules: list[Rule], classes: np.ndarray) -> list[Rule]:
    """Where nothing testable marks a class, its rule has no conditions. Only one can be right."""
    commonest = Rule(int(np.bincount(classes).argmax()), ())
    kept = [rule for rule in rules if rule.conditions or rule.label == commonest.label]
    return kept or [commonest]
