"""The way in to both methods."""

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.search.compact import compact_rules
from rulelens.search.dimlp import dimlp_rules
from rulelens.search.problem import Problem
from rulelens.workers import Workers


def find_rules(problem: Problem, options: Options, workers: Workers) -> list[Rule]:
    """Rules for the problem, in no order and without statistics."""
    counts = np.bincount(problem.classes)
    if np.count_nonzero(counts) == 1 or not len(problem.usable):
        return [Rule(int(counts.argmax()), ())]
    method = dimlp_rules if options.method == "dimlp" else compact_rules
    return method(problem, options, workers)
