"""How far the user's own concepts get without the found ones."""

from dataclasses import replace
from typing import Literal

import numpy as np

from rulelens.extraction.split import Split
from rulelens.features.concepts.space import Concepts
from rulelens.options import Options
from rulelens.rules.concept import OwnConcepts
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import Workers
from rulelens.search.methods import find_rules
from rulelens.search.problem import Problem


def own_alone(
    split: Split, problem: Problem, options: Options, class_names: tuple[str, ...],
    workers: Workers, deadline: Deadline,
) -> OwnConcepts:  # fmt: skip
    space, judged = split.whole.extractor.space, split.unseen or split.training
    assert isinstance(space, Concepts)
    allowed = np.intersect1d(problem.usable, [*space.learned])
    found = find_rules(replace(problem, allowed=allowed), options, workers, deadline)
    rules = RuleSet(tuple(found.rules), class_names, space.n_features, {}, found.model)
    fidelity = float((rules.decide(judged.features).classes == judged.classes).mean())
    basis: Literal["held back", "training"] = "held back" if split.unseen else "training"
    return OwnConcepts((*space.learned.values(),), fidelity, rules.size, len(judged), basis)
