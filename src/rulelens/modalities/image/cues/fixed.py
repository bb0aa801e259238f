"""Marks that keep their place: small regions in which the images of a rule stand out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.features.activations import Activations
from rulelens.features.space import FeatureSpace
from rulelens.modalities.edits import Candidate, Edit
from rulelens.modalities.image.cues.contrast import Contrast, contrast
from rulelens.modalities.image.cues.patches import (
    LARGEST_SHARE,
    Patch,
    cell_side,
    in_pixels,
    widened,
)
from rulelens.models.network import Network
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import widest_first

# Large images get fewer rules, since each region costs runs of the model.
MOST_RULES, REGIONS_FOR_A_RULE = 24, 3
# A region is the cells near a peak that tell nearly as much, and any connected ones that tell
# alike, unless those make up too much of the image to be a mark.
NEAR, NEARLY, ALIKE = 2, 0.6, 0.9
# An image has a mark when this share of the mark's values lie past their thresholds.
LEAST_MATCH = 0.7
MOST_BANDS, LEAST_EFFECT = 11, 0.02


@dataclass(frozen=True, eq=False)
class RegionEdit(Patch):
    """The same pixels in every image."""

    pixels: np.ndarray
    signs: np.ndarray | None = None
    """For each masked pixel and channel: 1 if the cue is a high value, -1 if a low one, else 0."""
    thresholds: np.ndarray | None = None

    kind = "fixed mark"

    @property
    def mask(self) -> np.ndarray:
        return self.pixels

    @property
    def text(self) -> str:
        (rows, columns), signs, tone = np.nonzero(self.mask), self.signs, "the region"
        if signs is not None:
            dark = signs.max() <= 0
            tone = "a bright spot" if signs.min() >= 0 else "a dark spot" if dark else "a mark"
        box = f"rows {rows.min()}-{rows.max()}, columns {columns.min()}-{columns.max()}"
        return f"{tone} {self.geometry.place(float(rows.mean()), float(columns.mean()))} ({box})"

    def where(self, images: np.ndarray) -> np.ndarray:
        return self.mask[None]

    def has(self, images: np.ndarray) -> np.ndarray:
        """All do, where the region was only named and nobody has said what in it is the cue."""
        if self.signs is None or self.thresholds is None:
            return np.ones(len(images), bool)
        past = self.signs * (self.geometry.pictures(images)[:, self.mask] - self.thresholds) >= 0
        return past[:, self.signs != 0].mean(1) >= LEAST_MATCH

    def overlaps(self, other: Edit) -> bool:
        if not isinstance(other, RegionEdit) or other.mask.shape != self.mask.shape:
            return False
        return bool(3 * (self.mask & other.mask).sum() >= min(self.mask.sum(), other.mask.sum()))

    same = overlaps

    def with_margin(self) -> Self:
        """A pixel more on each side, since any of a mark that is left would go on predicting."""
        return self._remasked(widened(self.mask))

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
            return replace(self, pixels=mask)
        signs, thresholds = np.zeros((2, *mask.shape, self.geometry.channels))
        signs[self.mask], thresholds[self.mask] = self.signs, self.thresholds
        return replace(self, pixels=mask, signs=signs[mask], thresholds=thresholds[mask])


def fixed_candidates(
    geometry: Geometry, images: np.ndarray, rules: RuleSet, activations: Activations
) -> list[Candidate]:
    classes, cell = activations.classes, cell_side(geometry)
    cells = geometry.pictures(images)[:, cell // 2 :: cell, cell // 2 :: cell]
    chosen = widest_first(rules, max(MOST_RULES // cell, 1))
    labels = sorted({rules[at].label for at in chosen})
    groups = [(at,) for at in chosen] + [
        tuple(at for at, r in enumerate(rules) if r.label == label) for label in labels
    ]

    def candidate(
        region: np.ndarray, label: int, parting: Contrast, group: tuple[int, ...]
    ) -> Candidate:
        mask, (_, signs, thresholds) = in_pixels(region.max(2), cell, geometry), parting
        limits = (
            in_pixels(values, cell, geometry)[mask] for values in (signs * region, thresholds)
        )
        edit = RegionEdit(geometry, mask, *limits)
        return Candidate(edit, label, edit.has(images), group)

    @cache
    def of_class(label: int) -> Contrast:
        return contrast(cells[classes == label], cells[classes != label])

    found: dict[tuple[int, bytes], Candidate] = {}
    fires, ground = rules.fires(activations.features), np.median(cells, axis=(1, 2))
    for group in dict.fromkeys(groups):
        label = rules[group[0]].label
        covered = fires[:, group].any(1) & (classes == label)
        if not (activations.shared(covered) and activations.shared(classes != label)):
            continue
        parting = contrast(cells[covered], cells[classes != label])
        tested = [condition.feature for at in group for condition in rules[at].conditions]
        seen = _seen_by(tested, rules, activations.extractor.space, geometry)
        for region in _peaks(parting[0], seen[cell // 2 :: cell, cell // 2 :: cell, None]):
            new = candidate(region, label, parting, group)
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
    ring = widened(mask, NEAR) & ~mask
    levels = [ground, np.median(images[:, ring], axis=1)] if ring.any() else [ground]
    return np.sum([abs(images[:, mask] - level[:, None]).mean((1, 2)) for level in levels], axis=0)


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


def _seen_by(tested: list[int], rules: RuleSet, space: FeatureSpace, image: Geometry) -> np.ndarray:
    """The receptive fields of some features, or the area around the pixels that they are."""
    seen = np.zeros((image.height, image.width, 1), bool)
    for index in tested:
        feature = rules.feature(index)
        region = feature.pattern.field if feature.pattern else space.region(index, feature)
        seen[within(region or image.whole)] = True
    return widened(seen[:, :, 0], 2 * NEAR) if space.on_input else seen[:, :, 0]
