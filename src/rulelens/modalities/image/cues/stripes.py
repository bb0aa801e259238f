"""Textures that repeat, such as stripes, a grid or a scanner's ripple: peaks in the spectrum."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from rulelens.modalities.image.cues.contrast import split
from rulelens.modalities.image.cues.looks import TINY, Look

# Slower waves than so many across the image are the shape of its subject.
FEWEST_WAVES = 3
# A peak has so many times the power that other images have there, and that other waves have nearby.
LEAST_PEAK = 4
# The texture is the waves with so many times the others' power, up to this share of all waves.
LEAST_EXCESS, LARGEST_BAND = 2, 0.1


@dataclass(frozen=True, eq=False)
class Stripes(Look):
    band: np.ndarray | None = None
    """Its waves, in the layout of `rfft2`."""
    wording: str = ""

    kind = "stripes"

    @property
    def text(self) -> str:
        return self.wording

    def measure(self, pictures: np.ndarray) -> np.ndarray:
        return np.sqrt(_powers(pictures)[:, self.band].sum(1))

    def matched(self, pictures: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        from scipy.fft import irfft2, rfft2

        assert self.band is not None
        waves = rfft2(donors - pictures, axes=(1, 2)) * self.band[:, :, None]
        return pictures + irfft2(waves, pictures.shape[1:3], axes=(1, 2))

    def variants(
        self, pictures: np.ndarray, sides: np.ndarray
    ) -> Iterator[tuple[int, Self, np.ndarray]]:
        from scipy.ndimage import median_filter

        powers, (height, width) = _powers(pictures), pictures.shape[1:3]
        down, across = np.meshgrid(np.fft.fftfreq(height), np.fft.rfftfreq(width), indexing="ij")
        quick = np.hypot(down * height, across * width) >= FEWEST_WAVES
        for at, own in enumerate(sides):
            mean, rest = powers[own].mean(0), powers[~own].mean(0)
            # Some of the other images may have it too, so they count by their median.
            usual = np.median(powers[~own], axis=0) / np.log(2)
            peaks = mean > LEAST_PEAK * np.maximum(usual, median_filter(mean, 7, mode="mirror"))
            if (excess := (mean - rest) * (peaks & quick)).max() <= 0:
                continue
            peak = np.unravel_index(excess.argmax(), excess.shape)
            having = powers[:, *peak] >= split(powers[None, :, *peak], own)[1]
            if having.all() or not having.any():
                continue
            ratio = powers[having].mean(0) / (np.median(powers[~having], axis=0) / np.log(2) + TINY)
            ratio *= quick
            band = ratio >= max(LEAST_EXCESS, np.quantile(ratio, 1 - LARGEST_BAND))
            strong = excess >= excess.max() / LEAST_PEAK
            wording = _worded(down[peak], across[peak], down[strong], across[strong])
            values = np.sqrt(powers[:, band].sum(1))
            yield at, replace(self, sign=1, band=band, wording=wording), values

    def stands_out(self, pictures: np.ndarray, having: np.ndarray) -> bool:
        return True


def _powers(pictures: np.ndarray) -> np.ndarray:
    from scipy.fft import rfft2

    channels = np.moveaxis(pictures, 3, 0)
    return np.sum([abs(rfft2(channel, norm="forward")) ** 2 for channel in channels], axis=0)


def _worded(down: float, across: float, downs: np.ndarray, acrosses: np.ndarray) -> str:
    """From the strongest wave, and all the strong ones."""
    pace = np.hypot(down, across)
    along = abs(down * downs + across * acrosses) / (pace * np.hypot(downs, acrosses))
    if min(abs(down), across) == 0.5:
        return "a chequered texture of single pixels, all over"
    if along.min() < 0.9:
        return f"a texture that repeats about every {1 / pace:.0f} pixels, all over"
    lie = "horizontal" if across < pace / 4 else "vertical" if abs(down) < pace / 4 else "slanting"
    return f"{lie} stripes about {1 / pace:.0f} pixels apart, all over"
