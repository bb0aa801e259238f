"""Finding what a model cannot see in an image, by changing just that and watching its answers.

A tint or an exposure can go with the class although the model averages the colours or removes the
mean. Each pixel then still moves the scores, so only a change of many values together can tell.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.features.pixels.normalisation import AXES, LUMINANCE, Mixes, Normalisation, Scope
from rulelens.models.answers import answers, classes_or_none
from rulelens.models.backend import INPUT
from rulelens.models.network import Network
from rulelens.models.probe import LOWEST_SCORE

# A change goes unseen if it moves the scores by under this share of their spread, on average and
# at most. Models that work in bytes round, so it cannot be zero.
MEAN_CHANGE, MOST_CHANGE = 0.02, 0.15
# Of the range of values: how far the exposure changes, and a step that measures a channel's weight.
SHIFT, STEP = 0.3, 0.002
MOST_MIXES = 3
HDTV_LUMINANCE = (0.2126, 0.7152, 0.0722)
# Sides over which a model may average before it looks.
POOLINGS = (8, 4, 3, 2)
# Something goes with the class if it differs so many times more between classes than by chance.
LEAST_RATIO = 6
# Beyond this share of the pixels' variance, an exposure drowns what the model sees.
MOST_EXPOSURE = 0.4
# The halvings that find where the class changes between two images, and the pairs of images.
HALVINGS, PAIRS = 16, 16

Edit = Callable[[np.ndarray], np.ndarray]
"""From pictures to changed ones, the same on each call."""


def normalisation_for(
    network: Network, geometry: Geometry, images: np.ndarray, size: int, fixed: bool
) -> tuple[int, Normalisation | None]:
    """The size of a block, unless `fixed`, and what to take out that the model is blind to."""
    model = Watched(network, geometry, images)
    if not model.spread:
        return size, None
    if not fixed:
        side = next((side for side in POOLINGS if _hides_a_cue(model, side)), 1)
        size = side * math.ceil(size / side)
    mixes = next((mixes for mixes in _mixes(model) if model.ignores(_tint(model, mixes))), ())
    if all(np.count_nonzero(mix) == 1 for mix in mixes):
        mixes = ()  # Channels that are never read are left to the probe.
    several = len(mixes or range(geometry.channels)) > 1
    scopes: list[Scope] = ["channel", "image"] if several and not mixes else ["image"]
    centred: Scope = next((scope for scope in scopes if _ignores_exposure(model, scope)), "")
    scaled: Scope = next((own for own in scopes if model.ignores(_gain(model, own, centred))), "")
    if centred and not scaled and not _exposure_misleads(model, Normalisation(mixes), centred):
        centred = ""  # Plain pixels read better.
    found = Normalisation(mixes, centred, scaled)
    return size, None if found == Normalisation() else found


@dataclass(frozen=True)
class Watched:
    """A model on some images of all its classes."""

    network: Network
    geometry: Geometry
    images: np.ndarray
    at_cut: bool = False
    """Whether its hidden features are watched, in place of its scores."""

    @cached_property
    def real(self) -> np.ndarray:
        return self.geometry.pictures(self.images).astype(np.result_type(self.images, np.float32))

    @cached_property
    def scores(self) -> np.ndarray:
        return self._scores(self.real)

    @cached_property
    def graded(self) -> bool:
        """Whether the model tells how sure it is, and not only the class."""
        return len(np.unique(self.scores, axis=0)) > len(np.unique(self.scores.argmax(1)))

    @cached_property
    def pictures(self) -> np.ndarray:
        """Those that edits are made to. Without grades, each lies on the border of two classes."""
        if self.graded or not self.spread:
            return self.real
        return self._between(self.measure(lambda pictures: pictures))

    @cached_property
    def spread(self) -> float:
        if self.graded:
            return float(np.ptp(self.scores - self.scores.mean(0), axis=1).mean())
        return 0.5 * bool(np.ptp(self.scores.argmax(1)))

    @cached_property
    def ends(self) -> tuple[float, float]:
        return float(self.images.min()), float(self.images.max())

    def measure(self, edit: Edit) -> np.ndarray:
        """The scores of the edited pictures; or how far between two images the class changes."""
        if self.graded:
            return self._scores(edit(self.pictures))
        classes = self.scores.argmax(1)[self._pairs[0], None]
        shares = np.full(classes.shape, 0.5)
        for halving in range(HALVINGS):
            found = classes_or_none(self._scores(edit(self._between(shares))))[:, None]
            shares += np.where(found == classes, 0.25, -0.25) / 2**halving
        return shares

    def ignores(self, edit: Edit, other: Edit | None = None) -> bool:
        """Whether the model answers alike after the edit, and after the other or none."""
        usual = self.measure(other) if other else self._usual
        changes = np.abs(self.measure(edit) - usual).max(1) * (1 + self.graded) / self.spread
        return bool(changes.mean() <= MEAN_CHANGE and changes.max() <= MOST_CHANGE)

    def as_images(self, pictures: np.ndarray) -> np.ndarray:
        batch = np.empty((len(pictures), *self.images.shape[1:]), self.images.dtype)
        whole = batch.dtype.kind != "f"
        self.geometry.pictures(batch)[:] = np.rint(pictures.clip(*self.ends)) if whole else pictures
        return batch

    @cached_property
    def _usual(self) -> np.ndarray:
        return self.scores if self.graded else self.measure(lambda pictures: pictures)

    @cached_property
    def _pairs(self) -> np.ndarray:
        classes = self.scores.argmax(1)
        pairs = np.argwhere(classes[:, None] != classes)
        return np.random.default_rng(0).choice(pairs, PAIRS).T

    def _between(self, shares: np.ndarray) -> np.ndarray:
        first, second = self.real[self._pairs]
        return first + shares[:, :, None, None] * (second - first)

    def _scores(self, pictures: np.ndarray) -> np.ndarray:
        images, real = self.as_images(pictures), self.images[:2]
        found = answers(lambda x: self.network.forward(x)[not self.at_cut], images, real, share=1)
        found = found.clip(LOWEST_SCORE)
        return found if self.at_cut else found - found.mean(1, keepdims=True)


def _mixes(model: Watched) -> Iterator[Mixes]:
    """What the model might keep of the colours: the usual greys, then what its slopes show."""
    count = model.geometry.channels
    if count == 1:
        return
    yield ((1 / count,) * count,)
    if count == len(LUMINANCE):
        yield from ((mix[::way],) for way in (1, -1) for mix in (LUMINANCE, HDTV_LUMINANCE))
    low, high = model.ends
    step = max(STEP * (high - low), model.images.dtype.kind != "f")
    # Models respond most, and most evenly, to a step that is shaped like an image.
    other = np.roll(model.pictures, 1, axis=0)
    grain = step * np.sign((other - other.mean((1, 2), keepdims=True)).sum(3, keepdims=True))

    def moved(change: np.ndarray) -> np.ndarray:
        return model.measure(lambda pictures: pictures + change).ravel()

    slopes = np.nan_to_num([moved(grain * one) - moved(-grain * one) for one in np.eye(count)])
    ways = np.linalg.svd(slopes.astype(np.float64), full_matrices=False)[0].T
    for rank in range(1, min(count - 1, MOST_MIXES, len(ways)) + 1):
        yield _plainest(ways[:rank])


def _plainest(ways: np.ndarray) -> Mixes:
    """Mixes that span the same colours, each with a channel that is in no other."""
    from scipy.linalg import qr

    own = np.sort(qr(ways, pivoting=True)[2][: len(ways)])
    mixes = np.linalg.solve(ways[:, own], ways).round(2)
    means = (mixes >= 0).all(1)
    mixes[means] /= mixes[means].sum(1, keepdims=True)
    return tuple(map(tuple, (mixes.round(3) + 0.0).tolist()))


def _tint(model: Watched, mixes: Mixes) -> Edit:
    """Other colours with the same mixes, as far as the range of values has room for them."""
    low, high = model.ends
    unseen = np.eye(model.geometry.channels) - np.linalg.pinv(mixes) @ np.array(mixes)
    # An even tint, one that follows another picture, and one that changes with each pixel.
    rng, shape = np.random.default_rng(0), model.pictures.shape
    even, weights = rng.random((2, shape[0], 1, 1, shape[3]))
    tints = (high - low) * (even + rng.random(shape)) / 2
    tints += weights * np.roll(model.pictures, 1, axis=0)
    tints += (1 - weights) * low

    def edit(pictures: np.ndarray) -> np.ndarray:
        change = (tints - pictures) @ unseen
        room = np.where(change > 0, high - pictures, pictures - low).clip(0)
        share = (room / np.abs(change).clip(1e-30)).min(3, keepdims=True)
        return pictures + change * share.clip(0, 1)

    return edit


def _amounts(model: Watched, scope: Scope) -> np.ndarray:
    """From a half to 1, for each picture, or for each of its channels."""
    shape = [1 if axis in AXES[scope] else size for axis, size in enumerate(model.pictures.shape)]
    amounts = np.random.default_rng(0).uniform(0.5, 1, shape)
    # Channels must differ from each other, or this would be a change of the whole image.
    return (
        np.where(amounts == amounts.min(3, keepdims=True), 0, amounts) if shape[3] > 1 else amounts
    )


def _ignores_exposure(model: Watched, scope: Scope) -> bool:
    """The contrast is lowered first, to make room within the range of values."""
    low, high = model.ends
    shifts = SHIFT * (high - low) * _amounts(model, scope)

    def dimmed(pictures: np.ndarray) -> np.ndarray:
        return pictures - SHIFT * (pictures - low)

    alive = np.ptp(model.measure(dimmed), axis=0).max() > MOST_CHANGE * model.spread
    return bool(alive) and model.ignores(lambda pictures: dimmed(pictures) + shifts, dimmed)


def _gain(model: Watched, scope: Scope, centred: Scope) -> Edit:
    gains = 1 - 2 * SHIFT * _amounts(model, scope)

    def edit(pictures: np.ndarray) -> np.ndarray:
        mean = pictures.mean(AXES[centred], keepdims=True) if centred else 0
        return mean + gains * (pictures - mean)

    return edit


def _hides_a_cue(model: Watched, side: int) -> bool:
    """Whether the model averages over squares of this side, within which the classes differ."""
    height, width = model.geometry.height, model.geometry.width
    if height % side or width % side:
        return False

    def smoothed(pictures: np.ndarray) -> np.ndarray:
        squares = pictures.reshape(len(pictures), height // side, side, width // side, side, -1)
        return squares.mean((2, 4)).repeat(side, axis=1).repeat(side, axis=2)

    return _goes_with_class(model, model.real - smoothed(model.real)) and model.ignores(smoothed)


def _exposure_misleads(model: Watched, mixing: Normalisation, scope: Scope) -> bool:
    """Traced rules follow hidden features, so those must ignore it too."""
    hidden = model.network.wiring.cut != INPUT
    if hidden and not _ignores_exposure(replace(model, at_cut=True), scope):
        return False
    values = mixing.of(model.real)
    means = values.mean(AXES[scope])
    drowns = means.var(0).mean() > MOST_EXPOSURE * values.var(0).mean()
    return _goes_with_class(model, means) or drowns


def _goes_with_class(model: Watched, values: np.ndarray) -> bool:
    values, classes = values - values.mean(0), model.scores.argmax(1)
    groups = [values[classes == label] for label in np.unique(classes)]
    between = sum(len(own) * np.square(own.mean(0)).sum() for own in groups)
    by_chance = np.square(values).sum() * (len(groups) - 1) / (len(values) - 1)
    return bool(between > LEAST_RATIO * by_chance + 1e-9 * np.square(model.real).sum())
