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
from rulelens.viewing.averages import distribution
from rulelens.viewing.pool import Pool


def described(rules: RuleSet, pool: Pool) -> RuleSet:
    """The rules, with a description of each tested feature that has none, and their phrases."""
    new = {index: _feature(index, pool) for index in rules.tested if index not in rules.features}
    features, view = {**rules.features, **new}, pool.lens.route.view
    for index in rules.tested if view and not isinstance(view, PhraseLists) else ():
        own = features[index].distribution or distribution(pool, index)
        features[index] = replace(features[index], distribution=own)
    rules = replace(rules, features=features)
    if (words := pool.lens.route.words) is None:
        return rules
    with task("Finding the phrases"):
        tested = rules.tested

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
    if route.columns and route.view:
        names = names or route.columns.names
        return {at: replace(column_feature(pool, at), name=name) for at, name in enumerate(names)}
    features = {}
    for index, name in enumerate(names or ()):
        flag = bool(route.view and not route.canvas) and _is_flag(name, index, pool)
        features[index] = replace(_feature(index, pool), name=name, pattern=None, flag=flag)
    return features


def column_feature(pool: Pool, index: int) -> Feature:
    """A table's column as conditions speak of it, whether or not a rule tests it."""
    codebook = pool.lens.codebook
    assert codebook
    column = codebook.columns.columns[index]
    if column.kind == "category":
        return Feature(column.name, codebook.categories(index).names)
    flag = not column.clock and _is_flag(column.name, index, pool)
    return Feature(column.name, flag=flag, clock=column.clock)


def with_columns(rules: RuleSet, pool: Pool) -> RuleSet:
    """The rules with a table's untested columns described too, which a rule file leaves out."""
    if not (pool.lens.route.columns and pool.lens.route.view):
        return rules
    untested = set(range(rules.n_features)).difference(rules.tested)
    more = {at: replace(column_feature(pool, at), name=rules.feature(at).name) for at in untested}
    return replace(rules, features={**rules.features, **more})


def _is_flag(name: str, index: int, pool: Pool) -> bool:
    values = (pool.sight.features if pool.lens.route.view else pool.samples[:])[:, index]
    return name != f"feature {index}" and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _feature(index: int, pool: Pool) -> Feature:
    route, values = pool.lens.route, pool.sight.features[:, index]
    name, view = f"feature {index}", route.view
    if isinstance(view, PhraseLists):
        own = view.lists[index]
        longest = max(map(len, own.phrases))
        return Feature(f"list {index}", filter=Filter(longest, True, listed=len(own.phrases)))
    if view:
        return Feature(view.name(index) if isinstance(view, Pixels) else name)
    if route.canvas:
        return Feature(name, pattern=pool.patterns.pattern(index, _median(values)))
    if route.words:
        return Feature(name, filter=replace(pool.filters.filter(index), middle=_median(values)))
    return Feature(name)


def _median(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    return float(f"{np.quantile(present, 0.5, method='lower'):.4g}") if len(present) else 0.0
