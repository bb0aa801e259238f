"""Choosing what rules on an image itself may test."""

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import Samples, spread
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.invariances import normalisation_for
from rulelens.features.pixels.space import Pixels

# The images that are changed to see what the model ignores: so many, of so many values if possible.
FEWEST_IMAGES, MOST_IMAGES, MOST_VALUES = 8, 64, 2**21
# They are chosen among so many times more, so that a rare class is there too.
CHOICE = 8


def pixel_view(
    geometry: Geometry,
    extractor: FeatureExtractor,
    samples: Samples,
    block: int | None = None,
    classes: np.ndarray | None = None,
) -> Pixels:
    """Pixels or blocks as the model sees them. `classes` are its own, if known."""
    count = int(np.clip(MOST_VALUES // geometry.size, FEWEST_IMAGES, MOST_IMAGES))
    rows = np.arange(len(samples)) if classes is not None else spread(len(samples), CHOICE * count)
    classes = Activations.of(extractor, samples, rows=rows).classes if classes is None else classes
    turns = np.empty(len(rows))
    for label in np.unique(classes):
        turns[classes == label] = np.random.default_rng(0).permutation((classes == label).sum())
    chosen = np.sort(rows[np.argsort(turns, kind="stable")[:count]])
    images, size = extractor.conform(samples[chosen]), block or Pixels.suiting(geometry).block
    found = normalisation_for(extractor.network, geometry, images, size, fixed=block is not None)
    return Pixels(geometry, *found)
