"""Choosing what rules on an image itself may test."""

from dataclasses import replace

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.invariances import pixels_seen
from rulelens.features.pixels.space import Pixels

# The images that are changed to see what the model ignores: so many, of so many values if possible.
FEWEST_IMAGES, MOST_IMAGES, MOST_VALUES = 8, 64, 2**21
# They are chosen among so many times more, so that a rare class is there too.
CHOICE = 8


def pixel_view(
    extractor: FeatureExtractor, samples: Samples, block: int | None = None, classes: np.ndarray | None = None
) -> Pixels:
    """Pixels or blocks as the model sees them. `classes` are its own, if known."""
    geometry = extractor.geometry
    assert geometry
    count = int(np.clip(MOST_VALUES // geometry.size, FEWEST_IMAGES, MOST_IMAGES))
    rows = np.arange(len(samples)) if classes is not None else spread(len(samples), CHOICE * count)
    classes = extractor.look(samples, rows=rows).classes if classes is None else classes
    turns = np.empty(len(rows))
    for label in np.unique(classes):
        turns[classes == label] = np.random.default_rng(0).permutation((classes == label).sum())
    chosen = np.sort(rows[np.argsort(turns, kind="stable")[:count]])
    return pixels_seen(extractor.network, geometry, extractor.conform(samples[chosen]), block)


def as_the_model_sees(extractor: FeatureExtractor, samples: Samples) -> FeatureExtractor:
    """For a model that is cut at its input. Only images have other features than their values."""
    if not isinstance(extractor.view, Pixels):
        return extractor
    return replace(extractor, route=replace(extractor, view=pixel_view(extractor, samples)))
