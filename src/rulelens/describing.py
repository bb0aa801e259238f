"""Giving the features that rules test their names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulelens.pool import Pool
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet


def described(rules: RuleSet, pool: Pool) -> RuleSet:
    """The rules, with a description of each tested feature that has none yet."""
    route = pool.lens.route
    features = dict(rules.features)
    for index in rules.tested:
        feature = rules.feature(index)
        if route.on_input and index not in features:
            feature = replace(feature, typical=_typical(pool.observed.features[:, index]))
        features[index] = feature
    return replace(rules, features=features)


def named(names: Sequence[str], pool: Pool) -> dict[int, Feature]:
    """Every feature under the user's name for it."""
    on_input = pool.lens.route.on_input
    return {
        index: Feature(name, typical=_typical(pool.observed.features[:, index]) * on_input)
        for index, name in enumerate(names)
    }


def _typical(values: np.ndarray) -> float:
    return float(f"{np.quantile(values, 0.5, method='lower'):.4g}")
