"""The usual size and level of an array's values, against which new samples are held."""

import math
from dataclasses import dataclass

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.runtime.privacy import FEWEST_SHARING

# Inputs count as being on another scale when most are this many times outside the known sizes.
SIZE_SLACK = 2
# Or when their lowest, mean or highest values lie outside the known ones by this share of the span.
LEVEL_SLACK = 0.4
# Any sample may be odd, so fewer than these must be far further out.
FEW_SAMPLES, SLACK_FOR_FEW = 10, 10
LEVELS = {"lowest": np.min, "mean": np.mean, "highest": np.max}
# A scale is taken from so many values, within these numbers of samples, and checked on a few.
SURVEYED_VALUES, SURVEYED_SAMPLES, CHECKED_SAMPLES = 2**21, (100, 2000), 64

Range = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    sizes: Range
    """Of the samples' largest absolute values."""
    levels: tuple[Range, ...] = ()
    """Of their lowest, mean and highest values."""

    @staticmethod
    def of(whole: Activations) -> "Scale":
        firsts, size = np.flatnonzero(whole.distinct), math.prod(whole.samples.shape[1:])
        most = int(np.clip(SURVEYED_VALUES // size, *SURVEYED_SAMPLES))
        levels = _levels(whole.inputs(firsts[spread(len(firsts), most)]))
        return Scale(_usual_range(np.abs(levels).max(0)), tuple(map(_usual_range, levels)))

    def changes(self, extractor: FeatureExtractor, samples: Samples) -> list[str]:
        """In words, how most of these samples are scaled otherwise, if they are."""
        trial = extractor.conform(samples[spread(len(samples), CHECKED_SAMPLES)])
        levels, (low, high) = _levels(trial), self.sizes
        few = SLACK_FOR_FEW if len(trial) < FEW_SAMPLES else 1
        sizes, slack = np.abs(levels).max(0), SIZE_SLACK * few
        # One blank sample is no sign, and nor is a small one where the values are few.
        telling = few == 1 or (sizes > 0) & (trial[0].size >= FEW_SAMPLES)
        outside = (sizes > high * slack) | ((sizes < low / slack) & telling)
        tests = [("largest", sizes, low, high, outside)]
        for name, values, (low, high) in zip(LEVELS, levels, self.levels, strict=False):
            margin = few * LEVEL_SLACK * (self.levels[-1][1] - self.levels[0][0])
            outside = (values < low - margin) | (values > high + margin)
            tests.append((name, values, low, high, outside))
        return [
            f"The {name} value in a typical sample is {np.median(values):.3g}, but it was "
            f"{low:g} to {high:g} in the samples that the rules were made from."
            for name, values, low, high, outside in tests
            if 2 * outside.sum() > len(trial)
        ][:1]


def _levels(samples: np.ndarray) -> np.ndarray:
    rows = samples.reshape(len(samples), -1).astype(np.float64)
    return np.array([level(rows, axis=1) for level in LEVELS.values()])


def _usual_range(values: np.ndarray) -> Range:
    """Without the outer percents, or else the few outermost samples, whom it would give away."""
    outer = min(max(len(values) // 100, FEWEST_SHARING - 1), (len(values) - 1) // 2)
    low, high = (float(f"{value:.2g}") for value in np.sort(values)[[outer, -1 - outer]])
    return low, high
