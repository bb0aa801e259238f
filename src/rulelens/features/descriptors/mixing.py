"""Training images in which the cues that the model hardly heeds no longer go with the class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.data.samples import Samples
from rulelens.features.activations import Activations
from rulelens.features.descriptors.confirming import Swap, Swaps, confirm, pairs_of
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import Shard, results, shards_of
from rulelens.features.space import Confirmed
from rulelens.models.answers import answers, rejected, too_many_rejected
from rulelens.runtime.workers import Workers

# The images from which aspects are taken hold so many values, but are no fewer than this.
DONOR_VALUES, FEWEST_DONORS = 2**22, 32

View = Callable[[np.ndarray], np.ndarray]
"""A batch in the layout that swaps take. Writing to that changes a contiguous batch."""


@dataclass(frozen=True)
class Mixed:
    """Samples that each take some aspects of other images when they are read, always the same."""

    source: Samples
    extractor: FeatureExtractor
    view: View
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
        pictures = self.view(batch)
        for swap, lots in zip(self.swaps, self.lots[rows].T, strict=True):
            pictures[:] = swap.of(pictures, self.donors[lots])
        return batch


def confirmed(
    view: View, swaps: Swaps, training: Activations, seed: int, workers: Workers
) -> Confirmed:
    """Rules are fitted to mixed images in place of the real ones, if a cue is found.

    Beside the real ones, the cue would still be right three times in four.
    """
    extractor, rng = training.extractor, np.random.default_rng([seed, 9])
    real = training.inputs(slice(2))

    def images(rows: np.ndarray) -> np.ndarray:
        return view(training.inputs(rows))

    def batch_of(pictures: np.ndarray) -> np.ndarray:
        batch = np.empty((len(pictures), *real.shape[1:]), pictures.dtype)
        view(batch)[:] = pictures
        return batch

    found = confirm(
        lambda pictures: extractor.space.of(batch_of(pictures)), swaps,
        lambda pictures: _scores(extractor, batch_of(pictures), real), images, training.scores, rng,
    )  # fmt: skip
    fitted = training
    if found.swaps:
        count = max(FEWEST_DONORS, DONOR_VALUES // real[0].size)
        donors = images(pairs_of(training.classes, rng)[0, :count])
        lots = rng.integers(len(donors), size=(len(training), len(found.swaps)))
        mixed = Mixed(training.samples, extractor, view, found.swaps, donors, lots)
        fitted = _labelled(mixed, training, workers)
    allowed = np.setdiff1d(extractor.space.usable(fitted), found.unseen)
    aspects = tuple(dict.fromkeys(swap.aspect for swap in found.swaps))
    return Confirmed(fitted, allowed, aspects)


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
