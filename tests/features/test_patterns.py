import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f

import rulelens
from rulelens.extraction.opening import open_model
from rulelens.features.activations import Activations
from rulelens.modalities.setup import Setup
from rulelens.rules.feature import Region
from rulelens.rules.wording import clauses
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


class Counted(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers, self.seen = nn.Sequential(*layers), []

    def forward(self, x):
        self.seen.append(len(x))
        return self.layers(x)


def counted_patterns(x, *layers):
    """The patterns, with the model's count of images starting from here."""
    model = Counted(*layers).eval()
    opened = open_model(model, x, Setup())
    extractor = opened.cut_at(None)
    activations = Activations.of(extractor, opened.samples)
    model.seen.clear()
    return extractor.space.patterns(activations), model.seen


def wide_body():
    """Maps of 6 x 6 from 32 x 32. Each place sees 12 pixels, and the next starts 4 further on."""
    torch.manual_seed(0)
    return [
        nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3), nn.ReLU(),
        nn.Conv2d(8, 256, 3, 2), nn.ReLU(),
    ]  # fmt: skip


def test_a_wide_layer_is_placed_exactly_in_few_runs():
    x = zoo.images(40, (1, 32, 32))
    patterns, seen = counted_patterns(x, *wide_body(), nn.Flatten(), nn.Linear(256 * 36, 2))
    for at in range(0, 256 * 36, 37):
        channel, row, column = np.unravel_index(at, (256, 6, 6))
        pattern = patterns.pattern(at, 0)
        assert pattern.channel == channel
        assert pattern.field == Region(4 * row, 4 * column, 4 * row + 12, 4 * column + 12)
    assert sum(seen) <= 110


def test_a_wide_layer_is_cropped_after_pooling_in_few_runs():
    x, body = zoo.images(40, (1, 32, 32)), wide_body()
    patterns, seen = counted_patterns(
        x, *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 2)
    )
    maps = nn.Sequential(*body)(torch.from_numpy(x[:3])).detach().flatten(2)
    channel = int(maps.amax(2).amin(0).argmax())
    peaks = [divmod(int(at), 6) for at in maps[:, channel].argmax(1)]
    wanted = [Region(4 * row, 4 * at, 4 * row + 12, 4 * at + 12) for row, at in peaks]
    assert patterns.regions(channel, x[:3]) == wanted
    assert sum(seen) <= 120


def test_a_unit_that_is_off_in_the_changed_images_claims_no_smaller_field(monkeypatch):
    monkeypatch.setattr("rulelens.features.patterns.locating.MOST_LAYER_VALUES", 0)
    torch.manual_seed(0)
    x, model = zoo.images(60), Ending(lambda m, side: joined(m, side().relu()))
    fields = [pattern.field for pattern in all_patterns(model, x)]
    true = [Region(2 * a, 2 * b, 2 * a + 2, 2 * b + 2) for a in range(4) for b in range(4)] * 6
    assert all(own in (one, Region(0, 0, 8, 8)) for own, one in zip(fields, true, strict=True))
    assert np.mean([own == one for own, one in zip(fields, true, strict=True)]) > 0.5


