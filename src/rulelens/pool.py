"""A bounded choice of the training samples, for local rules, descriptions and pictures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.data.samples import Samples
from rulelens.lens import Lens, Sight
from rulelens.networks.probe import Probe
from rulelens.rules.scores import Observed

MOST_SAMPLES = 10_000
MOST_BYTES = 2**26


@dataclass(frozen=True)
class Pool:
    lens: Lens
    samples: Samples
    observed: Observed
    scores: np.ndarray

    @staticmethod
    def of(lens: Lens, samples: Samples, sight: Sight, labels: np.ndarray | None = None) -> "Pool":
        in_memory = isinstance(samples, np.ndarray)
        size = max(sight.features[0].nbytes, samples[:1].nbytes if in_memory else 0)
        rows = _fair_choice(sight.classes, min(MOST_SAMPLES, max(64, MOST_BYTES // size)))
        observed = Observed(sight.features, sight.classes, labels)[rows]
        kept = np.asarray(samples[rows]) if in_memory else _Chosen(samples, rows)
        return Pool(lens, kept, observed, sight.scores[rows])

    def __len__(self) -> int:
        return len(self.observed)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.lens.conform(self.samples[rows])

    @cached_property
    def usable(self) -> np.ndarray:
        """The features that the network responds to."""
        probe = Probe(self.lens.network, self.observed.features, self.scores)
        return np.flatnonzero(probe.responsive())


@dataclass(frozen=True)
class _Chosen:
    """Some rows of samples that are read only when needed."""

    source: Samples
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.source.shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.source[self.rows[rows]]


def _fair_choice(classes: np.ndarray, most: int) -> np.ndarray:
    """Random rows, with each class in its share but never left out."""
    rng = np.random.default_rng(0)
    turns = np.empty(len(classes))
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        turns[rows] = rng.permutation(len(rows)) / len(rows)
    return np.sort(np.argsort(turns, kind="stable")[:most])
