"""Slices of any table, drawn at random, and the judge of whether a tool has found one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# The number of columns that each kind of slice tests.
KINDS = {"nothing": 0, "one column": 1, "a narrow range": 1, "two columns": 2, "three columns": 3}
SHARES = (0.03, 0.07)
ERRORS_INSIDE, ERRORS_ELSEWHERE = 0.4, 0.08
MOST_DRAWS = 2000


def planted(table: Any, kind: str, rng: np.random.Generator) -> np.ndarray | None:
    """Which rows lie in a slice of which every condition matters. None if the table has none."""
    if not (count := KINDS[kind]):
        return np.zeros(len(table), bool)
    narrow = kind == "a narrow range"
    names = list(table.select_dtypes("number") if narrow else table)
    for _ in range(MOST_DRAWS if len(names) >= count else 0):
        share = rng.uniform(*SHARES) ** (1 / count)
        columns = rng.choice(names, count, replace=False)
        tests = np.array([_condition(table[name], share, narrow, rng) for name in columns])
        inside = tests.all(0)
        wider = (np.delete(tests, at, 0).all(0).mean() for at in range(count))
        if SHARES[0] <= inside.mean() <= SHARES[1] and min(wider) >= 1.5 * inside.mean():
            return inside
    return None


def _condition(cells: Any, share: float, narrow: bool, rng: np.random.Generator) -> np.ndarray:
    """One category, or about that share of the numbers: from the middle, or from one end."""
    if cells.dtype == "category":
        return (cells == rng.choice(cells.cat.categories)).to_numpy()
    start = rng.uniform(0.15, 0.8) if narrow else rng.choice([0, 1 - share])
    values = cells.to_numpy(float)
    low, high = np.quantile(values, [start, min(start + share, 1)])
    return (values >= low) & (values <= high)


def errors(inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(inside)) < np.where(inside, ERRORS_INSIDE, ERRORS_ELSEWHERE)


def judged(reported: Sequence[np.ndarray], inside: np.ndarray) -> tuple[bool, bool]:
    """Whether the slice was found, whole or in pieces, and whether a report has no cause.

    >>> rows = np.arange(100)
    >>> judged([rows < 4, (rows >= 4) & (rows < 8)], rows < 10), judged([rows > 50], rows < 10)
    ((True, False), (False, True))
    """
    pieces = [own for own in reported if 2 * (own & inside).sum() > own.sum()]
    covers = [*reported, np.any([inside & False, *pieces], axis=0)]
    found = any(2 * (own & inside).sum() > (own | inside).sum() for own in covers)
    # A wider slice around the planted one has more errors for that reason, and is not false.
    return found, any(inside[own].mean() <= 2 * inside.mean() for own in reported if own.any())
