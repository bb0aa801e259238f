"""Asking the network which blocks, or normalised pixels, of an image matter to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rulelens.features.pixels.invariances import Watched
from rulelens.features.pixels.responses import MOST_IMAGES, Nudger, pixel_responses
from rulelens.models.network import Network
from rulelens.models.probe import LOWEST_SCORE

if TYPE_CHECKING:
    from rulelens.features.pixels.space import Pixels

IMAGES_AT_ONCE = 32


@dataclass(frozen=True)
class BlockProbe:
    """The search's oracle for features that cannot be turned back into an image."""

    network: Network
    pixels: "Pixels"
    features: np.ndarray
    images: Callable[[np.ndarray], np.ndarray]
    """The images of some rows."""
    cheap: bool = False

    def responsive(self) -> np.ndarray:
        def margins(images: np.ndarray) -> np.ndarray:
            scores = self.network.forward(images)[1].clip(LOWEST_SCORE)
            return scores - scores.mean(1, keepdims=True)

        rows = np.unique(np.linspace(0, len(self.features) - 1, MOST_IMAGES).astype(int))
        model = Watched(self.network, self.pixels.geometry, self.images(rows))
        # A model that gives only classes shows a response only on the border between two.
        images = model.images if model.graded else model.as_images(model.pictures)
        nudger = Nudger(self.pixels.geometry, images, margins)
        varying = np.ptp(self.features, axis=0) > 0
        return pixel_responses(nudger, self.pixels, varying).any(1) & varying

    def effective(self, columns: np.ndarray, edges: list[np.ndarray]) -> list[np.ndarray]:
        """Trying each stair would take a pass of the whole network, so all of them count."""
        return [np.ones(len(steps), bool) for steps in edges]

    def classify(self, features: np.ndarray, share: float = 1) -> np.ndarray:
        return np.full(len(features), -1)

    def moved(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The scores of the given samples, each with one block shifted to a new mean."""
        shifts, scores = values - self.features[rows, columns], []
        for start in range(0, len(rows), IMAGES_AT_ONCE):
            part = slice(start, start + IMAGES_AT_ONCE)
            images = np.array(self.images(rows[part]), np.float32, order="C")
            self.pixels.shift(images, columns[part], shifts[part])
            scores.append(self.network.forward(images)[1])
        return np.concatenate(scores)
