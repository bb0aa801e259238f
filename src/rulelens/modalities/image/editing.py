"""Small regions in which the images of a rule stand out, and pasting over them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from rulelens.data.images.geometry import Geometry, within
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.modalities.editing import Editor
from rulelens.modalities.edits import Candidate, Edit, Mark
from rulelens.models.network import Network
from rulelens.rules.feature import Region
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import widest_first

# Large images are compared in cells, so many along a side.
MOST_CELLS = 56
MOST_RULES, REGIONS_FOR_A_RULE = 24, 3
# A region is the cells near a peak that tell nearly as much, and any connected ones that tell
# alike, unless those make up too much of the image to be a mark.
NEAR, NEARLY, ALIKE, LARGEST_SHARE = 2, 0.6, 0.9, 0.2
SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
# An image has a mark when this share of the mark's values lie past their thresholds.
LEAST_MATCH = 0.7
MOST_BANDS, LEAST_EFFECT = 11, 0.02

Contrast = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class ImageEditor(Editor):
    geometry: Geometry

    has_columns, noun, examples, most_samples = False, "small region", 2, 4000
    scope = (
        "Tried {tried}, where the images of some rule stand out: each was pasted over in images "
        "that have it, and pasted into others. {listed}, beyond what a sham patch from a like "
        "image does. This cannot see a mark that moves about, a tint, blur or texture of the whole "
        "image, or the shape of a large object."
    )

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        return _candidates(self.geometry, rules, activations)

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        given, height, width = np.asarray(cue), self.geometry.height, self.geometry.width
        mask = np.zeros((height, width), bool)
        if given.shape == mask.shape:
            mask = given.astype(bool)
        elif given.shape == (4,) and given.dtype.kind in "iu":
            top, left, bottom, right = given.tolist()
            inside = 0 <= top <= bottom < height and 0 <= left <= right < width
            mask[top : bottom + 1, left : right + 1] = inside
        if not mask.any():
            raise OptionError(
                f"A region is a mask of {height} x {width}, or (top, left, bottom, right) inside "
                "the image."
            )
        edit = RegionEdit(self.geometry, mask)
        return edit.text, edit

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        if not isinstance(edit, RegionEdit):
            return None
        fits = replace(edit.geometry, channels_last=self.geometry.channels_last) == self.geometry
        return replace(edit, geometry=self.geometry) if fits else None


@dataclass(frozen=True, eq=False)
class RegionEdit(Mark):
    """Pixels are replaced by another image's, shifted to the brightness around them."""

    geometry: Geometry
    mask: np.ndarray
    signs: np.ndarray | None = None
    """For each masked pixel and channel: 1 if the cue is a high value, -1 if a low one, else 0."""
    thresholds: np.ndarray | None = None

    leaves_seam = True

    @property
    def text(self) -> str:
        (rows, columns), signs, tone = np.nonzero(self.mask), self.signs, "the region"
        if signs is not None:
            dark = signs.max() <= 0
            tone = "a bright spot" if signs.min() >= 0 else "a dark spot" if dark else "a mark"
        box = f"rows {rows.min()}-{rows.max()}, columns {columns.min()}-{columns.max()}"
        return f"{tone} {self.geometry.place(float(rows.mean()), float(columns.mean()))} ({box})"

    def place(self, sample: np.ndarray) -> Region:
        pixels = np.argwhere(self.mask)
        return Region(*pixels.min(0).tolist(), *(pixels.max(0) + 1).tolist())

    def has(self, images: np.ndarray) -> np.ndarray:
        """All do, where the region was only named and nobody has said what in it is the cue."""
        if self.signs is None or self.thresholds is None:
            return np.ones(len(images), bool)
        past = self.signs * (self.geometry.pictures(images)[:, self.mask] - self.thresholds) >= 0
        return past[:, self.signs != 0].mean(1) >= LEAST_MATCH

    def put(self, images: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        changed = np.array(images, order="C")
        pictures, sources = self.geometry.pictures(changed), self.geometry.pictures(donors)
        patch = sources[:, self.mask].astype(np.float32)
        # Pasted as it is, a patch from a darker image would itself be a mark.
        if (ring := self._ring).any():
            gap = np.median(pictures[:, ring], axis=1) - np.median(sources[:, ring], axis=1)
            patch += gap[:, None]
        ends = min(images.min(), donors.min()), max(images.max(), donors.max())
        pictures[:, self.mask] = patch.clip(*ends)
        return changed

    take = put

    def overlaps(self, other: Edit) -> bool:
        if not isinstance(other, RegionEdit) or other.mask.shape != self.mask.shape:
            return False
        return bool(3 * (self.mask & other.mask).sum() >= min(self.mask.sum(), other.mask.sum()))

    same = overlaps

    def with_margin(self) -> Self:
        """A pixel more on each side, since any of a mark that is left would go on predicting."""
        return self._remasked(_widened(self.mask))

    def trimmed(self, network: Network, before: np.ndarray, after: np.ndarray) -> Self:
        """What the network ignores may lie beside what it reads, and go with the class too."""
        usual, kept = network.forward(before)[1], self.mask.copy()

        def effect(band: np.ndarray) -> float:
            images = np.array(before, order="C")
            self.geometry.pictures(images)[:, band] = self.geometry.pictures(after)[:, band]
            return np.ptp(network.forward(images)[1] - usual, axis=1).mean()

        for places in np.meshgrid(*map(np.arange, self.mask.shape), indexing="ij"):
            lines = np.unique(places[self.mask])
            parts = np.array_split(lines, min(len(lines), MOST_BANDS))
            bands = np.array([np.isin(places, part) for part in parts])
            effects = np.array([effect(band) for band in bands])
            kept &= bands[effects >= LEAST_EFFECT * effects.max()].any(0)
        return self._remasked(kept) if kept.any() and (kept != self.mask).any() else self

    def _remasked(self, mask: np.ndarray) -> Self:
        """On more pixels, or fewer. Added ones are edited, but do not count for `has`."""
        if self.signs is None or self.thresholds is None:
            return replace(self, mask=mask)
        signs, thresholds = np.zeros((2, *mask.shape, self.geometry.channels))
        signs[self.mask], thresholds[self.mask] = self.signs, self.thresholds
        return replace(self, mask=mask, signs=signs[mask], thresholds=thresholds[mask])

    @cached_property
    def _ring(self) -> np.ndarray:
        return _widened(self.mask) & ~self.mask


def _widened(mask: np.ndarray, pixels: int = 1) -> np.ndarray:
    from scipy.ndimage import binary_dilation

    return binary_dilation(mask, np.ones((3, 3)), pixels)


def _candidates(geometry: Geometry, rules: RuleSet, activations: Activations) -> list[Candidate]:
    images, classes = activations.inputs(slice(None)), activations.classes
    cell = math.ceil(max(geometry.height, geometry.width) / MOST_CELLS)
    cells = geometry.pictures(images)[:, cell // 2 :: cell, cell // 2 :: cell]
    chosen = widest_first(rules, MOST_RULES)
    labels = sorted({rules[at].label for at in chosen})
    groups = [(at,) for at in chosen] + [
        tuple(at for at, r in enumerate(rules) if r.label == label) for label in labels
    ]

    def candidate(
        region: np.ndarray, label: int, contrast: Contrast, group: tuple[int, ...]
    ) -> Candidate:
        mask, (_, signs, thresholds) = _pixels(region.max(2), cell, geometry), contrast
        limits = (_pixels(values, cell, geometry)[mask] for values in (signs * region, thresholds))
        edit = RegionEdit(geometry, mask, *limits)
        return Candidate(edit, label, edit.has(images), group)

    @cache
    def of_class(label: int) -> Contrast:
        return _contrast(cells[classes == label], cells[classes != label])

    found: dict[tuple[int, bytes], Candidate] = {}
    fires, ground = rules.fires(activations.features), np.median(cells, axis=(1, 2))
    for group in dict.fromkeys(groups):
        label = rules[group[0]].label
        covered = fires[:, group].any(1) & (classes == label)
        if not (activations.shared(covered) and activations.shared(classes != label)):
            continue
        contrast = _contrast(cells[covered], cells[classes != label])
        tested = [condition.feature for at in group for condition in rules[at].conditions]
        seen = _seen_by(tested, rules, activations.extractor.space, geometry)
        for region in _peaks(contrast[0], seen[cell // 2 :: cell, cell // 2 :: cell, None]):
            new = candidate(region, label, contrast, group)
            # The lack of a mark tells as much as the mark, but the cue is what can be seen.
            salience = _salience(cells, region.max(2), ground)
            lacking = ~new.having & (classes != label)
            own = new.having & (classes == label)
            if own.any() and lacking.any() and salience[lacking].mean() > salience[own].mean():
                others = np.unique(classes[lacking]).tolist()
                marked = max(others, key=lambda other: salience[classes == other].mean())
                if not (region := region & (of_class(marked)[0] > 0)).any():
                    continue
                new = candidate(region, marked, of_class(marked), group)
            found.setdefault((new.label, region.any(2).tobytes()), new)
    return list(found.values())


def _salience(images: np.ndarray, mask: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """How far a region of each image differs from its surroundings, and from the image's median."""
    ring = _widened(mask, NEAR) & ~mask
    levels = [ground, np.median(images[:, ring], axis=1)] if ring.any() else [ground]
    return np.sum([abs(images[:, mask] - level[:, None]).mean((1, 2)) for level in levels], axis=0)


def _contrast(own: np.ndarray, others: np.ndarray) -> Contrast:
    """For each value: how well one threshold parts the two sets, on which side, and where.

    The measure is chi-squared's, so a mark that only some of `own` have, but no other image,
    beats a stroke that is merely commoner there.
    """
    best, signs, thresholds = np.zeros((3, *own.shape[1:]))
    for level in np.quantile(own, SHARES, axis=0, method="nearest"):
        for sign, passes in ((1, np.greater_equal), (-1, np.less_equal)):
            hits, strays = passes(own, level).mean(0), passes(others, level).mean(0)
            telling = np.maximum(hits - strays, 0) ** 2 / (hits + strays + 0.05)
            better = telling > best
            best[better], signs[better], thresholds[better] = telling[better], sign, level[better]
    return best, signs, thresholds


def _peaks(telling: np.ndarray, seen: np.ndarray) -> Iterator[np.ndarray]:
    """Masks over cells and channels, the most telling first.

    Each starts where the rule looks, but may reach beyond: a rule may test only part of a mark.
    """
    from scipy.ndimage import label

    rows, columns = np.indices(telling.shape[:2])
    telling = telling.copy()
    for _ in range(REGIONS_FOR_A_RULE):
        if (peak := (telling * seen).max()) <= 0:
            return
        row, column, _ = np.unravel_index((telling * seen).argmax(), telling.shape)
        distance = np.maximum(abs(rows - row), abs(columns - column))[:, :, None]
        alike = telling >= ALIKE * peak
        parts = label(alike.any(2), np.ones((3, 3)))[0]
        whole = parts == parts[row, column]
        far = (whole & (whole.mean() <= LARGEST_SHARE))[:, :, None]
        region = ((distance <= NEAR) & (telling >= NEARLY * peak)) | (
            alike & (far | (distance <= 2 * NEAR))
        )
        yield region
        telling[region.any(2) | (distance[:, :, 0] <= NEAR)] = 0


def _pixels(cells: np.ndarray, cell: int, geometry: Geometry) -> np.ndarray:
    rows = np.minimum(np.arange(geometry.height) // cell, cells.shape[0] - 1)
    columns = np.minimum(np.arange(geometry.width) // cell, cells.shape[1] - 1)
    return cells[rows[:, None], columns]


def _seen_by(tested: list[int], rules: RuleSet, space: FeatureSpace, image: Geometry) -> np.ndarray:
    """The receptive fields of some features, or the area around the pixels that they are."""
    seen = np.zeros((image.height, image.width, 1), bool)
    for index in tested:
        feature = rules.feature(index)
        region = feature.pattern.field if feature.pattern else space.region(index, feature)
        seen[within(region or image.whole)] = True
    return _widened(seen[:, :, 0], 2 * NEAR) if space.on_input else seen[:, :, 0]
