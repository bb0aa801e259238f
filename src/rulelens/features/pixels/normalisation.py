"""Taking out of an image what its model cannot see, so that no rule can test it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Scope = Literal["", "image", "channel"]
"""What a mean or a spread is taken over, if anything."""
Mixes = tuple[tuple[float, ...], ...]

AXES = {"image": (1, 2, 3), "channel": (1, 2)}
COLOURS = {3: ("red", "green", "blue"), 4: ("red", "green", "blue", "alpha")}
LUMINANCE = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Normalisation:
    """Channels are mixed, the mean is subtracted, and the rest is divided by its size."""

    mixes: Mixes = ()
    """For each channel that is left, the weights of the image's own."""
    centred: Scope = ""
    scaled: Scope = ""

    def of(self, pictures: np.ndarray) -> np.ndarray:
        """Takes and gives (image, row, column, channel)."""
        values = self._centred(pictures)
        return values / self._size(values) if self.scaled else values

    def steps(self, pictures: np.ndarray) -> np.ndarray:
        """For each image and each channel that is left, the colour that raises it by about 1."""
        ways = np.linalg.pinv(self.mixes).T if self.mixes else np.eye(pictures.shape[3])
        sizes = self._size(self._centred(pictures)) if self.scaled else np.ones(len(pictures))
        return ways * sizes.reshape(len(pictures), -1, 1)

    def colour(self, channel: int, count: int) -> str:
        """What a channel that is left is called, in an image of `count` channels.

        >>> [Normalisation((mix,)).colour(0, 3) for mix in [(0.333, 0.333, 0.333), (-0.5, 0, 1)]]
        ['brightness', '(blue - 0.5 red)']
        """
        names = COLOURS.get(count) or [f"channel {at}" for at in range(count)]
        if not self.mixes:
            return names[channel]
        mix = self.mixes[channel]
        if len(set(mix)) == 1 or mix == LUMINANCE:
            return "luminance" if mix == LUMINANCE else "brightness"
        terms = [
            f"{'-' if weight < 0 else '+'} {f'{abs(weight):g} ' * (abs(weight) != 1)}{name}"
            for weight, name in sorted(zip(mix, names, strict=True), key=lambda term: term[0] < 0)
            if weight
        ]
        text = " ".join(terms).removeprefix("+ ")
        return text if text in names else f"({text})"

    def worded(self, name: str) -> str:
        if self.centred and self.scaled == self.centred:
            return f"{name}, standardised within the {self.scaled}"
        name += f", less the {self.centred}'s mean" * bool(self.centred)
        return name + f", over the {self.scaled}'s root mean square" * bool(self.scaled)

    def _centred(self, pictures: np.ndarray) -> np.ndarray:
        values = pictures.astype(np.float64)
        if self.mixes:
            values = values @ np.array(self.mixes).T
        return values - values.mean(AXES[self.centred], keepdims=True) if self.centred else values

    def _size(self, values: np.ndarray) -> np.ndarray:
        sizes = np.sqrt(np.square(values).mean(AXES[self.scaled], keepdims=True))
        # What rounding leaves of a plain image is no contrast.
        return np.where(sizes > 1e-12, sizes, 1)
