"""Concepts that a page does without, and that its reader would still want to see.

A short page takes one of several things that go together. A shortcut can hide behind another line.
"""

import numpy as np

from rulelens.features.activations import Activations
from rulelens.rules.ruleset import RuleSet

MOST = 8
# The share of the images that count as having a concept.
HAVING = 0.08
# Among those, some class must be commoner than elsewhere by so many standard errors.
LEAST_SURE = 4
# The concepts that are shown already must leave this share of its variance unexplained.
LEAST_NEW = 0.3


def overlooked(activations: Activations, rules: RuleSet) -> list[int]:
    """Each goes with a class, and is the least like the tested ones and those before it."""
    values, count = activations.features.astype(float), len(activations)
    having = values > np.quantile(values, 1 - HAVING, axis=0)
    members = activations.classes[:, None] == np.unique(activations.classes)
    usual, sizes = members.mean(0), having.sum(0).clip(1)[:, None]
    gains = having.T.astype(float) @ members / sizes - usual
    sure = (gains > LEAST_SURE * np.sqrt(usual * (1 - usual) / sizes)).any(1)

    rest, found = (values - values.mean(0)) / values.std(0).clip(1e-12), list[int]()
    sure[rules.tested] = False
    for own in (condition for rule in rules for condition in rule.conditions):
        # A line on a handful of images does not tell what its concept does in the others.
        if (values[:, own.feature] >= own.threshold).mean() >= HAVING / 2:
            rest = _without(rest, own.feature)
    while len(found) < MOST and (new := (rest * rest).sum(0) / count * sure).max() >= LEAST_NEW:
        found.append(int(new.argmax()))
        rest = _without(rest, found[-1])
    return found


def _without(columns: np.ndarray, index: int) -> np.ndarray:
    """Less what one of them explains."""
    own = columns[:, index]
    return columns - np.outer(own, own @ columns) / max(own @ own, 1e-6)
