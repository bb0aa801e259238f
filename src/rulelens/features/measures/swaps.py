"""Edits that give a signal or a volume one aspect of another. All take (sample, channel, *grid)."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

import numpy as np

from rulelens.features.descriptors.confirming import TINY, Swap, like, telling
from rulelens.features.measures.axes import Axes, pieces, within
from rulelens.features.measures.catalogue import bands, stretches
from rulelens.features.measures.measuring import in_band, smoothed, spectrum

# Each swap costs runs of the model, so many channels are tried in groups.
MOST_GROUPS, MOST_STRETCHES, MOST_BANDS = 16, 6, 6
GRAIN = (3.0,)
# The logarithm of the power in a band must differ between classes by so much more than is usual.
STANDS_OUT = 0.4
# Samples with a whole channel or stretch of another are unlike real ones. Rules are fitted to such
# only if that moves the scores by under this share of what the whole other sample would.
HARDLY = 0.05

Edit = Callable[[np.ndarray, np.ndarray], np.ndarray]


def swaps_for(axes: Axes, samples: np.ndarray, classes: np.ndarray) -> list[Swap]:
    edits: list[tuple[str, Edit]] = [("the level", level), ("the amplitude", amplitude)]
    for first, last in pieces(axes.channels, MOST_GROUPS) if axes.channels > 1 else ():
        name = " to ".join(map(axes.channel, sorted({first, last - 1})))
        edits.append((name, partial(pasted, within([(first, last), *axes.whole]))))
    for axis, size in enumerate(axes.extent):
        for span in stretches(axes, MOST_STRETCHES) if axes.is_signal else pieces(size, 3):
            spans = (*axes.whole[:axis], span, *axes.whole[axis + 1 :])
            if spans != axes.whole:
                edits.append((f"what is{axes.where(spans)}", partial(pasted, within(spans))))
    edits.append(("the fine detail", detail))
    for band in _lines(axes, samples, classes) if axes.is_signal else ():
        aspect = f"what is at {band[0]:g}-{band[1]:g} {axes.hertz}"
        edits.append((aspect, partial(waves, axes, band)))
    if (mask := telling(samples, classes)).any():
        edits.append(("the values that give the class away", partial(pasted, (..., mask))))
    return [
        Swap(
            aspect, partial(applied, edit), HARDLY if getattr(edit, "func", 0) is pasted else np.inf
        )
        for aspect, edit in edits
    ]


def _lines(axes: Axes, samples: np.ndarray, classes: np.ndarray) -> list[tuple[float, float]]:
    """Runs of bands in which a class stands out from its own spectrum, the clearest first.

    A spike raises all bands, and no one of them moves the model far. To deal those out one by one
    would take the spike apart.
    """
    steps, labels = axes.extent[0], np.unique(classes)
    if not (each := bands(axes, steps, (1,))) or len(labels) < 2:
        return []
    squares = spectrum(samples.astype(np.float32))
    means = np.array([squares[classes == label].mean(0) for label in labels]) + TINY
    ratios = np.log(means / means.mean(0))
    ratios -= np.median(ratios, axis=2, keepdims=True)
    sizes = np.array(
        [np.ptp(ratios[..., in_band(axes, steps, own)].mean(2), 0).max() for own in each]
    )
    runs = [
        list(run)
        for out, run in groupby(range(len(each)), lambda at: sizes[at] > STANDS_OUT)
        if out
    ]
    runs.sort(key=lambda run: -sizes[run].max())
    return [(each[run[0]][0], each[run[-1]][1]) for run in runs[:MOST_BANDS]]


def applied(edit: Edit, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In the samples' own type."""
    exact, across = np.result_type(own, np.float32), (0, *_grid(own))
    low = np.minimum(own.min(across, keepdims=True), other.min(across, keepdims=True))
    edited = edit(own.astype(exact), other.astype(exact))
    # What cannot be negative, such as a count, may go through a logarithm.
    return like(own, np.where(low >= 0, edited.clip(low), edited))


def pasted(index: tuple[object, ...], own: np.ndarray, other: np.ndarray) -> np.ndarray:
    edited = own.copy()
    edited[index] = other[index]  # type: ignore[index]
    return edited


def level(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return own + (other - own).mean(_grid(own), keepdims=True)


def amplitude(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    mean, spread = own.mean(_grid(own), keepdims=True), own.std(_grid(own), keepdims=True)
    gain = np.where(spread > TINY, other.std(_grid(own), keepdims=True) / spread.clip(TINY), 1)
    return mean + (own - mean) * gain


def detail(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return other + smoothed(own - other, GRAIN)


def waves(axes: Axes, band: tuple[float, ...], own: np.ndarray, other: np.ndarray) -> np.ndarray:
    steps = own.shape[-1]
    return own + np.fft.irfft(np.fft.rfft(other - own) * in_band(axes, steps, band), steps)


def _grid(samples: np.ndarray) -> tuple[int, ...]:
    return tuple(range(2, samples.ndim))
