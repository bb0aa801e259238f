"""Which parts of an image a feature responds to, found by changing them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.models.answers import MOST_REJECTED_SHARE, answers, too_many_rejected
from rulelens.models.network import Network
from rulelens.rules.feature import Region
from rulelens.runtime.progress import task

# A part counts when it moves a feature by this share of what the most telling part does.
LEAST_RESPONSE = 0.002
# Input values that one probe may send through the network, and that are held at one time.
MOST_VALUES, VALUES_AT_ONCE = 2**27, 2**22
MOST_IMAGES, FEWEST_IMAGES = 32, 2
MOST_BANDS = 32

Part = tuple[Any, ...]
"""An index into one picture."""


@dataclass(frozen=True)
class Nudger:
    """Changes parts of some images, the most telling first, and watches what `measure` gives."""

    geometry: Geometry
    images: np.ndarray
    measure: Callable[[np.ndarray], np.ndarray]

    def responses(
        self, parts: Sequence[Part], title: str | None = None, most: int = MOST_IMAGES
    ) -> np.ndarray:
        """For each part and each measured value, the largest change over at most so many images."""
        count = max(FEWEST_IMAGES, MOST_VALUES // (len(parts) * self.geometry.size))
        images = self.images[: min(count, most)]
        low, high = self.images.min(), self.images.max()
        before = answers(self.measure, images, images)
        found = np.full((len(parts), before.shape[1]), np.nan, np.float32)
        size = max(1, VALUES_AT_ONCE // max(self.geometry.size, before.shape[1]))
        with task(title, len(images) * len(parts)) as advance:
            for image, usual in zip(images, before, strict=True):
                for start in range(0, len(parts), size):
                    some = parts[start : start + size]
                    changed = np.repeat(image[None], len(some), axis=0)
                    for picture, part in zip(self.geometry.pictures(changed), some, strict=True):
                        picture[part] = np.where(picture[part] > low / 2 + high / 2, low, high)
                    change = np.abs(answers(self.measure, changed, images[:2]) - usual)
                    np.fmax(found[start : start + size], change, out=found[start : start + size])
                    advance(len(some))
        # A part whose every change is rejected is read, if anything is known of it.
        unknown = np.isnan(found[:, 0])
        if unknown.mean() > MOST_REJECTED_SHARE:
            raise too_many_rejected()
        found[unknown] = found[~unknown].max(0)
        # Rounding differs with the batch size, and is no response.
        return np.where(found > 1e-5 * np.abs(before).max(0), found, 0)

    def profiles(self, most: int, title: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The responses to each row of pixels, and to each column."""
        height, width = self.geometry.height, self.geometry.width
        rows, columns = (
            np.linspace(0, n, min(n, MOST_BANDS) + 1, dtype=int) for n in (height, width)
        )
        bands = [Region(a, 0, b, width) for a, b in pairwise(rows.tolist())]
        bands += [Region(0, a, height, b) for a, b in pairwise(columns.tolist())]
        found = self.responses([within(band) for band in bands], title, most)
        down, across = np.split(found, [len(rows) - 1])
        return down.repeat(np.diff(rows), axis=0), across.repeat(np.diff(columns), axis=0)


def responding(sizes: np.ndarray) -> np.ndarray:
    return sizes > LEAST_RESPONSE * sizes.max(0, initial=0)


def telling_rows(features: np.ndarray) -> np.ndarray:
    """A few samples among which every feature is active. One that is off responds to nothing."""
    active = (features > features.min(0)).astype(np.float32)
    need = np.ones(features.shape[1], np.float32)
    rows: list[int] = []
    for _ in range(min(MOST_IMAGES, len(features))):
        gains = active @ need
        gains[rows] = -1
        rows.append(int(gains.argmax()))
        need[active[rows[-1]] > 0] /= 4
    return np.array(rows)


def features_of(
    network: Network, columns: Sequence[int] | slice
) -> Callable[[np.ndarray], np.ndarray]:
    return lambda images: network.forward(images)[0][:, columns]
