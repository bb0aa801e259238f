"""From images to a matrix of descriptors."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.features.descriptors.catalogue import Descriptor, descriptor, descriptors_for
from rulelens.features.descriptors.family import Family
from rulelens.features.descriptors.frame import Frame, require_images
from rulelens.features.descriptors.planes import Planes
from rulelens.features.descriptors.regions import Place
from rulelens.features.descriptors.traits import traits
from rulelens.runtime.workers import Helpers

# The kind of a set of images is judged on so many, spread evenly through it.
FEWEST_JUDGED, MOST_JUDGED = 32, 256
# So many small images are measured at once: more leave the cache, and fewer wait on Python.
AT_ONCE = 512
MOST_VALUES_AT_ONCE = 2**23
# With fewer values each, threads only wait for one another.
LEAST_FOR_A_THREAD = 2**18


@dataclass(frozen=True)
class Descriptors:
    """Some descriptors of one kind of image."""

    frame: Frame
    keys: tuple[str, ...]

    def __post_init__(self) -> None:
        for key in self.keys:
            descriptor(key, self.frame.channels)

    @staticmethod
    def suiting(images: np.ndarray) -> "Descriptors":
        """Those that a person can judge in images like these: (image, row, column, channel)."""
        require_images(images)
        count = min(len(images), count_judged(math.prod(images.shape[1:])))
        some = images[np.linspace(0, len(images) - 1, count).astype(int)]
        frame = Frame.of(some)
        found = traits(Planes(frame, some))
        offered = [one for one in descriptors_for(frame.channels) if one.family.needs in found]
        return Descriptors(frame, tuple(one.key for one in offered))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, column: int) -> Descriptor:
        return descriptor(self.keys[column], self.frame.channels)

    def measure(self, images: np.ndarray) -> np.ndarray:
        """As float32 (image, descriptor). A value depends on no other image or descriptor."""
        self.frame.require(images)
        threads = max(min(Helpers.idle(), images.size // LEAST_FOR_A_THREAD), 1)
        parts = Helpers.sharing(self).stream(Descriptors._measured, np.array_split(images, threads))
        return np.concatenate(list(parts))

    def _measured(self, images: np.ndarray) -> np.ndarray:
        values = np.empty((len(images), len(self)), np.float32)
        step = _at_once(math.prod(images.shape[1:]))
        for start in range(0, len(images), step):
            part = images[start : start + step]
            planes, found = Planes(self.frame, part), np.empty((len(self), len(part)), np.float32)
            for family, columns, places in self._by_family:
                found[columns] = family.measure(planes, places)
            values[start : start + step] = found.T
        return values

    @cached_property
    def _by_family(self) -> list[tuple[Family, list[int], tuple[Place, ...]]]:
        columns: dict[Family, list[int]] = {}
        for column in range(len(self)):
            columns.setdefault(self[column].family, []).append(column)
        return [
            (family, own, tuple(self[column].place for column in own))
            for family, own in columns.items()
        ]


def count_judged(size: int) -> int:
    """How many images of so many values show what kind they are."""
    return min(max(4 * _at_once(size), FEWEST_JUDGED), MOST_JUDGED)


def _at_once(size: int) -> int:
    return min(max(MOST_VALUES_AT_ONCE // max(size, 1), 1), AT_ONCE)
