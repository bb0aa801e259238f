"""The descriptors that are offered for one kind of signal or volume."""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise, product

import numpy as np

from rulelens.errors import LimitError
from rulelens.features.measures.axes import COUNTED_STEPS, Axes, Span, pieces
from rulelens.features.measures.measure import Measure
from rulelens.features.measures.measuring import Spans, in_band
from rulelens.rules.feature import Part
from rulelens.runtime.limits import MOST_FEATURES

# An axis is cut into so many cells: the first number that gives no more descriptors than this. With
# more, a search is slow, and ever more of them go with the class by chance.
CELLS, MOST_MEASURES = (32, 20, 12, 8, 6, 4, 2, 1), 4000
MOST_SLABS = 8
ROUND = (1, 2, 2.5, 5, 10)
# The edges of the bands in each decade. Both frequencies of the mains have a band of their own.
LADDER = (1, 1.5, 2, 2.5, 3.5, 4.5, 5.5, 6.5, 8)
# A band holds at least so many of a stretch's frequencies, and a stretch at least so many steps.
FEWEST_IN_BAND, FEWEST_FOR_BANDS = 2, 16
# Fewer values have no spread, trend or peak to speak of.
FEWEST_VALUES = 3
MOST_PAIRED = 16
# Signals are smoothed over about this share of their length, and volumes over so many voxels.
SMOOTHED_SHARE, SMOOTHED_VOXELS = 1 / 32, 3
# The area above these quantiles of a channel tells the size of whatever is bright in it.
BRIGHT = (0.75, 0.98)


def catalogue(axes: Axes, samples: np.ndarray) -> tuple[Measure, ...]:
    """`samples` are a few, as (sample, channel, *grid)."""
    levels = np.quantile(samples.astype(np.float32), BRIGHT, axis=(0, *range(2, samples.ndim)))
    shares = [sorted({float(f"{level:.2g}") for level in own}) for own in levels.T]
    for cells in CELLS:
        kinds, large = list(_kinds(axes, cells)), _boxes(axes, min(cells, 2))
        if axes.channels * (len(kinds) + len(BRIGHT) * len(large)) <= MOST_MEASURES:
            break
    found = [
        Measure(statistic, Part((at,), spans), details)
        for (statistic, spans, details), at in product(kinds, range(axes.channels))
    ]
    for spans, at in product(large, range(axes.channels)):
        found += [Measure("share", Part((at,), spans), (level,)) for level in shares[at]]
    if axes.channels <= MOST_PAIRED:
        statistic = "correlation" if axes.is_signal else "excess"
        pairs = list(combinations(range(axes.channels), 2))
        found += [Measure(statistic, Part(pair, axes.whole)) for pair in pairs]
        if axes.noun == "image" and samples.min() >= 0:
            # The later band comes first, as near infrared does before red in NDVI.
            found += [Measure("index", Part(pair[::-1], axes.whole)) for pair in pairs]
    _require_few(len(found), "Pass fewer channels, or use features='units' with a network.")
    return tuple(found)


def blocks(axes: Axes, side: int) -> tuple[Measure, ...]:
    """The mean of each channel in each block of this side."""
    spans = [[(at, min(at + side, size)) for at in range(0, size, side)] for size in axes.extent]
    _require_few(axes.channels * math.prod(map(len, spans)), "Give a larger block.")
    parts = product(range(axes.channels), product(*spans))
    return tuple(Measure("level", Part((at,), box)) for at, box in parts)


