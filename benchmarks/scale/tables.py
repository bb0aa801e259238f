"""The large cases as Markdown."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.page import duration, figure, measured_on, percent, table
from benchmarks.scale.cases import GROWN, GROWTH, cases
from benchmarks.store import Row

NAMES = [*cases(quick=False), "vgg"]
HEADER = [
    "case", "samples x features x classes", "seconds", "seconds of `evaluate`", "peak MB",
    "less mapped files", "size", "fidelity", "same result",
]  # fmt: skip
MOST_MB = 3000


def describe(rows: dict[str, Row], _: Path) -> str:
    lines = [_line(rows[name], rows) for name in NAMES if name in rows]
    parts = [measured_on(rows.values()), table(HEADER, lines)]
    done = {name: row for name, row in rows.items() if row["status"] == "done"}
    if "placing_seconds" in (vgg := done.get("vgg", {})):
        parts.append(
            f"Placing VGG's features took {figure(vgg['placing_seconds'])} s, and a pass over its "
            f"images takes {figure(vgg['pass_seconds'])} s."
        )
    if "base" in done and (grown := [name for name in GROWN if name in done]):
        growth = [[name, *_growth(done[name], done["base"])] for name in grown]
        parts += [
            "Growth from the base case. Ten would be linear.",
            table(["ten times the", "time", "peak memory", "added memory"], growth),
        ]
    return "\n\n".join(parts)


def _line(row: Row, rows: dict[str, Row]) -> list[str]:
    size = "{samples:,} x {features:,} x {classes:,}".format(**row)
    cells = [row["title"], size, duration(row)]
    if row["status"] != "failed":
        cells.append(figure(row["evaluate_seconds"]) if "evaluate_seconds" in row else "")
        cells.append(f"{row['peak_mb']:,.0f}")
        cells.append(_marked(f"{row['unmapped_mb']:,.0f}", row["unmapped_mb"] > MOST_MB))
    if row["status"] == "done":
        cells += [f"{row['size']:,}", percent(row["fidelity"])]
        if twin := rows.get(row.get("twin", ""), {}).get("result"):
            cells.append("yes" if twin == row["result"] else "**no**")
    return cells


def _growth(row: Row, base: Row) -> Iterator[str]:
    for name in ("seconds", "peak_mb", "added_mb"):
        factor = base[name] and row[name] / base[name]
        yield _marked(figure(factor), factor > GROWTH) if factor else ""


def _marked(text: str, too_much: bool) -> str:
    return f"**{text}**" if too_much else text
