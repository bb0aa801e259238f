"""Each tool on the same planted errors."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks import public_tables
from benchmarks.groups import people
from benchmarks.isolation import Clock
from benchmarks.slices.planting import KINDS, errors, judged, planted
from benchmarks.slices.tools import TOOLS
from benchmarks.store import Row

MADE_UP = "people"
NAMES = {MADE_UP: "Made-up people"} | {
    name: own.title for name, own in public_tables.SOURCES.items()
}
# A table gets no further seed once a tool has spent so long on it.
PATIENCE_SECONDS = 5
# With 19 columns, sliceline takes seconds for each search.
MOST_COLUMNS = 12


def compare(
    _: Clock, names: Sequence[str], chosen: Sequence[str], seeds: int, most: int
) -> list[Row]:
    warnings.simplefilter("ignore")
    return [row for name in names for row in _on_table(name, _rows(name, most), chosen, seeds)]


def _rows(name: str, most: int) -> Any:
    import pandas as pd

    if name == MADE_UP:
        return people(np.random.default_rng(0), most)
    table = public_tables.load(name)
    rows = pd.concat([table.train, table.test], ignore_index=True)
    # The most varied column stays, lest different rows become copies of each other.
    varied = rows.nunique().idxmax()
    others = rows.columns.drop(varied)
    places = np.linspace(0, len(others) - 1, min(len(others), MOST_COLUMNS - 1))
    return rows[[varied, *others[places.round().astype(int)]]][:most]


def _on_table(name: str, table: Any, chosen: Sequence[str], seeds: int) -> list[Row]:
    """A trial is its kind, whether the slice was found, and whether a report had no cause."""
    finders = {tool: TOOLS[tool](table) for tool in chosen}
    facts = {"table": name, "shape": table.shape, "status": "done", "seconds": 0.0}
    rows: dict[str, Row] = {tool: facts | {"tool": tool, "trials": []} for tool in chosen}
    for find in finders.values():  # For imports and compiling.
        find(np.arange(len(table)) % 9 == 0)
    for seed in range(seeds):
        if max(row["seconds"] for row in rows.values()) > PATIENCE_SECONDS:
            break
        for at, kind in enumerate(KINDS):
            if (
                inside := planted(table, kind, rng := np.random.default_rng([1, seed, at]))
            ) is None:
                continue
            wrong = errors(inside, rng)
            for tool, find in finders.items():
                start, reported = time.process_time(), find(wrong)
                rows[tool]["seconds"] += time.process_time() - start
                rows[tool]["trials"].append([kind, *judged(reported, inside)])
    return list(rows.values())
