"""From rules on hidden units to rules on the input."""

import numpy as np

from rulelens.errors import DataError, OptionError
from rulelens.extraction.record import Record
from rulelens.extraction.scoring import record_of
from rulelens.extraction.split import Split, held_back
from rulelens.features.activations import Activations
from rulelens.options import Method, Options
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers
from rulelens.search.problem import Found, Parent, Problem
from rulelens.search.tracing import traced_rules


def tracing_options(record: Record, method: Method | None, max_conditions: int | None) -> Options:
    """Those of the parents' search, where they apply. Refuses rules that cannot be traced."""
    space, parents = record.extractor.space, record.options
    if not space.movable:
        raise OptionError(
            f"Rules on {space.subject} cannot be traced: their examples show "
            "where they lie. To trace, extract rules with features='units'."
        )
    method = method or parents.method
    if "points" in (method, parents.method):
        raise OptionError(
            "Points cannot be traced, since a line gives no class by itself. Trace compact "
            "rules, or find points on the input with cut='input' or features='descriptors'."
        )
    stairs = parents.stairs if method == "dimlp" else None
    return Options(method, None, max_conditions, stairs, parents.thorough, parents.seed)


def trace(
    record: Record, whole: Activations, options: Options, most: int | None, block: int | None,
    workers: Workers,
) -> tuple[Record, Activations]:  # fmt: skip
    """`whole` holds the samples as the parent rules see them."""
    parents, modality, held = record.rules, whole.extractor.modality, held_back(whole, options)
    space = modality.traced_features(parents, whole, np.flatnonzero(~held), block)
    split = Split.of(whole.through(space), held)
    training = split.training
    responds = space.responses(parents.tested, training)
    columns = {feature: at for at, feature in enumerate(parents.tested)}
    jobs: list[Parent] = []
    for rule, covered in zip(
        parents, map(np.flatnonzero, parents.fires(training.hidden).T), strict=True
    ):
        own = [columns[condition.feature] for condition in rule.conditions]
        jobs.append(Parent(len(jobs), rule.label, covered, responds[:, own].sum(1) > 0))
    copier = modality.copier(training, options.seed, workers, parents)
    problem = Problem(
        training.features, training.classes, None, split.unseen.features, copier=copier
    )
    found = traced_rules(problem, jobs, options, most, workers)
    if not found:
        raise DataError(
            "The input cannot express any of these rules: no rule on it is more right than wrong."
        )
    with task("Scoring the traced rules"):
        traced = Found(found, parents.model, options)
        return record_of(traced, split, parents.class_names, parent=record), split.whole
