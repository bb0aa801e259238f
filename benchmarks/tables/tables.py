"""The comparison as Markdown, with every row that rulelens loses."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, median

from benchmarks.page import duration, figure, measured_on, percent, table
from benchmarks.store import Row
from benchmarks.tables.tools import OURS, TOOLS

Pair = tuple[Row, Row]
"""A peer's run, and that of rulelens on the same table within the same size."""


def describe(rows: dict[str, Row], _: Path) -> str:
    runs = sorted(rows.values(), key=_order)
    limits = sorted({row["limit"] for row in runs if row["limit"]})
    pairs = list(_pairs(runs))
    parts = [measured_on(runs), "### In all", _summary(pairs, limits)]
    for name in dict.fromkeys(row["table"] for row in runs):
        parts += _one_table([row for row in runs if row["table"] == name], pairs, limits)
    return "\n\n".join([*parts, "### Where a peer is ahead", *_losses(pairs)])


def _order(row: Row) -> tuple[str, int, float]:
    return row["title"], list(TOOLS).index(row["tool"]), row["limit"] or math.inf


def _pairs(runs: list[Row]) -> Iterator[Pair]:
    ours = {(row["table"], row["limit"]): row for row in runs if row["tool"] == OURS}
    for row in runs:
        if row["tool"] != OURS and row["limit"] and (own := ours.get((row["table"], row["limit"]))):
            yield row, own


def _lead(pair: Pair, measure: str) -> float:
    """How far the peer is ahead."""
    peer, ours = pair
    return (peer[measure] - ours[measure]) * (-1 if measure == "seconds" else 1)


def _summary(pairs: list[Pair], limits: list[int]) -> str:
    lines = []
    for name, tool in TOOLS.items():
        if own := [pair for pair in pairs if pair[0]["tool"] == name]:
            by_size = ([pair for pair in own if pair[0]["limit"] == limit] for limit in limits)
            means = (fmean(-_lead(pair, "fidelity") for pair in some) for some in by_size)
            leads = [_lead(pair, "fidelity") for pair in own]
            won, lost = sum(lead < 0 for lead in leads), sum(lead > 0 for lead in leads)
            lines.append([
                tool.title, *(f"{100 * mean:+.1f}" for mean in means),
                f"{won}, {len(own) - won - lost}, {lost}",
                f"{sum(_lead(pair, 'seconds') < 0 for pair in own)} of {len(own)}",
                figure(median(ours["seconds"] / peer["seconds"] for peer, ours in own)),
            ])  # fmt: skip
    header = ["against", *(f"lead at {limit}" for limit in limits), "won, tied, lost"]
    return (
        "A lead is in points of fidelity, and is the mean over the tables on which the peer runs."
        f"\n\n{table([*header, 'runs faster', 'median time, in theirs'], lines)}"
    )


def _one_table(runs: list[Row], pairs: list[Pair], limits: list[int]) -> list[str]:
    def cell(row: Row, measure: str, text: str) -> str:
        ahead = any(pair[0] is row and _lead(pair, measure) > 0 for pair in pairs)
        return f"**{text}**" if ahead else text

    lines, notes = [], []
    for name, tool in TOOLS.items():
        own = [row for row in runs if row["tool"] == name]
        if sized := [row for row in own if row["limit"]]:
            scores = [cell(row, "fidelity", percent(row["fidelity"])) for row in sized]
            scores = [f"{own} ({row['size']})" for own, row in zip(scores, sized, strict=True)]
            times = [cell(row, "seconds", duration(row)) for row in sized]
            lines.append([tool.title, *scores, *times])
        notes += [_note(tool.title, row) for row in own if not row["limit"]]
    header = ["fidelity (size)", *map(str, limits), *(f"seconds, {limit}" for limit in limits)]
    facts = (
        "{rows:,} training rows, {test_rows:,} test rows, {columns} columns and {classes} classes."
    ).format(**runs[0])
    baseline = f"The model's commonest answer has a fidelity of {percent(runs[0]['baseline'])}."
    parts = [
        f"### {runs[0]['title']}",
        f"{facts} {baseline}",
        table(header, lines),
        " ".join(notes),
    ]
    return list(filter(None, parts))


def _note(title: str, row: Row) -> str:
    if row["status"] == "unfit":
        return f"{title} {row['reason']}."
    if row["status"] != "done":
        return f"{title}: {duration(row)}{' s' * (row['status'] == 'capped')}."
    return (
        f"Without a limit, the {title} reaches {percent(row['fidelity'])} with a size of "
        f"{row['size']:,}, in {duration(row)} s."
    )


def _losses(pairs: list[Pair]) -> list[str]:
    closer = []
    for peer, ours in pairs:
        if (ahead := round(_lead((peer, ours), "fidelity") * peer["test_rows"])) > 0:
            names = [peer["title"], TOOLS[peer["tool"]].title, peer["limit"]]
            scores = [percent(peer["fidelity"]), percent(ours["fidelity"])]
            closer.append([*names, *scores, f"{ahead} of {peer['test_rows']:,}"])
    faster: dict[tuple[str, str], list[str]] = {}
    for peer, ours in pairs:
        if _lead((peer, ours), "seconds") > 0:
            faster.setdefault((peer["tool"], peer["title"]), []).append(str(peer["limit"]))
    by_tool = [
        [tool.title, "; ".join(places)]
        for name, tool in TOOLS.items()
        if (
            places := [
                f"{at} at {', '.join(own)}" for (by, at), own in faster.items() if by == name
            ]
        )
    ]
    header = ["table", "more faithful", "at size", "its fidelity", "ours", "test rows ahead"]
    return [
        table(header, closer) if closer else "No peer is more faithful at any size.",
        table(["faster", "on"], by_tool) if faster else "No peer is faster.",
    ]
