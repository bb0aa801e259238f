"""The features of rules that describe an image in plain terms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import Samples, spread
from rulelens.features.activations import Activations
from rulelens.features.descriptors.frame import Frame
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.space import pixels_for
from rulelens.features.shards import shards_of
from rulelens.features.space import Confirmed, FeatureSpace
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Region
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers

if TYPE_CHECKING:
    from rulelens.features.descriptors.measuring import Descriptors


@dataclass(frozen=True)
class ImageDescriptors(FeatureSpace):
    geometry: Geometry = field(compare=False)
    black: tuple[float, ...]
    white: tuple[float, ...]
    keys: tuple[str, ...]

    movable = False
    introduction = (
        "A descriptor is a fixed measurement of one part of an image, taken without the model. "
        'Words such as "darker than 9 images in 10" compare with the training images.'
    )

    def __post_init__(self) -> None:
        if self._known.frame.channels != self.geometry.channels:
            raise ValueError("black and white do not fit the image")

    @staticmethod
    def suiting(
        geometry: Geometry, extractor: FeatureExtractor, samples: Samples
    ) -> "ImageDescriptors":
        """Those that a person can judge in images like these."""
        from rulelens.features.descriptors.measuring import Descriptors, count_judged

        shards = shards_of(samples, spread(len(samples), count_judged(geometry.size)))
        images = np.concatenate([extractor.batch(shard) for shard in shards])
        known = Descriptors.suiting(geometry.pictures(images))
        return ImageDescriptors(geometry, known.frame.black, known.frame.white, known.keys)

    @property
    def subject(self) -> str:
        return "descriptors of the image"

    @property
    def n_features(self) -> int:
        return len(self.keys)

    def of(self, batch: np.ndarray) -> np.ndarray:
        return self._known.measure(self.geometry.pictures(batch))

    def only(self, columns: Sequence[int]) -> Self:
        return replace(self, keys=tuple(self.keys[at] for at in columns))

    def feature(self, index: int, activations: Activations) -> Feature:
        return Feature(self.keys[index], noun=self.keys[index].replace("_", " "))

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        columns = {at: np.ascontiguousarray(activations.features[:, at]) for at in rules.tested}

        def words(condition: Condition, finely: bool = False) -> str:
            threshold, above = condition.threshold, condition.op == ">="
            share = float((columns[condition.feature] < threshold).mean())
            return self._known[condition.feature].words(above, threshold, share, finely)

        alike = Counter(map(words, {own for rule in rules for own in rule.conditions}))

        def worded(condition: Condition) -> Condition:
            return replace(condition, words=words(condition, alike[words(condition)] > 1))

        told = (replace(rule, conditions=tuple(map(worded, rule.conditions))) for rule in rules)
        return super().described(replace(rules, rules=tuple(told)), activations)

    def confirmed(self, training: Activations, seed: int, workers: Workers) -> Confirmed:
        from rulelens.features.descriptors.mixing import confirmed
        from rulelens.features.descriptors.swaps import swaps_for

        geometry, seen = self.geometry, None
        if geometry.channels > 1:
            pixels = pixels_for(geometry, training.extractor, training.samples, 1, training.classes)
            seen = pixels.normalisation
        swaps = partial(swaps_for, self._known.frame, seen.mixes if seen else ())
        return confirmed(geometry.pictures, swaps, training, seed, workers)

    def region(self, index: int, feature: Feature) -> Region | None:
        """None for the whole image, and for a place in several parts, such as the corners."""
        boxes = self._known[index].place.slices(self.geometry.height, self.geometry.width)
        regions = [Region(down.start, side.start, down.stop, side.stop) for down, side in boxes]
        return regions[0] if len(regions) == 1 and regions != [self.geometry.whole] else None

    def mask(self, index: int) -> np.ndarray:
        return self._known[index].mask(self.geometry.height, self.geometry.width)

    @cached_property
    def _known(self) -> "Descriptors":
        # Rules on other features run without scipy.
        from rulelens.features.descriptors.measuring import Descriptors

        frame = Frame(self.geometry.height, self.geometry.width, self.black, self.white)
        return Descriptors(frame, self.keys)

    def __getstate__(self) -> dict[str, object]:
        """A worker looks the descriptors up again: they are functions, compared by identity."""
        return {name: value for name, value in vars(self).items() if name != "_known"}
