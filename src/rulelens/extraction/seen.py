"""What a rule file remembers of the training inputs, to keep later scores honest.

It holds no sample. Each sets one bit in a map of four bits per sample, so about a fifth of all
other samples look seen as well: enough to judge a data set, too little to identify a record.
"""

import base64
from dataclasses import dataclass

import numpy as np

from rulelens.rules.rule import wilson_low
from rulelens.rules.scores import Basis

BITS_FOR_A_SAMPLE = 4
# About one new data set in 30,000 is then taken for a mixed one.
Z_MIXED = 4.0


@dataclass(frozen=True)
class TrainingSet:
    bits: str
    """Base64."""
    repeats: float
    """The share of the samples that equal another. About as many new ones will equal one, too."""
    total: int
    """The sum of all their checksums."""

    def __post_init__(self) -> None:
        if not len(self._flags()):
            raise ValueError("the map of seen samples is empty")

    @staticmethod
    def of(checksums: np.ndarray) -> "TrainingSet":
        flags = np.zeros(8 * max(2, len(checksums) * BITS_FOR_A_SAMPLE // 8), bool)
        flags[_places(checksums, len(flags))] = True
        counts = np.unique(checksums, return_counts=True)[1]
        repeats = round(1 - float((counts == 1).sum() / counts.sum()), 3)
        bits = base64.b64encode(np.packbits(flags).tobytes()).decode()
        return TrainingSet(bits, repeats, int(checksums.sum()))

    def basis(self, checksums: np.ndarray) -> Basis:
        """Whether these samples are the training ones, new ones, or some of each."""
        flags = self._flags()
        # Equal samples count once, or a common one that looks seen by chance would decide.
        hits = flags[_places(np.unique(checksums), len(flags))]
        if hits.all():
            return "training"
        by_chance = 1 - (1 - flags.mean()) * (1 - self.repeats)
        return "mixed" if wilson_low(int(hits.sum()), len(hits), Z_MIXED) > by_chance else "test"

    def cannot_tell(self, checksums: np.ndarray) -> bool:
        """Whether there are so few possible samples that new ones look like the training set."""
        return self.repeats >= 0.5 and int(checksums.sum()) != self.total

    def _flags(self) -> np.ndarray:
        packed = np.frombuffer(base64.b64decode(self.bits, validate=True), np.uint8)
        return np.unpackbits(packed).view(bool)


def _places(checksums: np.ndarray, count: int) -> np.ndarray:
    return stirred(checksums) * np.uint64(count) >> np.uint64(32)


def stirred(numbers: np.ndarray) -> np.ndarray:
    """32 bits each. A CRC is linear, so similar samples need this to land far apart."""
    return numbers * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
