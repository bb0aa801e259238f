"""How a whole image looks: its tint, brightness, contrast, sharpness, grain or stripes.

Each look has a measure, and is edited by giving an image its donor's, and nothing else of it.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.edits import Candidate, Edit, Opposer, Pair
from rulelens.modalities.image.cues.contrast import LEAST_TELLING, split
from rulelens.modalities.image.cues.patches import ImageMark, within_range

HUES = ("red", "yellow", "green", "cyan", "blue", "purple")
# Each look is tried for so many classes, those that it tells best.
MOST_CLASSES = 4
# More than this would blow a flat image's rounding errors up into a pattern.
MOST_GAIN = 8
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Look(ImageMark):
    sign: int = 0
    """1 if the cue is a high measure, -1 if a low one; 0 if the look was only named."""
    threshold: float = 0
    levelled: bool = False
    """Whether an image gets its donor's brightness too."""

    words: ClassVar[tuple[str, str]]
    """For a high measure, and for a low one."""

    @abstractmethod
    def measure(self, pictures: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray: ...

    def variants(
        self, pictures: np.ndarray, sides: np.ndarray
    ) -> Iterator[tuple[int, Self, np.ndarray]]:
        """What may tell each set of the pictures from the rest: the set, a look, its measures."""
        values = self.measure(pictures)
        for at, own in enumerate(sides):
            sign = 1 if values[own].mean() > values[~own].mean() else -1
            yield at, replace(self, sign=sign), sign * values

    def stands_out(self, pictures: np.ndarray, having: np.ndarray) -> bool:
        """The lack of a look tells as much as the look. The cue is the unusual side."""
        return bool(having.mean() < 0.5 or (having.mean() == 0.5 and self.sign > 0))

    @property
    def text(self) -> str:
        return self.words[self.sign < 0] if self.sign else f"the image's {self.kind}"

    def has(self, images: np.ndarray) -> np.ndarray:
        return self.sign * self.measure(self._pictures(images)) >= self.threshold

    def put(self, images: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        sources, changed = self._pictures(donors), np.array(images, order="C")
        pictures = self.matched(self._pictures(images), sources, rng)
        if self.levelled:
            pictures = pictures + _each(_level(sources) - _level(pictures))
        self.geometry.pictures(changed)[:] = within_range(pictures, images, donors)
        return changed

    take = put

    def overlaps(self, other: Edit) -> bool:
        return type(other) is type(self)

    same = overlaps

    def with_margin(self) -> Self:
        """What adds a colour or a texture mostly adds light too, which would go on predicting."""
        return replace(self, levelled=True)

    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        """Taking a look out leaves traces. It is put in first, so that all classes have them."""
        draw = self.donors(extractor, samples)

        def oppose(first: np.ndarray, second: np.ndarray, rng: Generator) -> Pair:
            having, lacking = draw(True, len(first), rng), draw(False, len(first), rng)
            first, second = self.put(first, having, rng), self.put(second, having, rng)
            return first, self.take(second, lacking, rng)

        return oppose

    def _pictures(self, images: np.ndarray) -> np.ndarray:
        return self.geometry.pictures(images).astype(np.float32, copy=False)


class Brightness(Look):
    kind, words = "brightness", ("a brighter image, all over", "a darker image, all over")

    def measure(self, pictures: np.ndarray) -> np.ndarray:
        return _level(pictures)

    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return pictures + _each(_level(donors) - _level(pictures))


class Contrast(Look):
    kind, words = "contrast", ("more contrast, all over", "less contrast, all over")

    def measure(self, pictures: np.ndarray) -> np.ndarray:
        return _grey(pictures).std((1, 2, 3))

    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        gain = _gain(self.measure(pictures), self.measure(donors))
        return pictures + (gain - 1) * (_grey(pictures) - _each(_level(pictures)))


@dataclass(frozen=True, eq=False)
class Tint(Look):
    colour: np.ndarray | None = None
    """The direction among the channels in which it is measured."""

    kind = "tint"

    @property
    def text(self) -> str:
        if self.colour is None:
            return super().text
        if len(self.colour) == 3:
            return f"a tint towards {hue_of(self.colour)}, all over"
        return f"a tint towards channel {self.colour.argmax()}, all over"

    def measure(self, pictures: np.ndarray) -> np.ndarray:
        return np.zeros(len(pictures)) if self.colour is None else _casts(pictures) @ self.colour

    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        """A tint may be added, or scale with the light as ink does. A line on grey fits both."""
        (base, slope), (new_base, new_slope) = _colour_line(pictures), _colour_line(donors)
        return pictures + (new_base - base) + (new_slope - slope) * _grey(pictures)

    def variants(
        self, pictures: np.ndarray, sides: np.ndarray
    ) -> Iterator[tuple[int, Self, np.ndarray]]:
        casts = _casts(pictures)
        # Grey images in several channels differ from grey only by rounding.
        if np.ptp(casts, axis=0).max() > 1e-5 * np.ptp(pictures[:MOST_GAIN]):
            for at, own in enumerate(sides):
                colour = casts[own].mean(0) - casts[~own].mean(0)
                yield at, replace(self, sign=1, colour=colour), casts @ colour

    def stands_out(self, pictures: np.ndarray, having: np.ndarray) -> bool:
        """Against nearly grey images, the tinted ones do, however many they are."""
        own, other = (np.ptp(_casts(pictures)[side].mean(0)) for side in (having, ~having))
        return bool(own > 4 * other or (4 * own >= other and having.mean() <= 0.5))


class Sharpness(Look):
    kind, words = "sharpness", ("a sharper image, all over", "a more blurred image, all over")

    def measure(self, pictures: np.ndarray) -> np.ndarray:
        """The share of the contrast that lies between neighbouring pixels."""
        grey = _grey(pictures)
        return (grey - _smoothed(grey)).std((1, 2, 3)) / (grey.std((1, 2, 3)) + TINY)

    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        wanted = self.measure(donors)
        # One pass takes out only the finest detail, and a real blur reaches further.
        for _ in range(3):
            gain = _gain(self.measure(pictures), wanted).clip(0, 2)
            pictures = pictures + (gain**2 - 1).clip(-1, 1) * (pictures - _smoothed(pictures))
        return pictures


class Grain(Look):
    kind, words = "grain", ("more grain or noise, all over", "less grain or noise, all over")

    def measure(self, pictures: np.ndarray) -> np.ndarray:
        return _noise(pictures)

    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        """Noise is added, or else shrunk away by Wiener's filter, which spares edges."""
        from scipy.ndimage import uniform_filter

        own, wanted = _each(_noise(pictures)), _each(_noise(donors))
        mean = uniform_filter(pictures, 5, axes=(1, 2))
        variance = uniform_filter(pictures**2, 5, axes=(1, 2)) - mean**2
        noisy = np.minimum(2 * own**2 / np.maximum(variance, TINY), 1)
        pictures = pictures - noisy * (1 - wanted / (own + TINY)).clip(0) * (pictures - mean)
        # Noise is the same in all channels, or in none, as the donor's is.
        shared = _each(_noise(_grey(donors))) > 0.8 * wanted
        noise = rng.standard_normal(pictures.shape, np.float32)
        noise = np.where(shared, noise[..., :1], noise)
        return pictures + np.sqrt((wanted**2 - own**2).clip(0)) * noise

    def stands_out(self, pictures: np.ndarray, having: np.ndarray) -> bool:
        return self.sign > 0


def look_candidates(
    looks: list[Look], images: np.ndarray, classes: np.ndarray
) -> Iterator[Candidate]:
    labels = np.unique(classes)
    sides = classes == labels[:, None]
    for plain in looks:
        pictures, found = plain._pictures(images), []
        for at, look, values in plain.variants(pictures, sides):
            (telling,), (threshold,) = split(values[None], sides[at])
            edit = replace(look, threshold=threshold)
            found += [(telling, Candidate(edit, int(labels[at]), values >= threshold), edit)]
        found = sorted((own for own in found if own[0] >= LEAST_TELLING), key=lambda own: -own[0])
        found = found[: 2 * MOST_CLASSES]
        unusual = [one for _, one, edit in found if edit.stands_out(pictures, one.having)]
        # Two classes have two sides of one look, which is one cue.
        kept = unusual or [one for _, one, _ in found[:1]]
        yield from kept[: 1 if len(labels) == 2 else MOST_CLASSES]


def hue_of(colour: np.ndarray) -> str:
    """
    >>> hue_of(np.array([0.2, 0.2, -0.1])), hue_of(np.array([0, 0, 1]))
    ('yellow', 'blue')
    """
    red, green, blue = colour
    turns = math.atan2(math.sqrt(3) * (green - blue), 2 * red - green - blue) / math.tau
    return HUES[round(turns * len(HUES)) % len(HUES)]


def _each(values: np.ndarray) -> np.ndarray:
    return values[:, None, None, None]


def _gain(own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return _each(np.minimum(wanted / (own + TINY), MOST_GAIN))


def _grey(pictures: np.ndarray) -> np.ndarray:
    return pictures.mean(3, keepdims=True)


def _level(pictures: np.ndarray) -> np.ndarray:
    """The median, which a mark or a subject does not move."""
    return np.median(_grey(pictures), axis=(1, 2, 3))


def _casts(pictures: np.ndarray) -> np.ndarray:
    means = pictures.mean((1, 2), np.float64)
    return means - means.mean(1, keepdims=True)


def _colour_line(pictures: np.ndarray) -> Pair:
    """For each picture and channel, how far it lies from grey: at zero, and for each unit more."""
    grey = _grey(pictures)
    colour, middle = pictures - grey, grey.mean((1, 2), keepdims=True)
    spread = grey.var((1, 2), keepdims=True) + TINY
    slope = (colour * (grey - middle)).mean((1, 2), keepdims=True) / spread
    return colour.mean((1, 2), keepdims=True) - slope * middle, slope


def _smoothed(pictures: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(pictures, 0.8, axes=(1, 2))


def _noise(pictures: np.ndarray) -> np.ndarray:
    """Its standard deviation, from the median of the finest diagonal detail, as Donoho has it."""
    detail = np.diff(np.diff(pictures, axis=1)[:, ::2], axis=2)[:, :, ::2] / 2
    return np.median(abs(detail), axis=(1, 2, 3)) / 0.6745
