"""The usual size and level of an array's values, against which new samples are held."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.data.tables.profiles import grown
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.base import Modality
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.privacy import FEWEST_SHARING

# Inputs count as being on another scale when a fifth are this many times outside the known sizes.
SIZE_SLACK = 2
# Or when the levels of most lie outside the known ones by this share of the span.
LEVEL_SLACK = 0.4
# Any sample may be odd, so fewer than these must be far further out.
FEW_SAMPLES, SLACK_FOR_FEW = 10, 10
# A sample is blank if its values span under this share of what all known ones spanned.
FLAT = 0.3
LEVELS = ("lowest", "mean", "highest")
# A scale is taken from so many values, within these numbers of samples, and checked on a few.
SURVEYED_VALUES, SURVEYED_SAMPLES, CHECKED_SAMPLES = 2**21, (100, 2000), 64

Range = tuple[float, float]


@dataclass(frozen=True)
class Scale:
    sizes: Range
    """Of the samples' largest absolute values."""
    levels: tuple[Range, ...] = ()
    """Of their lowest, mean and highest values."""
    odd: float = 0.0
    """The share of the known samples that are themselves blank or outside `sizes`."""

    @staticmethod
    def of(whole: Activations) -> "Scale":
        firsts, size = np.flatnonzero(whole.distinct), math.prod(whole.samples.shape[1:])
        most = int(np.clip(SURVEYED_VALUES // size, *SURVEYED_SAMPLES))
        levels = _levels(whole.inputs(firsts[spread(len(firsts), most)]))
        scale = Scale(_usual_range(np.abs(levels).max(0)), tuple(map(_usual_range, levels)))
        # Blank samples are copies of each other, so the ranges know nothing of their number.
        levels = _levels(whole.inputs(spread(len(whole), SURVEYED_SAMPLES[0])))
        odd = scale._blank(levels) | scale._outside(np.abs(levels).max(0), SIZE_SLACK)
        return replace(scale, odd=round(float(odd.mean()), 2))

    def changes(self, extractor: FeatureExtractor, samples: Samples) -> list[str]:
        """In words, how many of these samples are scaled otherwise or blank, if they are."""
        # Evenly spaced samples could miss every second or third one altogether.
        count = min(len(samples), CHECKED_SAMPLES)
        rows = np.random.default_rng(0).choice(len(samples), count, replace=False)
        trial = extractor.conform(samples[np.sort(rows)])
        levels, rich = _levels(trial), trial[0].size >= FEW_SAMPLES
        few, sizes = SLACK_FOR_FEW if count < FEW_SAMPLES else 1, np.abs(levels).max(0)
        # One blank sample is no sign, and nor is a small one where the values are few.
        telling = few == 1 or (sizes > self.sizes[1]) | ((sizes > 0) & rich)
        outside = self._outside(sizes, SIZE_SLACK * few) & telling
        tests = [("largest", sizes, self.sizes, outside)]
        if self.levels:
            (lowest, mean, highest), (floors, means, peaks) = levels, self.levels
            blank = rich & self._blank(levels)
            if grown(blank.sum(), count, self.odd):
                return [f"About {blank.mean():.0%} of the samples are blank."]
            margin = few * LEVEL_SLACK * (peaks[1] - floors[0])
            for name, values, known in zip(LEVELS, levels, self.levels, strict=True):
                tests.append((name, values, known, _beyond(values, known, margin)))
            # Light on dark for dark on light: the mean is a usual one only when it is mirrored.
            mirrored = lowest + highest - mean
            inverted = _beyond(mean, means) & ~_beyond(mirrored, means) & rich
            tests.append(("mean", mean, means, inverted & (abs(mean - mirrored) > margin / 2)))
        return [
            f"The {name} value is about {np.median(values[odd]):.3g} in {odd.mean():.0%} of the "
            f"samples, but it was {' to '.join(f'{end:g}' for end in dict.fromkeys(known))} in "
            "those that the rules were made from."
            for name, values, known, odd in tests
            if odd.mean() > (1 + self.odd) / 2
            or (odd is outside and rich and grown(odd.sum(), count, self.odd))
        ][:1]

    def _outside(self, sizes: np.ndarray, slack: float) -> np.ndarray:
        return (sizes < self.sizes[0] / slack) | (sizes > self.sizes[1] * slack)

    def _blank(self, levels: np.ndarray) -> np.ndarray:
        floors, _, peaks = self.levels
        return levels[-1] - levels[0] < FLAT * (peaks[0] - floors[1])


@dataclass(frozen=True, kw_only=True)
class Scaled(Modality):
    """A kind of data whose samples are arrays of measured values."""

    scale: Scale | None = None

    def summarised(
        self, rules: RuleSet, whole: Activations, usable: np.ndarray | None
    ) -> tuple[RuleSet, Self]:
        return rules, replace(self, scale=Scale.of(whole))

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        return self.scale.changes(extractor, samples) if self.scale else []


def _beyond(values: np.ndarray, known: Range, margin: float = 0) -> np.ndarray:
    return (values < known[0] - margin) | (values > known[1] + margin)


def _levels(samples: np.ndarray) -> np.ndarray:
    rows = samples.reshape(len(samples), -1).astype(np.float64)
    return np.array([rows.min(1), rows.mean(1), rows.max(1)])


def _usual_range(values: np.ndarray) -> Range:
    """Without the outer percents, or else the few outermost samples, whom it would give away."""
    outer = min(max(len(values) // 100, FEWEST_SHARING - 1), (len(values) - 1) // 2)
    low, high = (float(f"{value:.2g}") for value in np.sort(values)[[outer, -1 - outer]])
    return low, high
