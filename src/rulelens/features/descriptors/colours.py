"""Colours, for three channels in the order red, green, blue; and the levels of any channel."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from rulelens.features.descriptors.family import Family, at_least, mean_of, peak_of
from rulelens.features.descriptors.planes import Planes
from rulelens.features.descriptors.regions import LARGE
from rulelens.features.descriptors.wording import Degree, Thing

# For each hue: how an image with more of it is called, and the channels that it has.
HUES = {
    "red": ("redder", (0,)),
    "yellow": ("yellower", (0, 1)),
    "green": ("greener", (1,)),
    "blue": ("bluer", (2,)),
}
# From this lead over the other channels, a spot has a hue and not a tinge of it.
VIVID = 0.45
# For each name: its hues in degrees, its saturations and its values.
NAMES = {
    "pink": ((310, 370), (0.12, 0.5), (0.65, 1)),
    "orange": ((18, 42), (0.55, 1), (0.75, 1)),
    "brown": ((8, 45), (0.35, 1), (0.18, 0.62)),
    "beige": ((15, 50), (0.12, 0.45), (0.62, 1)),
    "purple": ((262, 310), (0.15, 1), (0.25, 1)),
    "white": ((0, 360), (0, 0.1), (0.85, 1)),
    "black": ((0, 360), (0, 1), (0, 0.18)),
}


def _lead(planes: Planes, own: tuple[int, ...]) -> np.ndarray:
    """How far the weakest of some channels lies above the strongest of the others."""
    others = [plane for index, plane in enumerate(planes.channels) if index not in own]
    weakest = np.minimum(planes.channels[own[0]], planes.channels[own[-1]])
    return (weakest - np.maximum(others[0], others[-1])).clip(0)


def _chroma(planes: Planes) -> np.ndarray:
    return np.maximum.reduce(planes.channels) - np.minimum.reduce(planes.channels)


def _hue_saturation_value(planes: Planes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    red, green, blue = planes.channels
    value, chroma = np.maximum.reduce(planes.channels).clip(1e-6, 1), planes.once(_chroma)
    some = chroma.clip(1e-6)
    sixths = np.select(
        [(red >= green) & (red >= blue), green >= blue],
        [(green - blue) / some, 2 + (blue - red) / some],
        4 + (red - green) / some,
    )
    return 60 * sixths, (chroma / value).clip(0, 1), value


def _named(planes: Planes, name: str) -> np.ndarray:
    hue, saturation, value = planes.once(_hue_saturation_value)
    (first, last), (palest, purest), (darkest, lightest) = NAMES[name]
    found = (hue - first) % 360 <= last - first
    found &= (saturation >= palest) & (saturation <= purest)
    return found & (value >= darkest) & (value <= lightest)


def _channel(planes: Planes, channel: int) -> np.ndarray:
    return planes.channels[channel]


@cache
def channel_families(channel: int) -> tuple[Family, ...]:
    """For images whose channels are not colours. They are counted from 0."""
    key, name = f"channel_{channel}", f"channel {channel}"
    level = Degree("brighter{at}", "darker{at}", f"{name} is")
    peak = Degree("brighter", "darker", f"the brightest spot of {name}{{at}} is")
    return (
        Family(f"{key}_brightness", mean_of(_channel, channel), LARGE, level, "channels"),
        Family(f"{key}_brightest_spot", peak_of(_channel, channel), LARGE, peak, "channels"),
    )


def _families() -> Iterator[Family]:
    wording = Degree("more strongly coloured{at}", "greyer{at}")
    yield Family("colourfulness", mean_of(_chroma), LARGE, wording, "colour")
    for hue, (more, own) in HUES.items():
        wording = Degree(f"{more}{{at}}", f"less {hue}{{at}}")
        yield Family(f"{hue}ness", mean_of(_lead, own), LARGE, wording, "colour")
        spot = Thing(f"vivid {hue} spot{{at}}", VIVID, "more vivid", "less vivid")
        yield Family(
            f"{hue}_spot", at_least(VIVID, peak_of(_lead, own)), LARGE, spot, "true colour"
        )
    for name in NAMES:
        wording = Degree(f"more {name}{{at}}", f"less {name}{{at}}", "there is")
        yield Family(f"{name}_share", mean_of(_named, name), LARGE, wording, "true colour")


FAMILIES = tuple(_families())
