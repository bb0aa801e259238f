"""The units of an image network, each worded as a pattern at a place."""

from dataclasses import dataclass, field

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.patterns.locating import Patterns
from rulelens.features.pixels.responses import telling_rows
from rulelens.features.space import Units
from rulelens.rules.feature import Feature, Region


@dataclass(frozen=True)
class PatternUnits(Units):
    geometry: Geometry = field(compare=False)

    subject = "patterns"
    introduction = "A pattern is a shape or texture that the model has learned to look for."

    def feature(self, index: int, activations: Activations) -> Feature:
        pattern = self.patterns(activations).pattern(index, self.middle(index, activations))
        return Feature(f"feature {index}", pattern=pattern)

    def region(self, index: int, feature: Feature) -> Region | None:
        pattern = feature.pattern
        placed = pattern and pattern.place and not pattern.place.startswith("overall")
        return pattern.field if pattern and placed else None

    def crops(
        self, index: int, feature: Feature, count: int, activations: Activations
    ) -> list[list[np.ndarray]]:
        if feature.pattern is None:
            return []
        values = activations.features[:, index]
        order = np.argsort(-values, kind="stable")
        # After a ReLU many images tie for last, and those should not all be of one class.
        weakest = order[values[order] <= values[order[-min(count, len(order))]]]
        strong = activations.inputs(order[:count])
        weak = activations.inputs(weakest[spread(len(weakest), count)])
        # Where a pattern is absent it has no peak, so those images are cropped like the others.
        regions = self.patterns(activations).regions(index, strong)
        return [
            [picture[within(own)] for picture, own in zip(pictures, regions, strict=True)]
            for pictures in map(self.geometry.pictures, (strong, weak))
        ]

    def patterns(self, activations: Activations) -> Patterns:
        def locate() -> Patterns:
            network, rows = activations.extractor.network, telling_rows(activations.hidden)
            images, features = activations.inputs(rows), activations.hidden[rows]
            return Patterns(network, self.geometry, images, features)

        return activations.remembered(Patterns, locate)
