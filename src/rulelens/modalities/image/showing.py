"""Images, their means and their parts, with dots where rules look."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.concepts.images.space import ImageConcepts
from rulelens.features.space import FeatureSpace
from rulelens.modalities.image.focus import focus
from rulelens.modalities.pictures import Bound, Dot, Picture
from rulelens.modalities.showing import (
    CENTROID_SAMPLES,
    Example,
    Focus,
    Sightings,
    Viewer,
    centroid_rows,
)
from rulelens.rules.feature import Feature, Region
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

# Outside a region, images fade so far into a colour that shows on black, white and grey.
FADING, VEIL = 0.6, (96, 128, 176)
# A region alone is drawn with at most so many pixels, which are then kept without loss.
REGION_SIDE = 48


@dataclass(frozen=True)
class ImageViewer(Viewer):
    geometry: Geometry

    noun, sought, n_examples, draws = "image", "a pattern or place", 6, True

    def marked(
        self, sample: np.ndarray, place: Region, answer: str, activations: Activations
    ) -> Example:
        values = self._shades(activations).bytes(self.geometry.pictures(sample[None])[0])
        return Example(answer, None, Picture(values, (Dot(*place.centre, "both", place),)))

    def pictures(
        self, rules: RuleSet, shown: Sequence[Rule], activations: Activations, inputs: np.ndarray
    ) -> list[Picture]:
        shades, dots = self._shades(activations), self._dots(rules, shown, activations)
        return [Picture(shades.bytes(image), dots) for image in self.geometry.pictures(inputs)]

    def centroid(self, rules: RuleSet, rule: Rule, activations: Activations) -> Picture | None:
        if not len(rows := centroid_rows(rule, activations, self.geometry.size)):
            return None
        mean = self.geometry.pictures(activations.inputs(rows)).mean(0)
        return Picture(
            self._shades(activations).bytes(mean), self._dots(rules, [rule], activations)
        )

    def crops(
        self, index: int, feature: Feature, count: int, activations: Activations
    ) -> list[list[np.ndarray]]:
        crops = activations.extractor.space.crops(index, feature, count, activations)
        return [list(map(self._shades(activations).bytes, side)) for side in crops]

    def sightings(self, index: int, count: int, activations: Activations) -> Sightings | None:
        if not isinstance(space := activations.extractor.space, ImageConcepts):
            return None
        found, shades = space.sightings(index, count, activations), self._shades(activations)
        return Sightings(
            [shades.bytes(own.crop) for own in found],
            [_lit(shades.bytes(own.picture), own.light) for own in found],
        )

    def located(
        self, index: int, sample: Activations, known: Activations | None = None
    ) -> Picture | None:
        if not isinstance(space := sample.extractor.space, ImageConcepts):
            return None
        (own,) = space.sighted(index, np.array([0]), sample)
        image = self._shades(known or sample).bytes(own.picture)
        return Picture(_lit(image, own.light))

    def region(self, space: FeatureSpace, index: int) -> Picture | None:
        if (mask := space.mask(index)) is None:
            return None
        step = math.ceil(max(mask.shape) / REGION_SIDE)
        return Picture(np.where(mask[::step, ::step, None], 255, VEIL).astype(np.uint8))

    def tiles(self, index: int, rows: np.ndarray, activations: Activations) -> list[np.ndarray]:
        """Veiled outside what a descriptor measures. A concept may lie anywhere."""
        space, shades = activations.extractor.space, self._shades(activations)
        if (mask := space.mask(index)) is None and not isinstance(space, ImageConcepts):
            return []
        images = map(shades.bytes, self.geometry.pictures(activations.inputs(rows)))
        return [image if mask is None else _lit(image, mask) for image in images]

    def focus(
        self, space: FeatureSpace, rules: RuleSet, weights: Mapping[int, float],
        backdrop: Picture | None,
    ) -> Focus | None:  # fmt: skip
        return focus(self.geometry, space, rules, weights, backdrop)

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        pictures = self.pictures(rules, [rule], activations, activations.inputs(rows))
        return ({"picture": picture} for picture in pictures)

    def _shades(self, activations: Activations) -> "Shades":
        rows = spread(len(activations), CENTROID_SAMPLES)
        return activations.remembered(
            Shades, lambda: Shades.of(self.geometry.pictures(activations.inputs(rows)))
        )

    def _dots(
        self, rules: RuleSet, shown: Sequence[Rule], activations: Activations
    ) -> tuple[Dot, ...]:
        """A dot at the middle of each region that the rules test."""
        space, side = activations.extractor.space, max(self.geometry.height, self.geometry.width)
        sides: dict[int, set[str]] = defaultdict(set)
        for rule in shown:
            for condition in rule.conditions:
                sides[condition.feature].add(condition.op)
        places: dict[Region, set[Bound]] = defaultdict(set)
        for index, ops in sides.items():
            if region := space.region(index, rules.feature(index)):
                places[region].add("both" if len(ops) > 1 else "upper" if "<" in ops else "lower")
        found = []
        for region, bounds in places.items():
            row, column = region.centre
            # Only a feature of the input itself measures just its region.
            outlined = space.on_input and (row, column) != (region.top, region.left)
            # Different bounds at one place stand side by side.
            for at, bound in enumerate(sorted(bounds)):
                shift = (at - (len(bounds) - 1) / 2) * side / 22
                found.append(Dot(row, column + shift, bound, region if outlined else None))
        return tuple(found)


def _lit(image: np.ndarray, light: np.ndarray) -> np.ndarray:
    """As it is where the light is 1, and veiled where it is 0."""
    image, veil = np.atleast_3d(image), FADING * (1.0 - light[..., None])
    return np.round(image + veil * (np.array(VEIL) - image)).astype(np.uint8)


@dataclass(frozen=True)
class Shades:
    """The values that are drawn as black and as white."""

    low: np.ndarray | float
    high: np.ndarray | float

    @staticmethod
    def of(pictures: np.ndarray) -> "Shades":
        low, high = pictures.min((0, 1, 2)), pictures.max((0, 1, 2))
        for usual in (1.0, 255.0):
            if low.min() >= 0 and usual / 4 < high.max() <= usual:
                return Shades(0.0, usual)
        if len(pictures) == 1:  # It need have neither black nor white in it.
            return Shades(float(low.min()), max(float(high.max()), float(low.min()) + 1e-12))
        # Standardising moves each channel differently, so each is stretched back by itself.
        return Shades(low.astype(float), np.maximum(high, low + 1e-12))

    def bytes(self, picture: np.ndarray) -> np.ndarray:
        shares = np.clip((picture - self.low) / (self.high - self.low), 0, 1)
        shares = shares[..., :3] if shares.shape[-1] in (3, 4) else shares.mean(-1)
        return np.round(255 * shares).astype(np.uint8)
