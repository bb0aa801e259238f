"""The ways in which the same image can be laid out in an array."""

import math

import numpy as np

from rulelens.runtime.channels import MOST_CHANNELS, channels_last

Shape = tuple[int, ...]


def layouts(shape: Shape) -> list[Shape]:
    """The sample shapes that hold the same content as this one, itself first.

    >>> layouts((28, 28))
    [(28, 28), (1, 28, 28), (28, 28, 1), (784,)]
    >>> layouts((32, 48, 3))
    [(32, 48, 3), (3, 32, 48)]
    """
    found = [shape]
    if grey := _grey(shape):
        found += [(1, *grey), (*grey, 1), grey, (math.prod(grey),)]
    elif len(shape) == 3:
        to_first, to_last = (shape[2], *shape[:2]), (*shape[1:], shape[0])
        likelier_first = [to_first, to_last] if channels_last(shape) else [to_last, to_first]
        found += likelier_first[: 1 if min(shape[0], shape[2]) <= MOST_CHANNELS else 2]
    return list(dict.fromkeys(found))


def arrange(batch: np.ndarray, shape: Shape) -> np.ndarray:
    """The batch with samples of the given shape, which is one of their `layouts`."""
    given = batch.shape[1:]
    if given == shape or _grey(given):
        return batch.reshape(len(batch), *shape)
    return np.moveaxis(batch, *((3, 1) if shape == (given[2], *given[:2]) else (1, 3)))


def _grey(shape: Shape) -> Shape | None:
    """Height and width, if the shape is that of an image with one channel."""
    if len(shape) == 3 and 1 in (shape[0], shape[2]):
        return shape[1:] if shape[0] == 1 else shape[:2]
    return shape if len(shape) == 2 else None
