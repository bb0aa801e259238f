"""The comparison as Markdown: by table, and by the kind of slice."""

from pathlib import Path
from typing import Any

from benchmarks.page import figure, measured_on, table
from benchmarks.slices.planting import KINDS
from benchmarks.slices.running import NAMES
from benchmarks.slices.tools import TOOLS
from benchmarks.store import Row

COUNTS = ["planted", "found", "false reports beside one", "none planted", "false reports then"]
# The places of the counts that are compared, and whether more is better.
COMPARED = {1: True, 2: False, 4: False}


def describe(rows: dict[str, Row], _: Path) -> str:
    tools = [tool for tool in TOOLS if any(row["tool"] == tool for row in rows.values())]
    keys = {name: [f"{name}: {tool}" for tool in tools] for name in NAMES}
    runs = {name: [rows[key] for key in own] for name, own in keys.items() if {*own} <= {*rows}}
    every = [[t for own in runs.values() for t in own[at]["trials"]] for at in range(len(tools))]
    lost: list[str] = []

    def cell(title: str, heading: str, values: list[Any], more: bool, text: Any = str) -> str:
        shown = list(map(text, values))
        if len(set(shown)) > 1 and (values[1] > values[0]) == more:
            lost.append(f"- {title}: {heading}")
            return f"**{' / '.join(shown)}**"
        return " / ".join(shown)

    def cells(title: str, trials: list[list[Any]]) -> list[Any]:
        counts = enumerate(zip(*map(_counts, trials), strict=True))
        return [
            cell(title, COUNTS[at], [*own], COMPARED[at]) if at in COMPARED else own[0]
            for at, own in counts
        ]

    by_table = []
    for name, own in runs.items():
        seconds = [row["seconds"] / len(row["trials"]) for row in own]
        title, shape = NAMES[name], "{:,} x {}".format(*own[0]["shape"])
        counts = cells(title, [row["trials"] for row in own])
        by_table.append([title, shape, *counts, cell(title, "seconds", seconds, False, figure)])
    by_table.append(["all", "", *cells("All tables", every)])
    by_kind = [
        [kind, *cells(kind.capitalize(), [[t for t in own if t[0] == kind] for own in every])[:3]]
        for kind, columns in KINDS.items()
        if columns
    ]
    parts = [
        f"{measured_on(rows.values())} A pair of figures is {' / '.join(tools)}.",
        table(["table", "rows x columns", *COUNTS, "seconds a search"], by_table),
        table(["slice", *COUNTS[:3]], by_kind),
    ]
    if len(tools) > 1:
        parts += ["### Where sliceline is ahead", "\n".join(lost) or "Nowhere."]
    return "\n\n".join(parts)


def _counts(trials: list[Any]) -> list[int]:
    some = [(found, false) for kind, found, false in trials if KINDS[kind]]
    none = [false for kind, _, false in trials if not KINDS[kind]]
    found, false = (sum(own[at] for own in some) for at in (0, 1))
    return [len(some), found, false, len(none), sum(none)]
