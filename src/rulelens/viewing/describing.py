"""Giving the features that rules test their meaning."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelens.meaning.phrase_lists import PhraseLists
from rulelens.meaning.phrases import KEPT_PHRASES
from rulelens.meaning.pixels import Pixels
from rulelens.progress import task
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Filter
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.viewing.pool import Pool


def described(rules: RuleSet, pool: Pool) -> RuleSet:
    """The rules, with a description of each tested feature that has none, and their phrases."""
    new = {index: _feature(index, pool) for index in rules.tested if index not in rules.features}
    rules = replace(rules, features={**rules.features, **new})
    if (words := pool.lens.route.words) is None:
        return rules
    with task("Finding the phrases"):
        view, tested = pool.lens.route.view, rules.tested

        def quotes(rule: Rule, condition: Condition) -> tuple[tuple[str, int], ...]:
            if not isinstance(view, PhraseLists):
                found = pool.winners(tested).typical(rule, condition)
                return tuple((phrase.text, phrase.count) for phrase in found)
            own = view.lists[condition.feature]
            texts = (words.phrase([words.vocabulary[at] for at in ids]) for ids in own.phrases)
            return tuple(zip(texts, own.counts[:KEPT_PHRASES], strict=False))

        def phrased(rule: Rule) -> Rule:
            conditions = (replace(c, phrases=quotes(rule, c)) for c in rule.conditions)
            return replace(rule, conditions=tuple(conditions))

        return replace(rules, rules=tuple(map(phrased, rules)))


def named(names: Sequence[str] | None, pool: Pool) -> dict[int, Feature]:
    """Every feature under the user's name for it, or that of its column."""
    route = pool.lens.route
    columns = route.columns.columns if route.columns and route.view else ()
    features = {}
    for index, name in enumerate(names or [column.name for column in columns]):
        feature = replace(_feature(index, pool), name=name, pattern=None)
        if columns and columns[index].kind == "category":
            feature = replace(feature, categories=columns[index].categories)
        elif route.view and not route.canvas and name != f"feature {index}":
            values = pool.sight.features[:, index]
            feature = replace(feature, flag=bool(np.isin(values[~np.isnan(values)], (0, 1)).all()))
        features[index] = feature
    return features


def _feature(index: int, pool: Pool) -> Feature:
    route, values = pool.lens.route, pool.sight.features[:, index]
    name, view = f"feature {index}", route.view
    if isinstance(view, PhraseLists):
        own = view.lists[index]
        longest = max(map(len, own.phrases))
        return Feature(f"list {index}", filter=Filter(longest, True, listed=len(own.phrases)))
    if route.columns and view and index in (counts := route.columns.categorical):
        known = values[values < counts[index]].astype(int)
        return Feature(name, typical=float(np.bincount(known, minlength=1).argmax()))
    if view:
        return Feature(
            view.name(index) if isinstance(view, Pixels) else name, typical=_median(values)
        )
    if route.canvas:
        return Feature(name, pattern=pool.patterns.pattern(index, _median(values)))
    if route.words:
        return Feature(name, filter=replace(pool.filters.filter(index), middle=_median(values)))
    return Feature(name)


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    return float(f"{np.quantile(present, 0.5, method='lower'):.4g}") if len(present) else 0.0
