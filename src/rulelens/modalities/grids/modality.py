"""The kind of data behind signals and volumes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.data.samples import Samples
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.measures.axes import Axes
from rulelens.features.measures.catalogue import blocks
from rulelens.features.measures.space import Measures, PlacedUnits, Readings
from rulelens.features.pixels.space import MOST_SINGLE_VALUES
from rulelens.features.space import FeatureSpace
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.grids.editing import GridEditor
from rulelens.modalities.grids.turning import Order, Turned
from rulelens.modalities.scale import Scaled
from rulelens.modalities.setup import Setup
from rulelens.models.backend import INPUT, Backend
from rulelens.models.network import Wiring
from rulelens.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Grid(Scaled):
    axes: Axes
    order: Order = ()
    """How a batch is turned for the model, if it is."""

    def conform(self, batch: np.ndarray, extractor: FeatureExtractor) -> np.ndarray:
        return super().conform(self.axes.arranged(batch), extractor)

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        return {"axes": self.axes}

    def adapted(self, backend: Backend, setup: Setup) -> Backend:
        return Turned(backend, self.order) if self.order else backend

    def plainest_features(self, extractor: FeatureExtractor) -> Features:
        return "descriptors"

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        if request.kind != "descriptors":
            raise OptionError(
                f"features={request.kind!r} does not suit {self.viewer.noun}s with axes "
                f"{', '.join(self.axes.roles)}. Use features='descriptors' or 'units'."
            )
        if request.cut not in (None, INPUT):
            raise OptionError(
                f"Descriptors measure the {self.axes.noun} itself, not layer {request.cut!r}. "
                "Leave out cut, or use features='units'."
            )
        return replace(extractor, space=Measures.suiting(self.axes, extractor, samples))

    def units(self, count: int) -> FeatureSpace:
        return PlacedUnits(count, self.axes)

    def input_features(
        self, extractor: FeatureExtractor, samples: Samples, named: bool
    ) -> FeatureSpace:
        if named or self.axes.size <= MOST_SINGLE_VALUES:
            return Readings(self.axes.size, self.axes)
        return Measures.suiting(self.axes, extractor, samples)

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        if block is None:
            return Measures.suiting(self.axes, whole.extractor, whole.samples)
        return Measures(self.axes, blocks(self.axes, block))

    @property
    def editor(self) -> GridEditor:
        return GridEditor(self.axes)
