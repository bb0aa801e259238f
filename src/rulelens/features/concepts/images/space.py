"""The features of rules on what an image network sees again and again."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from rulelens.data.images.geometry import Geometry, within
from rulelens.features.activations import Activations
from rulelens.features.concepts.dictionary import Positions
from rulelens.features.concepts.images.editing import Trials, clearly
from rulelens.features.concepts.images.grid import Grid
from rulelens.features.concepts.images.overlooked import overlooked
from rulelens.features.concepts.images.places import (
    as_pixels,
    crop_at,
    patches_of,
    softened,
)
from rulelens.features.concepts.space import Concepts
from rulelens.features.space import Confirmed
from rulelens.models.network import Network
from rulelens.rules.concept import Concept
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature, Region
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.deadline import optional
from rulelens.runtime.workers import Workers

# A line asks for at least this share of the value from which images clearly have its concept.
# That value is found as if no fewer than this share of the images had it.
LEAST_ASKED, LEAST_HAVING = 0.5, 0.02
# Examples are picked for variety from the strongest images, of which there are so many for each.
CANDIDATES = 2
OPPOSED = " (edits show that the concept itself works the other way)"
FEWEST_EXEMPLARS, MOST_EXEMPLARS = 3, 12
# The maps of images are kept up to so many values, since edits and crops need many of them again.
MOST_RECALLED = 2**25


@dataclass(frozen=True)
class Sighting:
    """A concept in one image."""

    picture: np.ndarray
    """As (row, column, channel), in the units of the samples."""
    patches: np.ndarray
    """Those that clearly have it."""
    region: Region

    @property
    def crop(self) -> np.ndarray:
        return self.picture[within(self.region)]

    @property
    def light(self) -> np.ndarray:
        """From 1 at the pixels where it lies, to 0."""
        return softened(as_pixels(self.patches[None], Geometry(*self.picture.shape)))[0]


class Runs(dict[bytes, tuple[np.ndarray, np.ndarray]]):
    """The maps and the scores of images that have been through the network, by their digest."""

    @staticmethod
    def key(image: np.ndarray) -> bytes:
        return hashlib.sha1(np.ascontiguousarray(image).data, usedforsecurity=False).digest()


@dataclass(frozen=True)
class ImageConcepts(Concepts):
    geometry: Geometry = field(compare=False)
    grid: Grid

    adds_up = True
    introduction = (
        "A concept is something that the model sees again and again, wherever it lies in an image. "
        'Words such as "among the 8% with most" compare with the training images.'
    )

    def positions(self, at_cut: np.ndarray, batch: np.ndarray) -> Positions:
        vectors = self.grid.vectors(at_cut)
        return Positions(vectors, np.ones(vectors.shape[:2], bool))

    def recalling(self, runs: Runs) -> Self:
        """A copy that runs neither these images nor later ones again, while it has room for them.

        Its own copies, as by `only`, forget.
        """
        copy = replace(self)
        vars(copy)["_runs"] = runs
        return copy

    def measure(self, network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matches, scores = self._matches(network, batch)
        return self.dictionary.pooled(matches, np.ones(matches.shape[:2], bool)), scores

    def maps(self, network: Network, batch: np.ndarray) -> np.ndarray:
        """How well each patch matches each concept, as (image, row, column, concept)."""
        matches = self._matches(network, batch)[0]
        return matches.reshape(len(batch), self.grid.rows, self.grid.columns, -1)

    def patches(self, index: int, maps: np.ndarray, most: float = 1) -> np.ndarray:
        """Which patches clearly have a concept, if only the best of each image up to some share."""
        clear, matches = self.dictionary.directions[index].clear, maps[..., index]
        return matches > (clear or 0) if most == 1 else patches_of(matches, clear or 0, most)

    def mapped(self, rows: np.ndarray, activations: Activations) -> np.ndarray:
        """The maps of some samples, which go through the network only once."""
        runs = activations.remembered(_Maps, _Maps)
        if new := [row for row in rows if row not in runs]:
            maps = self.maps(activations.extractor.network, activations.inputs(np.array(new)))
            runs.update(zip(new, maps, strict=True))
        return np.array([runs[row] for row in rows])

    def only(self, columns: Sequence[int]) -> Self:
        return self.having(self.dictionary.only(columns))

    def confirmed(self, training: Activations, seed: int, workers: Workers) -> Confirmed:
        """No line may part images by traces of a concept that nobody would see in them."""
        least = [
            LEAST_ASKED * clearly(values, LEAST_HAVING) if own.scale and np.ptp(values) else -np.inf
            for own, values in zip(self.dictionary.directions, training.features.T, strict=True)
        ]
        features = np.maximum(training.features, np.array(least, np.float32))
        return Confirmed(replace(training, features=features))

    def refuted(self, rules: Sequence[Rule], activations: Activations) -> set[int]:
        tested = {own.feature for rule in rules for own in rule.conditions}
        trials = Trials.on(activations, len(tested))
        return {
            own.feature
            for rule in rules
            for own in rule.conditions
            if _opposed(trials.of(self, own.feature, activations), rule, own)
        }

    def described(self, rules: RuleSet, activations: Activations) -> RuleSet:
        from rulelens.features.concepts.images.wording import amount, descriptions

        new = [at for at in rules.tested if not rules.feature(at).concept]
        if not any(rule.local for rule in rules):
            new += overlooked(activations, rules)
        trials = Trials.on(activations, len(new))
        nouns, features = [""] * len(new), dict(rules.features)
        with optional():
            nouns = descriptions(self, new, activations)
        for index, noun in zip(new, nouns, strict=True):
            concept = trials.of(self, index, activations)
            features[index] = replace(self.feature(index, activations), noun=noun, concept=concept)

        def worded(rule: Rule, own: Condition) -> Condition:
            below = float((activations.features[:, own.feature] < own.threshold).mean())
            opposed = _opposed(features[own.feature].concept, rule, own)
            return replace(own, words=amount(own.op == ">=", below) + OPPOSED * opposed)

        told = (
            replace(rule, conditions=tuple(worded(rule, own) for own in rule.conditions))
            for rule in rules
        )
        return replace(rules, rules=tuple(told), features=features)

    def exemplars(self, activations: Activations, most: int) -> np.ndarray:
        each = int(np.clip(most // self.n_features, FEWEST_EXEMPLARS, MOST_EXEMPLARS))
        return np.unique([_strongest(activations, at, each) for at in range(self.n_features)])

    def sightings(self, index: int, count: int, activations: Activations) -> list[Sighting]:
        """In images that have much of the concept and differ, the clearest first."""
        source = activations.exemplars or activations
        found = self.sighted(index, _strongest(source, index, CANDIDATES * count), source)
        found = [own for own in found if own.patches.any()] or found[:1]
        looks = np.array(
            [np.quantile(own.crop[::4, ::4], [0.1, 0.5, 0.9], axis=(0, 1)).ravel() for own in found]
        )
        return [found[at] for at in _varied(looks, count)]

    def sighted(self, index: int, rows: np.ndarray, activations: Activations) -> list[Sighting]:
        """Where it matches best in each of some samples."""
        pictures = self.geometry.pictures(activations.inputs(rows))
        return [
            Sighting(picture, self.patches(index, maps), crop_at(maps[..., index], self.geometry))
            for picture, maps in zip(pictures, self.mapped(rows, activations), strict=True)
        ]

    def crops(
        self, index: int, feature: Feature, count: int, activations: Activations
    ) -> list[list[np.ndarray]]:
        """Where it is absent it has no place, so those images are cropped like the others."""
        found = self.sightings(index, count, activations)
        weakest = np.argsort(activations.features[:, index], kind="stable")[: len(found)]
        pictures = self.geometry.pictures(activations.inputs(weakest))
        weak = [picture[within(own.region)] for picture, own in zip(pictures, found, strict=True)]
        return [[own.crop for own in found], weak]

    def _matches(self, network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def run(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            positions, scores = self.read(network, some)
            return self.dictionary.matches(positions.vectors), scores

        if not (runs := vars(self).get("_runs")):
            return run(batch)
        keys = [Runs.key(image) for image in batch]
        new, fresh = [at for at, key in enumerate(keys) if key not in runs], Runs()
        if new:
            fresh.update(
                zip((keys[at] for at in new), zip(*run(batch[new]), strict=True), strict=True)
            )
        matches, scores = zip(*(fresh.get(key) or runs[key] for key in keys), strict=True)
        if (len(runs) + len(fresh)) * matches[0].size <= MOST_RECALLED:
            runs.update(fresh)
        return np.array(matches), np.array(scores)


class _Maps(dict[int, np.ndarray]):
    """By row."""


def _opposed(concept: Concept | None, rule: Rule, condition: Condition) -> bool:
    raises = (condition.op == ">=") == ((rule.points or 1) > 0)
    return concept is not None and concept.opposes(rule.label, raises)


def _strongest(activations: Activations, index: int, count: int) -> np.ndarray:
    rows = np.flatnonzero(activations.distinct)
    return rows[np.argsort(-activations.features[rows, index], kind="stable")[:count]]


def _varied(looks: np.ndarray, count: int) -> list[int]:
    """The first row, and each time the one that is farthest from those chosen; in their order.

    >>> _varied(np.array([[0.0], [0.1], [5], [2]]), 3)
    [0, 2, 3]
    """
    chosen, distances = [0], abs(looks[:, None] - looks).sum(2, dtype=float)
    np.fill_diagonal(distances, -1)
    while len(chosen) < min(count, len(looks)):
        chosen.append(int(distances[chosen].min(0).argmax()))
    return sorted(chosen)
