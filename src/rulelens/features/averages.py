"""A few weighted values that stand for a column or a pixel, so that it can be averaged over."""

import math
from typing import TYPE_CHECKING

import numpy as np

from rulelens.data.samples import spread
from rulelens.rules.feature import Distribution
from rulelens.runtime.privacy import FEWEST_SHARING, are_shared

if TYPE_CHECKING:
    from rulelens.features.activations import Activations


def averaged(activations: "Activations", index: int, count: int, most_rows: int) -> Distribution:
    """Values of one input feature with their shares of the samples. None is a gap.

    Categories and common values stand for themselves, and the rest by the means of their strata.
    No number comes from fewer than five samples.
    """
    rows = spread(len(activations), most_rows)
    values = activations.features[rows, index].astype(float)
    gaps = np.isnan(values)
    present, marks = values[~gaps], activations.identities[rows][~gaps]
    if index in (listed := activations.extractor.space.categorical):
        parts = [present[present == code] for code in range(listed[index])]
    else:
        strata = _strata(present, count)
        flags = np.isin(present, (0, 1)).all()  # A yes or a no gives nobody away.
        parts = [present[at] for at in strata if flags or are_shared(marks[at])]
    found: dict[float | None, float] = {None: float(gaps.sum())}
    means = rounded(np.array([part.mean() if len(part) else 0 for part in parts]), present)
    for mean, part in zip(means.tolist(), parts, strict=True):
        found[mean] = found.get(mean, 0) + len(part)
    return tuple((value, float(f"{n / len(rows):.4g}")) for value, n in found.items() if n)


def rounded(values: np.ndarray, column: np.ndarray) -> np.ndarray:
    """To about a hundredth of the column's spread, and to whole numbers where its own are.

    >>> rounded(np.array([2017.4, 1990.0]), np.arange(1980.0, 2020)).tolist()
    [2017.0, 1990.0]
    """
    if not len(column) or not np.ptp(column):
        return values
    quartiles = np.quantile(column, (0.25, 0.75))
    digits = 2 - math.floor(math.log10(np.ptp(quartiles) or column.std()))
    return np.round(values, digits if (column % 1).any() else min(digits, 0))


def _strata(values: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each common value, then the others in order, in parts of about that size."""
    size = max(FEWEST_SHARING, len(values) // count)
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    common = (counts >= size) | (len(distinct) <= count)
    rest = np.flatnonzero(~common[places])
    rest = rest[np.argsort(places[rest].astype(np.min_scalar_type(len(distinct))), kind="stable")]
    parts = [np.flatnonzero(places == at) for at in np.flatnonzero(common)]
    return parts + (np.array_split(rest, max(1, len(rest) // size)) if len(rest) else [])