def bands(axes: Axes, steps: int, widths: tuple[int, ...]) -> list[tuple[float, float]]:
    """The bands, each so many rungs of the ladder wide, that a stretch can tell apart."""
    if steps < FEWEST_FOR_BANDS:
        return []
    lowest, highest = axes.frequencies(steps)[1], (axes.pace or COUNTED_STEPS) / 2
    decades = range(math.floor(math.log10(lowest)), math.ceil(math.log10(highest)) + 1)
    ladder = (float(f"{rung}e{decade}") for decade, rung in product(decades, LADDER))
    edges = [*(edge for edge in ladder if lowest / 1.5 < edge < highest), highest]
    found: dict[bytes, tuple[float, float]] = {}
    for width in widths:
        for at in range(0, len(edges) - 1, max(width // 2, 1)):
            band = edges[at], edges[min(at + width, len(edges) - 1)]
            if (held := in_band(axes, steps, band)).sum() >= FEWEST_IN_BAND:
                found.setdefault(held.tobytes(), band)
    return list(found.values())


def stretches(axes: Axes, most: int) -> list[Span]:
    """The time in at most so many stretches of one round length."""
    steps = axes.extent[0]
    least = max(steps / most, 1) / (axes.pace or 1)
    scale = 10 ** math.floor(math.log10(least))
    lengths = (scale * own for own in ROUND if axes.pace or scale * own % 1 == 0)
    length = next(own for own in lengths if own >= least * (1 - 1e-9))
    edges = {min(axes.step_at(at * length), steps) for at in range(most + 1)}
    return list(pairwise(sorted({*edges, steps})))


def _kinds(axes: Axes, cells: int) -> Iterator[tuple[str, Spans, tuple[float, ...]]]:
    """What is measured on every channel. The plainest come first, since they win a tie."""
    fine, coarse = _boxes(axes, cells), _boxes(axes, math.ceil(cells / 3))
    wide = [box for box in fine if math.prod(b - a for a, b in box) >= FEWEST_VALUES]
    coarse = [box for box in coarse if math.prod(b - a for a, b in box) >= FEWEST_VALUES]
    yield from product(["peak", "trough"], wide, [()])
    yield from product(["level"], fine, [()])
    width = SMOOTHED_VOXELS
    if axes.is_signal:
        for box in _boxes(axes, min(cells // 4, 4) or 1):
            widths = (1, 2, 4) if box == axes.whole else (2,)
            yield from product(["power"], [box], bands(axes, box[0][1] - box[0][0], widths))
        yield from product(["trend"], wide, [()])
        yield from product(["rise", "fall"], coarse, [()])
        yield from product(["peak time", "trough time"], [axes.whole], [()])
        width = int(SMOOTHED_SHARE * axes.extent[0] / 2) * 2 + 1
    if width > 1:
        yield from product(["smooth peak", "smooth trough"], coarse, [(float(width),)])
    yield from product(["spread", "roughness"], coarse, [()])


def _boxes(axes: Axes, cells: int) -> list[Spans]:
    """The largest first."""
    if cells == 1:
        return [axes.whole]
    if axes.is_signal:
        return [(span,) for span in _windows(stretches(axes, cells))]
    slabs = min(cells // 2, MOST_SLABS)
    across = [
        _windows(stretches(axes, slabs) if role == "time" else pieces(size, slabs))
        for role, size in zip(axes.grid[:-2], axes.extent, strict=False)
    ]
    places = dict.fromkeys([axes.whole[-2:], *axes.places])
    return [(*spans, *place) for spans in product(*across) for place in places]


def _windows(cells: list[Span]) -> list[Span]:
    """Runs of cells, which overlap so that whatever lies on a boundary is whole in one of them."""
    count, found = len(cells), dict[Span, None]()
    lengths = {count, *(own * 2**n for own in (1, 3) for n in range(count.bit_length()))}
    for length in sorted((own for own in lengths if own <= count), reverse=True):
        for first in [*range(0, count - length, max(length // 2, 1)), count - length]:
            found[cells[first][0], cells[first + length - 1][1]] = None
    return list(found)


def _require_few(count: int, remedy: str) -> None:
    if count > MOST_FEATURES:
        raise LimitError(
            f"That makes {count:,} features, and the limit is {MOST_FEATURES:,}. {remedy}"
        )
