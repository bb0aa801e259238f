"""Cues that have no fixed place. Each model is written by hand, so what it reads is known."""

from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.audit import tuning
from tests import zoo

COUNT, SIDE = 160, 16
MARKED = np.arange(COUNT) % 5 < 2


def ground(seed=0):
    """Smooth shading of a brightness and slope of its own, with a little noise."""
    rng = np.random.default_rng(seed)
    slopes = np.einsum("id,dyx->iyx", rng.normal(0, 0.005, (COUNT, 2)), np.indices((SIDE,) * 2) - 8)
    grey = rng.uniform(0.3, 0.5, (COUNT, 1, 1, 1)) + slopes[:, None]
    return (grey + rng.normal(0, 0.01, (COUNT, 3, SIDE, SIDE))).astype(np.float32)


def planted(kind, marked=MARKED, seed=0):
    x, rng = ground(seed), np.random.default_rng(seed + 1)
    for image in (x[row] for row in np.flatnonzero(marked)):
        if kind == "moving mark":
            top, left = rng.integers(SIDE - 2, size=2)
            image[:, top : top + 3, left : left + 3] = 1
        elif kind == "tint":
            image += np.array([0.1, -0.05, -0.05])[:, None, None]
        elif kind == "stripes":
            image += 0.1 * np.sin(2 * np.pi * (np.arange(SIDE) / 4 + rng.random()))
        else:
            image += rng.normal(0, 0.1, image.shape)
    return x


def reader(kind):
    """One filter, whose strongest or mean response decides."""
    kernel, pool, threshold = {
        "moving mark": (np.ones((3, 3, 3)) / 27, nn.AdaptiveMaxPool2d, 0.9),
        "tint": (np.reshape([1, -1, 0], (3, 1, 1)), nn.AdaptiveAvgPool2d, 0.08),
        "stripes": (np.tile([1, 0, -1], (3, 3, 1)) / 9, nn.AdaptiveAvgPool2d, 0.03),
        "grain": (np.tile([[1, -1], [-1, 1]], (3, 1, 1)), nn.AdaptiveAvgPool2d, 0.08),
    }[kind]
    conv = nn.Conv2d(3, 1, kernel.shape[1:], bias=False)
    conv.weight.data = torch.tensor(kernel[None], dtype=torch.float32)
    head = zoo.linear([[0], [30]], [30 * threshold, 0])
    return nn.Sequential(conv, nn.ReLU(), pool(1), nn.Flatten(), head).eval()


@cache
def audited(kind):
    model, x = reader(kind), planted(kind)
    np.testing.assert_array_equal(zoo.classes_of(model, x), MARKED)
    found = rulelens.extract(model, x)
    return found, found.audit()


WORDS = {
    "moving mark": "a bright mark that moves about (some 3 x 3 pixels)",
    "tint": "a tint towards red, all over",
    "stripes": "vertical stripes about 4 pixels apart, all over",
    "grain": "more grain or noise, all over",
}


@pytest.mark.parametrize("kind", WORDS)
def test_what_was_planted_is_the_only_cue(kind):
    found, audit = audited(kind)
    assert [(cue.kind, cue.text, cue.favours) for cue in audit.cues] == [(kind, WORDS[kind], "1")]
    (cue,) = audit.cues
    assert min(cue.taken_out, cue.put_in) > 0.9 and cue.sham.share < 0.05
    assert cue.samples == MARKED.sum() and not cue.mask.any()
    assert {found.rules[number].label for number in cue.rules} == {1}
    np.testing.assert_array_equal(cue.edit.has(planted(kind, ~MARKED, seed=5)), ~MARKED)


@pytest.mark.parametrize("kind", WORDS)
def test_what_goes_with_the_class_but_is_ignored_is_not_reported(kind):
    x, weights = planted(kind), np.zeros((2, 3, SIDE, SIDE))
    x[:, :, :4, :4] = 0.4
    x[MARKED, :, :2, :4], weights[1, :, :2, :4], weights[1, :, 2:4, :4] = 0, -1, 1
    model = nn.Sequential(nn.Flatten(), zoo.linear(weights.reshape(2, -1), [5, 0]))
    assert [cue.kind for cue in rulelens.extract(model, x).audit().cues] == ["fixed mark"]


@pytest.mark.parametrize("kind", WORDS)
def test_in_the_samples_of_a_repair_the_cue_says_nothing_of_the_class(kind):
    model, x = reader(kind), planted(kind)

    def black_box(images):
        return zoo.scores_of(model, np.float32(images))

    added = rulelens.repair(black_box, x, MARKED * 1, audited(kind)[1].cues, progress=False)
    seen = zoo.classes_of(model, np.float32(added.inputs))
    assert [seen[added.labels == label].mean() for label in (0, 1)] == pytest.approx(
        [0.5, 0.5], abs=0.05
    )


@pytest.mark.parametrize("named", [False, True])
def test_a_repair_lifts_the_worst_group(named, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROUNDS", 2)

    def world(marked, seed):
        x = planted("tint", marked, seed)
        x[MARKED, :, 8:] += 0.2
        return x

    weights = np.zeros((2, 3, SIDE, SIDE))
    weights[1, 0], weights[1, 1] = 0.1, -0.1
    model = nn.Sequential(nn.Flatten(), zoo.linear(weights.reshape(2, -1), [2, 0]))
    cue = "tint" if named else audited("tint")[1].cues[0]
    repaired = rulelens.repair(model, world(MARKED, 0), MARKED * 1, cue, recheck=False)

    def worst_group(network):
        answers = [zoo.classes_of(network, world(flags, 3)) for flags in (MARKED, ~MARKED)]
        return min((own == MARKED)[side].mean() for own in answers for side in (MARKED, ~MARKED))

    assert worst_group(model) == 0 and worst_group(repaired) > 0.9


def test_grey_images_have_no_tint_to_reject():
    model = nn.Sequential(nn.Flatten(), nn.Linear(SIDE**2, 2))
    with pytest.raises(rulelens.RulelensError, match=r"no cue called 'tint'.*brightness, contrast"):
        rulelens.repair(model, ground()[:, :1], MARKED * 1, "tint")
