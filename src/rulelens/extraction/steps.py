"""From a model and its samples to scored rules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulelens.errors import LimitError, OptionError
from rulelens.extraction.checks import check_answers, check_leaks, require_several_classes
from rulelens.extraction.narrowing import narrowed
from rulelens.extraction.opening import Connection
from rulelens.extraction.own_concepts import own_alone
from rulelens.extraction.record import Record
from rulelens.extraction.request import Request
from rulelens.extraction.scoring import record_of
from rulelens.extraction.split import Split, probed, split_samples
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.options import Options
from rulelens.runtime import deadline
from rulelens.runtime.deadline import step
from rulelens.runtime.limits import MOST_FEATURES, require_memory
from rulelens.runtime.workers import Workers
from rulelens.search.methods import choose_rules, find_rules
from rulelens.search.points.presence import by_presence
from rulelens.search.problem import Found, Problem
from rulelens.search.streamed import kept_rows

# A feature's value is held itself and in two copies for the search. Its code is held twice.
BYTES_FOR_A_FLOAT, BYTES_FOR_A_CODE = 12, 2
# So often, a search starts again without the features whose edits contradict its rules.
MOST_RETRIES = 3
# Under a time limit, the share of what is left that each of these steps may take.
FEATURES_SHARE, SEARCH_SHARE, TRIALS_SHARE, WORDING_SHARE = 0.5, 0.85, 0.6, 0.8


def extract_rules(
    connection: Connection, request: Request, workers: Workers, labels: Any = None,
    anyway: bool = False,
) -> tuple[Record, Activations]:  # fmt: skip
    """The scored rules, and a bounded choice of the samples for pictures and local rules."""
    options, names = request.options, request.feature_names
    with step("features", FEATURES_SHARE):
        extractor = connection.extractor_for(request, workers)
    if connection.max_calls is not None and not extractor.space.sparse:
        raise OptionError("max_calls is for the words of texts, with features='words'.")
    kept = _rows_as_floats(connection, extractor, options)
    names = _checked_names(names, extractor.n_features)
    connection.check_classes(labels)
    connection, labels = connection.searched(extractor, labels)
    split, problem = split_samples(extractor, connection.samples, kept, options, workers)

    # A loader's labels are known only now that all its samples are read.
    class_names, own, truth = connection.classes(labels, lambda: split.classes)
    split = split.labelled(own, truth, connection.given.names)
    require_several_classes(split.classes, class_names, extractor.modality.advice)
    check_answers(split.whole, class_names, anyway)
    problem = probed(problem)
    if confirmed := "confirming" not in deadline.current().cut_short:
        check_leaks(split.whole, problem.usable, len(class_names))

    found = _searched(problem, split, request, workers)
    if not confirmed:  # What the model reads is unknown, so the rules stand in for it.
        tested = {own.feature for rule in found.rules for own in rule.conditions}
        check_leaks(split.whole, np.array(sorted(tested), int), len(class_names))
    with step("wording", WORDING_SHARE):
        record = record_of(found, split, class_names, names, problem.usable)
    if request.concepts:
        with step("search", SEARCH_SHARE) as until:
            alone = own_alone(split, problem, found.options, class_names, workers, until)
        record = replace(record, own_concepts=alone)
    record, whole = narrowed(record, split.whole)
    return replace(record, cut_short=deadline.current().cut_short), whole.bounded()


def _searched(problem: Problem, split: Split, request: Request, workers: Workers) -> Found:
    search, options, space = find_rules, request.options, split.whole.extractor.space
    if request.sized or request.any_method:
        method = None if request.any_method else options.method
        if space.adds_up and method in (None, "points"):
            method, options = "points", replace(options, max_conditions=options.max_conditions or 1)
        search = partial(choose_rules, method=method)
    with step("search", SEARCH_SHARE) as until:
        found = search(problem, options, workers, until, split.binned)
    for _ in range(MOST_RETRIES):
        with step("confirming", TRIALS_SHARE):
            refuted = space.refuted(found.rules, split.whole)
        problem = replace(problem, allowed=np.setdiff1d(problem.usable, [*refuted]))
        with step("search", SEARCH_SHARE) as until:
            if not refuted or not len(problem.usable) or until.passed:
                break
            found = search(problem, found.options, workers, until, split.binned)
    return by_presence(found) if space.adds_up else found


def _rows_as_floats(
    connection: Connection, extractor: FeatureExtractor, options: Options
) -> np.ndarray | None:
    """The samples whose features are kept, if not all. It refuses what would not fit."""
    count, n_features = len(connection.samples), extractor.n_features
    if extractor.space.sparse:
        return None
    if n_features > MOST_FEATURES:
        raise LimitError(
            f"The cut has {n_features:,} features, and the limit is {MOST_FEATURES:,}. "
            "Choose a later cut; `rulelens layers` lists them."
        )
    tabular = extractor.modality.has_gaps  # Its values are doubles, and only floats get codes.
    kept = kept_rows(count, (1 + tabular) * (n_features + connection.n_classes), options)
    floats = count if kept is None else len(kept)
    codes = floats if tabular else count
    size = (BYTES_FOR_A_FLOAT * floats + BYTES_FOR_A_CODE * codes) * n_features
    require_memory(size, f"A search over {count:,} samples of {n_features:,} features")
    return kept


def _checked_names(names: Sequence[str] | None, n_features: int) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or len(names) != n_features:
        raise OptionError(f"feature_names must list one name for each of {n_features:,} features.")
    if len(set(map(str, names))) < n_features:
        raise OptionError("feature_names lists a name twice. Rules could not tell those apart.")
    return [str(name) for name in names]
