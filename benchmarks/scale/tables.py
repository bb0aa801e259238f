"""The large cases as Markdown."""

from pathlib import Path

from benchmarks.page import duration, figure, measured_on, percent, table
from benchmarks.scale.cases import GROWN, cases
from benchmarks.store import Row

NAMES = [*cases(quick=False), "vgg"]
HEADER = [
    "case", "samples x features x classes", "threads", "seconds", "peak MB", "less mapped files",
    "added MB", "rules x conditions", "fidelity", "explained",
]  # fmt: skip


def describe(rows: dict[str, Row], _: Path) -> str:
    lines = [_line(rows[name]) for name in NAMES if name in rows]
    parts = [measured_on(rows.values()), table(HEADER, lines)]
    done = {name: row for name, row in rows.items() if row["status"] == "done"}
    if "base" in done and (grown := [name for name in GROWN if name in done]):
        growth = [[name, *_growth(done[name], done["base"])] for name in grown]
        parts += [
            "Growth from the base case. Ten would be linear.",
            table(["ten times the", "time", "peak memory", "added memory"], growth),
        ]
    return "\n\n".join(parts)


def _line(row: Row) -> list[str]:
    size = "{samples:,} x {features:,} x {classes:,}".format(**row)
    cells = [row["title"], size, row["threads"], duration(row)]
    if row["status"] != "failed":
        cells += [f"{row[name]:,.0f}" for name in ("peak_mb", "unmapped_mb", "added_mb")]
    if row["status"] == "done":
        cells.append("{rules:,} x {conditions:.1f}".format(**row))
        cells += [percent(row["fidelity"]), percent(row["explained"])]
    return cells


def _growth(row: Row, base: Row) -> list[str]:
    names = ("seconds", "peak_mb", "added_mb")
    return [figure(row[name] / base[name]) if base[name] else "" for name in names]
