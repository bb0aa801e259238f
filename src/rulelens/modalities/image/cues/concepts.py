"""The concepts of an explanation, as cues. The network itself says where each lies in an image."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.features.activations import Activations
from rulelens.features.concepts.images.editing import clearly
from rulelens.features.concepts.images.places import MOST_COVERED, as_pixels, likest, transplanted
from rulelens.features.concepts.images.space import ImageConcepts, Runs
from rulelens.features.extractor import FeatureExtractor
from rulelens.modalities.edits import Candidate, Edit, Opposer, Pair
from rulelens.modalities.image.cues.patches import ImageMark, shifts, widened, within_range
from rulelens.models.network import Network
from rulelens.rules.ruleset import RuleSet

# Each image takes the most like it of so many donors.
DONORS = 16
# However rare a concept's clearest images are, this share of all count as having it.
LEAST_SHARE = 0.1
# Whether a concept is more than a colour is tried on so many images, of which so many must keep it.
RECOLOURED, LEAST_SURVIVING = 12, 0.6
REMEMBERED_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class Spotter:
    """Maps the concepts in images, with the network that they were found in."""

    space: ImageConcepts
    network: Network
    known: dict[bytes, np.ndarray] = field(default_factory=dict)

    def maps(self, pictures: np.ndarray) -> np.ndarray:
        """As (image, row, column, concept). An audit and a repair meet each image many times."""
        images = pictures if self.space.geometry.channels_last else np.moveaxis(pictures, 3, 1)
        keys = [Runs.key(image) for image in images]
        if sum(own.size for own in self.known.values()) > REMEMBERED_VALUES:
            self.known.clear()
        if new := {key: at for at, key in enumerate(keys) if key not in self.known}:
            batch = images[list(new.values())].reshape(-1, *self.network.example.shape[1:])
            self.known.update(zip(new, self.space.maps(self.network, batch), strict=True))
        return np.array([self.known[key] for key in keys])


@dataclass(frozen=True, eq=False)
class ConceptMark(ImageMark):
    spotter: Spotter
    index: int
    threshold: float
    title: str
    levelled: bool = False
    """Whether a patch takes on the colour around it. Otherwise a ruler would bring its skin."""

    kind, may_echo, brings_more = "concept", False, True

    @property
    def text(self) -> str:
        return self.title

    def has(self, images: np.ndarray) -> np.ndarray:
        maps = self.spotter.maps(self.geometry.pictures(images))
        matches = maps.reshape(len(maps), -1, maps.shape[3])
        values = self.spotter.space.dictionary.pooled(matches, np.ones(matches.shape[:2], bool))
        return values[:, self.index] >= self.threshold

    def where(self, images: np.ndarray) -> np.ndarray:
        maps = self.spotter.maps(self.geometry.pictures(images))
        return as_pixels(self.spotter.space.patches(self.index, maps, MOST_COVERED), self.geometry)

    def take(self, images: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return self._covered(images, donors, self.where(images))

    def put(self, images: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        return self._pasted(images, *self._brought(images, donors))

    def sham_put(
        self, images: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """The same pixels are replaced, but from an image without it."""
        return self._covered(images, likes, self._brought(images, donors)[1])

    def sham_take(
        self, images: np.ndarray, donors: np.ndarray, likes: np.ndarray, rng: Generator
    ) -> np.ndarray:
        """It is taken out all the same, and another image's is put in."""
        return self.put(self.take(images, donors, rng), likes, rng)

    def overlaps(self, other: Edit) -> bool:
        return isinstance(other, ConceptMark) and self._vector == other._vector

    same = overlaps

    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        """Both copies lose their own and get a patch, so that a seam does not tell them apart."""
        draw = self.donors(extractor, samples)

        def oppose(first: np.ndarray, second: np.ndarray, rng: Generator) -> Pair:
            having, lacking = draw(True, len(first), rng), draw(False, len(first), rng)
            first, second = self.take(first, lacking, rng), self.take(second, lacking, rng)
            return self.put(first, having, rng), self.sham_put(second, having, lacking, rng)

        return oppose

    def survives_levelling(self, having: np.ndarray, lacking: np.ndarray) -> bool:
        """A concept that is itself a colour, such as pink skin, does not."""
        masks = self.where(having)
        recoloured = self._recoloured(having, lacking, widened(masks, 2) & ~masks)
        return bool(self.has(recoloured).mean() >= LEAST_SURVIVING)

    @property
    def _vector(self) -> str:
        return self.spotter.space.dictionary.directions[self.index].vector

    def _covered(self, images: np.ndarray, donors: np.ndarray, masks: np.ndarray) -> np.ndarray:
        chosen = [
            at.start + likest(images[at], donors[at], masks[at, None], self.geometry)
            for at in _groups(len(images))
        ]
        return self._pasted(images, donors[np.concatenate(chosen)], masks)

    def _pasted(self, images: np.ndarray, donors: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self.levelled:
            donors = self._recoloured(donors, images, widened(masks, 2) & ~masks)
        return transplanted(images, donors, masks, self.geometry)

    def _recoloured(self, images: np.ndarray, others: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The images, shifted as a whole to the colour that others have under the masks."""
        changed = np.array(images, order="C")
        pictures = self.geometry.pictures(changed)
        shift = shifts(self.geometry.pictures(others), pictures, masks)[:, None, None]
        pictures[:] = within_range(pictures + shift, images, others)
        return changed

    def _brought(self, images: np.ndarray, donors: np.ndarray) -> Pair:
        """For each image a donor, and where that has the concept."""
        masks = self.where(donors)
        chosen = [
            at.start + likest(images[at], donors[at], masks[None, at], self.geometry)
            for at in _groups(len(images))
        ]
        return donors[np.concatenate(chosen)], masks[np.concatenate(chosen)]


def concept_candidates(rules: RuleSet, activations: Activations) -> Iterator[Candidate]:
    space = activations.extractor.space
    if not isinstance(space, ImageConcepts):
        return
    spotter = Spotter(space, activations.extractor.network)
    for index in sorted(
        {*rules.tested, *(at for at, own in rules.features.items() if own.concept)}
    ):
        values, feature = activations.features[:, index], rules.feature(index)
        # Two concepts may be described alike.
        title = feature.title + f" [{feature.name}]" * (feature.title != feature.name)
        if np.ptp(values):
            mark = ConceptMark(space.geometry, spotter, index, clearly(values, LEAST_SHARE), title)
            having = values >= mark.threshold
            rng = np.random.default_rng(index)
            rows = (rng.choice(np.flatnonzero(side), RECOLOURED) for side in (having, ~having))
            mark = replace(mark, levelled=mark.survives_levelling(*map(activations.inputs, rows)))
            users = [at for at, r in enumerate(rules) if index in {c.feature for c in r.conditions}]
            for label in _favoured(index, rules, activations.classes, having):
                yield Candidate(mark, label, having, tuple(users), shown=True)


def _groups(count: int) -> Iterator[slice]:
    return (slice(start, start + DONORS) for start in range(0, count, DONORS))


def _favoured(index: int, rules: RuleSet, classes: np.ndarray, having: np.ndarray) -> set[int]:
    """The class that the rules say it speaks for, and the one that it goes with.

    A line may only correct another, so the two can differ. The model then decides between them.
    """
    count = len(rules.class_names)
    inside, outside = (
        np.bincount(classes[s], minlength=count) / s.sum() for s in (having, ~having)
    )
    votes = (inside - outside) / 2
    for rule in rules:
        for condition in (own for own in rule.conditions if own.feature == index):
            votes[rule.label] += (rule.points or 1) * (1 if condition.op == ">=" else -1)
    return {int(votes.argmax()), int((inside - outside).argmax())}
