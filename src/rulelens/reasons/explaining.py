"""Why one sample got its class."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from rulelens.errors import DataError
from rulelens.features.activations import Activations
from rulelens.features.phrases.filters import Filters
from rulelens.features.phrases.lists import PhraseLists
from rulelens.features.trials import Trial
from rulelens.features.values import Values
from rulelens.modalities.columns import other_values
from rulelens.models.answers import classes_or_none
from rulelens.models.probe import Probe
from rulelens.reasons.reason import Evidence, Reason, Turn
from rulelens.rules.feature import Feature
from rulelens.rules.model import Case
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, with_stats
from rulelens.rules.wording import value_text

Span = tuple[int, int] | None

# One column's other values, and all the columns' together, that a row is tried with.
MOST_OF_A_COLUMN, MOST_TRIED = 256, 2048
NAMED_VALUES = 3
FROM_ZERO = "Each contribution is measured against that feature at zero."
FROM_AVERAGE = "Each contribution is measured against the average over the data's values."
FROM_TYPICAL = (
    "This rule file keeps no averages, so each contribution is measured against the median or "
    "commonest value. Give samples to compare with."
)


def explain(
    rules: RuleSet,
    sample: Activations,
    activations: Callable[[], Activations | None],
    filters: Callable[[], Filters],
) -> Reason:
    """`pool` gives other samples if there are any. It and `filters` are called only at need."""
    extractor, sight, activations = sample.extractor, sample, cache(activations)
    decisions = rules.decide(sight.features)
    label = int(sight.classes[0]) if extractor.model else None
    numbers: list[int | None] = [*np.flatnonzero(rules.fires(sight.features)[0]).tolist()]
    fired = replace(rules, rules=tuple(rules[at] for at in numbers if at is not None))
    if label is not None and not decisions.fired[0, label]:
        if (known := activations()) is None:
            raise DataError(
                "No rule gives the network's class for this sample. Making a local rule needs "
                "samples, and a rule file holds none. Pass the training samples, or call with_data "
                "first."
            )
        rules = extractor.space.with_untested(rules, known)
        made = extractor.space.described(
            replace(rules, rules=(_local(rules, known, sample),)), known
        )
        fired = replace(made, rules=(*made, *fired))
        numbers.insert(0, None)

    features = {index: fired.feature(index) for index in fired.tested}
    turns = None
    untried: tuple[str, ...] = ()
    if label is not None and isinstance(extractor.view, Values):
        rules = _all_columns(rules, sample, activations())
        turns, untried = _turns(rules, sample, activations())
        features = {turn.feature: rules.feature(turn.feature) for turn in turns} | features
    baseline, shares = _contributions(features, fired.tested, sample, activations)
    items = [
        Evidence(index, _text(feature, value), value, shares.get(index))
        for index, feature in features.items()
        for value in [float(sight.features[0, index])]
    ]
    pieces: list[str] = []
    if words := extractor.words:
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
    pictures = extractor.modality.viewer.pictures(
        fired, fired.rules, sample, sample.inputs(slice(1))
    )
    picture = next(iter(pictures), None)
    prediction, case = int(decisions.classes[0]), Case(decisions.cases[0])
    return Reason(
        label, prediction, case, fired, tuple(numbers), evidence, tuple(pieces), picture, baseline,
        turns, untried,
    )  # fmt: skip


def _local(rules: RuleSet, activations: Activations, sample: Activations) -> Rule:
    from rulelens.search.methods import local_rule
    from rulelens.search.problem import Problem

    route = activations.extractor
    features = np.vstack([activations.features, sample.features])
    known = Observed(features, np.r_[activations.observed.classes, sample.observed.classes])
    if (known.classes == known.classes[-1]).all():
        raise DataError(
            "No rule gives the network's class for this sample, and a local rule needs samples "
            "of other classes too. Give the training samples, as with --train."
        )
    categorical = route.columns.categorical if route.columns and route.view else {}
    clocks = route.columns.clocks if route.columns and route.view else {}
    problem = Problem(
        features, known.classes, raw=bool(route.view), categorical=categorical, clocks=clocks,
        allowed=activations.usable,
    )  # fmt: skip
    return with_stats(replace(rules, rules=(replace(local_rule(problem), local=True),)), known)[0]


def _text(feature: Feature, value: float) -> str:
    title = f"{feature.title} {feature.pattern.place}".strip() if feature.pattern else feature.title
    worded = feature.categories or feature.flag or np.isnan(value)
    return f"{title} {'is' if worded else '='} {value_text(feature, value)}"


def _spans(
    sample: Activations, ids: np.ndarray, tested: list[int], filters: Callable[[], Filters]
) -> list[Span]:
    view = sample.extractor.view
    if isinstance(view, PhraseLists):
        return [view.span(index, ids) for index in tested]
    return [(start, end) for start, end in filters().locate(ids[None], tested)[0].tolist()]


def _contributions(
    features: dict[int, Feature],
    tested: list[int],
    sample: Activations,
    activations: Callable[[], Activations | None],
) -> tuple[str, dict[int, float]]:
    """The baseline in words, and how far each feature alone lifts the winning score above it.

    For a hidden feature that is zero, so with a linear head this is the feature times its weight:
    equation 12 of the text paper. A phrase list counts as the feature that it came from. A column
    or a pixel takes the data's values in turn, and the score is relative to the mean of all.
    """
    extractor, sight, view = sample.extractor, sample, sample.extractor.view
    if extractor.model is None or not features:
        return "", {}
    hidden, baseline, moves = not view or isinstance(view, PhraseLists), FROM_AVERAGE, []
    for index, feature in features.items():
        own = feature.distribution
        if hidden:
            baseline, own = FROM_ZERO, ((0.0, 1.0),)
        elif not own and (known := activations()):
            own = extractor.space.distribution(index, known)
        elif not own and index in tested:
            baseline, own = FROM_TYPICAL, ((feature.typical, 1.0),)
        moves += [(index, np.nan if value is None else value, share) for value, share in own]
    if not moves:
        return "", {}
    places, values, weights = map(np.array, zip(*moves, strict=True))
    if isinstance(view, PhraseLists):
        sources = np.array([view.lists[index].source for index in places])
        moved = Probe(extractor.network, sight.hidden, sight.scores).moved(
            0 * places, sources, values
        )
    else:
        moved = sample.probe().moved(0 * places, places, values)
    changes = sight.scores[0] - moved
    drops = (changes if hidden else changes - changes.mean(1, keepdims=True))[:, sight.classes[0]]
    parts = {index: (places == index) & np.isfinite(drops) for index in features}
    return baseline, {
        index: float(np.average(drops[at], weights=weights[at]))
        for index, at in parts.items()
        if at.any()
    }


def _all_columns(rules: RuleSet, sample: Activations, activations: Activations | None) -> RuleSet:
    if activations or (columns := sample.extractor.columns) is None:
        return sample.extractor.space.with_untested(
            rules, replace(activations or sample, extractor=sample.extractor)
        )
    # One row cannot show that a column holds nothing but 0 and 1.
    rules, tested = sample.extractor.space.with_untested(rules, sample), rules.tested
    flags = {
        at: replace(rules.feature(at), flag=column.kind == "boolean")
        for at, column in enumerate(columns.columns)
        if at not in tested
    }
    return replace(rules, features={**rules.features, **flags})


def _turns(
    rules: RuleSet, sample: Activations, activations: Activations | None
) -> tuple[tuple[Turn, ...], tuple[str, ...]]:
    """The columns whose change alone turns the answer, and those with no other value to try."""
    row, width = sample.features[0], rules.n_features
    most = int(np.clip(MOST_TRIED // width, 2, MOST_OF_A_COLUMN))
    others = [_other_values(rules, sample, activations, index, most) for index in range(width)]
    places, values = np.repeat(np.arange(width), list(map(len, others))), np.concatenate(others)
    moved = sample.probe().moved(0 * places, places, values)
    trial = Trial(np.full(len(places), sample.classes[0]), classes_or_none(moved))
    turns = []
    for index in np.unique(places[trial.turned]).tolist():
        feature, at = rules.feature(index), trial.turned & (places == index)
        label = int(np.bincount(trial.new[at]).argmax())
        change = _change_text(feature, row[index], values[at & (trial.new == label)])
        rate = trial.rate(among=places == index)
        turns.append(Turn(index, _text(feature, float(row[index])), change, label, rate))
    untried = (index for index, own in enumerate(others) if not len(own))
    return (
        tuple(sorted(turns, key=lambda turn: -turn.rate.share)),
        tuple(rules.feature(index).title for index in untried),
    )


def _other_values(
    rules: RuleSet, sample: Activations, activations: Activations | None, index: int, most: int
) -> np.ndarray:
    """Every category, or numbers from all over the column's range; and a gap, if it has any."""
    columns, own = sample.extractor.columns, sample.features[:, index]
    if activations:
        cells = activations.features[:, index]
    else:
        cells = np.array([value for value, _ in rules.feature(index).distribution], float)
    values = sample.extractor.modality.editor.values(index, cells)
    if len(values) > (MOST_OF_A_COLUMN if columns and index in columns.categorical else most):
        values = values[np.linspace(0, len(values) - 1, most).round().astype(int)]
    return other_values(own, np.union1d(values, cells[np.isnan(cells)]))[1]


def _change_text(feature: Feature, own: float, values: np.ndarray) -> str:
    """Numbers are not named, since each is some other sample's."""
    if feature.categories or feature.flag:
        names = list(dict.fromkeys(value_text(feature, float(value)) for value in values))
        more = len(names) - NAMED_VALUES
        return " or ".join(names[:NAMED_VALUES]) + f" or {more} more" * (more > 0)
    dated = feature.clock and feature.clock.kind == "date"
    words = ("a later date", "an earlier date") if dated else ("a higher value", "a lower value")
    kinds = zip((*words, "missing"), (values > own, values < own, np.isnan(values)), strict=True)
    return " or ".join(kind for kind, some in kinds if some.any()) or "a value"
