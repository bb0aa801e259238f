"""Training images in which the cues that the model hardly heeds no longer go with the class."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import Samples
from rulelens.features.activations import Activations
from rulelens.features.descriptors.confirming import confirm, pairs_of
from rulelens.features.descriptors.frame import Frame
from rulelens.features.descriptors.measuring import Descriptors
from rulelens.features.descriptors.swaps import Swap
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.pixels.normalisation import Mixes
from rulelens.features.pixels.space import pixels_for
from rulelens.features.shards import Shard, results, shards_of
from rulelens.features.space import Confirmed
from rulelens.models.answers import answers, rejected, too_many_rejected
from rulelens.runtime.workers import Workers

# The images from which aspects are taken hold so many values, but are no fewer than this.
DONOR_VALUES, FEWEST_DONORS = 2**22, 32


@dataclass(frozen=True)
class Mixed:
    """Samples that each take some aspects of other images when they are read, always the same."""

    source: Samples
    extractor: FeatureExtractor
    geometry: Geometry
    frame: Frame
    swaps: tuple[Swap, ...]
    donors: np.ndarray
    lots: np.ndarray
    """For each sample and each swap, its donor."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.extractor.wiring.input_shape

    @property
    def dtype(self) -> np.dtype:
        return self.donors.dtype

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        batch = np.array(self.extractor.conform(self.source[rows]), order="C")
        pictures = self.geometry.pictures(batch)
        for swap, lots in zip(self.swaps, self.lots[rows].T, strict=True):
            pictures[:] = swap.of(self.frame, pictures, self.donors[lots])
        return batch


def confirmed(
    known: Descriptors, geometry: Geometry, training: Activations, seed: int, workers: Workers
) -> Confirmed:
    """Rules are fitted to mixed images in place of the real ones, if a cue is found.

    Beside the real ones, the cue would still be right three times in four.
    """
    extractor, rng = training.extractor, np.random.default_rng([seed, 9])
    real = training.inputs(slice(2))

    def images(rows: np.ndarray) -> np.ndarray:
        return geometry.pictures(training.inputs(rows))

    def model(pictures: np.ndarray) -> np.ndarray:
        batch = np.empty((len(pictures), *real.shape[1:]), pictures.dtype)
        geometry.pictures(batch)[:] = pictures
        return _scores(extractor, batch, real)

    mixes: Mixes = ()
    if geometry.channels > 1:
        seen = pixels_for(geometry, extractor, training.samples, 1, training.classes).normalisation
        mixes = seen.mixes if seen else ()
    found = confirm(known, model, images, training.scores, rng, mixes=mixes)
    fitted = training
    if found.swaps:
        count = max(FEWEST_DONORS, DONOR_VALUES // geometry.size)
        donors = images(pairs_of(training.classes, rng)[0, :count])
        lots = rng.integers(len(donors), size=(len(training), len(found.swaps)))
        mixed = Mixed(training.samples, extractor, geometry, known.frame, found.swaps, donors, lots)
        fitted = _labelled(mixed, training, workers)
    allowed = np.isin(known.keys, found.descriptors.keys) & (np.ptp(fitted.features, axis=0) > 0)
    aspects = tuple(dict.fromkeys(swap.aspect for swap in found.swaps))
    return Confirmed(fitted, np.flatnonzero(allowed), aspects)


def _labelled(mixed: Mixed, training: Activations, workers: Workers) -> Activations:
    """Without the images that the model refuses."""
    job = partial(_computed, training.extractor, training.inputs(slice(2)))
    parts = results(job, shards_of(mixed), workers, "Labelling mixed images", len(mixed))
    features, scores = map(np.concatenate, zip(*parts, strict=True))
    if not len(answered := np.flatnonzero(~rejected(scores))):
        raise too_many_rejected()
    return replace(training, samples=mixed, features=features, scores=scores).only(answered)


def _computed(
    extractor: FeatureExtractor, real: np.ndarray, shard: Shard
) -> tuple[np.ndarray, np.ndarray]:
    batch = shard.samples[:]
    return extractor.space.of(batch), _scores(extractor, batch, real)


def _scores(extractor: FeatureExtractor, batch: np.ndarray, real: np.ndarray) -> np.ndarray:
    return answers(lambda some: extractor.network.forward(some)[1], batch, real, share=1)
