"""Seeking slices in one half of the samples, so that the other half can confirm them.

Few samples cannot spare a half. There a slice must outdo those that shuffled samples give.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.space import FeatureSpace
from rulelens.rules.model import Vote
from rulelens.rules.rate import SIGNIFICANCE
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import premise

MOST_SLICES = 5
# A search looks at so many rows and values at most. More would slow it, and find nothing new.
MOST_ROWS, MOST_VALUES = 2**15, 2**24
# Luck outdoes so many shuffles as seldom as it passes the other half. Each costs a search, so they
# are for up to so many values.
SHUFFLES, MOST_SHUFFLED = round(2 / SIGNIFICANCE) - 1, 2**16
# About what one more condition gains by chance.
CONDITION_PRICE = 5


def generator() -> np.random.Generator:
    """Not a seed's own stream, from which made-up data may have been drawn."""
    return np.random.default_rng(0).spawn(1)[0]


def first_half(activations: Activations) -> np.ndarray:
    """A mask of a random half. Copies of a sample are on one side."""
    numbers = np.unique(activations.identities, return_inverse=True)[1]
    return (generator().permutation(numbers.max() + 1) % 2 == 0)[numbers]


def affordable(activations: Activations) -> int:
    """The rows of one search."""
    return min(MOST_ROWS, MOST_VALUES // activations.features.shape[1])


def slices(
    space: FeatureSpace, features: np.ndarray, hits: np.ndarray, *,
    allowed: Collection[int] | None = None, first: Collection[int] | None = None,
    least_rate: float = 0.0,
) -> Iterator[Rule]:  # fmt: skip
    """Rules under which hits are common, each among the rows that the earlier ones leave."""
    from rulelens.search.problem import Problem
    from rulelens.search.slices import best_slice

    columns = np.arange(features.shape[1]) if allowed is None else np.array(sorted(allowed), int)
    places = {int(feature): at for at, feature in enumerate(columns)}
    categorical = {places[at]: own for at, own in space.categorical.items() if at in places}
    clocks = {places[at]: own for at, own in space.clocks.items() if at in places}
    starts = None if first is None else [places[at] for at in first]
    features = features if allowed is None else features[:, columns]
    features = features if features.dtype.kind == "f" else features.astype(np.float32)
    for _ in range(MOST_SLICES):
        problem = Problem(
            features, hits.astype(int), raw=space.on_input, categorical=categorical,
            allowed=np.arange(len(columns)), clocks=clocks,
        )  # fmt: skip
        if not (rule := best_slice(problem, least_rate, starts)) or not rule.conditions:
            return
        conditions = (replace(own, feature=int(columns[own.feature])) for own in rule.conditions)
        yield replace(rule, conditions=tuple(conditions))
        rest = ~rule.fires(features)
        features, hits = features[rest], hits[rest]


def beyond_luck(
    space: FeatureSpace, features: np.ndarray, hits: np.ndarray, least_rate: float
) -> Rule | None:
    """The best slice of all the rows, if it passes a permutation test of the whole search."""
    from rulelens.search.slices import gain

    def best(marked: np.ndarray) -> tuple[float, Rule | None]:
        if not (rule := next(slices(space, features, marked, least_rate=least_rate), None)):
            return -np.inf, None
        inside, whole = rule.fires(features), (int(marked.sum()), len(marked))
        worth = gain(marked[inside].sum(), inside.sum(), whole, least_rate)
        return float(worth) - CONDITION_PRICE * rule.size, rule

    if features.size > MOST_SHUFFLED:
        return None
    (worth, rule), rng = best(hits), generator()
    outdone = rule and any(best(rng.permutation(hits))[0] >= worth for _ in range(SHUFFLES))
    return None if outdone else rule


def worded(found: list[Rule], rules: RuleSet, activations: Activations) -> list[str]:
    """Each slice in the words of an explanation's rules, which need not test the same features."""
    if not found:
        return []
    space = activations.extractor.space
    own = replace(space.with_untested(rules, activations), rules=tuple(found), model=Vote())
    # Untested columns are described in full already, and describing them again runs the model.
    own = own if space.independent else space.described(own, activations)
    return [premise(rule, own.feature) for rule in own]
