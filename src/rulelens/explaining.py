"""Why one sample got its class."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulelens.data.samples import Samples
from rulelens.describing import described
from rulelens.lens import Lens, Sight
from rulelens.networks.probe import Probe
from rulelens.pool import Pool
from rulelens.report.reason import Evidence, Reason
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, with_stats
from rulelens.rules.voting import Case
from rulelens.rules.wording import number


def explain(rules: RuleSet, lens: Lens, sample: Samples, pool: Callable[[], Pool]) -> Reason:
    """`pool` is called only if the sample needs a local rule."""
    sight = lens.look(sample, ask_network=lens.attached is not None)
    decisions = rules.decide(sight.features)
    label = int(sight.classes[0]) if lens.attached else None
    numbers: list[int | None] = [*np.flatnonzero(rules.fires(sight.features)[0]).tolist()]
    fired = replace(rules, rules=tuple(rules[at] for at in numbers if at is not None))
    if label is not None and not decisions.fired[0, label]:
        known = pool()
        made = described(replace(rules, rules=(_local(rules, known, sight),)), known)
        fired = replace(made, rules=(*made, *fired))
        numbers.insert(0, None)
    return Reason(
        label=label,
        prediction=int(decisions.classes[0]),
        case=Case(decisions.cases[0]),
        rules=fired,
        numbers=tuple(numbers),
        evidence=_evidence(fired, lens, sight),
    )


def _local(rules: RuleSet, pool: Pool, sight: Sight) -> Rule:
    from rulelens.search.local import local_rule
    from rulelens.search.problem import Problem

    features = np.vstack([pool.observed.features, sight.features])
    known = Observed(features, np.r_[pool.observed.classes, sight.classes])
    problem = Problem(known.features, known.classes, raw=pool.lens.route.on_input)
    rule = replace(local_rule(problem, pool.usable), local=True)
    return with_stats(replace(rules, rules=(rule,)), known)[0]


def _evidence(fired: RuleSet, lens: Lens, sight: Sight) -> tuple[Evidence, ...]:
    tested = fired.tested
    items = []
    for index, share in zip(tested, _contributions(fired, lens, sight), strict=True):
        feature, value = fired.feature(index), float(sight.features[0, index])
        text = f"{feature.name} = {number(float(f'{value:.4g}'))}"
        items.append(Evidence(index, text, value, share))
    return tuple(sorted(items, key=lambda item: -abs(item.contribution or 0)))


def _contributions(fired: RuleSet, lens: Lens, sight: Sight) -> list[float | None]:
    """How far the winning class's score falls when each feature alone takes its typical value.

    For a hidden feature that value is zero, so with a linear head this is the feature times its
    weight: equation 12 of the text paper.
    """
    tested = np.array(fired.tested, np.int64)
    if lens.attached is None or not len(tested):
        return [None] * len(tested)
    typical = np.array([fired.feature(index).typical for index in tested])
    probe = Probe(lens.network, sight.features, sight.scores)
    moved = probe.moved(np.zeros_like(tested), tested, typical)
    winner = sight.classes[0]
    drops = sight.scores[0, winner] - moved[:, winner]
    return [float(drop) if np.isfinite(drop) else None for drop in drops]
