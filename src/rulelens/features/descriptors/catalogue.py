"""Every descriptor, by its key."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rulelens.errors import RuleFileError
from rulelens.features.descriptors import colours, outlines, shapes, strokes, tones
from rulelens.features.descriptors.family import Family
from rulelens.features.descriptors.regions import WHOLE, Place
from rulelens.features.descriptors.wording import placed

FAMILIES = (
    *tones.FAMILIES,
    *colours.FAMILIES,
    *strokes.FAMILIES,
    *outlines.FAMILIES,
    *shapes.FAMILIES,
)


@dataclass(frozen=True)
class Descriptor:
    family: Family
    place: Place

    @property
    def key(self) -> str:
        """Its name in rule files and exports, which is a plain identifier."""
        return self.family.key + ("" if self.place == WHOLE else f"_at_{self.place.key}")

    def words(self, above: bool, threshold: float, share: float, finely: bool = False) -> str:
        """The test `value >= threshold`, or `value < threshold`, in plain words.

        `share` is that of the real training images whose value is below the threshold.

        >>> descriptor("brightness_at_corners").words(False, 0.31, 0.1)
        'darker in the four corners than 9 images in 10'
        >>> descriptor("bright_loop_at_upper_half").words(True, 1, 0.7)
        'a closed bright loop, with its middle in the upper half'
        """
        return placed(self.family.wording.words(above, threshold, share, finely), self.place.where)

    def mask(self, height: int, width: int) -> np.ndarray:
        """Its region, in an image of this size."""
        return self.place.mask(height, width)


def descriptors_for(channels: int) -> list[Descriptor]:
    """All that can be measured on images with so many channels."""
    families = [family for family in FAMILIES if channels == 3 or "colour" not in family.needs]
    families += [family for index in range(channels) for family in colours.channel_families(index)]
    return [Descriptor(family, place) for family in families for place in family.places]


def descriptor(key: str, channels: int = 3) -> Descriptor:
    if key not in _by_key(channels):
        raise RuleFileError(
            f"The rules test {key!r}, which is no descriptor of images with {channels} "
            "channel(s). If a later version of rulelens wrote them, upgrade."
        )
    return _by_key(channels)[key]


@cache
def _by_key(channels: int) -> dict[str, Descriptor]:
    return {known.key: known for known in descriptors_for(channels)}
