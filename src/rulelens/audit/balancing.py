"""Samples in which some cues no longer predict any class."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.data.samples import Samples
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.trials import Trial, classes_of
from rulelens.modalities.edits import Edit, Opposer, Pair

VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Balancer:
    extractor: FeatureExtractor
    samples: Samples
    edits: tuple[Edit, ...]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.extractor.conform(self.samples[rows])

    def copies(self, rows: np.ndarray, rng: np.random.Generator) -> Pair:
        """Two copies of each sample. For each cue, one of the two has it and the other does not."""
        first = second = self.inputs(rows)
        for oppose in self._opposers:
            swap = (rng.random(len(rows)) < 0.5).reshape(-1, *[1] * (first.ndim - 1))
            first, second = np.where(swap, second, first), np.where(swap, first, second)
            first, second = oppose(first, second, rng)
        return first, second

    def parts(self, rows: np.ndarray) -> list[np.ndarray]:
        values = len(rows) * math.prod(self.samples.shape[1:])
        return np.array_split(rows, min(len(rows), math.ceil(values / VALUES_AT_ONCE)))

    def trial(self, rows: np.ndarray) -> Trial:
        """The model's answers for the two copies of these samples."""
        rng, network = np.random.default_rng(0), self.extractor.network
        pairs = (self.copies(part, rng) for part in self.parts(rows))
        return Trial(*np.hstack([[classes_of(network, copy) for copy in pair] for pair in pairs]))

    @cached_property
    def _opposers(self) -> list[Opposer]:
        return [edit.opposer(self.extractor, self.samples) for edit in self.edits]
