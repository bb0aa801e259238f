"""The arithmetic between the values in a user's files and those that the model was trained on."""

import math
from dataclasses import dataclass

import numpy as np

from rulelens.errors import OptionError
from rulelens.runtime.channels import channels_last


@dataclass(frozen=True)
class Scaling:
    """The model gets `(x / scale - mean) / std`. `mean` and `std` may give a value per channel.

    Without `scale`, byte images are brought to [0, 1] and everything else is left as it is.
    Rules on the input test the values from before the formula, so never a standardised one.
    """

    scale: float | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            object.__setattr__(self, name, tuple(map(float, np.ravel(getattr(self, name)))))
        divisors = (*self.std, 1.0 if self.scale is None else self.scale)
        finite = all(map(math.isfinite, (*divisors, *self.mean)))
        if not (finite and self.mean and self.std and min(divisors) > 0):
            raise OptionError("scale and std must be above zero, and mean must be a number.")

    def own_units(self, batch: np.ndarray) -> np.ndarray:
        """The values that rules on the input test."""
        if self.scale is None and batch.dtype == np.uint8 and batch.ndim > 2:
            if max(self.mean) > 1 or max(self.std) > 1:
                raise OptionError(
                    "Byte images are brought to [0, 1] first, so a mean or std above 1 cannot be "
                    "right. If yours are in byte units, set scale to 1."
                )
            return batch.astype(np.float32) / 255
        return batch

    def for_model(self, batch: np.ndarray) -> np.ndarray:
        if self == Scaling(self.scale) and self.scale in (None, 1):
            return batch
        values = batch.astype(np.result_type(batch.dtype, np.float32)) / (self.scale or 1)
        return (values - _per_channel(self.mean, values)) / _per_channel(self.std, values)


def _per_channel(values: tuple[float, ...], batch: np.ndarray) -> np.ndarray:
    array, shape = np.array(values, batch.dtype), batch.shape[1:]
    if len(array) not in (1, shape[0], shape[-1]):
        raise OptionError(
            f"{len(array)} values of mean or std do not fit samples of shape {shape}. "
            "Give one value, or one for each channel."
        )
    last = len(array) == 1 or channels_last(shape, [len(array)])
    return array if last else array.reshape(-1, *[1] * (len(shape) - 1))
