import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.extraction.opening import open_model
from rulelens.features.pixels.normalisation import LUMINANCE, Normalisation
from rulelens.features.pixels.space import pixels_for
from rulelens.modalities.setup import Setup
from tests import worlds, zoo

CHECKS = np.indices((8, 8)).sum(0) % 2 * 2 - 1.0


def mixed(*weights):
    return lambda x: torch.einsum("c,nchw->nhw", torch.tensor(weights), x)[:, None]


def centred(x, axes=(1, 2, 3)):
    return x - x.mean(axes, keepdim=True)


def colour(*values):
    return np.array(values)[:, None, None]


# What a model does first; a change that this hides, by its sign; and what rules must then test.
BLIND = {
    "mean": (
        lambda x: x.mean(1, keepdim=True),
        lambda x, sign: x + sign * colour(0.4, 0, -0.4),
        Normalisation(((1 / 3,) * 3,)),
    ),
    "luminance": (
        mixed(*LUMINANCE),
        lambda x, sign: x + sign * colour(0.587, -0.299, 0),
        Normalisation((LUMINANCE,)),
    ),
    "weights": (
        mixed(0.5, 0.3, 0.2),
        lambda x, sign: x + sign * colour(0.3, -0.5, 0),
        Normalisation(((0.5, 0.3, 0.2),)),
    ),
    "exposure": (
        lambda x: centred(x).amax(1, keepdim=True) + 0.4,
        lambda x, sign: x + 0.5 * sign,
        Normalisation(centred="image"),
    ),
    "white balance": (
        lambda x: centred(x, (2, 3))[:, :1] + 0.4,
        lambda x, sign: x + sign * colour(0.5, 0, -0.5),
        Normalisation(centred="channel"),
    ),
    "grey and standardised": (
        lambda x: (g := centred(x.mean(1, keepdim=True))) / g.std((2, 3), keepdim=True) / 3 + 0.3,
        lambda x, sign: x * 2.0**sign + sign * colour(1, 0, 0.5),
        Normalisation(((1 / 3,) * 3,), "image", "image"),
    ),
    "pooling": (lambda x: x[:, :1], lambda x, sign: x + 0.5 * sign * CHECKS, None),
}


class Behind(nn.Module):
    def __init__(self, first):
        super().__init__()
        self.first, self.rest = first, worlds.corner_cnn()
        self.rest[2] = zoo.linear([[0, 0, 0, 0], [10, 0, 0, -5]], [0, -4.8])

    def forward(self, x):
        return self.rest(self.first(x))


def cued(name, seed, way):
    """A model, images whose unseen cue goes with or against its class, and those classes."""
    first, cue, _ = BLIND[name]
    model, x = Behind(first), worlds.corners(250, seed=seed).repeat(3, axis=1)
    classes = zoo.classes_of(model, x)
    x = cue(x, way * (2.0 * classes - 1)[:, None, None, None]).astype(np.float32)
    np.testing.assert_array_equal(zoo.classes_of(model, x), classes)
    return model, x, classes


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((name, "traced") for name in ("mean", "exposure", "pooling")),
        *((name, "traced to blocks") for name in ("luminance", "white balance")),
        *((name, "at the input") for name in ("weights", "grey and standardised")),
        *((name, "classes only") for name in ("weights", "exposure")),
    ],
)
def test_rules_on_pixels_hold_when_an_unseen_cue_is_reversed(name, how, tmp_path):
    model, x, _ = cued(name, 0, 1)
    if how.startswith("traced"):
        found = rulelens.extract(model, x, max_rules=4).trace(block=2 if "blocks" in how else None)
    else:
        given = model if how == "at the input" else lambda x: zoo.classes_of(model, x)
        found = rulelens.extract(given, x, cut="input", max_rules=4)
    found.save(tmp_path / "rules.json")
    _, reverse, classes = cued(name, 1, -1)
    assert (rulelens.load(tmp_path).predict(reverse, anyway=True) == classes).mean() > 0.93


def view_of(model, x):
    opened = open_model(model, x, Setup())
    return pixels_for(opened.extractor.modality.geometry, opened.extractor, opened.samples)


@pytest.mark.parametrize("name", BLIND)
def test_just_what_the_model_ignores_is_taken_out(name):
    assert view_of(*cued(name, 0, 1)[:2]).normalisation == BLIND[name][2]


def test_a_model_of_colour_differences_gets_conditions_on_those():
    x = zoo.images(100, (3, 4, 4))
    differences = nn.Conv2d(3, 2, 1, bias=False)
    differences.weight.data = torch.tensor([[1.0, -1, 0], [0, 1, -1]])[:, :, None, None]
    model = zoo.balanced(lambda: nn.Sequential(differences, nn.Flatten(), nn.Linear(32, 3)), x)
    view = view_of(model, x)
    np.testing.assert_allclose(view.of(x), view.of(x + x[::-1, :1]), atol=1e-6)
    assert view.n_features == 32 and " - " in view.name(0) + view.name(16)


def test_a_model_that_sees_everything_keeps_its_pixels():
    x = zoo.images(100, (3, 4, 4))
    model = zoo.balanced(lambda: nn.Sequential(nn.Flatten(), nn.Linear(48, 2)), x)
    for given in (model, lambda x: zoo.classes_of(model, x)):
        np.testing.assert_array_equal(view_of(given, x).of(x), x.reshape(100, -1))


def test_a_contribution_moves_the_mix_that_is_tested():
    model, x, _ = cued("weights", 0, 1)
    view, moved = view_of(model, x), x[:2].copy()
    view.shift(moved, np.array([0, 9]), np.array([0.5, -1]))
    np.testing.assert_allclose(
        view.of(moved) - view.of(x[:2]), np.eye(64)[[0, 9]] * [[0.5], [-1]], atol=1e-6
    )
