"""The slices and bands that rules look at, each with its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.features.measures.axes import within
from rulelens.features.measures.measure import Measure
from rulelens.modalities.grids.showing import INK, PAPER, Drawing, GridViewer, Look, font
from rulelens.modalities.image.showing import FADING, REGION_SIDE, VEIL
from rulelens.modalities.pictures import TILE_SIDE, Dot, Picture
from rulelens.rules.feature import Part, Region

WIDTH, GAP, LETTERS, CAPTION = 480, 12, 15, 42
FEWEST_ACROSS, MOST_ACROSS = 2, 3

Plane = tuple[int, ...]
"""A channel, and a place on each axis other than the rows and the columns."""


@dataclass(frozen=True)
class VolumeViewer(GridViewer):
    sought = "a channel, slice or place"

    @property
    def noun(self) -> str:  # type: ignore[override]
        return self.axes.noun

    def drawn(self, samples: np.ndarray, looks: Sequence[Look], usual: np.ndarray) -> Picture:
        from PIL import Image, ImageDraw

        sample, planes = samples.mean(0, np.float32), dict[Plane, list[Look]]()
        for look in looks or [Look(Measure("spread", Part((0,), self.axes.whole)))]:
            first, *place = self.plane(sample, look.measure, usual)
            for channel in (first, *look.measure.part.channels[1:]):
                planes.setdefault((channel, *place), []).append(look)
        pitch = (WIDTH + GAP) // int(np.clip(len(planes), FEWEST_ACROSS, MOST_ACROSS))
        scale = (pitch - GAP) / max(sample.shape[-2:])
        height, width = (max(1, round(scale * size)) for size in sample.shape[-2:])
        # All pictures have one width, so that a page shows their letters in one size.
        page = Image.new("RGB", (WIDTH, height + CAPTION), PAPER)
        pen, dots = ImageDraw.Draw(page), []
        for at, (plane, own) in enumerate([*planes.items()][:MOST_ACROSS]):
            left = at * pitch
            page.paste(_sized(_shaded(sample, plane, usual), width, height), (left, 0))
            pen.text((left, height + 3), self._caption(plane), INK, font(LETTERS))
            for look in own:
                (top, bottom), (start, stop) = np.multiply(look.measure.part.spans[-2:], scale)
                ends = top, left + start, max(bottom, top + 1), left + max(stop, start + 1)
                box = Region(*map(int, ends))
                # On the box's edge, since in its middle it would hide what is tested.
                dots += [Dot(box.top, box.centre[1], look.bound, box)] if look.bound else []
        return Drawing(np.asarray(page), tuple(dots))

    def plane(self, sample: np.ndarray, measure: Measure, usual: np.ndarray) -> Plane:
        """The one that holds a tested extreme, or else in which the sample is least usual."""
        box, channel = within(measure.part.spans), measure.channel
        own = sample[channel][box]
        if measure.sign:
            weights = (measure.sign * own.astype(float)).max((-2, -1))
        else:
            alike = len(usual) > 1 or not np.array_equal(usual[0], sample)
            ground = (
                usual[:, channel][box].mean(0)
                if alike and usual[0].shape == sample.shape
                else own.mean()
            )
            weights = np.square(own - ground).mean((-2, -1))
        place = np.unravel_index(weights.argmax(), weights.shape)
        return channel, *(
            int(at + span[0]) for at, span in zip(place, measure.part.spans, strict=False)
        )

    def tile(self, sample: np.ndarray, look: Look, usual: np.ndarray) -> np.ndarray:
        grey = _shaded(sample, self.plane(sample, look.measure, usual), usual)[..., None]
        tile = np.round(grey + FADING * (np.array(VEIL) - grey)).astype(np.uint8)
        box = tuple(slice(*span) for span in look.measure.part.spans[-2:])
        tile[box] = grey[box]
        scale = TILE_SIDE / max(grey.shape[:2])
        return np.asarray(_sized(tile, *(max(1, round(scale * n)) for n in grey.shape[1::-1])))

    def outline(self, measure: Measure) -> Picture:
        square = np.full((REGION_SIDE, REGION_SIDE, 3), VEIL, np.uint8)
        sides = zip(measure.part.spans[-2:], self.axes.extent[-2:], strict=True)
        box = (slice(a * REGION_SIDE // n, -(-b * REGION_SIDE // n)) for (a, b), n in sides)
        square[tuple(box)] = 255
        return Picture(square)

    def _caption(self, plane: Plane) -> str:
        axes = self.axes
        spans = (*((at, at + 1) for at in plane[1:]), *axes.whole[-2:])
        name = [axes.channel(plane[0])[:18]] * bool(axes.names or axes.channels > 1)
        return "\n".join([*name, ", ".join(axes.ranges(spans))])


def _shaded(sample: np.ndarray, plane: Plane, usual: np.ndarray) -> np.ndarray:
    """Each channel has its own black and white, which are the same for all its slices."""
    own, others = sample[plane[0]], usual[:, plane[0]]
    low, high = float(min(own.min(), others.min())), float(max(own.max(), others.max()))
    return np.round(255 * (own[plane[1:]].astype(float) - low) / (high - low or 1)).astype(np.uint8)


def _sized(plane: np.ndarray, width: int, height: int) -> Any:
    from PIL import Image

    return Image.fromarray(plane).resize((width, height), Image.Resampling.BOX)
