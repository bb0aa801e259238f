"""From rules on hidden features to rules on the input."""

from dataclasses import replace

import numpy as np

from rulelens.errors import DataError
from rulelens.fitting import Split
from rulelens.meaning.canvas import Canvas
from rulelens.meaning.phrase_lists import PhraseLists, phrase_lists
from rulelens.meaning.pixels import Pixels
from rulelens.meaning.responses import Nudger, features_of, pixel_responses, telling_rows
from rulelens.options import Options
from rulelens.privacy import FEWEST_SHARING
from rulelens.progress import task
from rulelens.record import Record
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import firing_rows
from rulelens.search.problem import Parent, Problem
from rulelens.search.tracing import traced_rules
from rulelens.viewing.copies import ImageCopier
from rulelens.viewing.lens import Flat
from rulelens.viewing.pixel_view import pixel_view
from rulelens.viewing.pool import Pool
from rulelens.workers import Workers

LISTS_FOR_A_FILTER = 4


def trace(
    record: Record,
    pool: Pool,
    options: Options,
    most: int | None,
    block: int | None,
    workers: Workers,
) -> tuple[Record, Pool]:
    """`pool` holds the samples as the parent rules see them."""
    parents, route = record.rules, pool.lens.route
    view = _view(parents, pool, options, block)
    split = Split.of(pool.through(replace(pool.lens, route=replace(route, view=view))), options)
    training = split.training

    responds = _responses(view, parents.tested, training)
    columns = {feature: at for at, feature in enumerate(parents.tested)}
    hidden = training.sight.hidden
    jobs: list[Parent] = []
    for rule, covered in zip(parents, firing_rows(parents, hidden), strict=True):
        own = [columns[condition.feature] for condition in rule.conditions]
        jobs.append(Parent(len(jobs), rule.label, covered, responds[:, own].sum(1) > 0))
    problem = Problem(
        training.sight.features,
        training.observed.classes,
        unseen=split.unseen.sight.features,
        copier=ImageCopier(training, options.seed, workers, parents) if route.canvas else None,
    )
    found = traced_rules(problem, jobs, options, most, workers)
    if not found:
        raise DataError(
            "The input cannot express any of these rules: no rule on it is more right than wrong."
        )

    with task("Scoring the traced rules"):
        return split.record(found, parents.class_names, None, options, record), split.whole


def _view(
    parents: RuleSet, pool: Pool, options: Options, block: int | None
) -> Pixels | PhraseLists | Flat:
    route = pool.lens.route
    if route.canvas:
        return pixel_view(pool.lens, pool.samples, block, pool.observed.classes)
    if route.words:
        with task("Listing phrases"):
            winners = Split.of(pool, options).training.winners(parents.tested)
            lists = phrase_lists(winners, _thresholds(parents))
        if not lists.lists:
            raise DataError(
                f"No phrase that decides a rule occurs in {FEWEST_SHARING} different texts, so "
                "none can be listed. Trace on more texts."
            )
        return lists
    if route.columns:
        raise DataError("Rules on a table's columns come straight from extract: leave out cut.")
    if pool.lens.network.example.dtype.kind in "iu" and len(route.wiring.input_shape) == 1:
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


def _responses(view: Pixels | PhraseLists | Flat, tested: list[int], pool: Pool) -> np.ndarray:
    """For each feature of the input and each tested hidden feature, whether that responds."""
    if isinstance(view, PhraseLists):
        return np.array([own.source for own in view.lists], int)[:, None] == tested
    pixels = view if isinstance(view, Pixels) else Pixels(Canvas(1, view.n_features), 1)
    images = pool.inputs(telling_rows(pool.sight.hidden[:, tested]))
    nudger = Nudger(pixels.canvas, images, features_of(pool.lens.network, tested))
    varying = np.ptp(pool.sight.features, axis=0) > 0
    return pixel_responses(nudger, pixels, varying) & varying[:, None]
