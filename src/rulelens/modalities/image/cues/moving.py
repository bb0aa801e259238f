"""Marks that move: small patches that recur in the images of one class, wherever they lie.

Patches are whitened, which mutes the ground under a mark, and compared by their angle. Those that
part the classes best are the templates. The images are then aligned on one to see the whole mark.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rulelens.data.images.geometry import Geometry
from rulelens.modalities.edits import Candidate, Edit
from rulelens.modalities.image.cues.contrast import LEAST_TELLING, contrast, split
from rulelens.modalities.image.cues.fixed import RegionEdit
from rulelens.modalities.image.cues.looks import hue_of
from rulelens.modalities.image.cues.patches import (
    LARGEST_SHARE,
    RovingPatch,
    cell_side,
    in_pixels,
    widened,
)
from rulelens.runtime.privacy import is_shared

# A patch reaches so many cells from its middle. Cells double in size while so many fit a side.
REACH, FEWEST_CELLS = 2, 12
MOST_AXES, WHITENING_PATCHES = 48, 8192
# Weak axes hold mostly noise, so this share of the mean variance is added to each.
DAMPING = 0.1
# So many images are searched. Each offers its most unusual patches, and a few as templates.
SEARCHED, UNUSUAL, TEMPLATES = 256, 192, 4
FOLLOWED, REFINEMENTS, MOST_MARKS = 12, 2, 4
# Aligned images must agree so well on some cell. The mark is those that they agree on half as well.
LEAST_AGREEMENT, NEARLY = 0.3, 0.5
# Larger cells blur a mark's outline, so they must part the classes better by this much.
COARSENESS = 0.05
# A mark is there or not, so few images match near its threshold. Near is this share of the way
# between both sides; few is this share of the smaller side, which a bell curve would exceed.
NEAR_THRESHOLD, FEW_NEAR = 0.2, 0.4
VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Whitener:
    """Gives each place of a picture a vector, whose length nears 1 where the patch is unusual."""

    cell: int
    mean: np.ndarray
    axes: np.ndarray

    @staticmethod
    def of(cells: np.ndarray, cell: int) -> "Whitener":
        windows, rng = _windows(cells, REACH), np.random.default_rng(0)
        at = (rng.integers(size, size=WHITENING_PATCHES) for size in windows.shape[:3])
        patches = windows[*at].reshape(WHITENING_PATCHES, -1)
        _, spreads, axes = np.linalg.svd(patches - patches.mean(0), full_matrices=False)
        variances = spreads**2 / len(patches)
        damped = (variances + DAMPING * variances.mean())[:MOST_AXES] + np.finfo(np.float32).tiny
        return Whitener(cell, patches.mean(0), axes[:MOST_AXES].T / np.sqrt(damped * len(damped)))

    def vectors(self, cells: np.ndarray) -> Iterator[np.ndarray]:
        """As (picture, place, axis), for a few pictures at a time."""
        places = math.prod(cells.shape[1:3])
        step = max(VALUES_AT_ONCE // (places * len(self.mean)), 1)
        for start in range(0, len(cells), step):
            patches = _windows(cells[start : start + step], REACH).reshape(-1, len(self.mean))
            white = patches @ self.axes - self.mean @ self.axes
            white /= np.sqrt(1 + np.einsum("ij,ij->i", white, white))[:, None]
            yield white.reshape(-1, places, white.shape[1])

    def matches(self, cells: np.ndarray, template: np.ndarray) -> np.ndarray:
        return np.concatenate([part @ template for part in self.vectors(cells)])


@dataclass(frozen=True, eq=False)
class MovingMark(RovingPatch):
    whitener: Whitener
    template: np.ndarray
    threshold: float
    outline: np.ndarray
    """Its cells, as steps from the place of a match."""
    tone: str
    solid: bool
    sightings: np.ndarray = field(repr=False)
    """Its middle in each image that it was sought in, in pixels; NaN where it is not."""
    margin: int = 0

    kind = "moving mark"

    @property
    def opaque(self) -> bool:
        return self.solid

    @property
    def size(self) -> np.ndarray:
        return (np.ptp(self.outline, axis=0) + 1) * self.whitener.cell

    @property
    def text(self) -> str:
        seen = self.sightings[~np.isnan(self.sightings[:, 0])]
        low, middle, high = np.quantile(seen, (0.1, 0.5, 0.9), axis=0)
        # One that keeps to a part of the image may well belong to the subject.
        roams = (2 * (high - low) > (self.geometry.height, self.geometry.width)).any()
        place = "that moves about" if roams else f"somewhere {self.geometry.place(*middle)}"
        return "{} {} (some {} x {} pixels)".format(self.tone, place, *self.size)

    def has(self, images: np.ndarray) -> np.ndarray:
        return self._matches(images)[1].max(1) >= self.threshold

    def where(self, images: np.ndarray) -> np.ndarray:
        from scipy.ndimage import binary_dilation

        (cells, matches), cell = self._matches(images), self.whitener.cell
        # An image may have it several times.
        found = matches >= np.minimum(matches.max(1, keepdims=True), self.threshold)
        found, matches = (part.reshape(cells.shape[:3]) for part in (found, matches))
        reach = abs(self.outline).max()
        shape = np.zeros((1, 2 * reach + 1, 2 * reach + 1), bool)
        shape[0, *(self.outline + reach).T] = True
        covered = binary_dilation(found & (matches == widened(matches)), shape)
        # A mark does not keep to the cells' borders.
        return widened(in_pixels(covered, cell, self.geometry, 1), cell // 2 + self.margin)

    def overlaps(self, other: Edit) -> bool:
        if isinstance(other, MovingMark) and other.sightings.shape == self.sightings.shape:
            near = (abs(self.sightings - other.sightings) <= (self.size + other.size) / 2).all(1)
            seen = min(np.isfinite(mark.sightings[:, 0]).sum() for mark in (self, other))
            return bool(2 * near.sum() >= seen)
        if isinstance(other, RegionEdit):  # One of the few places that it moves between.
            seen = self.sightings[~np.isnan(self.sightings[:, 0])].astype(int)
            return bool(widened(other.mask)[*seen.T].mean() >= LARGEST_SHARE)
        return False

    def same(self, other: Edit) -> bool:
        return isinstance(other, MovingMark) and self.overlaps(other)

    def with_margin(self) -> Self:
        return replace(self, margin=self.whitener.cell)

    def _matches(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = _cells(self.geometry.pictures(images), self.whitener.cell)
        return cells, self.whitener.matches(cells, self.template)


def moving_candidates(
    geometry: Geometry, images: np.ndarray, classes: np.ndarray
) -> list[Candidate]:
    pictures, found = geometry.pictures(images), []
    cell, side, handicap = cell_side(geometry), min(geometry.height, geometry.width), 0.0
    while side // cell >= (FEWEST_CELLS if handicap else 2 * REACH + 1):
        cells = _cells(pictures, cell)
        for telling, label, mark, vague in _marks(
            geometry, cells, Whitener.of(cells, cell), classes
        ):
            found.append((telling - handicap, label, mark, vague))
        cell, handicap = 2 * cell, handicap + COARSENESS
    kept: list[Candidate] = []
    for _, label, mark, vague in sorted(found, key=lambda entry: -entry[0]):
        if len(kept) == MOST_MARKS or any(mark.overlaps(other.edit) for other in kept):
            continue
        having = ~np.isnan(mark.sightings[:, 0])
        if mark.where(images[np.flatnonzero(having)[:FOLLOWED]]).mean() <= LARGEST_SHARE:
            kept.append(Candidate(mark, label, having, vague=vague))
    return kept


def _marks(
    geometry: Geometry, cells: np.ndarray, whitener: Whitener, classes: np.ndarray
) -> Iterator[tuple[float, int, MovingMark, bool]]:
    """The marks at one size of cell, each with how telling it is, its class, and if vague."""
    labels, templates = _templates(cells, whitener, classes)
    tops = [
        (matches.max(1), matches.argmax(1))
        for matches in (part @ templates.T for part in whitener.vectors(cells))
    ]
    best, places = (np.concatenate(parts).T for parts in zip(*tops, strict=True))
    tellings, thresholds = split(best, classes == labels[:, None])
    for at in np.flatnonzero(tellings >= LEAST_TELLING):
        having = best[at] >= thresholds[at]
        rows = np.flatnonzero(having & (classes == labels[at]))[: SEARCHED // 2]
        spots = np.column_stack(np.divmod(places[at], cells.shape[2]))
        if is_shared(len(rows)) and (seen := _aligned(cells[rows], spots[rows], geometry.channels)):
            middles = (spots + seen[0].mean(0) + 0.5) * whitener.cell - 0.5
            middles = middles.clip(0, (geometry.height - 1, geometry.width - 1))
            sightings = np.where(having[:, None], middles, np.nan)
            mark = MovingMark(geometry, whitener, templates[at], thresholds[at], *seen, sightings)
            yield tellings[at], int(labels[at]), mark, _is_vague(best[at], thresholds[at])


def _is_vague(matches: np.ndarray, threshold: float) -> bool:
    having = matches >= threshold
    gap = np.median(matches[having]) - np.median(matches[~having])
    near = abs(matches - threshold) < NEAR_THRESHOLD * gap
    return bool(near.sum() > FEW_NEAR * min(having.sum(), (~having).sum()))


def _templates(
    cells: np.ndarray, whitener: Whitener, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Classes, and for each a vector that its images match better than others do."""
    rng = np.random.default_rng(0)
    # A rare class gets as many of the searched images as a common one.
    rows = np.argsort(rng.random(len(classes)) * np.bincount(classes)[classes])[:SEARCHED]
    unusual = np.concatenate([_most_unusual(part) for part in whitener.vectors(cells[rows])])
    sources = np.arange(len(rows)).repeat(TEMPLATES)
    # Most are among an image's first few, but a faint mark may come far down.
    ranks = (unusual.shape[1] ** rng.random(len(sources))).astype(int) - 1
    templates, labels = unusual[sources, ranks], classes[rows[sources]]
    for _ in range(REFINEMENTS):
        best = np.array([(own @ templates.T).max(0) for own in unusual]).T
        own = classes[rows] == labels[:, None]
        tellings, thresholds = split(best, own)
        # More are kept at first, since the most telling tend to be views of one mark.
        kept = np.argsort(-tellings)[: 4 * FOLLOWED if len(labels) > 4 * FOLLOWED else None]
        having = own[kept] & (best[kept] >= thresholds[kept, None])
        nearest = (unusual @ templates[kept].T).argmax(1)
        # In the mean of its matches, the ground around a mark fades.
        matched = unusual[np.arange(len(rows))[:, None], nearest]
        templates, labels = (
            np.einsum("ti,ita->ta", having.astype(np.float32), matched),
            labels[kept],
        )
        templates /= np.linalg.norm(templates, axis=1, keepdims=True) + np.finfo(np.float32).tiny
    distinct = ~np.triu(templates @ templates.T > 0.9, 1).any(0)
    return labels[distinct][:FOLLOWED], templates[distinct][:FOLLOWED]


