"""The features of several inputs, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.space import Confirmed, FeatureSpace
from rulelens.modalities.several.confirming import confirmed
from rulelens.modalities.several.packing import Input
from rulelens.modalities.several.views import View, views_in, views_of
from rulelens.rules.clock import Clock
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers


@dataclass(frozen=True)
class Joined(FeatureSpace):
    spaces: tuple[FeatureSpace, ...]
    inputs: tuple[Input, ...] = field(compare=False)

    def __post_init__(self) -> None:
        if len(self.spaces) != len(self.inputs) or not all(own.on_input for own in self.spaces):
            raise ValueError("the features do not fit the inputs")

    @property
    def movable(self) -> bool:  # type: ignore[override]
        """Tables alone are like one table: their features are the packed rows themselves."""
        return all(own.is_table for own in self.inputs)

    @property
    def independent(self) -> bool:  # type: ignore[override]
        return self.movable

    @property
    def introduction(self) -> str:  # type: ignore[override]
        return " ".join(dict.fromkeys(own.introduction for own in self.spaces)).strip()

    @property
    def subject(self) -> str:
        return " and ".join(dict.fromkeys(own.subject for own in self.spaces))

    @property
    def n_features(self) -> int:
        return sum(own.n_features for own in self.spaces)

    @property
    def categorical(self) -> Mapping[int, int]:
        return {
            k: v for own in self._views for k, v in own.among_all(own.space.categorical).items()
        }

    @property
    def clocks(self) -> Mapping[int, Clock]:
        return {k: v for own in self._views for k, v in own.among_all(own.space.clocks).items()}

    def of(self, batch: np.ndarray) -> np.ndarray:
        return np.hstack([view.space.of(view.batch(batch)) for view in self._views])

    def feature(self, index: int, activations: Activations) -> Feature:
        view = next(own for own in views_in(activations.extractor) if index < own.columns.stop)
        own = view.space.feature(index - view.columns.start, view.activations(activations))
        return self._titled(view, own)

    def named(self, names: Sequence[str], activations: Activations) -> dict[int, Feature]:
        found: dict[int, Feature] = {}
        for view in views_in(activations.extractor):
            own = view.space.named((), view.activations(activations))
            found |= view.among_all({at: self._titled(view, it) for at, it in own.items()})
        return found

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        for view in views_in(activations.extractor):
            before = view.rules(rules)
            own = view.space.described(before, view.activations(activations))
            rules = view.put_back(rules, self._told_apart(view, before, own))
        return rules

    def with_untested(self, rules: RuleSet, activations: Activations) -> RuleSet:
        for view in views_in(activations.extractor):
            own = view.space.with_untested(view.rules(rules), view.activations(activations))
            rules = view.put_back(rules, own)
        return rules

    def confirmed(self, training: Activations, seed: int, workers: Workers) -> Confirmed:
        return Confirmed(training) if self.movable else confirmed(training, seed, workers)

    def usable(self, activations: Activations) -> np.ndarray:
        if self.movable:
            return super().usable(activations)
        return confirmed(activations).allowed  # type: ignore[return-value]

    @cached_property
    def _views(self) -> list[View]:
        return views_of(self.inputs, self)

    def _needs_name(self, view: View) -> bool:
        """Whether another input has features that read the same."""

        def words(own: View) -> set[str]:
            columns = getattr(own.input.modality, "columns", None)
            return set(columns.names) if columns else {own.space.subject}

        return any(words(view) & words(other) for other in self._views if other.at != view.at)

    def _titled(self, view: View, feature: Feature) -> Feature:
        if not self._needs_name(view):
            return feature
        name, noun = view.input.name, feature.noun
        return replace(feature, name=f"{name}.{feature.name}", noun=noun and f"{name}: {noun}")

    def _told_apart(self, view: View, before: RuleSet, after: RuleSet) -> RuleSet:
        """With the input's name on all that has just been put into words, if that is needed."""
        if not self._needs_name(view):
            return after
        rules = []
        for rule in after:
            conditions = (
                replace(own, words=own.words and f"{view.input.name}: {own.words}")
                for own in rule.conditions
            )
            rules.append(replace(rule, conditions=tuple(conditions)))
        features = {
            at: own if at in before.features else self._titled(view, own)
            for at, own in after.features.items()
        }
        return replace(after, rules=tuple(rules), features=features)
