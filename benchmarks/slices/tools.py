"""Each tool, set up once for a table, as a function from the errors to the rows of its slices."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import rulelens
from rulelens.audit.faults import weak_spots
from rulelens.audit.slicing import MOST_SLICES

Finder = Callable[[np.ndarray], list[np.ndarray]]

MOST_BINS, LEAST_SHARE = 5, 0.01


def ours(table: Any) -> Finder:
    """The step of `audit` that finds weak spots. The errors are planted, so any model will do."""
    name = table.select_dtypes("number").nunique().idxmax()
    middle = table[name].median()
    page = rulelens.extract(lambda t: t[name] > middle, table, max_rules=2, progress=False)
    samples = page.observe(table)

    def find(wrong: np.ndarray) -> list[np.ndarray]:
        spots = weak_spots(page.rules, replace(samples, labels=samples.classes ^ wrong))
        return [rulelens.Rule(0, own.conditions).fires(samples.features) for own in spots]

    return find


def sliceline(table: Any) -> Finder:
    from sklearn.tree import DecisionTreeRegressor
    from sliceline import Slicefinder

    def binned(cells: Any, wrong: np.ndarray) -> np.ndarray:
        if cells.dtype == "category":
            return cells.cat.codes.to_numpy()
        tree = DecisionTreeRegressor(max_leaf_nodes=MOST_BINS, min_samples_leaf=2 * LEAST_SHARE)
        values = cells.to_numpy(np.float32)[:, None]
        return tree.fit(values, wrong).apply(values)

    def find(wrong: np.ndarray) -> list[np.ndarray]:
        codes = np.column_stack([binned(table[name], wrong) for name in table])
        finder = Slicefinder(alpha=0.95, k=MOST_SLICES, max_l=3, min_sup=LEAST_SHARE, verbose=False)
        tops = finder.fit(codes, wrong.astype(float)).top_slices_
        return [
            np.all([codes[:, at] == own for at, own in enumerate(top) if own is not None], axis=0)
            for top in tops
        ]

    return find


TOOLS = {"rulelens": ours, "sliceline": sliceline}
