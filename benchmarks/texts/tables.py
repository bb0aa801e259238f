"""The comparison as Markdown."""

from pathlib import Path
from statistics import fmean

from benchmarks.page import figure, measured_on, percent, table
from benchmarks.store import Row
from benchmarks.texts.models import TITLES
from benchmarks.texts.tools import RIVALS, TOOLS

Runs = dict[int, Row]
"""Those of one tool on one problem, by the limit on their size."""


def describe(stored: dict[str, Row], _: Path) -> str:
    done = [row for row in stored.values() if row["status"] == "done"]
    problems = {
        title: own
        for name, title in TITLES.items()
        if (own := [r for r in done if r["problem"] == name])
    }
    return "\n\n".join([measured_on(stored.values()), *map(_problem, problems, problems.values())])


def _problem(title: str, rows: list[Row]) -> str:
    runs = {tool: {row["limit"]: row for row in rows if row["tool"] == tool} for tool in TOOLS}
    limits = sorted({row["limit"] for row in rows})
    lines = [[tool, *_cells(own, runs[RIVALS.get(tool, tool)])] for tool, own in runs.items()]
    header = ["tool", *(f"size {limit:,}" for limit in limits), "calls", "seconds"]
    counts = "{texts:,} texts, and {test:,} test texts.".format(**rows[0])
    return f"## {title}\n\n{counts}\n\n{table(header, lines)}"


def _cells(own: Runs, rival: Runs) -> list[str]:
    cells = [
        (percent(own[limit]["fidelity"]), own[limit]["fidelity"] > rival[limit]["fidelity"])
        for limit in sorted(own)
    ]
    cells.append((f"{_mean(own, 'calls'):,.0f}", False))
    cells.append((figure(_mean(own, "seconds")), _mean(own, "seconds") < _mean(rival, "seconds")))
    return [f"**{text}**" if ahead else text for text, ahead in cells]


def _mean(runs: Runs, name: str) -> float:
    return fmean(row[name] for row in runs.values())
