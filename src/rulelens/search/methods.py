"""The way in to both methods."""

from dataclasses import replace

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.search.compact import compact_rules
from rulelens.search.dimlp import dimlp_rules
from rulelens.search.made_up import with_made_up_rows
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.problem import Problem
from rulelens.workers import Workers


def find_rules(problem: Problem, options: Options, workers: Workers) -> list[Rule]:
    """Rules for the problem, in no order and without statistics."""
    counts = np.bincount(problem.classes)
    if np.count_nonzero(counts) == 1 or not len(problem.usable):
        return [Rule(int(counts.argmax()), ())]
    widening = Widening.of(problem) if is_mixed(problem) else None
    numeric = widening.widened() if widening else problem
    if options.method == "dimlp":
        rules = dimlp_rules(numeric, options, workers)
    else:
        rows = with_made_up_rows(problem, options)
        if widening:
            rows = replace(rows, features=widening.matrix(rows.features))
        rules = compact_rules(numeric, rows, options, workers)
    rules = list(map(widening.narrowed, rules)) if widening else rules
    # Where nothing testable marks a class, its rule has no conditions. Only one can be right.
    commonest = Rule(int(counts.argmax()), ())
    return [rule for rule in rules if rule.conditions or rule.label == commonest.label] or [
        commonest
    ]
