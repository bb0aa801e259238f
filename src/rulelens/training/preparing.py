"""Layers that do a network's preprocessing, so that it takes values in the user's units."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rulelens.training.blueprint import InputSpec


class Resize(nn.Module):
    """Each new pixel is the mean of a block of the old ones, as in the image paper."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size

    def forward(self, images: Tensor) -> Tensor:
        fits = images.shape[2:] == self.size
        return images if fits else functional.adaptive_avg_pool2d(images, self.size)


class Standardise(nn.Module):
    """Mean 0 and deviation 1 for each column of a table, or for each channel of an image."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.spec = spec
        shape = (spec.shape[0], 1, 1) if spec.is_image else spec.shape
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))

    def measure(self, samples: Tensor) -> None:
        axes = (0, 2, 3) if self.spec.is_image else (0,)
        mean = samples.nanmean(axes, dtype=torch.float64).nan_to_num().reshape(self.mean.shape)
        squares = (samples - mean.float()).square_()
        deviation = squares.nanmean(axes, dtype=torch.float64).sqrt().reshape(mean.shape)
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(deviation > 0, deviation, 1))
        # Codes are not quantities, and pass unchanged.
        coded = list(self.spec.categories)
        self.mean[coded], self.deviation[coded] = 0, 1

    def forward(self, samples: Tensor) -> Tensor:
        return (samples - self.mean) / self.deviation


class Expand(nn.Module):
    """Adds a column of 0 and 1 for each category, and for each column of numbers with gaps.

    The given columns keep their places. Codes and gaps in them become 0, which is the mean.
    """

    def __init__(self, spec: InputSpec) -> None:
        super().__init__()
        self.categories, self.gaps = spec.categories, list(spec.gaps)
        self.width = spec.size + sum(self.categories.values()) + len(self.gaps)

    def forward(self, rows: Tensor) -> Tensor:
        numbers = rows.nan_to_num()
        numbers[:, list(self.categories)] = 0
        flags = [
            rows[:, column, None] == torch.arange(count, device=rows.device)
            for column, count in self.categories.items()
        ]
        return torch.cat([numbers, *flags, rows[:, self.gaps].isnan()], 1)
