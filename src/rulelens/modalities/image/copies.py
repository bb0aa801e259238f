"""Changed copies of the training images, labelled by the network and kept as codes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import part_of, spread
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import Shard, results
from rulelens.modalities.image.augmentation import Mover
from rulelens.models.answers import answers, classes_or_none
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers
from rulelens.search.bins import Binner
from rulelens.search.problem import SyntheticRows

# The values that the network's layers give for all copies together, at an effort of 1. A clock
# would be a better measure of the cost, but then the same seed would not give the same rules.
LAYER_VALUES = 2**31
# A model that shows no layers is taken to make so many values of each input value.
UNKNOWN_GROWTH = 64
# Changing and coding an input value costs about as much as so many values of a layer.
MOVING_COST = 16
# Fewer copies than this share of the real images change nothing.
FEWEST_COPIES = 0.25
TRIAL_IMAGES = 200
# Input values in one job's copies. Each real image goes to one job, which makes all its copies.
VALUES_IN_A_JOB = 2**23


@dataclass(frozen=True)
class ImageCopier:
    geometry: Geometry
    activations: Activations
    seed: int
    workers: Workers
    parents: RuleSet | None = None

    def affordable(self, effort: float) -> int:
        network = self.activations.extractor.network
        values = sum(math.prod(layer.gives) for layer in network.layers() if layer.gives)
        size = math.prod(network.wiring.input_shape)
        each = MOVING_COST * size + values if values else UNKNOWN_GROWTH * size
        count = int(effort * LAYER_VALUES // each)
        return count if count >= FEWEST_COPIES * len(self.activations) else 0

    def pieces(self, count: int, binner: Binner) -> Iterator[SyntheticRows]:
        activations, geometry = self.activations, self.geometry
        network, n_real = activations.extractor.network, len(activations)
        if not count:
            return
        trial = activations.inputs(spread(n_real, min(TRIAL_IMAGES, max(16, count // 16))))

        def classify(images: np.ndarray) -> np.ndarray:
            scores = answers(lambda x: network.forward(x)[1], images, trial[:2], share=1)
            return classes_or_none(scores)

        mover = Mover.suiting(geometry, trial, classify, count / n_real)
        rng = np.random.default_rng([self.seed, 5])
        times = np.bincount(np.resize(rng.permutation(n_real), count), minlength=n_real)
        sources = rng.permutation(np.flatnonzero(times))
        n_jobs = min(len(sources), math.ceil(count * geometry.size / VALUES_IN_A_JOB))
        parts = np.array_split(sources, n_jobs)
        shards = (Shard(part_of(activations.samples, rows), rows) for rows in map(np.sort, parts))
        job = partial(_copies, activations.extractor, mover, binner, self.parents, times, self.seed)
        yield from results(job, shards, self.workers, "Labelling changed copies", len(sources))


def _copies(
    extractor: FeatureExtractor, mover: Mover, binner: Binner, parents: RuleSet | None,
    times: np.ndarray, seed: int, shard: Shard,
) -> SyntheticRows:  # fmt: skip
    rng = np.random.default_rng([seed, 8, int(shard.rows[0])])
    places = rng.permutation(np.repeat(np.arange(len(shard.rows)), times[shard.rows]))
    real = extractor.conform(shard.samples[:])
    images = mover.moved(real[places], rng)

    def ask(batch: np.ndarray) -> np.ndarray:
        at_cut, scores = extractor.network.forward(batch)
        return np.hstack([at_cut, scores]) if extractor.hidden else scores

    width = extractor.wiring.n_features * extractor.hidden
    hidden, scores = np.hsplit(answers(ask, images, real[:2]), [width])
    features = extractor.space.of(images) if extractor.space.on_input else hidden
    classes = np.where(np.isfinite(hidden).all(1), classes_or_none(scores), -1)
    fired = parents.fires(hidden) if parents else None
    return SyntheticRows(binner.encode(features), classes, shard.rows[places], fired, scores)
