"""Giving the features that rules test their meaning."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.averages import distribution
from rulelens.features.phrases.lists import PhraseLists
from rulelens.features.phrases.winners import KEPT_PHRASES
from rulelens.features.pixels.space import Pixels
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Filter
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.progress import task


def described(rules: RuleSet, activations: Activations) -> RuleSet:
    """The rules, with a description of each tested feature that has none, and their phrases."""
    new = {index: _feature(index, activations) for index in rules.tested if index not in rules.features}
    features, view = {**rules.features, **new}, activations.extractor.view
    for index in rules.tested if view and not isinstance(view, PhraseLists) else ():
        own = features[index].distribution or distribution(activations, index)
        features[index] = replace(features[index], distribution=own)
    rules = replace(rules, features=features)
    if (words := activations.extractor.words) is None:
        return rules
    with task("Finding the phrases"):
        tested = rules.tested

        def quotes(rule: Rule, condition: Condition) -> tuple[tuple[str, int], ...]:
            if not isinstance(view, PhraseLists):
                found = activations.winners(tested).typical(rule, condition)
                return tuple((phrase.text, phrase.count) for phrase in found)
            own = view.lists[condition.feature]
            texts = (words.phrase([words.vocabulary[at] for at in ids]) for ids in own.phrases)
            return tuple(zip(texts, own.counts[:KEPT_PHRASES], strict=False))

        def phrased(rule: Rule) -> Rule:
            conditions = (replace(c, phrases=quotes(rule, c)) for c in rule.conditions)
            return replace(rule, conditions=tuple(conditions))

        return replace(rules, rules=tuple(map(phrased, rules)))


def named(names: Sequence[str] | None, activations: Activations) -> dict[int, Feature]:
    """Every feature under the user's name for it, or that of its column."""
    route = activations.extractor
    if route.columns and route.view:
        names = names or route.columns.names
        return {at: replace(column_feature(activations, at), name=name) for at, name in enumerate(names)}
    features = {}
    for index, name in enumerate(names or ()):
        flag = bool(route.view and not route.geometry) and _is_flag(name, index, activations)
        features[index] = replace(_feature(index, activations), name=name, pattern=None, flag=flag)
    return features


def column_feature(activations: Activations, index: int) -> Feature:
    """A table's column as conditions speak of it, whether or not a rule tests it."""
    codebook = activations.extractor.codebook
    assert codebook
    column = codebook.columns.columns[index]
    if column.kind == "category":
        return Feature(column.name, codebook.categories(index).names)
    flag = not column.clock and _is_flag(column.name, index, activations)
    return Feature(column.name, flag=flag, clock=column.clock)


def with_columns(rules: RuleSet, activations: Activations) -> RuleSet:
    """The rules with a table's untested columns described too, which a rule file leaves out."""
    if not (activations.extractor.columns and activations.extractor.view):
        return rules
    untested = set(range(rules.n_features)).difference(rules.tested)
    more = {at: replace(column_feature(activations, at), name=rules.feature(at).name) for at in untested}
    return replace(rules, features={**rules.features, **more})


def _is_flag(name: str, index: int, activations: Activations) -> bool:
    values = (activations.features if activations.extractor.view else activations.samples[:])[:, index]
    return name != f"feature {index}" and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _feature(index: int, activations: Activations) -> Feature:
    route, values = activations.extractor, activations.features[:, index]
    name, view = f"feature {index}", route.view
    if isinstance(view, PhraseLists):
        own = view.lists[index]
        longest = max(map(len, own.phrases))
        return Feature(f"list {index}", filter=Filter(longest, True, listed=len(own.phrases)))
    if view:
        return Feature(view.name(index) if isinstance(view, Pixels) else name)
    if route.geometry:
        return Feature(name, pattern=activations.patterns.pattern(index, _median(values)))
    if route.words:
        return Feature(name, filter=replace(activations.filters.filter(index), middle=_median(values)))
    return Feature(name)


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    return float(f"{np.quantile(present, 0.5, method='lower'):.4g}") if len(present) else 0.0
