"""Synthetic samples whose inputs come from different real ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.shards import VALUES_AT_ONCE
from rulelens.modalities.several.confirming import scores_of
from rulelens.modalities.several.packing import COPIED_VALUES, Packed
from rulelens.modalities.several.views import views_in
from rulelens.runtime.progress import task
from rulelens.search.bins import Binner
from rulelens.search.problem import SyntheticRows, classes_in

# For each real sample, so many are put together from the inputs of others; fewer if they are
# large, but never fewer than one.
MOST_COPIES = 4


@dataclass(frozen=True)
class Recombiner:
    """Each input's features are known already, so a sample costs only a run of the model."""

    training: Activations
    seed: int

    def affordable(self, effort: float) -> int:
        real, size = self.training.samples.shape
        return int(effort * np.clip(COPIED_VALUES // size, real, MOST_COPIES * real))

    def pieces(self, count: int, binner: Binner) -> Iterator[SyntheticRows]:
        training, rng = self.training, np.random.default_rng([self.seed, 12])
        views, size = views_in(training.extractor), training.samples.shape[1]
        sources = np.resize(rng.permutation(len(training)), count)
        with task("Labelling recombined samples", count) as advance:
            for source in np.array_split(
                sources, min(count, count * size // VALUES_AT_ONCE + 1) or 1
            ):
                if not len(source):
                    return
                picks = [
                    source,
                    *(rng.integers(len(training), size=len(source)) for _ in views[1:]),
                ]
                parts = list(zip(views, picks, strict=True))
                rows = [own.samples(training.samples)[at].reshape(len(at), -1) for own, at in parts]
                features = np.hstack([training.features[at, own.columns] for own, at in parts])
                scores = scores_of(training, np.hstack(rows, dtype=Packed.dtype))
                codes = binner.encode(features)
                yield SyntheticRows(codes, classes_in(scores), source, None, scores, features)
                advance(len(source))
