"""What a column was like when the rules were made, and whether new data has broken it.

A fault must be both large and beyond chance. So a few odd rows pass, and so does a small batch.
Drift passes, and so does a subset such as one region or only the old.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rulelens.data.samples import spread
from rulelens.data.tables.categories import MOST_CATEGORIES
from rulelens.rules.wording import number
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared

if TYPE_CHECKING:
    from rulelens.data.tables.columns import Column, Columns

# A fault needs so many rows, and chance must explain them less often than this.
FEWEST_ROWS, CHANCE = 10, 1e-6
# More rows than these would slow a prediction or a search down, and show no further fault.
MOST_ROWS, MOST_KNOWN_ROWS = 5000, 20_000
# The share of the rows that may be gaps, far out or filled in, where none were before.
LEEWAY = 0.2
# A share may grow so many times in a subset. One that was common can then be all of the rows.
GROWTH, COMMON, NEARLY_ALL = 5, 0.45, 0.9
# Drift scales a column by less than the first, and no subset does by as much as the others: where
# the values keep away from zero, and where they do not.
LEAST_FACTOR, SURE_FACTOR, SURE_NEAR_ZERO = 1.8, 6, 50
# How far scaled quantiles may lie from the known ones, as a share of the distance between them.
SHAPE_SLACK = 0.15
# Dates move on. Only those that are off by decades were read wrongly.
DATE_REACH = 30 * 365 * 86_400
# Under this share, a number is no usual value of its column.
MEASURED = 0.01
FILLERS = (0, -1, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(1, 10)))

Quantiles = tuple[float, float, float, float, float]


@dataclass(frozen=True)
class Profile:
    """Shares and round numbers, of which none gives a row away."""

    rows: int
    gaps: float
    shares: tuple[float, ...] = ()
    """Of each listed category and last of all others, among the values."""
    zeros: float = 0.0
    commonest: float = 0.0
    """The share of the commonest number."""
    quantiles: Quantiles | None = None
    """Of the numbers but zero: about the least, at a tenth, a half, nine tenths, and the most."""

    @staticmethod
    def of(column: "Column", values: np.ndarray, distinct: np.ndarray) -> "Profile":
        """`distinct` marks the rows that are no copy of another."""
        rows, some = len(values), spread(len(values), MOST_KNOWN_ROWS)
        values, distinct = values[some].astype(np.float64), distinct[some]
        present = values[~np.isnan(values)]
        gaps = _rounded(1 - len(present) / len(values))
        if column.kind == "category":
            shares = _counts(column, present) / max(len(present), 1)
            return Profile(rows, gaps, tuple(map(_rounded, shares)))
        if not len(present):
            return Profile(rows, gaps)
        commonest = np.unique(present, return_counts=True)[1].max() / len(present)
        order = np.argsort(values)
        order = order[np.abs(values[order]) > 0]
        zeros = _rounded(np.mean(present == 0))
        quantiles = _quantiles(values[order], distinct[order])
        return Profile(rows, gaps, (), zeros, _rounded(commonest), quantiles)


def broken_columns(
    columns: "Columns", matrix: np.ndarray, tested: Collection[int], ask_model: bool
) -> list[str]:
    """The faults of a table's tested columns, and of the model's own if it is asked."""
    listed = enumerate(columns.columns)
    used = {at: own for at, own in listed if at in tested or (ask_model and own.profile)}
    return column_faults(used, matrix)


def column_faults(columns: Mapping[int, "Column"], matrix: np.ndarray) -> list[str]:
    """A sentence for each of these columns that is broken. The keys are places in the matrix."""
    if len(matrix) < FEWEST_ROWS:
        return []
    rows = matrix[spread(len(matrix), MOST_ROWS)]
    # Copies of one row in which a single column is varied are a what-if, and nothing is stuck.
    what_if = int(np.count_nonzero(np.fmin.reduce(rows) < np.fmax.reduce(rows))) < 2
    sentences = []
    for at, column in columns.items():
        known = column.profile or _presumed(column)
        known = replace(known, rows=math.ceil(known.rows * len(rows) / len(matrix)))
        if fault := _fault(column, known, rows[:, at].astype(np.float64), what_if):
            sentences.append(f"Column {column.name!r} {fault}.")
    return sentences


def _fault(column: "Column", known: Profile, values: np.ndarray, what_if: bool) -> str | None:
    present = values[~np.isnan(values)]
    gaps = len(values) - len(present)
    if _grown(gaps, len(values), known.gaps, LEEWAY):
        before = f", against {known.gaps:.0%} when the rules were made" if column.profile else ""
        return f"is empty in {gaps / len(values):.0%} of the rows{before}"
    if len(present) < FEWEST_ROWS or known.gaps == 1:
        return None
    if column.kind == "category":
        return _unknown(column, known, present)
    if column.kind != "date" and column.profile and (fault := _stuck(known, present, what_if)):
        return fault
    return _moved(column, known, present[present != 0] if column.profile else present)


def _unknown(column: "Column", known: Profile, codes: np.ndarray) -> str | None:
    counts, before = _counts(column, codes), known.shares[-1]
    # A new category is drift. One that takes the place of a common one is that under a new name.
    replaced = any(
        share >= LEEWAY / 2 and not count
        for share, count in zip(known.shares[:-1], counts, strict=False)
    )
    if _grown(counts[-1], len(codes), before, LEEWAY / 2 if replaced else 0.5):
        listed = ", ".join(map(repr, column.categories[:3])) if not column.hashed else ""
        return (
            f"holds values that the rules do not know in {counts[-1] / len(codes):.0%} of its rows"
            + f"; they know values such as {listed}" * bool(listed)
        )
    return None


def _stuck(known: Profile, numbers: np.ndarray, what_if: bool) -> str | None:
    distinct, counts = np.unique(numbers, return_counts=True)
    value, count = float(distinct[counts.argmax()]), int(counts.max())
    before = known.zeros if value == 0 else known.commonest
    # A subset may hold one value alone, but not many more rows of it than all the data had.
    too_many = count > GROWTH * before * known.rows
    # A measurement that hardly ever came twice is stuck at any value, such as its mean.
    suspect = value in FILLERS or (known.commonest < MEASURED and not what_if)
    leeway = LEEWAY if before < MEASURED else NEARLY_ALL
    if suspect and too_many and _grown(count, len(numbers), before, leeway):
        return (
            f"is {number(value)} in {count / len(numbers):.0%} of its rows, against "
            f"{before:.0%}{' at most' * bool(value)} when the rules were made"
        )
    return None


def _moved(column: "Column", known: Profile, numbers: np.ndarray) -> str | None:
    if not known.quantiles or len(numbers) < FEWEST_ROWS:
        return None
    least, low, _, high, most = known.quantiles
    reach = max(most - least, abs(most) / 4, abs(least) / 4)
    if column.kind == "date":
        floor, ceiling = least - DATE_REACH, most + DATE_REACH
    else:
        # What was positive is in other units long before it reaches zero.
        floor = max(least - reach, least / 3) if least > 0 else least - reach
        ceiling = most + reach
    beyond = np.count_nonzero((numbers < floor) | (numbers > ceiling))
    shown = column.clock.text if column.clock else lambda value: number(float(f"{value:.3g}"))
    before = f"mostly {shown(low)} to {shown(high)} when the rules were made"
    now = np.quantile(numbers, [0.1, 0.5, 0.9], method="nearest")
    if column.kind != "date" and _rescaled(known, numbers, now):
        return (
            f"is in other units: it is mostly {shown(now[0])} to {shown(now[2])}, but was {before}"
        )
    if _grown(beyond, len(numbers), 0, LEEWAY):
        return (
            f"is in other units or holds a filler: {beyond / len(numbers):.0%} of its values are "
            f"far out, and it was {before}"
        )
    return None


def _rescaled(known: Profile, numbers: np.ndarray, now: np.ndarray) -> bool:
    """Whether the numbers are the known ones times some factor, in a way that no subset is."""
    assert known.quantiles
    least, *before, most = known.quantiles
    width = before[2] - before[0]
    if not width or not (factor := (now[2] - now[0]) / width):
        return False
    slack = SHAPE_SLACK + 2 / math.sqrt(len(numbers))
    size = max(factor, 1 / factor)
    # About zero, a wider or narrower spread is all that a factor shows, and drift does that too.
    least_factor = SURE_FACTOR if before[0] < 0 < before[2] else LEAST_FACTOR
    if size < least_factor or np.abs(now / factor - before).max() > slack * width:
        return False
    outside = np.count_nonzero((numbers < least) | (numbers > most))
    # The known rows that lie where the middle 80% of these do, against how many these are.
    shares = np.interp(now[[0, 2]], known.quantiles, [0, 0.1, 0.5, 0.9, 1])
    crowded = len(numbers) > 2 * GROWTH * max(np.ptp(shares) * known.rows, FEWEST_ROWS)
    sure = SURE_FACTOR if before[0] > before[2] / 4 > 0 else SURE_NEAR_ZERO
    # A few of the known rows lay outside too, and a subset may hold several times as many.
    spilled = outside > GROWTH * FEWEST_SHARING and _grown(outside, len(numbers), 0, LEEWAY / 2)
    return bool(size >= sure or (crowded and size >= SURE_FACTOR) or spilled)


def _grown(count: int | np.integer, total: int, before: float, leeway: float) -> bool:
    """Whether a share has grown by more than subsets and chance explain."""
    limit = min(leeway + GROWTH * before, NEARLY_ALL)
    if before >= COMMON or count < FEWEST_ROWS or count <= limit * total:
        return False
    from scipy.special import bdtrc

    return bool(bdtrc(count - 1, total, max(before, 0.01)) < CHANCE)


def _presumed(column: "Column") -> Profile:
    """For a file of version 1, which has only `low` and `high`: one that doubts little."""
    low, high, some = column.low, column.high, 0.1
    reach = GROWTH * (high - low)
    quantiles = (low - reach, low, (low + high) / 2, high, high + reach) if reach else None
    others = some if 0 < len(column.values) < MOST_CATEGORIES else 1
    return Profile(2**62, 2 * some, (others,), quantiles=quantiles)


def _counts(column: "Column", codes: np.ndarray) -> np.ndarray:
    listed = len(column.values)
    return np.bincount(np.minimum(codes, listed).astype(int), minlength=listed + 1)


def _rounded(share: float) -> float:
    return float(f"{share:.2g}")


def _quantiles(ordered: np.ndarray, distinct: np.ndarray) -> Quantiles | None:
    """Each is a round number among several rows. The outermost rows have no say."""
    if not is_shared(len(ordered) // 2):
        return None
    count, edge = len(ordered), FEWEST_SHARING - 1
    ranks = np.cumsum(distinct)
    # Copies count once, unless they are so many that equal rows are plainly different samples.
    first = int(np.clip(ranks.searchsorted(edge), edge - 1, max(edge - 1, count // 20)))
    tail = count - ranks.searchsorted(ranks[-1] - edge + 2)
    last = count - 1 - int(np.clip(tail, edge - 1, max(edge - 1, count // 20)))
    half = max(first, count - 1 - last, count // 200)
    middles = (round(share * (count - 1)) for share in (0.1, 0.5, 0.9))
    spans = [
        (first, first + half),
        *((at - half, at + half) for at in middles),
        (last - half, last),
    ]
    ends = ordered[np.clip(spans, first, last)].tolist()
    least, low, middle, high, most = sorted(_roundest(*pair) for pair in ends)
    return least, low, middle, high, most


def _roundest(low: float, high: float) -> float:
    """A number of few digits between two, which says only that several rows lie about it."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((value for value in rounded if low < value < high), middle)
