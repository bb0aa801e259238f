"""Small regions in which the images of a rule stand out from those of other classes."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from rulelens.audit.candidates import Candidate, shared
from rulelens.audit.edits import RegionEdit, widened
from rulelens.data.images.geometry import Geometry, within
from rulelens.features.activations import Activations
from rulelens.features.pixels.space import Pixels
from rulelens.models.network import Network
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import widest_first

# Large images are compared in cells, so many along a side.
MOST_CELLS = 56
MOST_RULES, REGIONS_FOR_A_RULE = 24, 3
# A region is the cells near a peak that tell nearly as much, and any connected ones that tell
# alike, unless those make up too much of the image to be a mark.
NEAR, NEARLY, ALIKE, LARGEST_SHARE = 2, 0.6, 0.9, 0.2
MOST_BANDS, LEAST_EFFECT = 11, 0.02
SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)

Contrast = tuple[np.ndarray, np.ndarray, np.ndarray]


def region_candidates(rules: RuleSet, activations: Activations) -> list[Candidate]:
    geometry, classes = activations.extractor.geometry, activations.observed.classes
    assert geometry
    images = activations.inputs(slice(None))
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
        return Candidate(region_text(edit), edit, label, edit.has(images), group)

    @cache
    def of_class(label: int) -> Contrast:
        return _contrast(cells[classes == label], cells[classes != label])

    found: dict[tuple[int, bytes], Candidate] = {}
    fires, ground = rules.fires(activations.features), np.median(cells, axis=(1, 2))
    for group in dict.fromkeys(groups):
        label = rules[group[0]].label
        covered = fires[:, group].any(1) & (classes == label)
        if not (shared(covered, activations) and shared(classes != label, activations)):
            continue
        contrast = _contrast(cells[covered], cells[classes != label])
        seen = np.any([_seen_by(rules[at], rules, activations) for at in group], axis=0)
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


def trimmed(
    edit: RegionEdit, network: Network, before: np.ndarray, after: np.ndarray
) -> RegionEdit:
    """Without the rows and columns whose change, from `before` to `after`, moves no score.

    Something that the network ignores may lie right beside what it reads, and go with the class
    too.
    """
    usual, kept = network.forward(before)[1], edit.mask.copy()
    for places in np.meshgrid(*map(np.arange, edit.mask.shape), indexing="ij"):
        lines = np.unique(places[edit.mask])
        bands = [
            np.isin(places, band) for band in np.array_split(lines, min(len(lines), MOST_BANDS))
        ]
        changed = (_mixed(edit.geometry, before, after, band) for band in bands)
        effects = np.array(
            [np.ptp(network.forward(images)[1] - usual, axis=1).mean() for images in changed]
        )
        kept &= np.any(
            [
                band
                for band, effect in zip(bands, effects, strict=True)
                if effect >= LEAST_EFFECT * effects.max()
            ],
            axis=0,
        )
    return edit.remasked(kept) if kept.any() else edit


def region_text(edit: RegionEdit) -> str:
    rows, columns = np.nonzero(edit.mask)
    tone = "the region"
    if edit.signs is not None:
        tone = (
            "a bright spot"
            if edit.signs.min() >= 0
            else "a dark spot"
            if edit.signs.max() <= 0
            else "a mark"
        )
    box = f"rows {rows.min()}-{rows.max()}, columns {columns.min()}-{columns.max()}"
    return f"{tone} {edit.geometry.place(float(rows.mean()), float(columns.mean()))} ({box})"


def _mixed(
    geometry: Geometry, before: np.ndarray, after: np.ndarray, band: np.ndarray
) -> np.ndarray:
    images = np.array(before, order="C")
    geometry.pictures(images)[:, band] = geometry.pictures(after)[:, band]
    return images


def _salience(images: np.ndarray, mask: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """How far a region of each image differs from its surroundings, and from the image's median."""
    ring = widened(mask, NEAR) & ~mask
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
    rows, columns = (
        np.minimum(np.arange(n) // cell, size - 1)
        for n, size in zip((geometry.height, geometry.width), cells.shape, strict=False)
    )
    return cells[rows[:, None], columns]


def _seen_by(rule: Rule, rules: RuleSet, activations: Activations) -> np.ndarray:
    """The receptive fields of a rule's features, or the area around the pixels that it tests."""
    geometry, view = activations.extractor.geometry, activations.extractor.view
    assert geometry
    seen = np.zeros((geometry.height, geometry.width, 1), bool)
    for condition in rule.conditions:
        pattern = rules.feature(condition.feature).pattern
        region = (
            view.spot(condition.feature)[0]
            if isinstance(view, Pixels)
            else pattern.field
            if pattern
            else geometry.whole
        )
        seen[within(region)] = True
    return widened(seen[:, :, 0], 2 * NEAR) if view else seen[:, :, 0]
