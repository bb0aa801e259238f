"""One input of some samples, as its own kind of data expects to see it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.data.samples import Chosen, LazySamples, Samples
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace, Units
from rulelens.modalities.several.packing import Input, Packed, stretches
from rulelens.models.backend import Backend, Layer, Output, Run
from rulelens.models.network import Network, Wiring, filled
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet


class Held(Backend):
    """The model as a function of one input, with the others held at those of one sample."""

    def __init__(self, network: Network, row: np.ndarray, span: slice) -> None:
        self._network, self._row, self._span = network, row, span

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return []

    def weights(self) -> Iterator[np.ndarray]:
        return iter(())

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        rows = np.tile(self._row, (len(inputs), 1))
        rows[:, self._span] = inputs.reshape(len(inputs), -1)
        return Run({"": Output(self._network.forward(rows)[1])})


class Part(LazySamples):
    """One input of packed samples. The others are not read, where that can be helped."""

    def __init__(self, source: Samples, at: int, inputs: Sequence[Input]) -> None:
        self.source, self.at, self.own = source, at, inputs[at]
        self.span = stretches([own.size for own in inputs])[at]
        self.shape, self.dtype = (
            (len(source), *self.own.wiring.input_shape),
            np.dtype(self.own.dtype),
        )

    def read(self, rows: np.ndarray) -> np.ndarray:
        source = self.source
        while isinstance(source, Chosen):
            rows = source.rows[rows]
            source = source.source
        if isinstance(source, Packed):
            return self.own.shaped(
                source.inputs[self.at].extractor().conform(source.parts[self.at][rows])
            )
        return self.own.shaped(source[rows][:, self.span])


@dataclass(frozen=True)
class View:
    """An input, its features, and where both lie among all."""

    at: int
    inputs: Sequence[Input]
    space: FeatureSpace
    columns: slice

    @property
    def input(self) -> Input:
        return self.inputs[self.at]

    @property
    def span(self) -> slice:
        return stretches([own.size for own in self.inputs])[self.at]

    def index(self, feature: int) -> int | None:
        """Its own number for a feature, if that is one of its own."""
        start, stop = self.columns.start, self.columns.stop
        return feature - start if start <= feature < stop else None

    def batch(self, rows: np.ndarray) -> np.ndarray:
        return self.input.shaped(rows[:, self.span])

    def samples(self, packed: Samples) -> Samples:
        return Part(packed, self.at, self.inputs)

    def extractor(self, model: Network | None, row: np.ndarray | None = None) -> FeatureExtractor:
        """For samples that are conformed already. The other inputs are held at those of `row`."""
        wiring = Wiring(self.input.wiring.input_shape, self.input.wiring.input_shape)
        if model is not None:
            held = Held(model, model.example[0] if row is None else row, self.span)
            model = Network(held, wiring, self.batch(filled(model.example, 2)))
        return FeatureExtractor(self.input.modality, wiring, self.space, model=model)

    def activations(self, whole: Activations) -> Activations:
        """With the model's real answers, which rest on the other inputs too."""
        views = whole.remembered(_Seen, _Seen)
        if self.at not in views:
            views[self.at] = replace(
                whole,
                extractor=self.extractor(whole.extractor.model),
                samples=self.samples(whole.samples),
                features=whole.features[:, self.columns],
            )
        return views[self.at]

    def rule(self, rule: Rule) -> Rule:
        """With its own conditions alone."""
        found = ((own, self.index(own.feature)) for own in rule.conditions)
        conditions = (replace(own, feature=at) for own, at in found if at is not None)
        return replace(rule, conditions=tuple(conditions))

    def rules(self, rules: RuleSet) -> RuleSet:
        """Each rule keeps its number, even if it tests nothing of this input."""
        found = ((self.index(at), own) for at, own in rules.features.items())
        return replace(
            rules,
            rules=tuple(map(self.rule, rules)),
            n_features=self.space.n_features,
            features={at: own for at, own in found if at is not None},
        )

    def among_all(self, own: Mapping[int, Any]) -> dict[int, Any]:
        return {at + self.columns.start: value for at, value in own.items()}

    def put_back(self, rules: RuleSet, own: RuleSet) -> RuleSet:
        """The whole rules, with the words and features that this input has given its part."""

        def merged(rule: Rule, part: Rule) -> Rule:
            new = iter(part.conditions)
            conditions = (
                old if self.index(old.feature) is None else replace(next(new), feature=old.feature)
                for old in rule.conditions
            )
            return replace(rule, conditions=tuple(conditions))

        features: dict[int, Feature] = {
            at: known for at, known in rules.features.items() if self.index(at) is None
        }
        features = dict(sorted((features | self.among_all(own.features)).items()))
        return replace(rules, rules=tuple(map(merged, rules, own)), features=features)


class _Seen(dict[int, Activations]):
    """Each input's view of some activations, which remembers what is found out about it."""


def views_of(inputs: Sequence[Input], space: FeatureSpace) -> list[View]:
    """The units at a hidden cut belong to no input."""
    spaces = getattr(space, "spaces", [Units(0)] * len(inputs))
    columns = stretches([own.n_features for own in spaces])
    return [View(at, inputs, *own) for at, own in enumerate(zip(spaces, columns, strict=True))]


def views_in(extractor: FeatureExtractor) -> list[View]:
    """With the codebooks through which this extractor read its samples."""
    return views_of(extractor.modality.inputs, extractor.space)  # type: ignore[attr-defined]
