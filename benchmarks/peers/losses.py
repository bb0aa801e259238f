"""Where a peer is ahead of rulelens."""

from benchmarks.peers.tools import DEFAULT, EXACT, LIMITED, Entry
from benchmarks.store import Row

LESS_IS_BETTER = ("seconds", "peak_mb", "rules", "conditions")
MORE_IS_BETTER = ("fidelity", "explained", "coverage", "paper_fidelity", "accuracy")


def finished(rows: dict[str, Row], entries: list[Entry]) -> list[Row]:
    """`rows` are those of one problem, by name."""
    return [rows[e.name] for e in entries if e.name in rows and rows[e.name]["status"] == "done"]


def rival(peer: Entry, rows: dict[str, Row]) -> Row | None:
    """The run of rulelens under the same limit as the peer, or else the default one."""
    return rows.get((LIMITED[peer.limit] if peer.limit else DEFAULT).name)


def leads(peer: Row, ours: Row | None) -> list[str]:
    """The measures on which the peer is ahead. Against a run that did not finish, all of them."""
    if ours is None or peer["status"] != "done":
        return []
    if ours["status"] != "done":
        return [*LESS_IS_BETTER, *MORE_IS_BETTER]
    return [name for name in LESS_IS_BETTER if peer[name] < ours[name]] + [
        name for name in MORE_IS_BETTER if peer[name] > ours[name]
    ]


def is_unmatched(peer: Row, rows: dict[str, Row]) -> bool:
    """Whether no search on the same matrix is both as small and as faithful."""
    searches = finished(rows, [DEFAULT, *LIMITED.values(), EXACT])
    if peer["status"] != "done" or not searches:
        return False
    return not any(
        ours["rules"] <= peer["rules"] and ours["fidelity"] >= peer["fidelity"] for ours in searches
    )
