"""The last layer of a network that still has a vector for each patch of the image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.errors import ModelError
from rulelens.models.backend import Layer
from rulelens.models.cuts import working_cuts
from rulelens.models.network import TAPPED, Network

# With fewer patches a side nothing has a place, and with fewer channels no direction of its own.
LEAST_SIDE, LEAST_WIDTH = 3, 8
# A class token, a distillation token and registers come before a transformer's patches.
MOST_SKIPPED = 9
# A transformer's block has about so many layers, of which one takes all that goes on.
MOST_TRIED = 30
# An edit must move the vectors under it so many times as far as the others.
LEAST_LOCALITY = 1.15


@dataclass(frozen=True)
class Grid:
    """How the values that a layer takes are laid over the image."""

    rows: int
    columns: int
    channels_last: bool
    skipped: int = 0
    """The tokens in front that are no patches."""

    def __post_init__(self) -> None:
        if min(self.rows, self.columns) < 1 or self.skipped < 0:
            raise ValueError("a grid has no patches")

    def vectors(self, at_cut: np.ndarray) -> np.ndarray:
        """As (image, patch, width)."""
        last = at_cut if self.channels_last else np.moveaxis(at_cut, 1, -1)
        return last.reshape(len(last), -1, last.shape[-1])[:, self.skipped :]


def find_grid(
    network: Network, geometry: Geometry, images: np.ndarray, cut: str | None = None
) -> tuple[Network, Grid] | None:
    """The network tapped at the layer, or else at the last that suits. A few images are enough.

    Shapes only suggest a layout: 1,024 channels of 49 patches could be 32 x 32 patches too.
    So one part of the images is changed, and the vectors there must move most.
    """
    least = max(LEAST_WIDTH, network.forward(images[:2])[1].shape[1] + 1) if cut is None else 2
    edited, part = images.copy(), _corner(geometry.height, geometry.width)
    pictures = geometry.pictures(edited)
    pictures[:, part] = np.roll(pictures, 1, 0)[:, ::-1, ::-1].mean(3, keepdims=True)[:, part]
    layouts = {
        layer.name: grids
        for layer in network.layers()[::-1]
        if layer.calls == 1 and cut in (None, layer.name)
        if (grids := list(_layouts(layer, geometry, least)))
    }
    for name in [*layouts] if cut else _preferred(network, images, [*layouts]):
        tapped = network.cut_at(name, TAPPED)
        try:
            before, after = np.split(tapped.tapped(np.concatenate([images, edited]))[0], 2)
        except ModelError:
            continue
        fits = {grid: _locality(grid, after - before) for grid in layouts[name]}
        if max(fits.values()) >= LEAST_LOCALITY:
            return tapped, max(fits, key=fits.__getitem__)
    return None


def _preferred(network: Network, images: np.ndarray, names: list[str]) -> Iterator[str]:
    """A side branch of a block comes only after the layers that all of the answer goes through."""
    yield from islice(working_cuts(network, images[:2], names[:MOST_TRIED]), 4)
    yield from names[:2]


def _layouts(layer: Layer, geometry: Geometry, least_width: int) -> Iterator[Grid]:
    """Maps of one channel for each class are left out by `least_width`: they are the answer."""
    shape, aspect = layer.takes or (), geometry.width / geometry.height
    for last in (False, True) if len(shape) in (2, 3) else ():
        width, *sides = (shape[-1], *shape[:-1]) if last else shape
        if width < least_width:
            continue
        ways = [(sides[0], sides[1], 0)] if len(sides) == 2 else _arrangements(sides[0], aspect)
        for rows, columns, skipped in ways:
            # Each stride may round either side up or down.
            alike = abs(columns - rows * aspect) <= 1 + aspect and (aspect != 1 or rows == columns)
            if alike and min(rows, columns) >= LEAST_SIDE and rows <= geometry.height:
                yield Grid(rows, columns, last, skipped)


def _arrangements(tokens: int, aspect: float) -> list[tuple[int, int, int]]:
    """The rows, columns and skipped tokens that may make up a sequence.

    >>> (16, 16, 1) in _arrangements(257, 1)
    True
    """
    about = round(math.sqrt(tokens / aspect))
    return [
        (rows, (tokens - skipped) // rows, skipped)
        for rows in range(max(about - 2, 1), about + 2)
        for skipped in range(min(MOST_SKIPPED + 1, tokens))
        if (tokens - skipped) % rows == 0
    ]


def _corner(rows: int, columns: int) -> np.ndarray:
    """The top right, which swapped axes would not leave in place."""
    down, across = (np.arange(rows) + 0.5) / rows, (np.arange(columns) + 0.5) / columns
    return (down[:, None] < 0.45) & (across > 0.55)


def _locality(grid: Grid, changes: np.ndarray) -> float:
    moves = np.linalg.norm(grid.vectors(changes), axis=2).mean(0).reshape(grid.rows, grid.columns)
    part = _corner(grid.rows, grid.columns)
    return float(moves[part].mean() / max(moves[~part].mean(), 1e-30))
