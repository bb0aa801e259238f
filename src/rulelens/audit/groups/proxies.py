"""The features that stand in for a protected column, each on its own."""

from collections.abc import Mapping

import numpy as np

from rulelens.audit.findings import Proxy
from rulelens.audit.groups.attributes import Attribute
from rulelens.audit.slicing import affordable, slices, worded
from rulelens.data.samples import spread
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet

MOST_PROXIES, LEAST_STRENGTH = 5, 0.2
# The chance that any feature seems to go with any group although none does.
CHANCE = 0.005
# Numbers are cut at these shares. The outer ones catch a small group at either end.
CUTS = (0.01, *np.arange(1, 10) / 10, 0.99)
# Up to so many numbers may be codes, and are taken one by one.
MOST_LEVELS = 32


def proxies(
    attribute: Attribute, rules: RuleSet, activations: Activations, effects: Mapping[str, Rate]
) -> tuple[Proxy, ...]:
    space, features = activations.extractor.space, activations.features
    # Of thousands of pixels or units, only those that the rules test would mean anything.
    listed = range(rules.n_features) if space.independent else rules.tested
    columns = [at for at in listed if at != attribute.index]
    rows = np.flatnonzero(first_of_their_kind(activations.identities) & (attribute.members >= 0))
    rows = rows[spread(len(rows), affordable(activations))]
    if not columns or len(np.unique(members := attribute.members[rows])) < 2:
        return ()
    tried, named = len(columns) * len(attribute.groups), space.with_untested(rules, activations)
    levels = (_levels(features[rows, at], space.categorical.get(at)) for at in columns)
    strengths = [_strengths(own, members, CHANCE / tried) for own in levels]
    found = []
    for place in np.argsort([-own.max() for own in strengths], kind="stable")[:MOST_PROXIES]:
        column, strength = columns[place], strengths[place]
        if strength.max() < LEAST_STRENGTH:
            break
        # Two groups are given away equally well, and the smaller is the one to name.
        group = int(np.lexsort((np.bincount(members), -strength.round(6)))[0])
        rule = next(slices(space, features[rows], members == group, allowed=[column]), None)
        if rule is None or not activations.shared(covered := rule.fires(features)):
            continue
        inside, outside = (Rate.of(attribute.members[own] == group) for own in (covered, ~covered))
        # Chi-squared flatters a group of a few samples, and an exact test does not.
        if inside.exceeds(outside, tried * MOST_LEVELS):
            (text,), feature = worded([rule], rules, activations), named.feature(column)
            figures = inside, outside, effects.get(feature.name)
            found.append(
                Proxy(feature.title, float(strength.max()), text, attribute.groups[group], *figures)
            )
    return tuple(found)


def _levels(values: np.ndarray, categories: int | None) -> np.ndarray:
    """Small whole numbers, of which 0 is a gap."""
    gaps = np.isnan(values)
    if categories is not None:
        return np.where(gaps, 0, 1 + np.minimum(values, categories)).astype(int)
    edges = np.unique(values[~gaps])
    edges = edges if len(edges) <= MOST_LEVELS else np.quantile(values[~gaps], CUTS)
    return np.where(gaps, 0, 1 + edges.searchsorted(values))


def _strengths(levels: np.ndarray, members: np.ndarray, chance: float) -> np.ndarray:
    """For each group against the rest, Cramér's V less its bias; or 0 if chance explains it."""
    from scipy.special import chdtrc

    table = np.zeros((levels.max() + 1, members.max() + 1))
    np.add.at(table, (levels, members), 1)
    table, shares = table[table.any(1)], table.sum(0) / len(levels)
    expected = np.outer(table.sum(1), shares)
    variance = np.maximum(expected * (1 - shares), 1e-12)
    squares, freedom = ((table - expected) ** 2 / variance).sum(0), max(len(table) - 1, 1)
    strengths = np.sqrt(np.maximum(squares - freedom, 0) / (len(levels) - freedom))
    return np.where(chdtrc(freedom, squares) < chance, strengths, 0)
