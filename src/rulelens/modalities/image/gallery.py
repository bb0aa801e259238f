"""The pictures that a pool of images gives of rules and features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.pixels.space import Pixels
from rulelens.modalities.image.pictures import Picture, Shades, dots
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

# A centroid is the mean of at most so many input values, and of no fewer images than this.
CENTROID_VALUES, CENTROID_IMAGES = 2**21, 32


@dataclass(frozen=True)
class Gallery:
    rules: RuleSet
    activations: Activations

    @property
    def geometry(self) -> Geometry:
        geometry = self.activations.extractor.geometry
        assert geometry
        return geometry

    def covered(self, rule: Rule) -> np.ndarray:
        return np.flatnonzero(rule.fires(self.activations.features))

    def centroid(self, rule: Rule) -> Picture | None:
        """The mean of the images that the rule covers, with its dots. Copies count once."""
        rows = self.covered(rule)
        rows = np.sort(rows[np.unique(self.activations.checksums[rows], True)[1]])
        if not len(rows):
            return None
        rows = rows[spread(len(rows), max(CENTROID_IMAGES, CENTROID_VALUES // self.geometry.size))]
        return self.dotted(self._pictures(rows).mean(0), [rule])

    def samples(self, rows: np.ndarray, shown: Sequence[Rule] = ()) -> list[Picture]:
        return (
            [self.dotted(picture, shown) for picture in self._pictures(rows)] if len(rows) else []
        )

    def dotted(self, picture: np.ndarray, shown: Sequence[Rule]) -> Picture:
        view = self.activations.extractor.view
        pixels = view if isinstance(view, Pixels) else None
        side = max(self.geometry.height, self.geometry.width)
        return Picture(self._shades.bytes(picture), dots(self.rules, shown, pixels, side))

    def crops(self, feature: int, count: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What a hidden feature sees in the images that excite it most, and least."""
        values = self.activations.features[:, feature]
        order = np.argsort(-values, kind="stable")
        # After a ReLU many images tie for last, and those should not all be of one class.
        weakest = order[values[order] <= values[order[-min(count, len(order))]]]
        rows = np.r_[order[:count], weakest[spread(len(weakest), count)]]
        images = self.activations.inputs(rows)
        # Where a pattern is absent it has no peak, so those images are cropped like the others.
        regions = 2 * self.activations.extractor.space.patterns(self.activations).regions(
            feature, images[: len(rows) // 2]
        )
        pictures = self.geometry.pictures(images)
        found = [self._shades.bytes(p[within(r)]) for p, r in zip(pictures, regions, strict=True)]
        return found[: len(found) // 2], found[len(found) // 2 :]

    def _pictures(self, rows: np.ndarray) -> np.ndarray:
        return self.geometry.pictures(self.activations.inputs(rows))

    @cached_property
    def _shades(self) -> Shades:
        return Shades.of(self._pictures(spread(len(self.activations), CENTROID_IMAGES)))


def typical_rows(
    activations: Activations, rules: RuleSet, rows: np.ndarray, count: int
) -> np.ndarray:
    """Those of the rows that lie nearest to their median in the tested features."""
    if not len(rows):
        return rows
    values = np.nan_to_num(activations.features[rows[:, None], np.array(rules.tested[:200], int)])
    distances = (np.abs(values - np.median(values, axis=0)) / (values.std(0) + 1e-12)).sum(1)
    return rows[np.argsort(distances, kind="stable")[:count]]
