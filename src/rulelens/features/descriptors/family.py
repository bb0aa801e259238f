"""One measurement, which can be taken in several places."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.features.descriptors.planes import Planes, means, peaks, sums
from rulelens.features.descriptors.regions import Place
from rulelens.features.descriptors.wording import Wording

Measure = Callable[[Planes, Sequence[Place]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Family:
    """Rule files name it by its key, so what a key measures must never change: add another."""

    key: str
    measure: Measure
    """Gives (place, image)."""
    places: tuple[Place, ...]
    wording: Wording
    """With {at} where the place is named."""
    needs: str = ""
    """The trait that a set of images must have for a person to judge this in them."""


def mean_of(make: Callable[..., np.ndarray], *arguments: Any) -> Measure:
    return lambda planes, places: means(planes.once(make, *arguments), places)


def sum_of(make: Callable[..., np.ndarray], *arguments: Any) -> Measure:
    return lambda planes, places: sums(planes.once(make, *arguments), places)


def peak_of(make: Callable[..., np.ndarray], *arguments: Any) -> Measure:
    return lambda planes, places: peaks(planes.once(make, *arguments), places)


def at_least(least: float, measure: Measure) -> Measure:
    """What is too faint or too small to see counts as absent."""

    def visible(planes: Planes, places: Sequence[Place]) -> np.ndarray:
        values = measure(planes, places)
        return values * (values >= least)

    return visible
