"""Images, from arrays or files, as they are or through the model's own processor."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from rulelens.data.images.files import ImageFiles
from rulelens.data.images.geometry import Geometry
from rulelens.data.images.processing import Processed, Processing, as_images
from rulelens.data.samples import Samples, spread
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.features.concepts.images.finding import NoConceptsError, find_concepts
from rulelens.features.concepts.space import Concepts
from rulelens.features.descriptors.space import ImageDescriptors
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.patterns.space import PatternUnits
from rulelens.features.pixels.space import pixels_for
from rulelens.features.space import FeatureSpace
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.image.editing import ImageEditor
from rulelens.modalities.image.showing import ImageViewer
from rulelens.modalities.scale import Scaled
from rulelens.modalities.setup import Setup
from rulelens.models.backend import INPUT
from rulelens.models.huggingface import own_processor
from rulelens.models.network import Wiring
from rulelens.models.scaling import Scaling
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers

if TYPE_CHECKING:
    from rulelens.search.problem import Copier

TRIAL_IMAGES = 64
# An array with a shorter side is more likely a few signals, and its pixels are few enough to name.
LEAST_DESCRIBED_SIDE = 8
# In the crops of a smaller image, a person would recognise little.
LEAST_PHOTOGRAPH_SIDE = 96


@dataclass(frozen=True)
class Image(Scaled):
    geometry: Geometry
    processing: Processing | None = None
    processor: Any = field(default=None, compare=False)

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        shape, scaling = extractor.wiring.input_shape, extractor.wiring.scaling or Scaling()
        if processing := self.processing:
            inputs = as_images(inputs)
            white = processing.white_of(inputs, shape, alike=scaling == Scaling())
            if white is not None or not processing.prepared:
                inputs = Processed(
                    inputs, processing, self._processor, white, shape, scaling.mean, scaling.std
                )
        elif isinstance(inputs, ImageFiles):
            inputs = inputs.shaped(self._sizes, scaling.scale is not None)
        return extractor, inputs

    def as_batch(self, sample: Any, wiring: Wiring) -> Any:
        if not self.processing or isinstance(sample, str | os.PathLike):
            return super().as_batch(sample, wiring)
        batch = isinstance(sample, list | Mapping) or len(getattr(sample, "shape", ())) == 4
        return sample if batch else [sample]

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        return {
            "image_shape": self.geometry.shape,
            "processor": self._processor,
            "processing": self.processing,
        }

    def equipped(self, model: Any, setup: Setup) -> Self:
        processor = getattr(setup.processor, "image_processor", setup.processor)
        if processor is None and self.processing and not self.processing.settings:
            processor = own_processor(model)
        return replace(self, processor=processor)

    def plainest_features(self, extractor: FeatureExtractor) -> Features:
        side = min(self.geometry.height, self.geometry.width)
        if side >= LEAST_PHOTOGRAPH_SIDE and extractor.network.layers():
            return "concepts"
        return "descriptors" if side >= LEAST_DESCRIBED_SIDE else "units"

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        if request.kind == "concepts":
            try:
                return self._with_concepts(request, extractor, samples)
            except NoConceptsError:
                if request.chosen:
                    raise
        elif request.kind != "descriptors":
            return super().with_features(request, extractor, samples)
        if (cut := request.cut) not in (None, INPUT):
            raise OptionError(
                f"Descriptors measure the image itself, not layer {cut!r}. Leave out cut, or use "
                "features='units'."
            )
        return replace(extractor, space=ImageDescriptors.suiting(self.geometry, extractor, samples))

    def _with_concepts(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        return find_concepts(
            self.geometry, extractor, samples, request.cut, request.concepts, request.seed,
            request.workers, request.withheld,
        )  # fmt: skip

    def units(self, count: int) -> FeatureSpace:
        return PatternUnits(count, self.geometry)

    def input_features(
        self, extractor: FeatureExtractor, samples: Samples, named: bool
    ) -> FeatureSpace:
        return extractor.space if named else pixels_for(self.geometry, extractor, samples)

    @property
    def editor(self) -> ImageEditor:
        return ImageEditor(self.geometry)

    @property
    def viewer(self) -> ImageViewer:
        return ImageViewer(self.geometry)

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        return pixels_for(self.geometry, whole.extractor, whole.samples, block, whole.classes)

    def copier(
        self, training: Activations, seed: int, workers: Workers, parents: RuleSet | None = None
    ) -> "Copier | None":
        if isinstance(training.extractor.space, Concepts):
            return None
        from rulelens.modalities.image.copies import ImageCopier  # Running rules needs no numba.

        return ImageCopier(self.geometry, training, seed, workers, parents)

    def are_blank(self, activations: Activations) -> bool:
        trial = activations.inputs(spread(len(activations), TRIAL_IMAGES))
        same_size = trial[0].size == self.geometry.size
        flat = same_size and not np.ptp(self.geometry.pictures(trial), axis=(1, 2)).any()
        return flat or super().are_blank(activations)

    @property
    def _sizes(self) -> tuple[int, int, int]:
        return self.geometry.channels, self.geometry.height, self.geometry.width

    @cached_property
    def _processor(self) -> Any:
        if self.processing and self.processor is None:
            return self.processing.rebuilt()
        return self.processor
