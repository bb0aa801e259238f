"""The timings as Markdown."""

from pathlib import Path

from benchmarks.page import duration, figure, measured_on, table
from benchmarks.store import Row

TITLES = {
    "predict": "`rules.predict` on ready features",
    "help": "`rulelens --help`",
    "compile": "compiling, on the first run ever",
    "threads": "the search on two threads, against one",
    "passes": "a whole extraction, on two threads",
}


def describe(rows: dict[str, Row], _: Path) -> str:
    lines = [[title, *_cells(name, rows[name])] for name, title in TITLES.items() if name in rows]
    return f"{measured_on(rows.values())}\n\n{table(['what', 'result', 'from'], lines)}"


def _cells(name: str, row: Row) -> list[str]:
    if row["status"] != "done":
        return [duration(row)]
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
        case "passes":
            one = row["one_pass"]
            return [f"{seconds / one:.2f} forward passes", f"{shown} against {figure(one)} s"]
    return [shown]