def test_maps_that_are_too_large_to_hold_together_are_read_in_turn(monkeypatch):
    monkeypatch.setattr("rulelens.features.patterns.channels.MOST_HELD", 0)
    x = zoo.images(60)
    found = all_patterns(zoo.balanced(lambda: Ending(ENDS["pooled"][0]), x), x)
    assert [pattern.channel for pattern in found] == [at // 4 for at in range(16)]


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
    assert found.extractor.space.patterns(found.kept).regions(0, x[:5]) == wanted


def test_a_unit_of_a_dense_layer_claims_no_channel():
    rules = rulelens.extract(zoo.cnn(), zoo.images(), cut="8", max_rules=3).rules
    assert {rules.feature(at).pattern.channel for at in rules.tested} == {None}


class Ending(nn.Module):
    """Four maps of 4 x 4, and then `end`, which no layer shows."""

    def __init__(self, end):
        super().__init__()
        self.conv, self.side, self.end = nn.Conv2d(1, 4, 2, 2), nn.Conv2d(1, 2, 2, 2), end
        self.out = nn.Linear(self.features(torch.zeros(2, 1, 8, 8)).shape[1], 2)

    def features(self, x):
        return self.end(self.conv(x).relu(), lambda: self.side(x))

    def forward(self, x):
        return self.out(self.features(x))


def joined(*maps):
    return torch.cat([own.flatten(1) for own in maps], 1)


def all_patterns(model, x, axes=None):
    opened = open_model(model, x, Setup(axes=axes))
    extractor = opened.cut_at(None)
    patterns = extractor.space.patterns(Activations.of(extractor, opened.samples))
    return [patterns.pattern(at, 0) for at in range(extractor.n_features)]


ENDS = {
    "none": (lambda m, _: joined(m), lambda at: at // 16),
    "channels last": (lambda m, _: joined(m.permute(0, 2, 3, 1)), lambda at: at % 4),
    "by rows": (lambda m, _: joined(m.transpose(1, 2)), lambda at: at // 4 % 4),
    "pooled": (lambda m, _: joined(f.max_pool2d(m, 2)), lambda at: at // 4),
    "both": (lambda m, _: joined(m.mean((2, 3)), m.amax((2, 3))), lambda at: at % 4),
    "both in parts": (
        lambda m, _: joined(f.avg_pool2d(m, 2), f.max_pool2d(m, 2)),
        lambda at: at // 4 % 4,
    ),
    "two branches": (lambda m, side: joined(m, side()), lambda at: None),
    "pyramid": (lambda m, _: joined(m.amax((2, 3)), f.max_pool2d(m, 2)), lambda at: None),
}


@pytest.mark.parametrize("onnx", [False, True])
@pytest.mark.parametrize("name", ENDS)
def test_a_feature_names_its_true_channel_or_none_and_no_two_read_alike(name, onnx, tmp_path):
    x, (end, channel) = zoo.images(60), ENDS[name]
    model = zoo.balanced(lambda: Ending(end), x)
    found = all_patterns(zoo.save_onnx(model, x, tmp_path / "m.onnx") if onnx else model, x)
    assert [pattern.channel for pattern in found] == [channel(at) for at in range(len(found))]
    named = [(pattern.channel, pattern.place) for pattern in found if pattern.channel is not None]
    assert len(set(named)) == len(named)
    if name == "both":
        assert (found[1].place, found[5].place) == ("overall, on average", "overall, at its peak")
    if name == "pooled":
        assert found[6].place == "at the bottom left"
    if name == "none":
        assert [found[at].place for at in (16, 17, 26)] == [
            "at the top left",
            "at the top, a little left",
            "in the centre, a little down and right",
        ]


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1)
        self.relu = nn.ReLU()

    def forward(self, x):
        return self.relu(x + self.second(self.relu(self.first(x))))


def test_the_channels_of_a_residual_block_are_found():
    def build():
        return nn.Sequential(nn.Conv2d(1, 4, 2, 2), Residual(), nn.Flatten(), nn.Linear(64, 2))

    x = zoo.images(60)
    found = all_patterns(zoo.balanced(build, x), x)
    assert [pattern.channel for pattern in found] == [at // 16 for at in range(64)]


def test_the_fields_of_a_small_map_lean_to_the_corners():
    x = zoo.images(60)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 32, 7), nn.ReLU(), nn.Flatten(), nn.Linear(128, 2))
    found = all_patterns(zoo.balanced(lambda: model, x), x)
    assert [pattern.channel for pattern in found] == [at // 4 for at in range(128)]
    assert [pattern.place for pattern in found[1:3]] == [
        "towards the top right",
        "towards the bottom left",
    ]


@pytest.mark.parametrize("shape", [(8, 8, 1), (8, 8, 8), (8, 10, 6)])
def test_a_keras_network_has_its_channels_last(shape):
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv2D(4, 2, 2), keras.layers.Flatten(), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input(shape), *layers])
    found = all_patterns(model, zoo.images(60, shape), "row,column,channel")
    for at, pattern in enumerate(found):
        row, column, channel = np.unravel_index(at, (4, shape[1] // 2, 4))
        assert pattern.channel == channel
        assert pattern.field == Region(2 * row, 2 * column, 2 * row + 2, 2 * column + 2)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("channels", [6, 13])
def test_images_of_many_channels_may_have_them_at_either_end(channels, last):
    first = worlds.corners(250, channels=channels)
    x = first.transpose(0, 2, 3, 1) if last else first
    model = worlds.corner_cnn(channels=channels)
    found = rulelens.extract(model, x, axes="row,column,channel" if last else "channel,row,column")
    assert found.rules.feature(3).pattern.place == "at the bottom right"
    traced = found.trace()
    words = [c.words for rule in traced.rules for c in clauses(rule, traced.rules.feature)]
    assert all("channel 0 of pixel" in text for text in words)
    assert (traced.predict(x) == zoo.classes_of(model, first)).mean() > 0.97
