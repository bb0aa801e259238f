"""Further images of the right kind: real ones, moved a little. The network labels them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulelens.meaning.canvas import Canvas

# An image is shifted by up to this share of its side, and by one pixel at least.
MOST_SHIFT = 1 / 24
# Mirroring makes another thing of a digit, but not of a lesion. The network tells which it is.
LEAST_KEPT_CLASS = 0.8

Turn = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Mover:
    canvas: Canvas
    turns: tuple[Turn, ...]

    @staticmethod
    def suiting(
        canvas: Canvas, images: np.ndarray, classify: Callable[[np.ndarray], np.ndarray]
    ) -> "Mover":
        """With those mirrorings under which the trial images mostly keep their class."""
        turns: list[Turn] = [lambda p: p[:, :, ::-1], lambda p: p[:, ::-1]]
        if canvas.height == canvas.width:
            turns.append(lambda p: p.swapaxes(1, 2))
        classes, kept = classify(images), []
        for turn in turns:
            turned = np.array(images, order="C")
            canvas.pictures(turned)[:] = turn(canvas.pictures(images))
            if (classify(turned) == classes).mean() >= LEAST_KEPT_CLASS:
                kept.append(turn)
        return Mover(canvas, tuple(kept))

    def moved(self, images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        canvas, copies = self.canvas, np.array(images, order="C")
        pictures = canvas.pictures(copies)
        for turn in self.turns:
            chosen = rng.random(len(images)) < 0.5
            pictures[chosen] = turn(pictures[chosen])
        # Each image gets its own shift, with the edge repeated where it leaves a gap.
        rows, columns = (
            np.clip(
                np.arange(side) + rng.integers(-reach, reach + 1, (len(images), 1)), 0, side - 1
            )
            for side in (canvas.height, canvas.width)
            for reach in [max(1, round(MOST_SHIFT * side))]
        )
        each = np.arange(len(images))[:, None, None]
        pictures[:] = pictures[each, rows[:, :, None], columns[:, None, :]]
        return copies
