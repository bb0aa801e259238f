"""The comparison as Markdown."""

from pathlib import Path

from benchmarks.page import figure, measured_on, percent, table
from benchmarks.store import Row

OURS, CRAFT, PAGE = "rulelens", "CRAFT", "describe"


def describe(stored: dict[str, Row], _: Path) -> str:
    """A rival's figure is bold where it is better than ours."""
    tools: dict[str, dict[int, Row]] = {}
    for row in sorted(stored.values(), key=lambda row: (row["tool"] != OURS, row["limit"])):
        tools.setdefault("{tool}, {reader}".format(**row), {})[row["limit"]] = row
    ours = tools[f"{OURS}, {PAGE}"]
    largest, lines, losses = ours[max(ours)], [], []
    for name, runs in tools.items():
        cells = {
            f"fidelity at size {limit}": (_fidelity(own), own["fidelity"] > ours[limit]["fidelity"])
            for limit, own in runs.items()
        }
        seconds = runs[max(ours)]["seconds"]
        cells["seconds"] = figure(seconds), seconds < largest["seconds"]
        shown = [f"**{text}**" if better else text for text, better in cells.values()]
        lines.append([name, *shown, f"{seconds / largest['pass_seconds']:.1f}"])
        losses += [f"- {name}: {what}" for what, (_, better) in cells.items() if better]
    counts = (
        "{training:,} training images, of which CRAFT crops {cropped:,}, and {test:,} test images."
    )
    return "\n\n".join([
        f"{measured_on(stored.values())} {counts.format(**largest)}",
        table(["tool", *(f"size {limit}" for limit in ours), "seconds", "passes"], lines),
        "rulelens loses to:\n\n" + "\n".join(losses) if losses else "rulelens loses no row.",
    ])  # fmt: skip


def _fidelity(row: Row) -> str:
    """With the size, where that is below the limit."""
    return percent(row["fidelity"]) + (f" ({row['size']})" if row["size"] < row["limit"] else "")
