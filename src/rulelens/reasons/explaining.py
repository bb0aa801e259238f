"""The steps from one sample to its `Reason`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rulelens.errors import DataError, LimitError
from rulelens.features.activations import Activations
from rulelens.modalities.pictures import Picture
from rulelens.reasons.anchor import Anchor
from rulelens.reasons.anchoring import anchor_of
from rulelens.reasons.asking import answered
from rulelens.reasons.changing import counterfactual_of
from rulelens.reasons.contributions import contributions
from rulelens.reasons.counterfactual import WAYS, Constraints, Counterfactual
from rulelens.reasons.population import Subject, subject_of
from rulelens.reasons.presuming import sought
from rulelens.reasons.reason import Evidence, Reason
from rulelens.reasons.working import Working
from rulelens.rules.model import Case, Decisions
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Observed, with_stats

UNCONSTRAINED = Constraints()

MOST_PLACES = 5


def explain(
    rules: RuleSet, sample: Activations, known: Activations | None,
    constraints: Constraints = UNCONSTRAINED,
) -> Reason:  # fmt: skip
    """`known` are other samples to compare with, if there are any."""
    return Explainer(rules, known, constraints).reason(sample)


def anchor(rules: RuleSet, sample: Activations, known: Activations | None) -> Anchor:
    return sought(subject_of(rules, sample, known), anchor_of)


def counterfactual(
    rules: RuleSet,
    sample: Activations,
    known: Activations | None,
    constraints: Constraints,
    ways: int = WAYS,
) -> Counterfactual | None:
    search = partial(counterfactual_of, constraints=constraints, most=ways)
    return sought(subject_of(rules, sample, known), search)


@dataclass
class Explainer:
    """Explains samples that were read after the known ones."""

    rules: RuleSet
    known: Activations | None
    constraints: Constraints = UNCONSTRAINED

    def reason(self, sample: Activations) -> Reason:
        rules, extractor, viewer = self.rules, sample.extractor, sample.extractor.modality.viewer
        decisions = rules.decide(sample.features)
        label = int(sample.classes[0]) if extractor.model else None
        firing: list[Any] = np.flatnonzero(rules.fires(sample.features)[0]).tolist()
        fired = replace(rules, rules=tuple(rules[at] for at in firing))
        subject, note = self._subject(sample)
        anchor, change, features = None, None, {}
        if subject:
            searches: list[Any] = [anchor_of(subject), counterfactual_of(subject, self.constraints)]
            anchor, change = answered(extractor.network, *searches)
            note = "" if change else self._none_found
            if extractor.space.independent:
                steps = (step for way in change.ways for step in way.steps) if change else ()
                named = [at for own in (*anchor.parts, *steps) for at in own.features]
                features = {at: subject.population.rules.feature(at) for at in named}
        if label is not None and self._wants_local(decisions, label, anchor):
            made = _local(rules, self.known, sample)
            fired, firing = replace(made, rules=(*made, *fired)), [None, *firing]

        features |= {index: fired.feature(index) for index in fired.tested}
        baseline, shares, in_units = contributions(features, fired.tested, sample, self.known)
        (spans,) = extractor.space.spans(list(features), sample, self.known)
        evidence = []
        for (index, own), span in zip(features.items(), spans, strict=True):
            value, repeated = float(sample.features[0, index]), bool(span) and spans.count(span) > 1
            text = viewer.wording(own, value, sample, span)
            evidence.append(Evidence(index, text, value, shares.get(index), span, repeated))
        evidence.sort(key=lambda item: -abs(item.contribution or 0))
        # The dots of all the lines of a sum would hide the image.
        dotted = fired.rules if rules.start is None else ()
        pictures = viewer.pictures(fired, dotted, self.known or sample, sample.inputs(slice(1)))
        prediction = int(decisions.classes[0])
        return Reason(
            label, prediction, Case(decisions.cases[0]), fired, tuple(firing),
            tuple(evidence), viewer.pieces(sample), next(iter(pictures), None), baseline, anchor,
            change, note, Working.of(rules, sample.features, prediction),
            places=_places(fired, sample, self.known), in_units=in_units,
        )  # fmt: skip

    def _subject(self, sample: Activations) -> tuple[Subject | None, str]:
        """A table's row among its like; or else why there is none, if that is worth saying."""
        extractor, asked = sample.extractor, self.constraints.given
        if not asked and not (extractor.model and extractor.modality.column_features(extractor)):
            return None, ""
        try:
            return subject_of(self.rules, sample, self.known), ""
        except (DataError, LimitError) as error:
            if asked:
                raise
            return None, str(error)

    @property
    def _none_found(self) -> str:
        within = " within your limits" * self.constraints.given
        return (
            f"None found: no change that was tried{within} gives "
            f"{'another' if self.constraints.to is None else 'that'} class."
        )

    def _wants_local(self, decisions: Decisions, label: int, anchor: Anchor | None) -> bool:
        """A line of points gives no class, so no other line could stand in for one.

        With an ELSE the page's answer is whole without a local rule, so none is insisted on. Nor
        is one made from features that cannot be moved, of which only the page's few are kept.
        Where the answer rests on a column that no rule can test, a rule would fit by chance.
        """
        known = self.known
        listed = known.extractor.space.categorical if known else {}
        if anchor and any(listed.get(part.features[0]) == 0 for part in anchor.parts):
            return False
        if self.rules.otherwise is not None:
            possible = known and known.extractor.space.movable and (known.classes != label).any()
            return bool(possible and not anchor and decisions.classes[0] != label)
        return self.rules.start is None and not decisions.fired[0, label]


def _places(
    fired: RuleSet, sample: Activations, known: Activations | None
) -> tuple[tuple[str, Picture], ...]:
    found = {own.feature: None for rule in fired for own in rule.conditions if own.op == ">="}
    concepts = [at for at in found if fired.feature(at).concept][:MOST_PLACES]
    pictures = {at: sample.extractor.modality.viewer.located(at, sample, known) for at in concepts}
    return tuple((fired.feature(at).title, own) for at, own in pictures.items() if own)


def _local(rules: RuleSet, known: Activations | None, sample: Activations) -> RuleSet:
    """A rule that is made for the sample, alone in a set that has its words."""
    from rulelens.search.methods import local_rule
    from rulelens.search.problem import Problem

    if known is None:
        raise DataError(
            "No rule gives the model's class for this sample. Making a local rule needs "
            "samples, and a rule file holds none. Pass the training samples, or call with_data "
            "first."
        )
    if (known.classes == sample.classes[0]).all():
        raise DataError(
            "No rule gives the model's class for this sample, and a local rule needs samples "
            "of other classes too. Give the training samples, as with --train."
        )
    space, features = sample.extractor.space, np.vstack([known.features, sample.features])
    both = Observed(features, np.r_[known.classes, sample.classes])
    problem = Problem(
        features, both.classes, raw=space.on_input, categorical=space.categorical,
        clocks=space.clocks, allowed=known.usable,
    )  # fmt: skip
    rules = space.with_untested(rules, known)
    made = replace(rules, rules=(replace(local_rule(problem), local=True),))
    return space.described(with_stats(made, both), known)
