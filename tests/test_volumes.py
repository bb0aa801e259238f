"""Volumes and many-band images: a planted cause is named by channel, slice and place."""

import re

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.features.measures.axes import Axes
from rulelens.modalities.image.modality import Image

BANDS = ["blue", "green", "red", "red edge", "near infrared", "water vapour"]


def scans(count=160, seed=0):
    """Every second one has a bright spot at the top left of slice 2 or 3, in the second channel."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0, 0.1, (count, 2, 6, 9, 9)).astype(np.float32), np.arange(count) % 2
    x[np.flatnonzero(y), 1, rng.integers(2, 4, y.sum()), 1, 1] += 3
    return x, y


def spotter(convolution, pool, channels, channel):
    model = nn.Sequential(
        convolution(channels, 1, 1), nn.ReLU(), pool(1), nn.Flatten(), nn.Linear(1, 2)
    )
    for weight in model.parameters():
        nn.init.zeros_(weight)
    model[0].weight.data[0, channel], model[0].bias.data[0] = 1, -1
    model[4].weight.data[1, 0], model[4].bias.data[0] = 4, 2
    return model.eval()


def words(found):
    return " ".join(test.words for rule in found.rules for test in rule.conditions)


X, Y = scans()
MODEL = spotter(nn.Conv3d, nn.AdaptiveMaxPool3d, 2, 1)


@pytest.fixture(scope="module")
def page():
    return rulelens.describe(MODEL, X, size=1, method="compact", channel_names=["T1", "FLAIR"])


def test_a_page_names_the_channel_the_slices_and_the_place(page, tmp_path):
    # The smoothed peak parts these scans just as the plain one does, so either may be chosen.
    subject = "FLAIR(, smoothed over 3 voxels,)? (peaks above|stays below)"
    assert re.fullmatch(subject + r" \S+ at the top left in slices 2-3", words(page))
    page.save(tmp_path / "rules.json")
    x, y = scans(40, seed=1)
    assert (rulelens.load(tmp_path / "rules.json").predict(np.moveaxis(x, 1, -1)) == y).all()


def test_the_picture_shows_the_slice_that_holds_the_spot(page, tmp_path):
    viewer, measure = page.extractor.modality.viewer, page.extractor.space.descriptor(0)
    for sample in X[1:12:2]:
        assert viewer.plane(sample, measure, X) == (1, sample[1, :, 1, 1].argmax())
    (picture,) = viewer.pictures(page.rules, page.rules.rules, page.kept, X[1:2])
    box = picture.dots[0].block
    assert picture.values[box.top : box.bottom, box.left : box.right].max() > 200
    page.report(tmp_path / "page.html")
    assert "FLAIR" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("last", [False, True])
def test_units_and_cues_are_placed_in_either_axis_order(last):
    found = rulelens.extract(MODEL, np.moveaxis(X, 1, -1) if last else X)
    assert re.search(r"mostly in channel 1 at row 1, column 1 in slices 2-3", words(found))
    (cue,) = found.audit().cues
    assert re.fullmatch(r"channel 1 peaks above \S+ at the top left in slices 2-3", cue.text)


def test_a_volume_of_one_channel_needs_no_axis_for_it():
    found = rulelens.extract(spotter(nn.Conv3d, nn.AdaptiveMaxPool3d, 1, 0), X[:, 1])
    assert "in slices 2-3" in words(found.trace())


@pytest.mark.parametrize("last", [False, True])
def test_a_many_band_image_is_worded_by_band_and_place(last):
    x = np.random.default_rng(0).normal(0, 0.1, (160, 6, 9, 9)).astype(np.float32)
    x[::2, 4, 7, 7] += 3
    model, x = spotter(nn.Conv2d, nn.AdaptiveMaxPool2d, 6, 4), np.moveaxis(x, 1, -1) if last else x
    found = rulelens.describe(model, x, size=1, method="compact", channel_names=BANDS)
    assert re.fullmatch(
        r"near infrared (peaks above|stays below) \S+ at the bottom right", words(found)
    )
    assert "in band 4" in words(rulelens.extract(model, x))


def test_a_vegetation_index_is_named():
    rng, names = np.random.default_rng(0), ["blue", "green", "red", "edge", "infrared"]
    x = rng.uniform(200, 2000, (200, 5, 1, 1)) + rng.uniform(0, 100, (200, 5, 4, 4))

    def model(x):
        red, infrared = x[:, [2, 4]].mean((2, 3)).T
        return (infrared - red) / (infrared + red) > 0.2

    found = rulelens.describe(model, x, size=1, channel_names=names)
    assert "infrared and red have a normalised difference" in str(found.rules)
    assert (found.predict(x) == model(x)).mean() > 0.98


def test_axes_can_say_that_an_array_holds_ordinary_images():
    found = rulelens.extract(lambda x: x[:, 2, 1, 1] > 1, X[:, 1], axes="channel,row,column")
    assert isinstance(found.extractor.modality, Image)


def test_a_named_part_is_exchanged_and_nothing_else():
    def model(x):
        return MODEL(torch.tensor(x)).argmax(1).numpy()

    cue = {"channel": 1, "slice": (2, 3), "row": (1, 1), "column": (1, 1)}
    added = rulelens.repair(model, X, Y, cue, progress=False)
    changed = np.argwhere((added.inputs[: len(X)] != X).any(0))
    assert (changed.min(0).tolist(), changed.max(0).tolist()) == ([1, 2, 1, 1], [1, 3, 1, 1])


def test_a_clip_is_worded_in_seconds():
    axes = Axes(("time", "channel", "row", "column"), (50, 3, 9, 9), rate=25)
    assert axes.where(((25, 50), *axes.whole[1:])) == " between 1 and 2 s"
