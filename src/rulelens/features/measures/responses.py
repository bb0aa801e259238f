"""Which channels, moments and places the hidden units of a network respond to.

Each part of some samples is replaced by that of others. So a unit that is pooled over the whole
signal is placed where the samples give it something to find, and not where it could find it.
"""

from dataclasses import dataclass

import numpy as np

from rulelens.features.activations import Activations
from rulelens.features.measures.axes import Axes, Span, pieces, within
from rulelens.features.measures.catalogue import stretches
from rulelens.features.pixels.responses import responding, telling_rows
from rulelens.models.answers import answers
from rulelens.rules.feature import Part
from rulelens.runtime.progress import task

MOST_GROUPS, MOST_STRETCHES, MOST_SLABS = 64, 24, 8
# Input values that go through the network, within these numbers of samples.
VALUES, FEWEST_SAMPLES, MOST_SAMPLES = 2**26, 4, 192
# A unit is said to look at the fewest channels, and at the shortest stretch, with so much of its
# response; unless those are more channels than can be read at a glance, or most of the axis.
MOSTLY, MOST_NAMED, WIDEST = 0.85, 3, 0.7


@dataclass(frozen=True)
class Responses:
    axes: Axes
    cells: list[list[Span]]
    """Of the channels, and then of each axis of the grid."""
    sizes: list[np.ndarray]
    """For each of those, the root mean square of the change, as (cell, unit)."""

    @staticmethod
    def of(axes: Axes, activations: Activations) -> "Responses":
        return activations.remembered(Responses, lambda: _measured(axes, activations))

    def part(self, unit: int) -> Part:
        """It has no channels if none stand out."""
        by_channel, *others = (own[:, unit].astype(float) ** 2 for own in self.sizes)
        order = np.argsort(-by_channel, kind="stable")
        count = np.searchsorted(by_channel[order].cumsum(), MOSTLY * by_channel.sum()) + 1
        channels = sorted(at for cell in order[:count] for at in range(*self.cells[0][cell]))
        few = by_channel.any() and len(channels) <= min(MOST_NAMED, self.axes.channels - 1)
        spans = map(_heart, self.cells[1:], others)
        return Part(tuple(channels) if few else (), tuple(spans))

    def to(self, parts: list[Part], units: list[int]) -> np.ndarray:
        """For each part and each unit, whether that responds to anything in it."""
        found = np.ones((len(parts), len(units)), bool)
        for axis, (cells, sizes) in enumerate(zip(self.cells, self.sizes, strict=True)):
            live = responding(sizes[:, units]).repeat([b - a for a, b in cells], axis=0)
            for row, part in zip(found, parts, strict=True):
                row &= (
                    live[slice(*part.spans[axis - 1])].any(0)
                    if axis
                    else live[[*part.channels]].all(0)
                )
        return found


def _measured(axes: Axes, activations: Activations) -> Responses:
    cells = [pieces(axes.channels, MOST_GROUPS)] + [
        stretches(axes, MOST_STRETCHES) if role == "time" else pieces(size, MOST_SLABS)
        for role, size in zip(axes.grid, axes.extent, strict=True)
    ]
    total, rng = sum(map(len, cells)), np.random.default_rng(0)
    count = int(np.clip(VALUES // (total * axes.size), FEWEST_SAMPLES, MOST_SAMPLES))
    rows = np.r_[telling_rows(activations.hidden), rng.permutation(len(activations))][:count]
    samples = activations.inputs(rows)
    donors = axes.view(activations.inputs(rng.integers(len(activations), size=len(rows))))
    network, whole = activations.extractor.network, [(0, axes.channels), *axes.whole]
    usual = network.forward(samples)[0]

    def change(axis: int, span: Span) -> np.ndarray:
        edited, index = np.array(samples, order="C"), within([span, *whole[axis + 1 :]])
        axes.view(edited)[index] = donors[index]
        moves = answers(lambda batch: network.forward(batch)[0], edited, samples[:2]) - usual
        advance(1)
        return np.sqrt((np.nan_to_num(moves) ** 2).mean(0))

    with task("Placing the features", total) as advance:
        sizes = [np.array([change(at, span) for span in own]) for at, own in enumerate(cells)]
    return Responses(axes, cells, sizes)


def _heart(cells: list[Span], response: np.ndarray) -> Span:
    totals = np.r_[0, response.cumsum()]
    runs = (
        (cells[last][1] - cells[first][0], totals[first] - totals[last + 1], first, last)
        for first in range(len(cells))
        for last in range(first, len(cells))
        if totals[last + 1] - totals[first] >= MOSTLY * totals[-1]
    )
    length, _, first, last = min(runs)
    narrow = response.any() and length <= WIDEST * cells[-1][1]
    return (cells[first][0], cells[last][1]) if narrow else (0, cells[-1][1])
