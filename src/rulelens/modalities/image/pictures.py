"""Images with a rule's dots on them, as plain data for figures and pages alike."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rulelens.features.pixels.space import Pixels
from rulelens.rules.feature import Region
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

# Larger pictures are shrunk to this and kept as JPEG; smaller ones keep every pixel.
PAGE_SIDE, TILE_SIDE = 160, 56
Bound = Literal["lower", "upper", "both"]
BOUNDS: dict[Bound, str] = {"lower": "at least", "upper": "below", "both": "between"}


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


@dataclass(frozen=True)
class Shades:
    """The values that are drawn as black and as white."""

    low: np.ndarray | float
    high: np.ndarray | float

    @staticmethod
    def of(pictures: np.ndarray) -> "Shades":
        low, high = pictures.min((0, 1, 2)), pictures.max((0, 1, 2))
        for usual in (1.0, 255.0):
            if low.min() >= 0 and usual / 4 < high.max() <= usual:
                return Shades(0.0, usual)
        # Standardising moves each channel differently, so each is stretched back by itself.
        return Shades(low.astype(float), np.maximum(high, low + 1e-12))

    def bytes(self, picture: np.ndarray) -> np.ndarray:
        shares = np.clip((picture - self.low) / (self.high - self.low), 0, 1)
        shares = shares[..., :3] if shares.shape[-1] in (3, 4) else shares.mean(-1)
        return np.round(255 * shares).astype(np.uint8)


def dots(
    rules: RuleSet, shown: Sequence[Rule], pixels: Pixels | None, side: int
) -> tuple[Dot, ...]:
    """A dot for each tested pixel or block, or at the middle of each pattern's field."""
    sides: dict[int, set[str]] = defaultdict(set)
    for rule in shown:
        for condition in rule.conditions:
            sides[condition.feature].add(condition.op)
    places: dict[Region, list[Bound]] = defaultdict(list)
    for index, ops in sides.items():
        pattern = rules.feature(index).pattern
        bound: Bound = "both" if len(ops) > 1 else "upper" if "<" in ops else "lower"
        if pixels:
            places[pixels.spot(index)[0]].append(bound)
        elif pattern and pattern.place and not pattern.place.startswith("overall"):
            places[pattern.field].append(bound)
    found = []
    for region, bounds in places.items():
        row, column = region.centre
        distinct = sorted(set(bounds))
        # Different bounds at one place stand side by side.
        for at, bound in enumerate(distinct):
            shift = (at - (len(distinct) - 1) / 2) * side / 22
            found.append(
                Dot(row, column + shift, bound, region if pixels and pixels.block > 1 else None)
            )
    return tuple(found)


def strip(tiles: Sequence[np.ndarray]) -> Picture:
    """Small images side by side, all brought to one size."""
    from PIL import Image

    height = min(TILE_SIDE, max(tile.shape[0] for tile in tiles))
    # Crops of nearly one shape are made square, so that the strips of a page line up.
    aspect = float(np.median([tile.shape[1] / tile.shape[0] for tile in tiles]))
    width = height if 0.6 < aspect < 1.6 else int(np.clip(height * aspect, 1, 2 * TILE_SIDE))
    gap = np.full((height, math.ceil(height / 16), *tiles[0].shape[2:]), 255, np.uint8)
    sized = (np.asarray(Image.fromarray(tile).resize((width, height))) for tile in tiles)
    return Picture(np.hstack([part for tile in sized for part in (tile, gap)][:-1]))
