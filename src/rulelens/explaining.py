"""Why one sample got its class."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulelens.errors import DataError
from rulelens.meaning.filters import Filters
from rulelens.meaning.phrase_lists import PhraseLists
from rulelens.networks.probe import Probe
from rulelens.report.reason import Evidence, Reason
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, with_stats
from rulelens.rules.voting import Case
from rulelens.rules.wording import value_text
from rulelens.viewing.describing import described
from rulelens.viewing.gallery import Gallery
from rulelens.viewing.pool import Pool

Span = tuple[int, int] | None


def explain(
    rules: RuleSet, sample: Pool, pool: Callable[[], Pool], filters: Callable[[], Filters]
) -> Reason:
    """`pool` is called only if the sample needs a local rule, and `filters` only for a text."""
    lens, sight = sample.lens, sample.sight
    decisions = rules.decide(sight.features)
    label = int(sight.classes[0]) if lens.attached else None
    numbers: list[int | None] = [*np.flatnonzero(rules.fires(sight.features)[0]).tolist()]
    fired = replace(rules, rules=tuple(rules[at] for at in numbers if at is not None))
    if label is not None and not decisions.fired[0, label]:
        known = pool()
        made = described(replace(rules, rules=(_local(rules, known, sample),)), known)
        fired = replace(made, rules=(*made, *fired))
        numbers.insert(0, None)

    items = [
        Evidence(index, _text(fired.feature(index), value), value, share)
        for index, share in zip(fired.tested, _contributions(fired, sample), strict=True)
        for value in [float(sight.features[0, index])]
    ]
    pieces: list[str] = []
    if words := lens.route.words:
        ids = sample.inputs(slice(1))[0]
        tokens = words.tokens(ids)
        spans = _spans(sample, ids, fired.tested, filters)
        items = [
            replace(
                item,
                text=words.whole_words(tokens, *span)
                if span
                else f"nothing from {fired.feature(item.feature).title}",
                span=span,
            )
            for item, span in zip(items, spans, strict=True)
        ]
        pieces = words.shown(tokens)
    items.sort(key=lambda item: -abs(item.contribution or 0))
    spans = [item.span for item in items if item.span]
    evidence = tuple(replace(item, repeated=spans.count(item.span) > 1) for item in items)
    picture = (
        Gallery(fired, sample).samples(np.zeros(1, int), fired)[0] if lens.route.canvas else None
    )
    prediction, case = int(decisions.classes[0]), Case(decisions.cases[0])
    return Reason(label, prediction, case, fired, tuple(numbers), evidence, tuple(pieces), picture)


def _local(rules: RuleSet, pool: Pool, sample: Pool) -> Rule:
    from rulelens.search.local import local_rule
    from rulelens.search.problem import Problem

    route = pool.lens.route
    features = np.vstack([pool.sight.features, sample.sight.features])
    known = Observed(features, np.r_[pool.observed.classes, sample.observed.classes])
    if (known.classes == known.classes[-1]).all():
        raise DataError(
            "No rule gives the network's class for this sample, and a local rule needs samples "
            "of other classes too. Give the training samples, as with --train."
        )
    categorical = route.columns.categorical if route.columns and route.view else {}
    problem = Problem(
        features, known.classes, raw=bool(route.view), categorical=categorical, allowed=pool.usable
    )
    return with_stats(replace(rules, rules=(replace(local_rule(problem), local=True),)), known)[0]


def _text(feature: Feature, value: float) -> str:
    title = f"{feature.title} {feature.pattern.place}".strip() if feature.pattern else feature.title
    worded = feature.categories or feature.flag or np.isnan(value)
    return f"{title} {'is' if worded else '='} {value_text(feature, value)}"


def _spans(
    sample: Pool, ids: np.ndarray, tested: list[int], filters: Callable[[], Filters]
) -> list[Span]:
    view = sample.lens.route.view
    if isinstance(view, PhraseLists):
        return [view.span(index, ids) for index in tested]
    return [(start, end) for start, end in filters().locate(ids[None], tested)[0].tolist()]


def _contributions(fired: RuleSet, sample: Pool) -> list[float | None]:
    """How far the winning class's score falls when each feature alone takes its typical value.

    For a hidden feature that value is zero, so with a linear head this is the feature times its
    weight: equation 12 of the text paper. A phrase list counts as the feature that it came from.
    For a column or a pixel, the score is taken relative to the mean of all classes' scores.
    """
    lens, sight, view = sample.lens, sample.sight, sample.lens.route.view
    tested = np.array(fired.tested, np.int64)
    if lens.attached is None or not len(tested):
        return [None] * len(tested)
    typical = np.array([fired.feature(index).typical for index in tested])
    if isinstance(view, PhraseLists):
        sources = np.array([view.lists[index].source for index in tested])
        moved = Probe(lens.network, sight.hidden, sight.scores).moved(0 * tested, sources, typical)
    else:
        moved = sample.probe().moved(0 * tested, tested, typical)
    changes = sight.scores[0] - moved
    if view and not isinstance(view, PhraseLists):
        changes -= changes.mean(1, keepdims=True)
    drops = changes[:, sight.classes[0]]
    return [float(drop) if np.isfinite(drop) else None for drop in drops]
