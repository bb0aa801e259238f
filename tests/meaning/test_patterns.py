import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.rules.feature import Region
from tests import worlds, zoo

X = zoo.images(200, (3, 12, 18))


class LastFirst(nn.Module):
    def forward(self, x):
        return x.permute(0, 2, 3, 1).flatten(1)


@pytest.mark.parametrize("onnx", [False, True])
@pytest.mark.parametrize("flatten", [nn.Flatten, LastFirst])
def test_channel_and_receptive_field_follow_from_the_architecture(flatten, onnx, tmp_path):
    def build():
        return nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.Tanh(), nn.AvgPool2d(2), flatten(), nn.Linear(160, 2)
        )

    model = zoo.balanced(build, X)
    rules = rulelens.extract(
        zoo.save_onnx(model, X, tmp_path / "m.onnx") if onnx else model, X, max_rules=6
    ).rules
    for index in rules.tested:
        if flatten is nn.Flatten:
            channel, row, column = np.unravel_index(index, (4, 5, 8))
        else:
            row, column, channel = np.unravel_index(index, (5, 8, 4))
        pattern = rules.feature(index).pattern
        assert pattern.channel == channel
        assert pattern.field == Region(2 * row, 2 * column, 2 * row + 4, 2 * column + 4)


def test_conditions_are_worded_by_place_and_can_be_renamed(tmp_path):
    found = rulelens.extract(worlds.corner_cnn(), worlds.corners())
    rule = next(rule for rule in found.rules if rule.label == 1)
    text = found.rules.describe(rule)
    assert (
        "at the top left [feature 0 >= 0." in text and "at the bottom right [feature 3 < 0." in text
    )

    found.renamed({0: "glare"}).save(tmp_path / "rules.json")
    assert "glare is " in rulelens.load(tmp_path).rules.describe(rule)
    with pytest.raises(rulelens.RulelensError, match="No rule tests feature 1"):
        found.renamed({1: "unused"})


class SpotFinder(nn.Module):
    """Global pooling inside `forward`, where no layer takes the map."""

    def __init__(self):
        super().__init__()
        self.conv, self.out = nn.Conv2d(1, 2, 3), zoo.linear([[0, 0], [1, 0.01]], [0, -5])
        with torch.no_grad():
            self.conv.weight[0] = 1

    def forward(self, x):
        return self.out(self.conv(x).relu().amax((2, 3)))


@pytest.mark.parametrize("onnx", [False, True])
def test_after_global_pooling_a_crop_lies_where_the_pattern_is(onnx, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 0.1, (100, 1, 12, 12)).astype(np.float32)
    spots = rng.integers(10, size=(50, 2))
    for image, (top, left) in zip(x, spots, strict=False):
        image[0, top : top + 3, left : left + 3] = 1
    model = zoo.save_onnx(SpotFinder(), x, tmp_path / "m.onnx") if onnx else SpotFinder()
    found = rulelens.extract(model, x)
    assert found.rules.feature(0).pattern.place == "overall"
    wanted = [Region(top, left, top + 3, left + 3) for top, left in spots[:5]]
    assert found.pool.patterns.regions(0, x[:5]) == wanted


def test_a_unit_of_a_dense_layer_claims_no_channel():
    rules = rulelens.extract(zoo.cnn(), zoo.images(), cut="8", max_rules=3).rules
    assert {rules.feature(at).pattern.channel for at in rules.tested} == {None}
