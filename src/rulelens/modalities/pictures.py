"""Pictures with a rule's dots on them, as plain data for figures and pages alike."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from rulelens.rules.feature import Region

# Larger pictures are shrunk to this and kept as JPEG; smaller ones keep every pixel.
PAGE_SIDE, TILE_SIDE = 160, 56
Bound = Literal["lower", "upper", "both"]


@dataclass(frozen=True)
class Dot:
    """Where a condition looks. The middle of the first pixel is at 0."""

    row: float
    column: float
    bound: Bound
    block: Region | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    values: np.ndarray
    """Bytes, as (row, column) or (row, column, 3)."""
    dots: tuple[Dot, ...] = ()
    labelled: ClassVar[bool] = False
    """Whether it has writing in it, which must be shown large enough to read."""

    @property
    def height(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def coarse(self) -> bool:
        """Whether single pixels should show."""
        return self.height < TILE_SIDE

    @cached_property
    def uri(self) -> str:
        from PIL import Image

        image, content = Image.fromarray(self.values), io.BytesIO()
        kind = "png" if self.coarse else "jpeg"
        image.thumbnail((PAGE_SIDE * 4, PAGE_SIDE))
        image.save(content, kind, quality=80)
        return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def strip(tiles: Sequence[np.ndarray], side: int = TILE_SIDE) -> Picture:
    """Small images side by side, all brought to one size."""
    from PIL import Image

    height = min(side, max(tile.shape[0] for tile in tiles))
    # Crops of nearly one shape are made square, so that the strips of a page line up.
    aspect = float(np.median([tile.shape[1] / tile.shape[0] for tile in tiles]))
    width = height if 0.6 < aspect < 1.6 else int(np.clip(height * aspect, 1, 2 * side))
    gap = np.full((height, math.ceil(height / 16), *tiles[0].shape[2:]), 255, np.uint8)
    sized = (np.asarray(Image.fromarray(tile).resize((width, height))) for tile in tiles)
    return Picture(np.hstack([part for tile in sized for part in (tile, gap)][:-1]))
