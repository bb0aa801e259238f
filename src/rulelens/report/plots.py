"""Matplotlib figures. They belong to no pyplot state: call `savefig`, or display them."""

import io
import math
import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from rulelens.modalities.pictures import Bound, Picture
from rulelens.report.terminal import printable

# The image paper's green, red and yellow, each with a shape for those who cannot tell them apart.
MARKS: dict[Bound, tuple[str, str, str]] = {
    "lower": ("^", "#2fe070", "at least a threshold"),
    "upper": ("v", "#ff4d4d", "below a threshold"),
    "both": ("D", "#ffd92e", "between two"),
}
FOR, AGAINST = "#1f6fc5", "#d9730d"
FILLS = (FOR, ""), (AGAINST, "///"), ("#555555", "..."), ("#8e44ad", "xx")
PANEL = 2.1
# A dollar sign in a user's name would otherwise start a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class Shown(Figure):
    """A figure that a notebook can show even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()


def panels(pictures: Sequence[tuple[Picture, str]], title: str, across: int = 4) -> Figure:
    """Pictures in a grid, each with its caption, and a key to their dots."""
    labelled = pictures[0][0].labelled
    columns = min(2 if labelled else across, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    side = PANEL * (1.7 if labelled or len(pictures) <= 2 else 1)
    tall = side * float(np.clip(pictures[0][0].height / pictures[0][0].width, 0.4, 1.6))
    figure = _figure(max(4.6, side * columns), (tall + 0.35) * rows + 0.9, title)
    for at, (picture, caption) in enumerate(pictures):
        axes = figure.add_subplot(rows, columns, at + 1)
        _draw(axes, picture, size=26 * side)
        axes.set_title(textwrap.fill(printable(caption), int(15 * side)), fontsize=9, **LITERAL)
    used = {dot.bound for picture, _ in pictures for dot in picture.dots}
    key = [
        Line2D([], [], ls="", marker=shape, mfc=colour, mec="black", ms=8, label=words)
        for bound, (shape, colour, words) in MARKS.items()
        if bound in used
    ]
    if key:
        spacing: dict[str, Any] = {"ncols": 3, "handletextpad": 0.1, "columnspacing": 0.8}
        figure.legend(handles=key, loc="outside lower center", frameon=False, fontsize=9, **spacing)
    return figure


def histogram(
    groups: dict[str, np.ndarray], thresholds: Sequence[float], axis: str, title: str
) -> Figure:
    """One feature's values for each class, with the thresholds on it."""
    figure = _figure(6.4, 3.8, title)
    axes = figure.add_subplot()
    edges = np.histogram_bin_edges(np.concatenate([*groups.values(), thresholds]), 30).tolist()
    handles = []
    for values, (colour, hatch) in zip(groups.values(), cycle(FILLS)):
        style: dict[str, Any] = {"facecolor": (colour, 0.3), "edgecolor": colour, "hatch": hatch}
        handles.append(axes.hist(values, edges, histtype="stepfilled", **style)[2][0])  # type: ignore[index]
    for threshold in thresholds:
        line = axes.axvline(threshold, color="black", ls="--")
    names = [*map(printable, groups), *["threshold"] * bool(thresholds)]
    legend = axes.legend(
        [*handles, *([line] if thresholds else [])], [" " + name for name in names], frameon=False
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
    # A background pixel is the same in nearly every image, and its bar would hide the others.
    counts = np.histogram(np.concatenate(list(groups.values())), edges)[0]
    axes.set_yscale("log" if counts.max() > 0.4 * counts.sum() else "linear")
    axes.set_xlabel(printable(axis), **LITERAL)
    axes.set_ylabel("samples")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def bars(names: Sequence[str], values: Sequence[float], axis: str, title: str) -> Figure:
    """Contributions, the first on top. Those against the class are hatched."""
    figure = _figure(7, 1.4 + 0.27 * len(names), title)
    axes = figure.add_subplot()
    for at, value in enumerate(values):
        colour, hatch = FILLS[int(value < 0)]
        axes.barh(at, value, color=colour, hatch=hatch, edgecolor="white")
    labels = [textwrap.shorten(printable(name), 70, placeholder="...") for name in names]
    axes.set_yticks(range(len(names)), labels, fontsize=9, **LITERAL)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_xlabel(printable(axis), **LITERAL)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


def _figure(width: float, height: float, title: str) -> Figure:
    figure = Shown((width, height), dpi=120, layout="constrained")
    FigureCanvasAgg(figure)
    figure.suptitle(textwrap.fill(printable(title), int(11 * width)), fontsize=11, **LITERAL)
    return figure


def _draw(axes: Axes, picture: Picture, size: float) -> None:
    smoothing = "antialiased" if picture.labelled else "nearest"
    axes.imshow(picture.values, "gray", vmin=0, vmax=255, interpolation=smoothing)
    axes.set(xticks=[], yticks=[])
    style: dict[str, Any] = {
        "edgecolors": "black",
        "linewidths": 0.7,
        "clip_on": False,
        "zorder": 3,
    }
    for dot in picture.dots:
        shape, colour, _ = MARKS[dot.bound]
        axes.scatter(dot.column, dot.row, size, colour, marker=shape, **style)
        if box := dot.block:
            corner = box.left - 0.5, box.top - 0.5
            extent = box.right - box.left, box.bottom - box.top
            axes.add_patch(Rectangle(corner, *extent, fill=False, edgecolor=colour))
    axes.set(xlim=(-0.5, picture.width - 0.5), ylim=(picture.height - 0.5, -0.5))
