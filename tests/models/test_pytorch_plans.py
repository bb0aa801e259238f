import numpy as np
import pytest
import torch
from torch import nn

from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from tests import zoo


class Flattening(nn.Module):
    """Notes whether its last maps were channels-last."""

    def __init__(self, flatten, channels=1, first=lambda x: x):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(channels, 4, 3), nn.Linear(144, 3)
        self.flatten, self.first, self.channels_last = flatten, first, None

    def features(self, x):
        maps = self.conv(self.first(x))
        self.channels_last = maps.stride(1) == 1
        return self.flatten(maps)

    def forward(self, x):
        return self.fc(self.features(x))


def ran_channels_last(model, x, cut=None):
    """After checking the results against those of a plain call."""
    strides = [parameter.stride() for parameter in model.parameters()]
    features, scores = open_model(model, x, Setup()).cut_at(cut).network.forward(x)
    used = model.channels_last
    assert features.flags.c_contiguous
    assert [parameter.stride() for parameter in model.parameters()] == strides
    np.testing.assert_allclose(features, model.features(torch.tensor(x)).detach(), atol=1e-5)
    np.testing.assert_allclose(scores, zoo.scores_of(model, x), atol=1e-5)
    return used


@pytest.mark.parametrize("channels", [1, 3])
def test_images_go_in_channels_last_and_features_come_out_in_c_order(channels):
    assert ran_channels_last(Flattening(nn.Flatten(), channels), zoo.images(40, (channels, 8, 8)))


def test_maps_at_the_cut_are_in_c_order():
    assert ran_channels_last(Flattening(nn.Flatten()), zoo.images(40), "flatten")


@pytest.mark.parametrize(
    "flatten",
    [
        lambda maps: maps.view(len(maps), -1),
        lambda maps: maps.as_strided((len(maps), 144), (144, 1)),
    ],
    ids=["fails", "differs"],
)
def test_a_model_that_depends_on_the_layout_keeps_its_own(flatten):
    assert not ran_channels_last(Flattening(flatten), zoo.images(40))


def test_a_view_that_only_some_batches_meet_does_no_harm():
    model = Flattening(lambda maps: maps.view(len(maps), -1) if len(maps) > 9 else maps.flatten(1))
    assert not ran_channels_last(model, zoo.images(40))


def test_a_model_that_moves_the_channels_itself_keeps_its_fast_layout():
    assert ran_channels_last(Flattening(nn.Flatten(), 3, zoo.Moving()), zoo.images(40, (8, 8, 3)))


def test_the_first_run_gives_the_same_bits_as_later_ones():
    x = zoo.images(40)
    network = open_model(zoo.cnn(), x, Setup()).extractor.network.cut_at("6", (36,))
    for first, later in zip(network.forward(x), network.forward(x), strict=True):
        np.testing.assert_array_equal(first, later)
