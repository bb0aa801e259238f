"""Several inputs are shown as the pictures of one, and the values of the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.space import FeatureSpace, Span
from rulelens.modalities.pictures import Picture
from rulelens.modalities.several.packing import Input
from rulelens.modalities.several.views import View, views_in, views_of
from rulelens.modalities.showing import Example, Viewer
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import clauses


@dataclass(frozen=True)
class SeveralViewer(Viewer):
    inputs: tuple[Input, ...]

    sought = "a column or place"

    @property
    def draws(self) -> bool:  # type: ignore[override]
        return any(own.modality.viewer.draws for own in self.inputs)

    def marked(
        self, sample: np.ndarray, place: Any, answer: str, activations: Activations
    ) -> Example:
        at, within = place
        view = views_in(activations.extractor)[at]
        own = view.batch(sample[None])[0]
        return _viewer(view).marked(own, within, answer, view.activations(activations))

    def pictures(
        self, rules: RuleSet, shown: Sequence[Rule], activations: Activations, inputs: np.ndarray
    ) -> list[Picture]:
        if (view := _drawn(shown, activations)) is None:
            return []
        own = view.rules(rules), list(map(view.rule, shown)), view.activations(activations)
        return _viewer(view).pictures(*own, view.batch(inputs))

    def centroid(self, rules: RuleSet, rule: Rule, activations: Activations) -> Picture | None:
        view = _drawn([rule], activations)
        if view is None or not view.rule(rule).conditions:
            return None
        if not len(covered := np.flatnonzero(rule.fires(activations.features))):
            return None
        own = view.activations(activations.only(covered))
        return _viewer(view).centroid(view.rules(rules), view.rule(rule), own)

    def region(self, space: FeatureSpace, index: int) -> Picture | None:
        for view in views_of(self.inputs, space):
            if (at := view.index(index)) is not None:
                return _viewer(view).region(view.space, at)
        return None

    def tiles(self, index: int, rows: np.ndarray, activations: Activations) -> list[np.ndarray]:
        for view in views_in(activations.extractor):
            if (at := view.index(index)) is not None:
                return _viewer(view).tiles(at, rows, view.activations(activations))
        return []

    def wording(self, feature: Feature, value: float, sample: Activations, span: Span) -> str:
        view = _drawn((), sample)
        if view is None or not feature.noun:
            return super().wording(feature, value, sample, span)
        return _viewer(view).wording(feature, value, view.activations(sample), span)

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        view = _drawn([rule], activations)
        tested = [clause.feature for clause in clauses(rule, rules.feature)]
        if view is None or all(view.index(at) is None for at in tested):
            return super()._contents(rules, rule, activations, rows)
        pictures = self.pictures(rules, [rule], activations, activations.inputs(rows))
        return ({"picture": picture} for picture in pictures)


def _viewer(view: View) -> Viewer:
    return view.input.modality.viewer


def _drawn(shown: Sequence[Rule], activations: Activations) -> View | None:
    """Of the inputs that can be drawn, the one that the rules test most."""
    views = [view for view in views_in(activations.extractor) if _viewer(view).draws]
    return max(views, key=lambda v: sum(len(v.rule(r).conditions) for r in shown), default=None)
