"""Random changes to training images that leave their class as it is."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from rulelens.training.recipe import Augmentation

# Shift and zoom are shares of the side. All are small enough to keep a digit legible.
SHIFT, ZOOM, TILT = 0.06, 0.1, math.radians(10)


def augmented(images: Tensor, kind: Augmentation) -> Tensor:
    """Slightly shifted, zoomed and tilted images. "turn" also mirrors and freely turns them."""
    count, _, height, width = images.shape

    def within(bound: float) -> Tensor:
        return bound * (2 * torch.rand(count) - 1)

    angle, zoom = within(math.pi if kind == "turn" else TILT), 1 + within(ZOOM)
    mirror = torch.where(within(1) < 0, -1, 1) if kind == "turn" else 1
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    # The grid runs from -1 to 1 along both sides, however long each is.
    across = [mirror * cos, -sin * height / width, within(2 * SHIFT)]
    down = [mirror * sin * width / height, cos, within(2 * SHIFT)]
    transforms = torch.stack([*across, *down], 1).reshape(count, 2, 3)
    grid = functional.affine_grid(transforms, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
