"""The steps from one sample to its `Reason`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.errors import DataError
from rulelens.features.activations import Activations
from rulelens.reasons.contributions import contributions
from rulelens.reasons.reason import Evidence, Reason
from rulelens.reasons.turns import Alternatives
from rulelens.reasons.working import Working
from rulelens.rules.model import Case, Decisions
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, with_stats


def explain(rules: RuleSet, sample: Activations, known: Activations | None) -> Reason:
    """`known` are other samples to compare with, if there are any."""
    return Explainer(rules, known).reason(sample)


@dataclass
class Explainer:
    """Explains samples that were read together, and finds what they have in common once."""

    rules: RuleSet
    known: Activations | None
    _alternatives: Alternatives | None = None

    def reason(self, sample: Activations) -> Reason:
        rules, extractor, viewer = self.rules, sample.extractor, sample.extractor.modality.viewer
        decisions = rules.decide(sample.features)
        label = int(sample.classes[0]) if extractor.model else None
        firing: list[Any] = np.flatnonzero(rules.fires(sample.features)[0]).tolist()
        turns, untried = None, tuple[str, ...]()
        if label is not None and extractor.space.independent:
            self._alternatives = self._alternatives or Alternatives.of(rules, sample, self.known)
            rules, (turns, untried) = self._alternatives.rules, self._alternatives.turns(sample)
        fired = replace(self.rules, rules=tuple(rules[at] for at in firing))
        # Where only columns that no rule can test turn the answer, a rule would fit by chance.
        by_chance = turns and all(extractor.space.categorical.get(t.feature) == 0 for t in turns)
        if label is not None and not by_chance and self._wants_local(decisions, label):
            made = _local(rules, self.known, sample)
            fired, firing = replace(made, rules=(*made, *fired)), [None, *firing]

        features = {turn.feature: rules.feature(turn.feature) for turn in turns or ()}
        features |= {index: fired.feature(index) for index in fired.tested}
        baseline, shares = contributions(features, fired.tested, sample, self.known)
        (spans,) = extractor.space.spans(list(features), sample, self.known)
        evidence = []
        for (index, own), span in zip(features.items(), spans, strict=True):
            value, repeated = float(sample.features[0, index]), bool(span) and spans.count(span) > 1
            text = viewer.wording(own, value, sample, span)
            evidence.append(Evidence(index, text, value, shares.get(index), span, repeated))
        evidence.sort(key=lambda item: -abs(item.contribution or 0))
        # The dots of all the lines of a sum would hide the image.
        dotted = fired.rules if rules.start is None else ()
        pictures = viewer.pictures(fired, dotted, sample, sample.inputs(slice(1)))
        prediction = int(decisions.classes[0])
        return Reason(
            label, prediction, Case(decisions.cases[0]), fired, tuple(firing),
            tuple(evidence), viewer.pieces(sample), next(iter(pictures), None), baseline, turns,
            untried, Working.of(rules, sample.features, prediction),
        )  # fmt: skip

    def _wants_local(self, decisions: Decisions, label: int) -> bool:
        """A line of points gives no class, so no other line could stand in for one.

        With an ELSE the page's answer is whole without a local rule, so none is insisted on. Nor
        is one made from features that cannot be moved, of which only the page's few are kept.
        """
        if self.rules.otherwise is not None:
            known = self.known
            possible = known and known.extractor.space.movable and (known.classes != label).any()
            return bool(possible and decisions.classes[0] != label)
        return self.rules.start is None and not decisions.fired[0, label]


def _local(rules: RuleSet, known: Activations | None, sample: Activations) -> RuleSet:
    """A rule that is made for the sample, alone in a set that has its words."""
    from rulelens.search.methods import local_rule
    from rulelens.search.problem import Problem

    if known is None:
        raise DataError(
            "No rule gives the network's class for this sample. Making a local rule needs "
            "samples, and a rule file holds none. Pass the training samples, or call with_data "
            "first."
        )
    if (known.classes == sample.classes[0]).all():
        raise DataError(
            "No rule gives the network's class for this sample, and a local rule needs samples "
            "of other classes too. Give the training samples, as with --train."
        )
    space, features = sample.extractor.space, np.vstack([known.features, sample.features])
    both = Observed(features, np.r_[known.classes, sample.classes])
    problem = Problem(
        features, both.classes, raw=space.on_input, categorical=space.categorical,
        clocks=space.clocks, allowed=known.usable,
    )  # fmt: skip
    made = replace(rules, rules=(replace(local_rule(problem), local=True),))
    return space.described(with_stats(made, both), known)
