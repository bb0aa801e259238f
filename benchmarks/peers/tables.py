"""The comparison as Markdown."""

from pathlib import Path

from benchmarks.page import duration, figure, measured_on, percent, table
from benchmarks.peers import losses, plot
from benchmarks.peers.tools import DEFAULT, ENTRIES, PEERS, Entry
from benchmarks.store import Row

PICTURE = "peers.png"
TITLES = {
    "mnist": "MNIST",
    "mnist-1000": "MNIST, 1,000 samples",
    "reviews": "Reviews",
    "reviews-1000": "Reviews, 1,000 samples",
    "skin": "Skin",
    "skin-500": "Skin, 500 samples",
    "thyroid": "Thyroid",
    "toy": "Toy",
}
ORIGINS = {
    "given": "The networks were trained separately and given with `--networks`.",
    "trained": "The networks are those that the experiments train, with seed 0.",
    "toy": "The network and its data are toys, and these figures mean nothing.",
}
COLUMNS = {
    "rules": "rules",
    "conditions": "conditions",
    **{name: name.replace("_", " ") for name in losses.MORE_IS_BETTER},
    "seconds": "seconds",
    "peak_mb": "peak MB",
}


def describe(stored: dict[str, Row], folder: Path) -> str:
    rows = list(stored.values())
    problems = {
        title: own
        for name, title in TITLES.items()
        if (own := {row["name"]: row for row in rows if row["problem"] == name})
    }
    plot.draw(problems, folder / PICTURE)
    packages = ", ".join(sorted({row["package"] for row in rows if "rulelens" not in row["name"]}))
    origins = " ".join(sorted({ORIGINS[row["origin"]] for row in rows}))
    parts = [
        f"![Fidelity against the number of rules, for each tool on each problem]({PICTURE})",
        f"{measured_on(rows)} Versions: {packages}.\n{origins}",
        *(_problem(title, own) for title, own in problems.items()),
        "## Where rulelens loses",
        _losses(problems),
    ]
    return "\n\n".join(parts)


def _problem(title: str, rows: dict[str, Row]) -> str:
    facts = next(iter(rows.values()))
    size = "{samples:,} samples of {features:,} features, and {test_samples:,} test samples."
    lines = [_line(entry, rows) for entry in ENTRIES if entry.name in rows]
    header = ["tool", *COLUMNS.values(), "added MB", "time ratio"]
    return f"## {title}\n\n{size.format(**facts)}\n\n{table(header, lines)}"


def _line(entry: Entry, rows: dict[str, Row]) -> list[str]:
    row = rows[entry.name]
    cells = {"seconds": duration(row)}
    if row["status"] != "done":
        return [entry.name, *(cells.get(name, "") for name in COLUMNS)]
    cells |= {name: percent(row[name]) for name in losses.MORE_IS_BETTER}
    cells |= {name: f"{row[name]:,.0f}" for name in ("rules", "peak_mb")}
    cells["conditions"] = f"{row['conditions']:.1f}"
    if entry in PEERS:
        ahead = losses.leads(row, losses.rival(entry, rows))
        cells |= {name: f"**{cells[name]}**" for name in ahead}
    if "training_seconds" in row:
        cells["seconds"] += f" ({figure(row['training_seconds'])} training)"
    default = losses.finished(rows, [DEFAULT])
    ratio = figure(row["seconds"] / default[0]["seconds"]) if default else ""
    return [entry.name, *(cells[name] for name in COLUMNS), f"{row['added_mb']:,.0f}", ratio]


def _losses(problems: dict[str, dict[str, Row]]) -> str:
    lines = []
    for title, rows in problems.items():
        for entry in (entry for entry in PEERS if entry.name in rows):
            row = rows[entry.name]
            ahead = [COLUMNS[name] for name in losses.leads(row, losses.rival(entry, rows))]
            unmatched = losses.is_unmatched(row, rows)
            if ahead or unmatched:
                lines.append([title, entry.name, ", ".join(ahead), "**yes**" if unmatched else ""])
    if not lines:
        return "No recorded peer is ahead of a recorded run of rulelens."
    return (
        "Every row in which a peer is ahead, however slightly. It is *unmatched* if no search by "
        "rulelens on the same\nmatrix is both as small and as faithful.\n\n"
        + table(["problem", "peer", "is ahead on", "unmatched"], lines)
    )
