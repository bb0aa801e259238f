"""Putting a concept into images and taking it out, and what the model then says."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, get_args

import numpy as np

from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.concepts.images.places import (
    MOST_COVERED,
    as_pixels,
    emptied,
    likest,
    transplanted,
)
from rulelens.features.trials import Trial
from rulelens.rules.concept import Concept, Edit, Effect
from rulelens.runtime.deadline import check, optional

if TYPE_CHECKING:
    from rulelens.features.concepts.images.space import ImageConcepts

# The edits of all tested concepts together, for each sample; and the bounds on those of one trial.
EDITS_FOR_A_SAMPLE, FEWEST_EDITS, MOST_EDITS = 0.4, 6, 16
DONORS = 12
# The images that have most of a concept, and least, as shares of all.
HAVING, LACKING = 0.1, 0.5
# An edit has worked if the concept's value went this far towards having it, or lacking it.
LEAST_PROGRESS = 0.25


@dataclass(frozen=True)
class Edited:
    images: np.ndarray
    """Conformed, and edited."""
    trial: Trial
    worked: np.ndarray
    """Whether the concept really came or went."""
    gains: np.ndarray
    """As (image, class), how far each class's lead over the others grew."""

    def effect(self, edit: Edit) -> Effect:
        n_classes, leaned = self.gains.shape[1], np.sign(self.gains[self.worked]).sum(0)
        turned = np.bincount(self.trial.new[self.trial.turned & self.worked], minlength=n_classes)
        return Effect(edit, int(self.worked.sum()), tuple(turned.tolist()), tuple(map(int, leaned)))


@dataclass(frozen=True)
class Trials:
    """The concepts that have been tried on some samples. None is tried twice, or too late."""

    count: int
    done: dict[int, Concept] = field(default_factory=dict)

    @staticmethod
    def on(activations: Activations, concepts: int) -> "Trials":
        """The first call settles their size."""
        count = EDITS_FOR_A_SAMPLE * len(activations) / (2 * max(concepts, 1))
        count = int(np.clip(count, FEWEST_EDITS, MOST_EDITS))
        return activations.remembered(Trials, lambda: Trials(count))

    def of(self, space: "ImageConcepts", index: int, activations: Activations) -> Concept:
        if index not in self.done:
            with optional():
                check()
                edits = get_args(Edit)
                made = {own: edited(space, index, activations, own, self.count) for own in edits}
                effects = (trial.effect(own) for own, trial in made.items() if trial)
                self.done[index] = Concept(tuple(own for own in effects if own.tried))
        return self.done.get(index, Concept())


def edited(
    space: "ImageConcepts", index: int, activations: Activations, edit: Edit, count: int
) -> Edited | None:
    """Up to so many images, each with a part of a like one. None if all have as much of it."""
    network, geometry = activations.extractor.network, space.geometry
    values = activations.features[:, index]
    having, lacking = sides(values, activations.distinct)
    if not len(having):
        return None
    # The clearest images are also those that show the concept, so each is mapped only once.
    clearest = having[np.argsort(-values[having], kind="stable")[: max(count, DONORS)]]
    if edit == "put in":
        rows, givers = lacking[spread(len(lacking), count)], clearest
    else:
        rows, givers = clearest[:count], lacking[spread(len(lacking), DONORS)]
    images, donors = activations.inputs(rows), activations.inputs(givers)
    maps = space.mapped(givers if edit == "put in" else rows, activations)
    masks = as_pixels(space.patches(index, maps, MOST_COVERED), geometry)
    if edit == "put in":
        # Judged outside its mask alone, the likest donor is one that hides what is odd in an image.
        chosen = likest(images, emptied(donors, masks, geometry), masks[None] & False, geometry)
        masks = masks[chosen]
    else:
        chosen = likest(images, donors, masks[:, None], geometry)
    images = transplanted(images, donors[chosen], masks, geometry)
    features, scores = space.measure(network, images)
    goals = values[having].min() if edit == "put in" else values[givers[chosen]]
    progress = (features[:, index] - values[rows]) / (goals - values[rows])
    answers = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
    worked = (progress >= LEAST_PROGRESS) & (answers >= 0)
    gains = _leads(scores) - _leads(activations.scores[rows])
    return Edited(images, Trial(activations.classes[rows], answers), worked, gains)


def _leads(scores: np.ndarray) -> np.ndarray:
    """Each class's score, less the best of the others.

    >>> _leads(np.array([[5, 1, 3]])).tolist()
    [[2, -4, -2]]
    """
    second, best = np.sort(scores, 1)[:, -2:, None].swapaxes(0, 1)
    return scores - np.where(scores == best, second, best)


def clearly(values: np.ndarray, least_share: float) -> float:
    """The value from which an image has a concept, by Otsu's method. So many count as having it.

    >>> clearly(np.array([0, 0, 0.5, 1, 7, 9]), 0.1)
    4.0
    """
    ranked, below = np.sort(values).astype(float), np.arange(1, len(values))
    parting = np.cumsum(ranked - ranked.mean())[:-1] ** 2 / (below * below[::-1])
    steps = ranked[1:] > ranked[:-1]
    roomy = steps & (below[::-1] >= least_share * len(values))
    at = (parting * roomy).argmax() if roomy.any() else steps.argmax()
    return float(ranked[at : at + 2].mean())


def sides(values: np.ndarray, distinct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with most of a concept, and those with little, in their own order.

    >>> [rows.tolist() for rows in sides(np.array([0, 5, 0, 1.0]), np.ones(4, bool))]
    [[1], [0, 2]]
    """
    low, high = np.quantile(values[distinct], [LACKING, 1 - HAVING])
    having = distinct & (values >= high) & (values > low)
    return np.flatnonzero(having), np.flatnonzero(distinct & (values <= low))
