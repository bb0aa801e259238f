"""Concepts as directions among the vectors that a layer has for each patch or token."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from rulelens.rules.concept import Learned

Pooling = Literal["peak", "mean", "mean square"]
# K-means has all but settled by then, and finds concepts no better afterwards.
ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Positions:
    """A layer's vectors, as (sample, position, width)."""

    vectors: np.ndarray
    mask: np.ndarray
    """For each sample and position, whether it counts. Padding does not."""

    @staticmethod
    def joined(parts: Sequence["Positions"]) -> "Positions":
        """Shorter parts are padded at their end."""
        count, longest = sum(map(len, parts)), max(part.mask.shape[1] for part in parts)
        vectors = np.zeros((count, longest, parts[0].vectors.shape[2]), np.float32)
        mask, start = np.zeros((count, longest), bool), 0
        for part in parts:
            at = slice(start, start := start + len(part)), slice(part.mask.shape[1])
            vectors[at], mask[at] = part.vectors, part.mask
        return Positions(vectors, mask)

    def __len__(self) -> int:
        return len(self.mask)

    def __getitem__(self, rows: np.ndarray | slice) -> "Positions":
        return Positions(self.vectors[rows], self.mask[rows])

    def drawn(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """The vectors of at most so many positions, as a matrix."""
        counted = np.argwhere(self.mask)
        return self.vectors[*rng.permutation(counted)[:most].T]


@dataclass(frozen=True)
class Direction:
    """One concept. A position matches it by the cosine between its centred vector and this."""

    vector: str
    """As `packed` gives it."""
    pooling: Pooling = "peak"
    floor: float = -1.0
    """A weaker match counts as this one, which is also the value where no position counts."""
    scale: float | None = None
    """Given one, a sample's value is how far its matches exceed the floor, in these units."""
    learned: Learned | None = None
    """For one of the user's own concepts."""
    clear: float | None = None
    """From this match on, a position is shown as having the concept."""


@dataclass(frozen=True)
class Dictionary:
    """Each concept is measured without the others, so any may be left out or added."""

    centre: str
    directions: tuple[Direction, ...] = ()

    def __post_init__(self) -> None:
        if not np.isfinite(self.matrix).all() or not np.isfinite(self._centre).all():
            raise ValueError("a concept holds NaN or infinity")
        if any(own.scale is not None and own.scale <= 0 for own in self.directions):
            raise ValueError("a concept's scale is not positive")

    @staticmethod
    def clustered(vectors: np.ndarray, count: int, rng: np.random.Generator) -> "Dictionary":
        """At most so many concepts, by spherical k-means on the centred rows of a matrix."""
        from sklearn.cluster import kmeans_plusplus

        empty = Dictionary(packed(vectors.mean(0)))
        units, count = empty.units(vectors), min(count, len(vectors))
        few = units[rng.permutation(len(units))[: 20 * count]]
        centres = kmeans_plusplus(few, count, random_state=int(rng.integers(2**31)))[0]
        for _ in range(ROUNDS):
            centres = _means(units, (units @ centres.T).argmax(1))
        return empty.extended(Direction(packed(own)) for own in centres if own.any())

    def __len__(self) -> int:
        return len(self.directions)

    @cached_property
    def matrix(self) -> np.ndarray:
        """As (concept, width)."""
        rows = [unpacked(own.vector) for own in self.directions]
        return np.array(rows, np.float32).reshape(len(self), len(self._centre))

    def units(self, vectors: np.ndarray) -> np.ndarray:
        """Centred, and of length 1."""
        return normalised(vectors - self._centre)

    def matches(self, vectors: np.ndarray) -> np.ndarray:
        """The last axis becomes one cosine for each concept."""
        flat = self.units(vectors).reshape(-1, vectors.shape[-1])
        return (flat @ self.matrix.T).reshape(*vectors.shape[:-1], len(self))

    def values(self, positions: Positions) -> np.ndarray:
        """As (sample, concept)."""
        return self.pooled(self.matches(positions.vectors), positions.mask)

    def pooled(self, matches: np.ndarray, mask: np.ndarray) -> np.ndarray:
        floors = np.array([own.floor for own in self.directions], np.float32)
        above = (matches - floors).clip(0) * mask[..., None]
        squared = np.array([own.pooling == "mean square" for own in self.directions], bool)
        above = np.where(squared, above * above, above)
        means = above.sum(1) / mask.sum(1, keepdims=True, dtype=np.float32).clip(1)
        above = np.where([own.pooling == "peak" for own in self.directions], above.max(1), means)
        scales = np.array([own.scale or np.nan for own in self.directions], np.float32)
        return np.where(np.isnan(scales), above + floors, above / scales)

    def extended(self, directions: Iterable[Direction]) -> "Dictionary":
        return replace(self, directions=(*self.directions, *directions))

    def only(self, columns: Iterable[int]) -> "Dictionary":
        return replace(self, directions=tuple(self.directions[at] for at in columns))

    def merged(self, alike: np.ndarray) -> "Dictionary":
        """With one concept for each group of near-duplicates. `alike` numbers the groups."""
        firsts, means = np.unique(alike, return_index=True)[1], _means(self.matrix, alike)
        joined = (
            replace(self.directions[at], vector=packed(mean))
            for at, mean in zip(firsts, means, strict=True)
        )
        return replace(self, directions=tuple(joined))

    @cached_property
    def _centre(self) -> np.ndarray:
        return unpacked(self.centre)


def near_duplicates(likeness: np.ndarray, least: float) -> np.ndarray:
    """A group for each concept, such that all in a group are at least so alike.

    >>> near_duplicates(np.array([[1, 0.2, 0.9], [0.2, 1, 0.1], [0.9, 0.1, 1]]), 0.8).tolist()
    [1, 2, 1]
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(likeness) < 2:
        return np.ones(len(likeness), int)
    distances = (1 - likeness[np.triu_indices(len(likeness), 1)]).clip(0)
    return fcluster(linkage(distances, "complete"), 1 - least, "distance")


def packed(vector: np.ndarray) -> str:
    """Single precision in base 64, which a rule file gives back exactly.

    >>> unpacked(packed(np.array([1.5, -2]))).tolist()
    [1.5, -2.0]
    """
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def unpacked(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text, validate=True), "<f4")


def normalised(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return vectors / lengths[..., None].clip(1e-20)


def _means(units: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean direction of each group that has members."""
    members = np.unique(groups)[:, None] == groups
    return normalised(members.astype(units.dtype) @ units)
