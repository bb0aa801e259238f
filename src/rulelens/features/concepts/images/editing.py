"""Putting a concept into images and taking it out, and what the model then says."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.concepts.images.places import likest, transplanted
from rulelens.features.trials import Trial
from rulelens.rules.concept import Edit, Effect

if TYPE_CHECKING:
    from rulelens.features.concepts.images.space import ImageConcepts

DONORS = 12
# The images that have most of a concept, and least, as shares of all.
HAVING, LACKING = 0.1, 0.5
# An edit has worked if the concept's value went this far from the image's own to its donor's.
LEAST_PROGRESS = 0.25


@dataclass(frozen=True)
class Edited:
    rows: np.ndarray
    images: np.ndarray
    """Conformed, and edited."""
    masks: np.ndarray
    trial: Trial
    worked: np.ndarray
    """Whether the concept really came or went."""

    def effect(self, edit: Edit, n_classes: int) -> Effect:
        turned = np.bincount(self.trial.new[self.trial.turned & self.worked], minlength=n_classes)
        return Effect(edit, int(self.worked.sum()), tuple(turned.tolist()))


def edited(
    space: "ImageConcepts", index: int, activations: Activations, edit: Edit, count: int
) -> Edited | None:
    """Up to so many images, each with a part of a like one. None if all have as much of it."""
    network, geometry = activations.extractor.network, space.geometry
    values = activations.features[:, index]
    having, lacking = sides(values, activations.distinct)
    if not len(having):
        return None
    takers, givers = (lacking, having) if edit == "put in" else (having, lacking)
    rows, givers = takers[spread(len(takers), count)], givers[spread(len(givers), DONORS)]
    images, donors = activations.inputs(rows), activations.inputs(givers)
    if edit == "put in":
        masks = space.masks(index, network, donors)
        chosen = likest(images, donors, masks[None], geometry)
        masks = masks[chosen]
    else:
        masks = space.masks(index, network, images)
        chosen = likest(images, donors, masks[:, None], geometry)
    images = transplanted(images, donors[chosen], masks, geometry)
    features, scores = space.measure(network, images)
    progress = (features[:, index] - values[rows]) / (values[givers[chosen]] - values[rows])
    answers = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
    worked = (progress >= LEAST_PROGRESS) & (answers >= 0)
    return Edited(rows, images, masks, Trial(activations.classes[rows], answers), worked)


def sides(values: np.ndarray, distinct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with most of a concept, and those with little, in their own order.

    >>> [rows.tolist() for rows in sides(np.array([0, 5, 0, 1.0]), np.ones(4, bool))]
    [[1], [0, 2]]
    """
    low, high = np.quantile(values[distinct], [LACKING, 1 - HAVING])
    having = distinct & (values >= high) & (values > low)
    return np.flatnonzero(having), np.flatnonzero(distinct & (values <= low))
