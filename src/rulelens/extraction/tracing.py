"""From rules on hidden features to rules on the input."""

from dataclasses import replace

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.errors import DataError
from rulelens.extraction.record import Record
from rulelens.extraction.scoring import Split
from rulelens.features.activations import Activations
from rulelens.features.extractor import Flat
from rulelens.features.patterns.responses import Nudger, features_of, pixel_responses, telling_rows
from rulelens.features.phrases.lists import PhraseLists, phrase_lists
from rulelens.features.pixels.choosing import pixel_view
from rulelens.features.pixels.space import Pixels
from rulelens.modalities.image.copies import ImageCopier
from rulelens.options import Options
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import firing_rows
from rulelens.runtime.privacy import FEWEST_SHARING
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers
from rulelens.search.problem import Parent, Problem
from rulelens.search.tracing import traced_rules

LISTS_FOR_A_FILTER = 4


def trace(
    record: Record,
    activations: Activations,
    options: Options,
    most: int | None,
    block: int | None,
    workers: Workers,
) -> tuple[Record, Activations]:
    """`pool` holds the samples as the parent rules see them."""
    parents, route = record.rules, activations.extractor
    view = _view(parents, activations, options, block)
    split = Split.of(activations.through(replace(activations.extractor, route=replace(route, view=view))), options)
    training = split.training

    responds = _responses(view, parents.tested, training)
    columns = {feature: at for at, feature in enumerate(parents.tested)}
    hidden = training.hidden
    jobs: list[Parent] = []
    for rule, covered in zip(parents, firing_rows(parents, hidden), strict=True):
        own = [columns[condition.feature] for condition in rule.conditions]
        jobs.append(Parent(len(jobs), rule.label, covered, responds[:, own].sum(1) > 0))
    problem = Problem(
        training.features,
        training.observed.classes,
        unseen=split.unseen.features,
        copier=ImageCopier(training, options.seed, workers, parents) if route.geometry else None,
    )
    found = traced_rules(problem, jobs, options, most, workers)
    if not found:
        raise DataError(
            "The input cannot express any of these rules: no rule on it is more right than wrong."
        )

    with task("Scoring the traced rules"):
        return split.record(found, parents.class_names, None, options, record), split.whole


def _view(
    parents: RuleSet, activations: Activations, options: Options, block: int | None
) -> Pixels | PhraseLists | Flat:
    route = activations.extractor
    if route.geometry:
        return pixel_view(activations.extractor, activations.samples, block, activations.observed.classes)
    if route.words:
        with task("Listing phrases"):
            winners = Split.of(activations, options).training.winners(parents.tested)
            lists = phrase_lists(winners, _thresholds(parents))
        if not lists.lists:
            raise DataError(
                f"No phrase that decides a rule occurs in {FEWEST_SHARING} different texts, so "
                "none can be listed. Trace on more texts."
            )
        return lists
    if route.columns:
        raise DataError("Rules on a table's columns come straight from extract: leave out cut.")
    if activations.extractor.network.example.dtype.kind in "iu" and len(route.wiring.input_shape) == 1:
        raise DataError("Tracing a text network needs its words. Extract again with a vocabulary.")
    return Flat(int(np.prod(route.wiring.input_shape)))


def _thresholds(rules: RuleSet) -> list[tuple[int, float]]:
    """For each tested feature, a few of the thresholds that rules put on it."""
    used: dict[int, list[float]] = {}
    for rule in rules:
        for condition in rule.conditions:
            used.setdefault(condition.feature, []).append(condition.threshold)
    shares = (np.arange(LISTS_FOR_A_FILTER) + 0.5) / LISTS_FOR_A_FILTER
    return [
        (feature, float(threshold))
        for feature in sorted(used)
        for threshold in np.unique(np.quantile(used[feature], shares, method="inverted_cdf"))
    ]


def _responses(view: Pixels | PhraseLists | Flat, tested: list[int], activations: Activations) -> np.ndarray:
    """For each feature of the input and each tested hidden feature, whether that responds."""
    if isinstance(view, PhraseLists):
        return np.array([own.source for own in view.lists], int)[:, None] == tested
    pixels = view if isinstance(view, Pixels) else Pixels(Geometry(1, view.n_features), 1)
    images = activations.inputs(telling_rows(activations.hidden[:, tested]))
    nudger = Nudger(pixels.geometry, images, features_of(activations.extractor.network, tested))
    varying = np.ptp(activations.features, axis=0) > 0
    return pixel_responses(nudger, pixels, varying) & varying[:, None]
