"""Cues that go with the class, on models that are known to read them or not."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from rulelens.features.descriptors.confirming import confirm
from rulelens.features.descriptors.measuring import Descriptors
from rulelens.features.descriptors.swaps import swaps_for

COUNT = 400
CLASSES = np.arange(COUNT) % 2


def scenes(channels=1):
    """In class 1, the middle is brighter on the left than on the right."""
    images = np.random.default_rng(0).normal(0.45, 0.03, (COUNT, 16, 16, 1))
    images[:, 6:10, 5:8] += 0.1 * (2 * CLASSES[:, None, None, None] - 1)
    images[:, 6:10, 8:11] -= 0.1 * (2 * CLASSES[:, None, None, None] - 1)
    images[:, 14, 3], images[:, 14, 12] = 0, 0.8
    return images.repeat(channels, 3).astype(np.float32)


def sides(images):
    grey = images.mean(3)
    return np.stack([grey[:, 6:10, 8:11].mean((1, 2)), grey[:, 6:10, 5:8].mean((1, 2))], 1)


def tinted():
    images = scenes(3)
    images[CLASSES == 1] += [0.1, 0, -0.1]
    return images


def marked():
    images = scenes()
    images[CLASSES == 1, :2, :2] = 1
    return images


def exposed():
    images = scenes()
    images[CLASSES == 1] += 0.15
    return images


def confirmed(model, images, mixes=()):
    known, rng = Descriptors.suiting(images), np.random.default_rng(0)
    swaps = partial(swaps_for, known.frame, mixes)
    found = confirm(known.measure, swaps, model, images.__getitem__, model(images), rng)
    keys = (key for at, key in enumerate(known.keys) if at not in found.unseen)
    kept = Descriptors(known.frame, tuple(keys))
    return SimpleNamespace(descriptors=kept, swaps=found.swaps)


@pytest.mark.parametrize("model", [sides, lambda images: np.eye(2)[sides(images).argmax(1)]])
@pytest.mark.parametrize(
    ("make", "cue"),
    [(tinted, "redness"), (marked, "brightness_at_top_left_corner"), (exposed, "brightness")],
)
def test_an_ignored_cue_is_left_out_and_broken(make, cue, model):
    images = make()
    found = confirmed(model, images)
    assert cue not in found.descriptors.keys
    mixed, rng = images, np.random.default_rng(1)
    for swap in found.swaps:
        mixed = swap.of(mixed, rng.permutation(images))
    classes, of_cue = model(mixed).argmax(1), Descriptors(found.descriptors.frame, (cue,))
    assert np.corrcoef(of_cue.measure(images)[:, 0], CLASSES)[0, 1] > 0.9
    assert abs(np.corrcoef(of_cue.measure(mixed)[:, 0], classes)[0, 1]) < 0.2
    kept = found.descriptors.measure(mixed)
    kept = kept[:, kept.std(0) > 0]
    assert np.abs(np.corrcoef(classes, kept.T)[0, 1:]).max() > 0.8


def test_a_cue_that_the_model_reads_stays():
    images = tinted()
    found = confirmed(lambda images: images.mean((1, 2))[:, [2, 0]] + [0.1, 0], images)
    assert "redness" in found.descriptors.keys
    assert "the colours" not in [swap.aspect for swap in found.swaps]


def test_known_mixes_show_a_tint_that_no_usual_grey_hides():
    def model(images):
        return 2 * images[:, 6:10, 5:8].mean((1, 2)) @ [[0, 0.1], [0, 0.1], [0, 0.8]] + [0.9, 0]

    images = scenes(3)
    images[CLASSES == 1] += [0.16, 0, -0.02]
    assert "redness" not in confirmed(model, images, mixes=((0.1, 0.1, 0.8),)).descriptors.keys


def test_the_model_is_asked_about_one_pass_and_may_refuse():
    images, asked = scenes(), []

    def model(edited):
        asked.append(len(edited))
        return np.full((len(edited), 2), np.nan)

    known = Descriptors.suiting(images)
    scores, rng = np.tile(sides(images), (4, 1)), np.random.default_rng(0)
    swaps = partial(swaps_for, known.frame, ())
    found = confirm(known.measure, swaps, model, lambda rows: images[rows % COUNT], scores, rng)
    assert 1000 < sum(asked) <= len(scores)
    assert (found.unseen.tolist(), found.swaps) == ([], ())


@pytest.mark.parametrize("kind", [np.uint8, np.float32])
def test_edited_images_are_of_the_same_kind(kind):
    images = np.random.default_rng(0).integers(0, 256, (6, 9, 14, 3)).astype(kind)
    frame = Descriptors.suiting(images).frame
    for swap in swaps_for(frame, (), images, CLASSES[:6]):
        edited = swap.of(images, images[::-1])
        assert (edited.dtype, edited.shape) == (kind, images.shape)
        assert set(np.unique(edited)) <= set(range(256))
        np.testing.assert_array_equal(swap.of(images, images), images)
