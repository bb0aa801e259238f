"""The timings as Markdown."""

from pathlib import Path

from benchmarks.page import duration, figure, measured_on, percent, table
from benchmarks.store import Row

TITLES = {
    "page": "`describe` on MNIST",
    "wide": "`describe` on a wide table",
    "passes": "`extract` on MNIST",
    "threads": "a page of rules for two classes, on two threads against one",
    "predict": "`rules.predict` on ready features",
    "help": "`rulelens --help`",
    "compile": "compiling, on the first `describe` ever",
}
LIMITED = {
    "limit-descriptors": "`describe` on MNIST",
    "limit-table": "`describe` on a table",
    "limit-texts": "`describe` on texts",
}
# What a call is measured in, and how many of those it may take.
AIMS = {"page": ("forward passes", 5), "passes": ("forward passes", 2), "wide": ("trees", 1)}
LIMIT_HEADER = ["call", "`max_seconds`", "one pass", "seconds", "overrun", "cut short", "fidelity"]


def describe(rows: dict[str, Row], _: Path) -> str:
    parts = [measured_on(rows.values())]
    for header, titles in [(["what", "result", "from"], TITLES), (LIMIT_HEADER, LIMITED)]:
        if lines := [[titles[name], *_cells(name, rows[name])] for name in titles if name in rows]:
            parts.append(table(header, lines))
    return "\n\n".join(parts)


def _cells(name: str, row: Row) -> list[str]:
    if row["status"] != "done":
        return [duration(row)]
    if name in LIMITED:
        return _limited(row)
    seconds, shown = row["seconds"], f"{figure(row['seconds'])} s"
    match name:
        case "predict":
            size = "{rules} rules of {conditions:.1f} conditions, {samples:,} samples".format(**row)
            return [f"{figure(row['samples'] / seconds / 1e6)} million samples a second", size]
        case "compile":
            return [shown, f"{figure(row['cold'])} s with no cache, {figure(row['warm'])} s with"]
        case "threads":
            one = row["one_thread"]
            return [f"{one / seconds:.2f} times as fast", f"{shown} against {figure(one)} s"]
        case "page" | "passes" | "wide":
            (unit, most), times = AIMS[name], seconds / row["yardstick"]
            result = f"**{times:.2f} {unit}**" if times > most else f"{times:.2f} {unit}"
            return [result, f"{shown} against {figure(row['yardstick'])} s"]
    return [shown]


def _limited(row: Row) -> list[str]:
    over = row["seconds"] - row["limit"] - row["one_pass"]
    return [
        f"{row['limit']:g}",
        figure(row["one_pass"]),
        figure(row["seconds"]),
        f"**{figure(over)}**" if over > 0 else "none",
        ", ".join(row["cut_short"]) or "nothing",
        percent(row["fidelity"]),
    ]
