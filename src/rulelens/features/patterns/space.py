"""The units of an image network, each worded as a pattern at a place."""

from dataclasses import dataclass

from rulelens.data.images.geometry import Geometry
from rulelens.features.activations import Activations
from rulelens.features.patterns.locating import Patterns
from rulelens.features.pixels.responses import telling_rows
from rulelens.features.units import Units, median
from rulelens.rules.feature import Feature


@dataclass(frozen=True)
class PatternUnits(Units):
    geometry: Geometry

    def feature(self, index: int, activations: Activations) -> Feature:
        middle = median(activations.features[:, index])
        return Feature(
            f"feature {index}", pattern=self.patterns(activations).pattern(index, middle)
        )

    def patterns(self, activations: Activations) -> Patterns:
        def locate() -> Patterns:
            images = activations.inputs(telling_rows(activations.hidden))
            return Patterns(activations.extractor.network, self.geometry, images)

        return activations.remembered(Patterns, locate)
