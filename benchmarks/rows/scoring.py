"""The judge of every tool. It calls the model directly, on rows that no tool has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.store import Row

GOAL, DRAWS = 0.95, 2000


@dataclass(frozen=True)
class Term:
    """One part of a reason: a column, or the indicator columns of one category."""

    columns: Sequence[str]
    admits: Callable[[Any], Any]
    """Which rows of a frame meet it."""


def score_reason(terms: Sequence[Term], row: Any, model: Any, fresh: Any) -> Row:
    """Precision as the Anchors paper has it for tables.

    Fresh rows are drawn, and each value that fails a term gives way to a real one that meets it.
    """
    import pandas as pd

    rng, pool = np.random.default_rng(0), pd.concat([row, fresh], ignore_index=True)
    drawn, covered = rng.integers(1, len(pool), size=DRAWS), np.ones(len(pool), bool)
    sources = dict.fromkeys(pool.columns, drawn)
    for term in terms:
        meets = np.asarray(term.admits(pool), bool)
        if not meets[0]:
            return {"holds": False, "precision": 0.0, "coverage": 0.0, "length": len(terms)}
        others = rng.choice(np.flatnonzero(meets), DRAWS)
        sources |= dict.fromkeys(term.columns, np.where(meets[drawn], drawn, others))
        covered &= meets
    made = pd.DataFrame({name: pool[name].array[at] for name, at in sources.items()})
    precision = float(np.mean(model.predict(made) == model.predict(row)[0]))
    return {
        "holds": precision >= GOAL,
        "precision": precision,
        "coverage": float(covered[1:].mean()),
        "length": len(terms),
    }


def score_change(
    changed: Any, row: Any, wanted: str, fixed: Sequence[str], model: Any, fresh: Any
) -> Row:
    """`changed` is None where the tool found no way. A distance is in standard deviations."""
    if changed is None:
        return {"holds": False}
    moves = {}
    for name in row:
        old, new = row[name].iloc[0], changed[name].iloc[0]
        if row[name].dtype == "category":
            moves[name] = float(str(old) != str(new))
        elif not np.isclose(float(old), float(new), rtol=1e-6, atol=0):
            moves[name] = abs(float(new) - float(old)) / (fresh[name].std() or 1)
    moves = {name: size for name, size in moves.items() if size}
    if model.predict(changed)[0] != wanted or moves.keys() & set(fixed):
        return {"holds": False}
    return {"holds": True, "length": len(moves), "distance": float(sum(moves.values()))}
