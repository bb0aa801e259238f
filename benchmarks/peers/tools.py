"""Which tools are run, with which settings, on which problems and for how long."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.peers import fidex, learners
from benchmarks.peers.scoring import Found

LIMITS = (10, 30, 100)
CAP = 300
# FidexGlo then tries a tenth of the thresholds on a tenth of the features.
DROPOUT = 0.9
MODULES = {
    "rulelens": "rulelens",
    "tree": "sklearn",
    "c50py": "c50py",
    "fidexglo": "dimlpfidex",
    "dimlp": "dimlpfidex",
}


@dataclass(frozen=True)
class Entry:
    """One tool at one setting."""

    tool: str
    name: str
    job: Callable[..., Found]
    options: dict[str, Any] = field(default_factory=dict)
    limit: int | None = None
    not_on: tuple[str, ...] = ()
    """Problems that it would need far longer for than the cap. Each has a smaller twin."""


def _search(name: str, limit: int | None = None) -> Entry:
    return Entry("rulelens", name, learners.search, {"n_jobs": 1, "max_rules": limit}, limit)


def _tree(name: str, limit: int | None = None) -> Entry:
    return Entry("tree", name, learners.tree, {"leaves": limit}, limit)


DEFAULT = _search("rulelens")
LIMITED = {limit: _search(f"rulelens, {limit} rules at most", limit) for limit in LIMITS}
EXACT = Entry("rulelens", "rulelens, dimlp", learners.search, {"n_jobs": 1, "method": "dimlp"})
EXTRACT = Entry("rulelens", "rulelens, extract †", learners.extraction, {"n_jobs": 1})
TREE = _tree("tree, unlimited")
PEERS = [
    TREE,
    *(_tree(f"tree, {limit} leaves", limit) for limit in LIMITS),
    Entry("c50py", "c50py", learners.c50),
    Entry("fidexglo", "FidexGlo", fidex.fidexglo, not_on=("mnist", "reviews", "skin")),
    Entry(
        "fidexglo", "FidexGlo, dropout", fidex.fidexglo, {"dropout": DROPOUT},
        not_on=("mnist",),
    ),
    Entry("dimlp", "DIMLP ‡", fidex.dimlp, not_on=("mnist", "reviews", "skin")),
]  # fmt: skip
ENTRIES = [DEFAULT, *LIMITED.values(), EXACT, EXTRACT, *PEERS]
QUICK = [DEFAULT, EXTRACT, *(entry for entry in PEERS if not entry.limit)]
