"""Signals as plots, with a lane for each channel and the tested stretches marked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from rulelens.features.measures.catalogue import stretches
from rulelens.features.measures.measure import Measure
from rulelens.features.measures.measuring import in_band, spectrum
from rulelens.modalities.grids.showing import INK, PAPER, Drawing, GridViewer, Look, font
from rulelens.modalities.image.showing import REGION_SIDE, VEIL
from rulelens.modalities.pictures import TILE_SIDE, Dot, Picture
from rulelens.rules.feature import Region

WIDTH, LANE, LINE_OF_TEXT, LETTERS = 480, 72, 22, 15
MOST_LANES, MOST_TICKS = 4, 5
# Pillow draws hard edges, so lines are drawn so many times larger and then shrunk.
FINER = 2
# A spectrum is drawn up to so many times the highest tested frequency.
AROUND_A_BAND = 4
UNTESTED, BAND, THRESHOLD = (220, 229, 243), (150, 168, 200), (205, 60, 30)
IN_UNITS_OF_THE_SIGNAL = ("level", "peak", "trough", "smooth peak", "smooth trough")


@dataclass(frozen=True)
class Lane:
    """One curve. Places along it are shares of its length."""

    title: str
    curves: np.ndarray
    """Their mean is drawn, in a band of one standard deviation."""
    usual: np.ndarray
    """Values that the scale must have room for."""
    ticks: list[tuple[float, str]]
    marks: list[tuple[float, float, Look]] = field(default_factory=list)
    clipped: bool = False
    """Whether the scale is that of `usual` alone."""

    @property
    def thresholds(self) -> list[tuple[float, float, float]]:
        return [
            (start, stop, look.threshold)
            for start, stop, look in self.marks
            if look.measure.statistic in IN_UNITS_OF_THE_SIGNAL and np.isfinite(look.threshold)
        ]

    @property
    def ends(self) -> tuple[float, float]:
        if self.clipped:
            return float(self.usual.min()), float(self.usual.max())
        mean, spread = self.curves.mean(0), self.curves.std(0)
        levels = [level for *_, level in self.thresholds]
        values = np.r_[mean - spread, mean + spread, self.usual.min(), self.usual.max(), levels]
        return float(values.min()), float(values.max())


@dataclass(frozen=True)
class SeriesViewer(GridViewer):
    noun, sought = "signal", "a channel or time"

    def drawn(self, samples: np.ndarray, looks: Sequence[Look], usual: np.ndarray) -> Picture:
        from PIL import Image, ImageDraw

        lanes = self._lanes(samples, looks, usual)
        # Lanes over one axis share its numbers.
        ticked = [own.ticks != after.ticks for own, after in pairwise(lanes)] + [True]
        height = len(lanes) * (LINE_OF_TEXT + LANE) + sum(ticked) * LINE_OF_TEXT
        page, dots, top = Image.new("RGB", (WIDTH, height), PAPER), [], 0
        pen, style = ImageDraw.Draw(page), dict[str, Any](fill=INK, font=font(LETTERS))
        for lane, has_ticks in zip(lanes, ticked, strict=True):
            top += LINE_OF_TEXT
            pen.text((2, top - 3), lane.title[:32], anchor="ld", **style)
            scale = "{:.3g} to {:.3g}".format(*lane.ends)
            pen.text((WIDTH - 2, top - 3), scale, anchor="rd", **style)
            page.paste(_plotted(lane, WIDTH, LANE), (0, top))
            for start, stop, look in lane.marks:
                left = min(int(start * WIDTH), WIDTH - 1)
                box = Region(top, left, top + LANE, max(int(stop * WIDTH), left + 1))
                dots += [Dot(top, box.centre[1], look.bound, box)] if look.bound else []
            top += LANE
            for share, text in lane.ticks if has_ticks else ():
                anchor = "la" if not share else "ra" if share > 0.93 else "ma"
                pen.line([(share * (WIDTH - 1), top + down) for down in (0, 3)], INK)
                pen.text((share * WIDTH, top + 3), text, anchor=anchor, **style)
            top += has_ticks * LINE_OF_TEXT
        return Drawing(np.asarray(page), tuple(dots))

    def tile(self, sample: np.ndarray, look: Look, usual: np.ndarray) -> np.ndarray:
        lane = self._lane(sample[None], look.measure.channel, _stretch_of(look), [look], usual)
        return np.asarray(_plotted(lane, 2 * TILE_SIDE, TILE_SIDE))

    def outline(self, measure: Measure) -> Picture:
        """Channels run down it, and time across."""
        (steps,), ((start, stop),) = self.axes.extent, measure.part.spans
        square = np.full((REGION_SIDE, REGION_SIDE, 3), VEIL, np.uint8)
        for at in measure.part.channels:
            square[_scaled(at, at + 1, self.axes.channels), _scaled(start, stop, steps)] = 255
        return Picture(square)

    def _lanes(self, samples: np.ndarray, looks: Sequence[Look], usual: np.ndarray) -> list[Lane]:
        """The tested channels, then others if all fit, and a spectrum for each tested band."""
        tested = [at for look in looks for at in look.measure.part.channels]
        others = range(self.axes.channels) if self.axes.channels < MOST_LANES or not tested else ()
        channels = sorted([*dict.fromkeys([*tested, *others])][:MOST_LANES])
        spectra = {
            (own.measure.channel, _stretch_of(own)): None for own in looks if _stretch_of(own)
        }
        shown = [*((at, None) for at in channels), *[*spectra][:2]]
        return [self._lane(samples, at, stretch, looks, usual) for at, stretch in shown]

    def _lane(
        self, samples: np.ndarray, channel: int, stretch: tuple[int, int] | None,
        looks: Sequence[Look], usual: np.ndarray,
    ) -> Lane:  # fmt: skip
        """The channel over time, or the spectrum of a stretch of it."""
        axes, name, steps = self.axes, self.axes.channel(channel), samples.shape[2]
        own = [look for look in looks if channel in look.measure.part.channels]
        curves, usual = samples[:, channel].astype(float), usual[:, channel]
        if stretch is None:
            unit = f"{{}} {axes.unit}" if axes.rate else "step {}"
            starts = [start for start, _ in stretches(axes, MOST_TICKS) if start < steps]
            ticks = [(at / steps, ("{}" if at else unit).format(axes.time_of(at))) for at in starts]
            # What is measured over all the time lasts as long as the signal does.
            timed = (look for look in own if _stretch_of(look) != axes.whole[0])
            spans = ((look, *look.measure.part.spans[0]) for look in timed)
            marks = [(a / steps, 1 if b == axes.extent[0] else b / steps, m) for m, a, b in spans]
            return Lane(name, curves, usual, ticks, marks)
        bands = [look for look in own if _stretch_of(look) == stretch]
        frequencies = axes.frequencies(stretch[1] - stretch[0])
        shown = frequencies <= AROUND_A_BAND * max(look.measure.details[1] for look in bands)
        curves, usual = (
            np.sqrt(spectrum(v[:, slice(*stretch)]))[:, shown] for v in (curves, usual)
        )
        tested = np.any(
            [in_band(axes, stretch[1] - stretch[0], m.measure.details) for m in bands], 0
        )
        # The scale is that of the tested bands, which a strong slow wave would flatten.
        most = (
            1.2
            * np.r_[curves.mean(0, keepdims=True) + curves.std(0), usual][:, tested[shown]].max()
        )

        def share(frequency: float) -> float:
            return min((frequency / frequencies[1] + 0.5) / shown.sum(), 1)

        top = frequencies[shown][-1]
        last = f"{top:.3g} {axes.hertz.removeprefix('cycles ')}"
        ticks = [(0.0, "0"), (share(top / 2), f"{top / 2:.3g}"), (1.0, last)]
        marks = [(share(m.measure.details[0]), share(m.measure.details[1]), m) for m in bands]
        return Lane(f"{name}, spectrum", curves, np.array([0, most]), ticks, marks, clipped=True)


def _stretch_of(look: Look) -> tuple[int, int] | None:
    """The steps whose spectrum is tested, if any is."""
    return look.measure.part.spans[0] if look.measure.statistic == "power" else None


def _scaled(start: int, stop: int, size: int) -> slice:
    return slice(start * REGION_SIDE // size, -(-stop * REGION_SIDE // size))


def _plotted(lane: Lane, width: int, height: int) -> Any:
    from PIL import Image, ImageDraw

    width, height, (low, high) = FINER * width, FINER * height, lane.ends
    image = Image.new("RGB", (width, height), UNTESTED)
    pen, mean, spread = ImageDraw.Draw(image), lane.curves.mean(0), lane.curves.std(0)

    def down(values: Any) -> Any:
        return height * (0.95 - 0.9 * np.minimum((values - low) / (high - low or 1), 2))

    def points(lows: np.ndarray, highs: np.ndarray) -> list[float]:
        """Where steps share a column it spans them all, so that no spike is lost."""
        firsts = np.unique(np.linspace(0, len(lows), width, endpoint=False).astype(int))
        ends = np.c_[np.minimum.reduceat(lows, firsts), np.maximum.reduceat(highs, firsts)]
        across = (firsts.repeat(2) + 0.5) * width / len(lows)
        return np.c_[across, down(ends.ravel())].ravel().tolist()

    for start, stop, _ in lane.marks:
        pen.rectangle((start * width, 0, max(start, stop) * width, height), PAPER)
    if spread.any():
        upper, lower = (np.reshape(points(v, v), (-1, 2)) for v in (mean + spread, mean - spread))
        pen.polygon(np.r_[upper, lower[::-1]].ravel().tolist(), BAND)
    pen.line(points(mean, mean), INK, FINER + (width > FINER * 2 * TILE_SIDE))
    for start, stop, level in lane.thresholds:
        pen.line((start * width, down(level), stop * width, down(level)), THRESHOLD, FINER + 1)
    return image.reduce(FINER)
