"""Further images of the right kind: real ones, moved or blended."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.search.kernels import kernel
from rulelens.search.synthetic import blended

# At full strength, the spread of an image's turn in radians; and of its stretch, shear and shift,
# as shares of half its side.
TURN, STRETCH = 0.11, 0.06
# A smaller image is shifted as if it had this side, or it would seldom move by a whole pixel.
LEAST_SIDE = 28
STRENGTHS = (1.0, 0.5, 0.25)
# Mirroring makes another thing of a digit, but not of a lesion. The network tells which it is.
LEAST_KEPT_CLASS = 0.8
# So many copies of an image are moved. Further ones would be much alike, so those are blended with
# another image instead, although a blend is less like a real image.
MOVED_COPIES = 16

MIRRORS = {
    "across": lambda pictures: pictures[:, :, ::-1],
    "down": lambda pictures: pictures[:, ::-1],
    "diagonal": lambda pictures: pictures.swapaxes(1, 2),
}


@dataclass(frozen=True)
class Mover:
    geometry: Geometry
    mirrors: tuple[str, ...] = ()
    strength: float = 0
    any_angle: bool = False
    whole: bool = False
    """Whether the values are whole numbers, which a network may insist on."""
    blended_share: float = 0
    mean: np.ndarray | None = None
    """The mean picture, without which none are blended."""

    @staticmethod
    def suiting(
        geometry: Geometry,
        images: np.ndarray,
        classify: Callable[[np.ndarray], np.ndarray],
        copies: float,
    ) -> "Mover":
        """For so many copies of each, with the changes under which most images keep their class."""
        mean = geometry.pictures(images).mean(0, dtype=np.float32)
        still = Mover(geometry, mean=mean, whole=bool((images == np.round(images)).all()))
        classes = classify(images)

        def harmless(changed: np.ndarray) -> bool:
            return bool((classify(changed) == classes).mean() >= LEAST_KEPT_CLASS)

        def moved(strength: float) -> np.ndarray:
            return replace(still, strength=strength).moved(images, np.random.default_rng(0))

        def mirrored(name: str) -> np.ndarray:
            return still._like(images, MIRRORS[name](geometry.pictures(images)))

        names = list(MIRRORS)[: 2 + (geometry.height == geometry.width)]
        mirrors = tuple(name for name in names if harmless(mirrored(name)))
        strength = next((strength for strength in STRENGTHS if harmless(moved(strength))), 0)
        share = max(0, 1 - MOVED_COPIES / copies) if strength else 1
        return replace(still, mirrors=mirrors, strength=strength, blended_share=share)

    def moved(self, images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        pictures = np.array(self.geometry.pictures(images), np.float32, order="C")
        for name in self.mirrors:
            chosen = rng.random(len(images)) < 0.5
            pictures[chosen] = MIRRORS[name](pictures[chosen])
        mixed = np.flatnonzero(rng.random(len(images)) < self.blended_share)
        moves = self._moves(len(images), rng)
        moves[mixed] = np.eye(2, 3)
        copies = np.empty_like(pictures)
        warp(pictures, moves, copies)
        if self.mean is None:
            return self._like(images, copies)
        others = pictures[rng.integers(len(images), size=len(mixed))]
        by_channel = pictures.reshape(-1, self.geometry.channels).T
        low, high = np.array([(own.min(), own.max()) for own in by_channel]).T
        copies[mixed] = blended(copies[mixed], others, self.mean, rng).clip(low, high)
        return self._like(images, copies)

    def _moves(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Maps from (row, column, 1), counted from the middle, to the place that is read."""
        moves = rng.normal(0, STRETCH, (count, 2, 3))
        moves[:, :, 2] *= np.maximum([self.geometry.height, self.geometry.width], LEAST_SIDE) / 2
        moves[:, 0, 1] += (turn := rng.normal(0, TURN, count))
        moves[:, 1, 0] = -turn
        # Most copies move less than they might, and so stay closer to real images.
        moves = np.eye(2, 3) + moves * self.strength * rng.random((count, 1, 1))
        if self.any_angle:
            cos, sin = np.cos(angle := rng.uniform(-np.pi, np.pi, count)), np.sin(angle)
            moves = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) @ moves
        return moves

    def _like(self, images: np.ndarray, pictures: np.ndarray) -> np.ndarray:
        batch = np.empty(images.shape, images.dtype)
        self.geometry.pictures(batch)[:] = np.rint(pictures) if self.whole else pictures
        return batch


@kernel
def warp(pictures: np.ndarray, moves: np.ndarray, out: np.ndarray) -> None:
    """Copy each pixel from the one nearest to where its picture's move says, within the edges.

    Interpolating would blur the copies, and rules fitted to those held less well on real images.
    """
    count, height, width, channels = pictures.shape
    for n in range(count):
        picture, move = pictures[n], moves[n]
        for i in range(height):
            for j in range(width):
                y, x = i - (height - 1) / 2, j - (width - 1) / 2
                row = move[0, 0] * y + move[0, 1] * x + move[0, 2] + height / 2
                column = move[1, 0] * y + move[1, 1] * x + move[1, 2] + width / 2
                row, column = min(max(row, 0), height - 1), min(max(column, 0), width - 1)
                for c in range(channels):
                    out[n, i, j, c] = picture[np.uint64(row), np.uint64(column), c]
