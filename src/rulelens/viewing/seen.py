"""What a rule file remembers of the training inputs, to keep later scores honest.

It holds no sample. Each sets one bit in a map of four bits per sample, so about a fifth of all
other samples look seen as well: enough to judge a data set, too little to identify a record.
"""

import base64
import zlib
from dataclasses import dataclass

import numpy as np

from rulelens.rules.rule import wilson_low
from rulelens.rules.scores import Basis

BITS_FOR_A_SAMPLE = 4
# About one new data set in 30,000 is then taken for a mixed one.
Z_MIXED = 4.0
# Inputs count as being on another scale when most are this many times outside the known sizes.
SCALE_SLACK = 2


@dataclass(frozen=True)
class Marks:
    """For each sample, a checksum and the largest absolute value."""

    checksums: np.ndarray
    sizes: np.ndarray

    @staticmethod
    def of(batch: np.ndarray) -> "Marks":
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(batch.reshape(len(batch), -1), np.float32)
        sizes = np.fmax(np.fmax.reduce(rows, axis=1), -np.fmin.reduce(rows, axis=1))
        return Marks(np.array([zlib.crc32(row) for row in rows], np.uint64), np.nan_to_num(sizes))

    def lots(self, seed: int) -> np.ndarray:
        """A random number in [0, 1) for each sample. Copies of one sample draw separately."""
        order = np.argsort(self.checksums, kind="stable")
        ordered = self.checksums[order]
        copy = np.empty(len(order), np.uint64)
        copy[order] = np.arange(len(order)) - ordered.searchsorted(ordered)
        salt = np.uint64(zlib.crc32(str(seed).encode()))
        return _stirred(_stirred(self.checksums ^ salt) + copy) / 2**32

    @staticmethod
    def joined(parts: list["Marks"]) -> "Marks":
        checksums = np.concatenate([part.checksums for part in parts])
        return Marks(checksums, np.concatenate([part.sizes for part in parts]))


@dataclass(frozen=True)
class Seen:
    bits: str
    """Base64."""
    sizes: tuple[float, float]
    """The range of the samples' largest absolute values, without its outer percents."""
    repeats: float
    """The share of the samples that equal another. About as many new ones will equal one, too."""
    total: int
    """The sum of all their checksums."""

    def __post_init__(self) -> None:
        if not len(self._flags()):
            raise ValueError("the map of seen samples is empty")

    @staticmethod
    def of(marks: Marks) -> "Seen":
        flags = np.zeros(8 * max(2, len(marks.checksums) * BITS_FOR_A_SAMPLE // 8), bool)
        flags[_places(marks, len(flags))] = True
        low, high = (float(f"{size:.2g}") for size in np.quantile(marks.sizes, [0.01, 0.99]))
        counts = np.unique(marks.checksums, return_counts=True)[1]
        repeats = round(1 - float((counts == 1).sum() / counts.sum()), 3)
        bits = base64.b64encode(np.packbits(flags).tobytes()).decode()
        return Seen(bits, (low, high), repeats, int(marks.checksums.sum()))

    def basis(self, marks: Marks) -> Basis:
        """Whether these samples are the training ones, new ones, or some of each."""
        flags = self._flags()
        # Equal samples count once, or a common one that looks seen by chance would decide.
        _, firsts = np.unique(marks.checksums, return_index=True)
        hits = flags[_places(marks, len(flags))[firsts]]
        if hits.all():
            return "training"
        by_chance = 1 - (1 - flags.mean()) * (1 - self.repeats)
        return "mixed" if wilson_low(int(hits.sum()), len(hits), Z_MIXED) > by_chance else "test"

    def cannot_tell(self, marks: Marks) -> bool:
        """Whether there are so few possible samples that new ones look like the training set."""
        return self.repeats >= 0.5 and int(marks.checksums.sum()) != self.total

    def other_scale(self, marks: Marks) -> bool:
        low, high = self.sizes
        sizes = marks.sizes[marks.sizes > 0]
        outside = (sizes > high * SCALE_SLACK) | (sizes < low / SCALE_SLACK)
        return bool(2 * outside.sum() > len(marks.sizes))

    def _flags(self) -> np.ndarray:
        packed = np.frombuffer(base64.b64decode(self.bits, validate=True), np.uint8)
        return np.unpackbits(packed).view(bool)


def _places(marks: Marks, count: int) -> np.ndarray:
    return _stirred(marks.checksums) * np.uint64(count) >> np.uint64(32)


def _stirred(numbers: np.ndarray) -> np.ndarray:
    """32 bits each. A CRC is linear, so similar samples need this to land far apart."""
    return numbers * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
