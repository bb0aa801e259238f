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
from rulelens.runtime.privacy import FEWEST_SHARING

BITS_FOR_A_SAMPLE = 4
# About one new data set in 30,000 is then taken for a mixed one.
Z_MIXED = 4.0
# Inputs count as being on another scale when most are this many times outside the known sizes.
SCALE_SLACK = 2
# Or when their lowest, mean or highest values lie outside the known ones by this share of the span.
LEVEL_SLACK = 0.4
# Any sample may be odd, so fewer than these must be far further out.
FEW_SAMPLES, SLACK_FOR_FEW = 10, 10
LEVELS = {"lowest": np.min, "mean": np.mean, "highest": np.max}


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
        """A random number in [0, 1) for each sample. Equal samples draw the same one."""
        salt = np.uint64(zlib.crc32(str(seed).encode()))
        return _stirred(_stirred(self.checksums ^ salt)) / 2**32

    @property
    def firsts(self) -> np.ndarray:
        """In order, the samples that equal no earlier one."""
        return np.sort(np.unique(self.checksums, return_index=True)[1])

    @staticmethod
    def joined(parts: list["Marks"]) -> "Marks":
        checksums = np.concatenate([part.checksums for part in parts])
        return Marks(checksums, np.concatenate([part.sizes for part in parts]))


@dataclass(frozen=True)
class TrainingSet:
    bits: str
    """Base64."""
    sizes: tuple[float, float]
    """The range of the samples' largest absolute values, without its outer percents."""
    repeats: float
    """The share of the samples that equal another. About as many new ones will equal one, too."""
    total: int
    """The sum of all their checksums."""
    levels: tuple[tuple[float, float], ...] = ()
    """The ranges of the samples' lowest, mean and highest values, likewise."""

    def __post_init__(self) -> None:
        if not len(self._flags()):
            raise ValueError("the map of seen samples is empty")
        if len(self.levels) not in (0, len(LEVELS)):
            raise ValueError("the levels of the seen samples are incomplete")

    @staticmethod
    def of(marks: Marks, trial: np.ndarray | None) -> "TrainingSet":
        """`trial` are some of the samples, if all their values are on one scale."""
        flags = np.zeros(8 * max(2, len(marks.checksums) * BITS_FOR_A_SAMPLE // 8), bool)
        flags[_places(marks, len(flags))] = True
        counts = np.unique(marks.checksums, return_counts=True)[1]
        repeats = round(1 - float((counts == 1).sum() / counts.sum()), 3)
        bits = base64.b64encode(np.packbits(flags).tobytes()).decode()
        total = int(marks.checksums.sum())
        if trial is None:
            return TrainingSet(bits, (0, 0), repeats, total)
        levels = tuple(map(_usual_range, _levels(trial)))
        return TrainingSet(bits, _usual_range(marks.sizes[marks.firsts]), repeats, total, levels)

    def basis(self, marks: Marks) -> Basis:
        """Whether these samples are the training ones, new ones, or some of each."""
        flags = self._flags()
        # Equal samples count once, or a common one that looks seen by chance would decide.
        hits = flags[_places(marks, len(flags))[marks.firsts]]
        if hits.all():
            return "training"
        by_chance = 1 - (1 - flags.mean()) * (1 - self.repeats)
        return "mixed" if wilson_low(int(hits.sum()), len(hits), Z_MIXED) > by_chance else "test"

    def cannot_tell(self, marks: Marks) -> bool:
        """Whether there are so few possible samples that new ones look like the training set."""
        return self.repeats >= 0.5 and int(marks.checksums.sum()) != self.total

    def change_of_scale(self, trial: np.ndarray) -> str | None:
        """In words, how most of these samples are scaled otherwise than the seen ones."""
        levels, (low, high) = _levels(trial), self.sizes
        few = SLACK_FOR_FEW if len(trial) < FEW_SAMPLES else 1
        sizes, slack = np.abs(levels).max(0), SCALE_SLACK * few
        # One blank sample is no sign, and nor is a small one where the values are few.
        telling = few == 1 or (sizes > 0) & (trial[0].size >= FEW_SAMPLES)
        outside = (sizes > high * slack) | ((sizes < low / slack) & telling)
        tests = [("largest", sizes, low, high, outside)]
        for name, values, (low, high) in zip(LEVELS, levels, self.levels, strict=False):
            margin = few * LEVEL_SLACK * (self.levels[-1][1] - self.levels[0][0])
            tests.append(
                (name, values, low, high, (values < low - margin) | (values > high + margin))
            )
        for name, values, low, high, outside in tests:
            if 2 * outside.sum() > len(trial):
                return (
                    f"The {name} value in a typical sample is {np.median(values):.3g}, but it was "
                    f"{low:g} to {high:g} in the samples that the rules were made from."
                )
        return None

    def _flags(self) -> np.ndarray:
        packed = np.frombuffer(base64.b64decode(self.bits, validate=True), np.uint8)
        return np.unpackbits(packed).view(bool)


def _levels(samples: np.ndarray) -> np.ndarray:
    rows = samples.reshape(len(samples), -1).astype(np.float64)
    return np.array([level(rows, axis=1) for level in LEVELS.values()])


def _usual_range(values: np.ndarray) -> tuple[float, float]:
    """Without the outer percents, or else the few outermost samples, whom it would give away."""
    outer = min(max(len(values) // 100, FEWEST_SHARING - 1), (len(values) - 1) // 2)
    low, high = (float(f"{value:.2g}") for value in np.sort(values)[[outer, -1 - outer]])
    return low, high


def _places(marks: Marks, count: int) -> np.ndarray:
    return _stirred(marks.checksums) * np.uint64(count) >> np.uint64(32)


def _stirred(numbers: np.ndarray) -> np.ndarray:
    """32 bits each. A CRC is linear, so similar samples need this to land far apart."""
    return numbers * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
