import numpy as np
import pytest
from scipy import ndimage
from torch import nn

import rulelens
from rulelens.data.images.geometry import Geometry
from rulelens.modalities.image.augmentation import Mover, warp
from rulelens.runtime.workers import ALONE
from rulelens.search.bins import Binner
from tests import zoo


@pytest.mark.parametrize("seed", range(4))
def test_warp_against_scipy(seed):
    rng = np.random.default_rng(seed)
    pictures = rng.random((3, 7, 10, 2), np.float32)
    moves, middle = np.eye(2, 3) + rng.normal(0, 0.4, (3, 2, 3)), np.array([3, 4.5])
    warp(pictures, moves, found := np.empty_like(pictures))
    for (n, channel), move in zip(np.ndindex(3, 2), moves.repeat(2, 0), strict=True):
        offset = middle + move[:, 2] - move[:, :2] @ middle
        wanted = ndimage.affine_transform(
            pictures[n, ..., channel], move[:, :2], offset, order=0, mode="nearest"
        )
        np.testing.assert_allclose(found[n, ..., channel], wanted, atol=1e-5)


def test_only_mirrorings_that_keep_the_class_are_used():
    def top_is_brighter(images):
        return images[:, 0, :4].sum((1, 2)) > images[:, 0, 4:].sum((1, 2))

    assert Mover.suiting(Geometry(8, 8), zoo.images(), top_is_brighter, 5).mirrors == ("across",)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_copies_of_byte_images_are_byte_images(dtype):
    images = np.random.default_rng(0).integers(20, 200, (50, 6, 9, 3)).astype(dtype)
    mover = Mover.suiting(Geometry(6, 9, 3, True), images, lambda x: np.zeros(len(x)), 100)
    copies = mover.moved(images, np.random.default_rng(0))
    assert (copies.shape, copies.dtype) == (images.shape, dtype)
    assert set(np.unique(copies)) <= set(range(20, 200))
    assert (copies != images).any((1, 2, 3)).mean() > 0.9


def test_each_image_gets_its_share_of_copies_and_the_network_labels_them():
    model = zoo.linear([[1.0] + [0] * 15, [0] * 16], [0, 0.5])
    model = nn.Sequential(nn.Flatten(), model)
    x = np.random.default_rng(0).random((100, 1, 4, 4), np.float32)
    observed = rulelens.extract(model, x).observe(x)
    binner = Binner(np.array([0]), [np.array([0.5], np.float32)])
    (piece,) = observed.extractor.modality.copier(observed, 0, ALONE).pieces(350, binner)
    assert set(np.bincount(piece.source)) == {3, 4} and len(piece.source) == 350
    np.testing.assert_array_equal(piece.classes, 1 - piece.codes[:, 0])


def test_copies_with_an_infinite_feature_are_left_out():
    class Fragile(nn.Module):
        def __init__(self):
            super().__init__()
            self.convolution, self.head = nn.Conv2d(1, 4, 3), nn.Linear(144, 3)

        def forward(self, images):
            features = self.convolution(images).flatten(1)
            features[images[:, 0, 0, 0] > 0.3, -1] = np.inf
            return self.head(features)

    x = zoo.images()
    x[:, 0, 0, 0] = 0
    assert rulelens.extract(zoo.balanced(Fragile, x), x, cut="head").evaluate(x).fidelity > 0.7
