"""Confirming descriptors on the model: one can go with the class although the model ignores it.

Some images each take one aspect of an image of another class. That shows how much of the classes'
difference in each descriptor travels with the aspect, and how much of the model's answer does.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulelens.features.descriptors.measuring import Descriptors
from rulelens.features.descriptors.swaps import Swap, swaps_for
from rulelens.features.pixels.normalisation import Mixes
from rulelens.models.answers import MOST_REJECTED_SHARE, rejected
from rulelens.models.probe import LOWEST_SCORE

# The pairs of images. Between these limits, all trials together cost one pass of the model.
FEWEST_PAIRS, MOST_PAIRS = 48, 256
# That leaves room for so many further trials, after a cue is found.
RETRIALS = 4
# A model is blind to a swap that moves its scores by under this share of what the whole other image
# would, in mean squares.
BLIND = 0.005
# A descriptor measures just one aspect if a swap of that leaves under this share of its difference.
LEFT_OVER = 0.1
# A descriptor misleads if by one aspect it explains this share of a class, and the model bears out
# under the second share of that. Descriptors stand in for their like, so some excess is usual.
LEAST_CLAIM, BORNE_OUT = 0.3, 0.25
# Mixing images for nothing costs some fidelity, so the model's response is taken at its highest.
STANDARD_ERRORS = 1.5
# A class in fewer pairs goes with some descriptor by chance.
FEWEST_OF_CLASS = 24
TINY = 1e-12

Model = Callable[[np.ndarray], np.ndarray]
"""From images to rows of logits, or of one 1 among zeros. NaN where it gives no answer."""


@dataclass(frozen=True)
class Confirmation:
    descriptors: Descriptors
    """Without those that measure only what the model is blind to."""
    swaps: tuple[Swap, ...] = ()
    """The aspects that go with the class far more than the model heeds them."""


@dataclass(frozen=True)
class Response:
    """What the model does when images take an aspect of others."""

    swap: Swap
    change: float
    """How far its scores move, where 1 is as far as to the other image's."""
    effects: np.ndarray
    """For each class, the share of the way to the other image's score that is covered."""


class Pairs:
    """Images, and then as many more, each of another class than its partner."""

    def __init__(self, descriptors: Descriptors, images: np.ndarray, scores: np.ndarray) -> None:
        self.descriptors, self.images, self.scores = descriptors, images, scores
        self.values = descriptors.measure(images)
        tallies = (np.unique(column, return_counts=True) for column in self.values.T)
        self._scales = [(levels, counts.cumsum() - counts / 2) for levels, counts in tallies]

    def response(self, swap: Swap, model: Model) -> Response | None:
        """None if the model refuses such images."""
        scores = model(self._edited(swap))
        answered = ~rejected(scores)
        if answered.mean() < 1 - MOST_REJECTED_SHARE:
            return None
        own, other = (half[answered] for half in np.split(_centred(self.scores), 2))
        gaps, moves = other - own, _centred(scores[answered]) - own
        change = _squares(moves).sum() / (_squares(gaps).sum() + TINY)
        return Response(swap, float(change), _highest_slopes(gaps, moves))

    def follow(self, response: Response) -> tuple[np.ndarray, np.ndarray]:
        """Which descriptors measure only the aspect, and which mislead by it."""
        own, other = np.split(self._ranks(self.values), 2)
        new = self._ranks(self.descriptors.measure(self._edited(response.swap)))
        gaps, moves = other - own, new - own
        before, after = np.split(np.eye(self.scores.shape[1])[self.scores.argmax(1)], 2)
        classes = after - before
        # The effects that the swap would have if the model followed each descriptor as closely as
        # the unedited images suggest.
        claims = (gaps.T @ classes) * (moves.T @ classes)
        claims /= np.outer(_squares(gaps), _squares(classes)) + TINY
        claims *= _squares(classes) >= FEWEST_OF_CLASS
        misleading = (claims >= LEAST_CLAIM) & (response.effects < BORNE_OUT * claims)
        return _squares(other - new) < LEFT_OVER * _squares(gaps), misleading.any(1)

    def still_mislead(self, earlier: Response, model: Model) -> bool:
        """The model is asked again, since a cue that is now broken may have hidden its response."""
        if not self.follow(earlier)[1].any():
            return False
        response = self.response(earlier.swap, model)
        return response is not None and bool(self.follow(response)[1].any())

    def shuffled(self, swap: Swap, model: Model, rng: np.random.Generator) -> "Pairs":
        """With one aspect dealt out anew."""
        images = swap.of(self.descriptors.frame, self.images, rng.permutation(self.images))
        scores = model(images)
        scores = np.where(rejected(scores)[:, None], self.scores, scores)
        return Pairs(self.descriptors, images, scores)

    def _ranks(self, values: np.ndarray) -> np.ndarray:
        """Rules test thresholds, so order is what counts. Between the unedited images' values it is
        interpolated, or a rounding error would leap over all that are tied."""
        scales = zip(values.T, self._scales, strict=True)
        return np.array([np.interp(column, *scale) for column, scale in scales]).T

    def _edited(self, swap: Swap) -> np.ndarray:
        own, other = np.split(self.images, 2)
        return swap.of(self.descriptors.frame, own, other)


