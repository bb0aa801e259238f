"""The features of rules on signals and volumes: descriptors, single values, and hidden units."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.features.activations import Activations
from rulelens.features.descriptors.mixing import confirmed
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.measures.axes import Axes
from rulelens.features.measures.catalogue import catalogue
from rulelens.features.measures.measure import MOST, Measure
from rulelens.features.measures.measuring import Measurer
from rulelens.features.measures.responses import Responses
from rulelens.features.measures.swaps import swaps_for
from rulelens.features.measures.telling import misplaced, redundant
from rulelens.features.shards import shards_of
from rulelens.features.space import Confirmed, FeatureSpace, Units
from rulelens.features.values import Values
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Part
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers

# The usual levels of the channels are taken from so many values, within these numbers of samples.
SURVEYED_VALUES, SURVEYED_SAMPLES = 2**21, (16, 256)
MOST_COMPARED_SAMPLES = 2000


@dataclass(frozen=True)
class Measures(FeatureSpace):
    axes: Axes = field(compare=False)
    measures: tuple[Measure, ...]

    movable = False
    introduction = (
        "A descriptor is a fixed measurement of one part of a sample, taken without the model. "
        'Words such as "strong" compare with the training samples, and counting starts at 0.'
    )

    def __post_init__(self) -> None:
        if not all(self.axes.holds(own.part) for own in self.measures):
            raise ValueError("a descriptor lies outside the sample")

    @staticmethod
    def suiting(axes: Axes, extractor: FeatureExtractor, samples: Samples) -> "Measures":
        count = int(np.clip(SURVEYED_VALUES // axes.size, *SURVEYED_SAMPLES))
        shards = shards_of(samples, spread(len(samples), count))
        some = np.concatenate([extractor.batch(shard) for shard in shards])
        return Measures(axes, catalogue(axes, axes.view(some)))

    @property
    def subject(self) -> str:
        return f"descriptors of the {self.axes.noun}"

    @property
    def n_features(self) -> int:
        return len(self.measures)

    def of(self, batch: np.ndarray) -> np.ndarray:
        return self._measurer(self.axes.view(batch))

    def only(self, columns: Sequence[int]) -> Self:
        return replace(self, measures=tuple(self.measures[at] for at in columns))

    def feature(self, index: int, activations: Activations) -> Feature:
        return Feature(self.measures[index].name(self.axes))

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        def words(test: Condition, share: float) -> str:
            return self.measures[test.feature].words(
                self.axes, test.op == ">=", test.threshold, share
            )

        return _worded(super().described(rules, activations), activations, words)

    def confirmed(self, training: Activations, seed: int, workers: Workers) -> Confirmed:
        # Every trial measures all the descriptors, so those that are of no use go first.
        columns = self._placed(training)
        extractor = replace(training.extractor, space=self.only(columns.tolist()))
        fewer = replace(training, extractor=extractor, features=training.features[:, columns])
        found = confirmed(self.axes.view, partial(swaps_for, self.axes), fewer, seed, workers)
        fitted = found.samples.through(self) if found.broken_cues else training
        allowed = self._clearest(columns[found.allowed], fitted, training)
        return Confirmed(fitted, allowed, found.broken_cues)

    def responses(self, units: list[int], activations: Activations) -> np.ndarray:
        found = Responses.of(self.axes, activations).to([own.part for own in self.measures], units)
        read = np.intersect1d(np.flatnonzero(found.any(1)), self.usable(activations))
        read = np.intersect1d(read, self._placed(activations))
        clearest = self._clearest(read, activations, activations)
        return found & np.isin(range(len(found)), clearest)[:, None]

    def descriptor(self, index: int, feature: Feature | None = None) -> Measure:
        return self.measures[index]

    def _placed(self, activations: Activations) -> np.ndarray:
        """Those that name no time or place in vain."""
        rows = spread(len(activations), MOST_COMPARED_SAMPLES)
        values, classes = activations.features[rows], activations.classes[rows]
        return np.flatnonzero(~misplaced(self.axes, self.measures, values, classes))

    def _clearest(self, columns: np.ndarray, fitted: Activations, real: Activations) -> np.ndarray:
        def some(own: Activations) -> tuple[np.ndarray, np.ndarray]:
            rows = spread(len(own), MOST_COMPARED_SAMPLES)
            return own.features[rows][:, columns], own.classes[rows]

        measures, unmixed = (
            [self.measures[at] for at in columns],
            None if real is fitted else some(real),
        )
        return np.delete(columns, redundant(measures, *some(fitted), unmixed))

    @cached_property
    def _measurer(self) -> Measurer:
        return Measurer(self.axes, self.measures)


@dataclass(frozen=True)
class Readings(Values):
    """Each value of a small sample, named by its channel and its moment or place."""

    axes: Axes = field(compare=False)

    subject, independent = "single values", False

    def feature(self, index: int, activations: Activations) -> Feature:
        part = self.descriptor(index).part
        where = ", ".join(self.axes.ranges(part.spans))
        return Feature(f"{self.axes.listed(part.channels)} at {where}")

    def descriptor(self, index: int, feature: Feature | None = None) -> Measure:
        indices = self.axes.view(np.arange(self.size)[None])[0]
        channel, *place = np.argwhere(indices == index)[0].tolist()
        return Measure("level", Part((channel,), tuple((at, at + 1) for at in place)))


@dataclass(frozen=True)
class PlacedUnits(Units):
    axes: Axes = field(compare=False)

    subject = "patterns"
    introduction = (
        "A pattern is a shape that the model has learned to look for. Its channels and its place "
        "are those in which the differences between the training samples move it most."
    )

    def feature(self, index: int, activations: Activations) -> Feature:
        return Feature(f"feature {index}", part=Responses.of(self.axes, activations).part(index))

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        rules = super().described(rules, activations)

        def words(test: Condition, share: float) -> str:
            own, other = ("strong", "weak") if test.op == ">=" else ("weak", "strong")
            pattern = self.pattern(test.feature, rules.feature(test.feature))
            return f"{pattern} is {f'not {other}' if share > MOST else own}"

        return _worded(rules, activations, words)

    def pattern(self, index: int, feature: Feature) -> str:
        """Such as "pattern 6 (mostly in lead II between 0.6 and 0.9 s)"."""
        where = self.axes.located(feature.part) if feature.part else ""
        return f"pattern {index} (mostly{where})" if where else f"pattern {index}"

    def descriptor(self, index: int, feature: Feature | None = None) -> Measure | None:
        """What stands for it in a picture."""
        if feature is None or feature.part is None or not self.axes.holds(feature.part):
            return None
        return Measure("spread", Part(feature.part.channels[:1] or (0,), feature.part.spans))


def descriptor_of(
    space: FeatureSpace, index: int, feature: Feature | None = None
) -> Measure | None:
    """What a feature measures, or what stands for it. None if it has no place in the sample."""
    placed = isinstance(space, Measures | Readings | PlacedUnits)
    return space.descriptor(index, feature) if placed else None  # type: ignore[attr-defined]


def _worded(
    rules: RuleSet, activations: Activations, words: Callable[[Condition, float], str]
) -> RuleSet:
    """`words` is given each condition, and the share of the samples that pass it."""

    def worded(test: Condition) -> Condition:
        share = float(test.holds(activations.features[:, test.feature]).mean())
        return replace(test, words=words(test, share))

    told = (replace(rule, conditions=tuple(map(worded, rule.conditions))) for rule in rules)
    return replace(rules, rules=tuple(told))
