"""Fidelity against the number of rules, with a panel for each problem."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter
from PIL import Image

from benchmarks.peers.losses import finished
from benchmarks.peers.tools import DEFAULT, EXACT, EXTRACT, LIMITED, PEERS, Entry
from benchmarks.store import Row

COLUMNS = 3
# A palette makes the file a third of the size.
COLOURS = 128
# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, RED, GREEN, GREY = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#777777"


class Series(NamedTuple):
    label: str
    entries: list[Entry]
    colour: str
    marker: str
    joined: bool = False
    hollow: bool = False

    def line(self, rows: list[Row]) -> Line2D:
        return Line2D(
            [row["rules"] for row in rows], [100 * row["fidelity"] for row in rows],
            color=self.colour, marker=self.marker, markersize=6, label=self.label,
            linestyle="-" if self.joined else "none", fillstyle="none" if self.hollow else "full",
        )  # fmt: skip


def _named(start: str) -> list[Entry]:
    return [entry for entry in PEERS if entry.name.startswith(start)]


SERIES = [
    Series("rulelens", [DEFAULT, *LIMITED.values()], BLUE, "o", joined=True),
    Series("rulelens, asking the network", [EXTRACT], BLUE, "D", hollow=True),
    Series("rulelens, dimlp method", [EXACT], BLUE, "s", hollow=True),
    Series("scikit-learn tree", _named("tree"), GREY, "o", joined=True),
    Series("c50py", _named("c50py"), ORANGE, "^"),
    Series("FidexGlo", _named("FidexGlo")[:1], RED, "v"),
    Series("FidexGlo, dropout", _named("FidexGlo")[1:], RED, "v", hollow=True),
    Series("dimlpfidex's DIMLP", _named("DIMLP"), GREEN, "P"),
]


def draw(problems: dict[str, dict[str, Row]], file: Path) -> None:
    """`problems` holds each problem's rows by name. The legend takes the panel after the last."""
    height = len(problems) // COLUMNS + 1
    figure = Figure((9.6, 3 * height))
    figure.set_layout_engine("constrained", hspace=0.08, wspace=0.04)
    panels = list(figure.subplots(height, COLUMNS, squeeze=False).flat)
    for panel, (title, rows) in zip(panels, problems.items(), strict=False):
        _panel(panel, title, rows)
    for panel in panels[: len(problems) : COLUMNS]:
        panel.set_ylabel("fidelity on the test set, %")
    for panel in panels[len(problems) :]:
        panel.axis("off")
    panels[len(problems)].legend(
        handles=[series.line([]) for series in SERIES], loc="center", frameon=False,
        title="Up and to the left is better.", alignment="left",
    )  # fmt: skip
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=100)
    Image.open(file).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(file)


def _panel(panel: Axes, title: str, rows: dict[str, Row]) -> None:
    panel.set_xscale("log")
    for series in reversed(SERIES):
        points = sorted(finished(rows, series.entries), key=lambda row: row["rules"])
        panel.add_line(series.line(points))
    sizes = [row["rules"] for row in rows.values() if row.get("rules")] or [10]
    panel.set_xlim(min(sizes) / 1.5, max(sizes) * 1.5)
    panel.margins(y=0.08)
    panel.autoscale_view(scalex=False)
    panel.set_title(title, loc="left", fontweight="bold", fontsize=11)
    panel.set_xlabel("rules", fontsize=9)
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panel.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panel.grid(color="#e8e8e8")
    panel.spines[["top", "right"]].set_visible(False)
    capped = [name for name, row in rows.items() if row["status"] == "capped"]
    if tools := list(dict.fromkeys(name.split(",")[0].rstrip(" †‡") for name in capped)):
        panel.set_xlabel(f"rules\n(capped: {', '.join(tools)})", fontsize=9)
