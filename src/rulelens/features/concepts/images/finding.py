"""From a network and its images to a dictionary of concepts that show what they are."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.data.samples import Samples, spread
from rulelens.errors import ModelError
from rulelens.features.concepts.dictionary import (
    Dictionary,
    Direction,
    Positions,
    near_duplicates,
    packed,
)
from rulelens.features.concepts.images.grid import find_grid
from rulelens.features.concepts.images.metric import heeded, stretched
from rulelens.features.concepts.images.places import as_mask, as_pixels, crop_at, transplanted
from rulelens.features.concepts.images.space import ImageConcepts, Runs
from rulelens.features.concepts.own import own_concepts
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.runtime.deadline import current, in_time, unavoidable
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers

# The images that concepts are sought in, and the values that their vectors may have together.
FEWEST_SURVEYED, MOST_SURVEYED, MOST_VALUES = 32, 512, 2**26
MOST_PATCHES, TRIAL_IMAGES = 30_000, 2
# Each concept costs runs of the model, so few images get few.
IMAGES_FOR_A_CONCEPT, FEWEST_CONCEPTS, MOST_CONCEPTS = 10, 24, 256
# The patches are clustered three times, into these shares of the concepts: broad ones to narrow.
SCALES = (1 / 12, 1 / 4, 2 / 3)
# Concepts whose matches correlate so well over the patches are one.
ALIKE = 0.93
# A patch clearly has a concept this far from the median match to that of the concept's own patches.
CLEAR_SHARE = 0.6
# A concept is legible if so many of its crops bring it into an image that lacks it.
TRIED_CROPS, LEAST_FIRING = 4, 2


class NoConceptsError(ModelError):
    """The model works, but has no concepts to show in these images."""


def find_concepts(
    geometry: Geometry, extractor: FeatureExtractor, samples: Samples, cut: str | None,
    own: Mapping[str, Any], seed: int, workers: Workers,
    withheld: Callable[[np.ndarray], np.ndarray] | None,
) -> FeatureExtractor:  # fmt: skip
    """The extractor, which is cut at its input, with the user's `own` concepts and found ones."""
    rng = np.random.default_rng([seed, 21])
    count = int(np.clip(len(samples) // IMAGES_FOR_A_CONCEPT, FEWEST_CONCEPTS, MOST_CONCEPTS))
    extractor, space, width = _tapped(geometry, extractor, samples, cut)
    size = space.grid.rows * space.grid.columns * max(width, count)
    most = int(np.clip(MOST_VALUES // size, FEWEST_SURVEYED, MOST_SURVEYED))
    rows = np.sort(rng.permutation(len(samples))[:most])
    with unavoidable():
        positions, scores = space.surveyed(extractor, samples, rows, workers, "Seeking concepts")
    if not (finite := np.isfinite(positions.vectors).all((1, 2))).all():
        raise ModelError(f"The network gives NaN or infinity for sample {rows[finite.argmin()]}.")
    keys, checksums = list[bytes](), list[np.ndarray]()
    for batch in map(extractor.batch, shards_of(samples, rows)):
        keys += map(Runs.key, batch)
        checksums.append(extractor.checksums(batch))
    distinct = np.sort(np.unique(keys, return_index=True)[1])
    if len(distinct) < len(rows):
        rows, positions, scores = rows[distinct], positions[distinct], scores[distinct]

    free = ~withheld(np.concatenate(checksums)[distinct]) if withheld else slice(None)
    weights = heeded(positions.vectors.mean(1)[free], scores[free])
    space = space.having(_clustered(positions, weights, count, rng))
    learned = own_concepts(own, space, extractor, samples, positions, rng, workers)
    learned = [_with_level(direction, space.dictionary, positions) for direction in learned]
    legible = _legible(space, extractor, samples, rows, positions, rng)
    found = [space.dictionary.directions[at] for at in legible]
    dictionary = replace(space.dictionary, directions=(*learned, *found))
    if not len(dictionary):
        raise NoConceptsError(
            f"No concept was found that {FEWEST_SHARING} images share, and that its own examples "
            "bring into other images. Give more images or another cut, or use "
            "features='descriptors'."
        )
    results = zip(_matches(dictionary, positions), scores, strict=True)
    runs = Runs(zip((keys[at] for at in distinct), results, strict=True))
    return replace(extractor, space=space.having(dictionary).recalling(runs))


def _tapped(
    geometry: Geometry, extractor: FeatureExtractor, samples: Samples, cut: str | None
) -> tuple[FeatureExtractor, ImageConcepts, int]:
    """With a space that has no concepts yet, and the width of its vectors."""
    shards = shards_of(samples, spread(len(samples), TRIAL_IMAGES + 2)[1 : TRIAL_IMAGES + 1])
    images = np.concatenate(
        [extractor.batch(shard) for shard in shards] or [extractor.network.example]
    )
    if (found := find_grid(extractor.network, geometry, images, cut)) is None:
        which = "No layer of this model takes" if cut is None else f"Layer {cut!r} does not take"
        raise NoConceptsError(
            f"{which} a vector for each of at least 3 x 3 patches of the image, which concepts "
            "need. `rulelens layers` lists what each takes. Any model can have "
            "features='descriptors'."
        )
    network, grid = found
    vectors = grid.vectors(network.tapped(images[:1])[0])
    space = ImageConcepts(Dictionary(packed(vectors[0, 0] * 0)), geometry, grid)
    return replace(extractor, wiring=network.wiring, model=network), space, vectors.shape[2]


def _clustered(
    positions: Positions, weights: np.ndarray, count: int, rng: np.random.Generator
) -> Dictionary:
    """Without near-duplicates. An image's value is how much of it has the concept, how clearly."""
    drawn = rng.permutation(positions.mask.size)[:MOST_PATCHES]
    images, places = np.unravel_index(drawn, positions.mask.shape)
    patches, usual = positions.vectors[images, places], positions.vectors.mean(0)
    # Less what is usual at its place, or one thing would be a concept in each corner.
    spread_out = stretched(patches - usual[places], weights)
    found = Dictionary(packed(usual.mean(0)))
    for share in in_time(SCALES):
        found = found.extended(
            Dictionary.clustered(spread_out, round(share * count), rng).directions
        )
    if len(found) > 1:
        with np.errstate(invalid="ignore", divide="ignore"):
            likeness = np.nan_to_num(np.corrcoef(found.matches(patches), rowvar=False))
        found = found.merged(near_duplicates(likeness, ALIKE))
    matches = found.matches(patches)
    floors, best = np.quantile(matches, [0.5, 1 - 0.5 / count], axis=0)
    levels = floors + CLEAR_SHARE * (best - floors)
    # Squared, one clear match outweighs many faint ones. In these units, the average image has 1.
    scales = np.square((matches - floors).clip(0)).mean(0)
    directions = (
        replace(
            own, pooling="mean square", floor=float(floor), scale=float(scale), clear=float(level)
        )
        for own, floor, scale, level in zip(found.directions, floors, scales, levels, strict=True)
        if scale > 1e-10
    )
    return replace(found, directions=tuple(directions))


def _with_level(own: Direction, dictionary: Dictionary, positions: Positions) -> Direction:
    matches = _matches(replace(dictionary, directions=(own,)), positions)
    middle, best = np.quantile(matches, [0.5, 0.99])
    return replace(own, clear=float(middle + CLEAR_SHARE * (best - middle)))


def _legible(
    space: ImageConcepts, extractor: FeatureExtractor, samples: Samples, rows: np.ndarray,
    positions: Positions, rng: np.random.Generator,
) -> list[int]:  # fmt: skip
    """The concepts that several images share, and that go where their crops go.

    The others rest on a patch's place or on the rest of its image, so no crop would show them.
    """
    dictionary, geometry, found = space.dictionary, space.geometry, list[int]()
    matches = _matches(dictionary, positions)
    values = dictionary.pooled(matches, positions.mask)
    maps = matches.reshape(len(rows), space.grid.rows, space.grid.columns, len(dictionary))

    def brought(index: int, donors: np.ndarray, hosts: np.ndarray) -> int:
        masks = as_mask([crop_at(maps[at, ..., index], geometry) for at in donors], geometry)
        images, theirs = (extractor.conform(samples[rows[side]]) for side in (hosts, donors))
        after = space.maps(extractor.network, transplanted(images, theirs, masks, geometry))
        gained = space.patches(index, after) & ~space.patches(index, maps[hosts])
        return int((as_pixels(gained, geometry) & masks).any((1, 2)).sum())

    with task("Trying the concepts", len(dictionary)) as advance:
        for index in range(len(dictionary)):
            advance(1)
            having = space.patches(index, maps).any((1, 2)).sum()
            if not is_shared(having) or (found and current().passed):
                continue
            order = np.argsort(-values[:, index], kind="stable")
            hosts, fired = rng.choice(order[len(order) // 2 :], TRIED_CROPS), 0
            for part in np.arange(TRIED_CROPS).reshape(-1, LEAST_FIRING):
                if (fired := fired + brought(index, order[part], hosts[part])) >= LEAST_FIRING:
                    found.append(index)
                    break
    return found


def _matches(dictionary: Dictionary, positions: Positions) -> np.ndarray:
    """A few images at a time, since the vectors are copied."""
    parts = np.array_split(positions.vectors, -(-len(positions) // 32))
    return np.concatenate([dictionary.matches(part) for part in parts])