def confirm(
    descriptors: Descriptors,
    model: Model,
    images: Callable[[np.ndarray], np.ndarray],
    scores: np.ndarray,
    rng: np.random.Generator,
    mixes: Mixes = (),
) -> Confirmation:
    """Try the descriptors on the model, given its scores, and the `images` of any of their rows.

    It is asked about as many images as it has scored.
    `mixes` is all that it sees of the channels, if that is known.
    """
    classes = scores.argmax(1)
    if len(np.unique(classes)) < 2:
        return Confirmation(descriptors)
    rows = pairs_of(classes, rng)
    swaps = swaps_for(descriptors.frame, images(rows[0]), classes[rows[0]], mixes)
    rows = rows[:, : max(len(scores) // (len(swaps) + RETRIALS), FEWEST_PAIRS)].ravel()
    pairs = Pairs(descriptors, images(rows), scores[rows])

    unseen, suspects = np.zeros(len(descriptors), bool), []
    for response in filter(None, (pairs.response(swap, model) for swap in swaps)):
        own, misleading = pairs.follow(response)
        unseen |= own & (response.change <= BLIND)
        if misleading.any():
            suspects.append(((max(response.change, BLIND), -misleading.sum()), response))

    # One cue shows under many swaps. The gentlest that breaks it leaves the images most like real
    # ones, and another is added only if some descriptor still misleads after that.
    chosen: list[Swap] = []
    for _, response in sorted(suspects, key=lambda suspect: suspect[0]):
        if not chosen or pairs.still_mislead(response, model):
            chosen.append(response.swap)
            pairs = pairs.shuffled(response.swap, model, rng)
    return Confirmation(descriptors.only(np.flatnonzero(~unseen)), tuple(chosen))


def pairs_of(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two lines of rows. The classes take turns, so that a rare one is tried too."""
    members = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    first = np.arange(MOST_PAIRS) % len(members)
    second = (first + rng.integers(1, len(members), MOST_PAIRS)) % len(members)
    return np.array([[rng.choice(members[at]) for at in line] for line in (first, second)])


def _highest_slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each column, the slope of a line through 0, plus a margin for so few rows."""
    sizes = _squares(x) + TINY
    slopes = (x * y).sum(0) / sizes
    return slopes + STANDARD_ERRORS * np.sqrt(_squares(x * (y - slopes * x))) / sizes


def _centred(scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64).clip(LOWEST_SCORE)
    return scores - scores.mean(1, keepdims=True)


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.square(columns).sum(0)
