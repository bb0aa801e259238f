"""The comparison as Markdown. Two tools are compared on the rows that both have started."""

from pathlib import Path
from statistics import fmean

from benchmarks.page import figure, measured_on, percent, table
from benchmarks.public_tables import SOURCES
from benchmarks.store import Row

Pairs = list[tuple[Row, Row]]

# Each measure's heading, and whether more of it is better.
SHARED = {"holds": ("holds, %", True), "length": ("columns", False)}
REASONS = SHARED | {
    "held_length": ("columns where both hold", False),
    "precision": ("precision, %", True),
    "coverage": ("coverage, %", True),
}
CHANGES = SHARED | {"distance": ("distance", False)}
TIME = {"calls": ("calls", False), "seconds": ("seconds", False)}
MATCHES = [
    ("anchor", "Anchors", REASONS),
    ("explain", "Anchors", {}),
    ("counterfactual", "DiCE, default", CHANGES),
    ("counterfactual", "DiCE, fastest", CHANGES),
]


def describe(rows: dict[str, Row], _: Path) -> str:
    names = [*dict.fromkeys([*SOURCES, *(row["table"] for row in rows.values())])]
    parts, lost = [measured_on(rows.values())], []
    for ours, peer, measures in MATCHES:
        measures, lines, every = measures | TIME, [], list[tuple[Row, Row]]()
        for name in names:
            runs = [rows.get(f"{name}: {tool}", {}).get("cases") for tool in (ours, peer)]
            if runs[0] and runs[1]:
                pairs = list(zip(*runs, strict=False))
                title = SOURCES[name].title if name in SOURCES else name
                cells, losses = _cells(pairs, measures)
                lines.append([title, *cells])
                lost += [f"- {title}, `{ours}` against {peer}: {', '.join(losses)}"] * bool(losses)
                every += pairs
        if lines:
            header = ["table", "rows", *(own for own, _ in measures.values()), "times as fast"]
            lines.append(["all", *_cells(every, measures)[0]])
            parts += [f"### `{ours}` / {peer}", table(header, lines)]
    if len(parts) == 1:
        runs = [[key, figure(row["seconds"])] for key, row in rows.items() if "cases" in row]
        return "\n\n".join([*parts, "No peer has run.", table(["run", "seconds"], runs)])
    return "\n\n".join([*parts, "### Where a peer is ahead", "\n".join(lost) or "Nowhere."])


def _held(case: Row) -> Row:
    return case | ({"held_length": case["length"]} if case.get("holds") else {})


def _cells(pairs: Pairs, measures: dict[str, tuple[str, bool]]) -> tuple[list[str], list[str]]:
    """Our mean and the peer's for each measure, and the measures on which the peer's is better."""
    stopped = sum("holds" not in theirs for _, theirs in pairs)
    pairs = [(_held(ours), _held(theirs)) for ours, theirs in pairs]
    cells, losses = [f"{len(pairs)}" + f" ({stopped} stopped)" * bool(stopped)], []
    for name, (heading, more_is_better) in measures.items():
        # A counterfactual that fails has no length, and a run that was stopped has only its time.
        both = [(a[name], b[name]) for a, b in pairs if name in a and name in b]
        if not both:
            cells.append("")
            continue
        ours, theirs = map(fmean, zip(*both, strict=True))
        shown = [(percent if "%" in heading else figure)(own) for own in (ours, theirs)]
        loses = shown[0] != shown[1] and (theirs > ours) == more_is_better
        cells.append(("**{} / {}**" if loses else "{} / {}").format(*shown))
        losses += [heading.removesuffix(", %")] * loses
    ours, theirs = (sum(own["seconds"] for own in side) for side in zip(*pairs, strict=True))
    return [*cells, "over " * bool(stopped) + figure(theirs / ours)], losses