def _most_unusual(vectors: np.ndarray) -> np.ndarray:
    order = np.argsort(-np.einsum("ipa,ipa->ip", vectors, vectors), axis=1)[:, :UNUSUAL]
    return vectors[np.arange(len(vectors))[:, None], order]


def _aligned(
    cells: np.ndarray, spots: np.ndarray, channels: int
) -> tuple[np.ndarray, str, bool] | None:
    """What pictures have in common around some spots: its cells, its tone, and whether it is solid.

    Each is held against the same spot of the next. So a tint, or a mark that stays, does not count.
    """
    from scipy.ndimage import label

    reach, rows = max(max(cells.shape[1:3]) // 4, REACH), np.arange(len(cells))
    windows = _windows(cells, reach)
    own, others = windows[rows, *spots.T], windows[np.roll(rows, 1), *spots.T]
    lifted = [crops - np.median(crops, axis=(1, 2), keepdims=True) for crops in (own, others)]
    plain, relative = contrast(own, others)[0], contrast(*lifted)[0]
    agreement, middle = np.maximum(plain, relative).max(2), slice(reach - REACH, reach + REACH + 1)
    if (peak := agreement[middle, middle].max()) < LEAST_AGREEMENT:
        return None
    # The strokes of a stamp or of lettering need not touch.
    parts = label(widened(alike := agreement >= NEARLY * peak))[0]
    whole = alike & np.isin(parts, parts[middle, middle][alike[middle, middle]])
    shades = np.median(lifted[0][:, whole, :channels], axis=0)
    solid = plain[whole, :channels].max(1).mean() >= relative[whole, :channels].max(1).mean()
    return np.argwhere(whole) - reach, _tone(shades), bool(solid)


def _cells(pictures: np.ndarray, cell: int) -> np.ndarray:
    """The mean of each channel in squares, and then their roughness, which a mean would hide."""
    pictures = pictures.astype(np.float32, copy=False)
    if cell == 1:
        return pictures
    height, width = (side - side % cell for side in pictures.shape[1:3])

    def pooled(values: np.ndarray) -> np.ndarray:
        rows = reduce(np.add, (values[:, at:height:cell] for at in range(cell)))
        return reduce(np.add, (rows[:, :, at:width:cell] for at in range(cell))) / cell**2

    grey = pictures.mean(3, np.float32, keepdims=True)
    roughness = np.sqrt((pooled(grey**2) - pooled(grey) ** 2).clip(0))
    return np.concatenate([pooled(pictures), roughness], 3)


def _windows(cells: np.ndarray, reach: int) -> np.ndarray:
    """The square around each cell, as (picture, row, column, row, column, channel).

    Beyond its border a picture has the border's usual shade, so a mark there looks as elsewhere.
    """
    count, height, width, channels = cells.shape
    border = np.hstack([cells[:, 0], cells[:, -1], cells[:, :, 0], cells[:, :, -1]])
    padded = np.empty((count, height + 2 * reach, width + 2 * reach, channels), np.float32)
    padded[:] = np.median(border, axis=1)[:, None, None]
    padded[:, reach:-reach, reach:-reach] = cells
    return np.moveaxis(sliding_window_view(padded, (2 * reach + 1,) * 2, axis=(1, 2)), 3, 5)


def _tone(shades: np.ndarray) -> str:
    """In words, a mark whose cells differ so from their ground."""
    mean, size = shades.mean(0), abs(shades).mean()
    if len(mean) == 3 and np.ptp(mean) > size:
        return f"a {hue_of(mean)} mark"
    if abs(mean.mean()) <= size / 2:
        return "a mark"
    return "a bright mark" if mean.mean() > 0 else "a dark mark"
