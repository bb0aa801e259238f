"""Confirming descriptors on the model: one can go with the class although the model ignores it.

Some samples each take one aspect of a sample of another class. That shows how much of the classes'
difference in each descriptor travels with the aspect, and how much of the model's answer does.
It serves images, signals and volumes alike; each brings its own descriptors and swaps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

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
# A value that is correlated so closely with a class may belong to a stamp or a label.
TELLING = 0.65
TINY = 1e-12

Model = Callable[[np.ndarray], np.ndarray]
"""From images to rows of logits, or of one 1 among zeros. NaN where it gives no answer."""
Measurer = Callable[[np.ndarray], np.ndarray]
"""From images to a column for each descriptor."""


@dataclass(frozen=True)
class Swap:
    aspect: str
    """What is taken from the other image, such as "the colours"."""
    of: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From some images and as many others, to the edited ones, in the same range and type."""
    most_heeded: float = np.inf
    """It breaks no cue if it moves the model by more, since it would break what is heeded too."""


Swaps = Callable[[np.ndarray, np.ndarray], list[Swap]]
"""From some images and their classes, to the swaps that are worth trying on their like."""


@dataclass(frozen=True)
class Confirmation:
    unseen: np.ndarray
    """The descriptors that measure only what the model is blind to."""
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

    def __init__(self, measure: Measurer, images: np.ndarray, scores: np.ndarray) -> None:
        self.measure, self.images, self.scores = measure, images, scores
        self.values = measure(images)
        tallies = (np.unique(column, return_counts=True) for column in self.values.T)
        self._scales = [(levels, counts.cumsum() - counts / 2) for levels, counts in tallies]
        self._own_ranks = self._ranks(self.values)
        self._last: tuple[Swap, np.ndarray] | None = None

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
        own, other = np.split(self._own_ranks, 2)
        new = self._ranks(self.measure(self._edited(response.swap)))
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
        images = swap.of(self.images, rng.permutation(self.images))
        scores = model(images)
        scores = np.where(rejected(scores)[:, None], self.scores, scores)
        return Pairs(self.measure, images, scores)

    def _ranks(self, values: np.ndarray) -> np.ndarray:
        """Rules test thresholds, so order is what counts. Between the unedited images' values it is
        interpolated, or a rounding error would leap over all that are tied."""
        scales = zip(values.T, self._scales, strict=True)
        return np.array([np.interp(column, *scale) for column, scale in scales]).T

    def _edited(self, swap: Swap) -> np.ndarray:
        """The last is kept, since the model is asked about it and then it is measured."""
        if self._last is None or self._last[0] is not swap:
            self._last = swap, swap.of(*np.split(self.images, 2))
        return self._last[1]


def confirm(
    measure: Measurer,
    swaps_for: Swaps,
    model: Model,
    images: Callable[[np.ndarray], np.ndarray],
    scores: np.ndarray,
    rng: np.random.Generator,
) -> Confirmation:
    """Try the descriptors on the model, given its scores, and the `images` of any of their rows.

    It is asked about as many images as it has scored.
    """
    classes = scores.argmax(1)
    if len(np.unique(classes)) < 2:
        return Confirmation(np.zeros(0, int))
    rows = pairs_of(classes, rng)
    swaps = swaps_for(images(rows[0]), classes[rows[0]])
    rows = rows[:, : max(len(scores) // (len(swaps) + RETRIALS), FEWEST_PAIRS)].ravel()
    pairs = Pairs(measure, images(rows), scores[rows])

    unseen, suspects = np.zeros(pairs.values.shape[1], bool), []
    for response in filter(None, (pairs.response(swap, model) for swap in swaps)):
        own, misleading = pairs.follow(response)
        unseen |= own & (response.change <= BLIND)
        if misleading.any() and response.change <= response.swap.most_heeded:
            suspects.append(((max(response.change, BLIND), -misleading.sum()), response))

    # One cue shows under many swaps. The gentlest that breaks it leaves the images most like real
    # ones, and another is added only if some descriptor still misleads after that.
    chosen: list[Swap] = []
    for _, response in sorted(suspects, key=lambda suspect: suspect[0]):
        if not chosen or pairs.still_mislead(response, model):
            chosen.append(response.swap)
            pairs = pairs.shuffled(response.swap, model, rng)
    return Confirmation(np.flatnonzero(unseen), tuple(chosen))


def pairs_of(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two lines of rows. The classes take turns, so that a rare one is tried too."""
    members = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    first = np.arange(MOST_PAIRS) % len(members)
    second = (first + rng.integers(1, len(members), MOST_PAIRS)) % len(members)
    return np.array([[rng.choice(members[at]) for at in line] for line in (first, second)])


def telling(images: np.ndarray, classes: np.ndarray, faint: float = TINY) -> np.ndarray:
    """The values of an image that give its class away. A spread under `faint` is none."""
    values = images.reshape(len(images), -1)
    members = (np.unique(classes)[:, None] == classes).astype(np.float32)
    members = (members - members.mean(1, keepdims=True)) / members.std(1, keepdims=True)
    correlations = members @ (values - values.mean(0)) / len(values) / values.std(0).clip(faint)
    return (np.abs(correlations).max(0) >= TELLING).reshape(images.shape[1:])


def like(images: np.ndarray, edited: np.ndarray) -> np.ndarray:
    """In the images' type. A model may insist on whole numbers, even in an array of floats."""
    if images.dtype.kind in "iu":
        edited = edited.clip(np.iinfo(images.dtype).min, np.iinfo(images.dtype).max)
    whole = images.dtype.kind != "f" or (
        all((some == np.rint(some)).all() for some in (images[:1], images))
        and images.max() > images.min() + 1
    )
    return (np.rint(edited) if whole else edited).astype(images.dtype, copy=False)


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
