"""Small stand-ins for the papers' data. They exercise the code, and their figures mean nothing."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom
from sklearn.datasets import load_digits, load_wine

from experiments.datasets import Reviews, Split

DIGITS, REVIEWS, WORDS, REVIEW_LENGTH, VECTOR_SIZE = 300, 200, 30, 6, 8


@dataclass(frozen=True)
class ToyData:
    work: Path

    @cached_property
    def thyroid(self) -> Split:
        return _split(*load_wine(return_X_y=True))

    @cached_property
    def mnist(self) -> Split:
        images, digits = self._digits(10)
        return _split(zoom(images, (1, 2, 2), order=1)[:, None], digits)

    @cached_property
    def skin(self) -> Split:
        images, digits = self._digits(2)
        return _split(zoom(images, (1, 2, 2), order=1)[:, None], digits)

    @cached_property
    def skin_vgg(self) -> Split:
        images, digits = self._digits(2)
        return _split(images.reshape(len(images), -1), digits)

    @cached_property
    def reviews(self) -> Reviews:
        """A review is positive if the first numbers of its words' vectors add up to above 0."""
        rng = np.random.default_rng(0)
        vectors = rng.normal(size=(WORDS, VECTOR_SIZE))
        file = self.work / "vectors.txt"
        lines = [f"w{at} " + " ".join(map(str, vector)) for at, vector in enumerate(vectors)]
        file.write_text("\n".join(lines), "utf-8")
        rows = [rng.integers(WORDS, size=REVIEW_LENGTH - at % 3) for at in range(REVIEWS)]
        labels = np.array([vectors[row, 0].sum() > 0 for row in rows], int)
        return Reviews.of([" ".join(f"w{at}" for at in row) for row in rows], labels, file)

    def _digits(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        digits = load_digits(n_class=classes)
        return digits.images[:DIGITS] / 16, digits.target[:DIGITS]


def _split(x: np.ndarray, y: np.ndarray) -> Split:
    x, tested = x.astype(np.float32), np.arange(len(x)) % 4 == 0
    return Split(x[~tested], y[~tested], x[tested], y[tested])
