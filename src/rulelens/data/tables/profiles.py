"""What a column was like when the rules were made, and whether new data has broken it.

A fault must be both large and beyond chance. So a few odd rows pass, and so does a small batch.
Drift passes, and so does a subset such as one region or only the old.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from rulelens.data.samples import spread
from rulelens.data.tables.categories import MOST_CATEGORIES
from rulelens.rules.clock import UNITS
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
DATE_REACH = 30 * 365 * UNITS["day"]
# Under this share, a number is no usual value of its column.
MEASURED = 0.01
FILLERS = (0, -1, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(1, 10)))
FILLER_DATES = ("1900-01-01", "1970-01-01", "2000-01-01")
# The one common change of units that is more than a factor.
FAHRENHEIT = (1.8, 32)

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
    below: tuple[tuple[float, float], ...] = ()
    """Round numbers at about each tenth, each with the share of the numbers that lie below it."""

    @staticmethod
    def of(column: "Column", values: np.ndarray, distinct: np.ndarray, total: int = 0) -> "Profile":
        """`distinct` marks the rows that are no copy of another. They may be part of a `total`."""
        rows, some = total or len(values), spread(len(values), MOST_KNOWN_ROWS)
        values, distinct = values[some].astype(np.float64), distinct[some]
        present = values[~np.isnan(values)]
        gaps = _rounded(1 - len(present) / len(values))
        if column.kind == "category":
            shares = _counts(column, present) / max(len(present), 1)
            return Profile(rows, gaps, tuple(map(_rounded, shares)))
        if not len(present):
            return Profile(rows, gaps)
        ordered = np.sort(present)
        rises = np.flatnonzero(ordered[1:] > ordered[:-1])
        commonest = np.diff(np.r_[-1, rises, len(ordered) - 1]).max() / len(ordered)
        zeros, others = _rounded(np.mean(ordered == 0)), ordered != 0
        # Sorting the rows takes several times as long as sorting their values.
        firsts = distinct if distinct.all() else distinct[np.argsort(values)]
        quantiles = _quantiles(ordered[others], firsts[: len(ordered)][others])
        return Profile(
            rows, gaps, (), zeros, _rounded(commonest), quantiles, _tenths(ordered, distinct)
        )


def broken_columns(
    columns: "Columns", matrix: np.ndarray, tested: Collection[int], ask_model: bool
) -> list[str]:
    """The faults of a table's tested columns, and of the model's own if it is asked."""
    listed = enumerate(columns.columns)
    used = {at: own for at, own in listed if at in tested or (ask_model and own.profile)}
    return column_faults(used, matrix, columns.columns)


def column_faults(
    columns: Mapping[int, "Column"], matrix: np.ndarray, every: Collection["Column"] = ()
) -> list[str]:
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
        values = rows[:, at].astype(np.float64)
        if fault := _fault(column, known, values, what_if, every or columns.values()):
            sentences.append(f"Column {column.name!r} {fault}.")
    return sentences


def _fault(
    column: "Column", known: Profile, values: np.ndarray, what_if: bool, every: Iterable["Column"]
) -> str | None:
    present = values[~np.isnan(values)]
    gaps = len(values) - len(present)
    # The share of the rows that common categories had which are now gone.
    counts = _counts(column, present) if column.kind == "category" else ()
    pairs = zip(known.shares[:-1], counts, strict=False)
    lost = (1 - known.gaps) * sum(share for share, now in pairs if share >= LEEWAY / 2 and not now)
    if _emptied(known, gaps, len(values), lost):
        before = f", against {known.gaps:.0%} when the rules were made" if column.profile else ""
        return f"is empty in {gaps / len(values):.0%} of the rows{before}"
    if len(present) < FEWEST_ROWS or known.gaps == 1:
        return None
    # Where the gaps are gone, less of a filler is suspect: it has taken their place.
    filled = bool(column.profile) and not gaps and known.gaps >= LEEWAY / 4
    leeway = min(LEEWAY, known.gaps / 2) if filled else LEEWAY
    if column.kind == "category":
        # A new category is drift. One that takes the place of another is that under a new name.
        return _unknown(column, known, present, min(leeway, LEEWAY / 2) if lost or filled else 0.5)
    if column.profile and (fault := _stuck(column, known, present, what_if, leeway)):
        return fault
    return _moved(column, known, present, leeway, every)


def _emptied(known: Profile, gaps: int, total: int, lost: float) -> bool:
    rise = gaps / total - known.gaps
    # Gaps took just the share of a category, as when "None" is read as one, and not as in a subset.
    took = abs(rise - lost) < lost / 4 and _unlikely(gaps, total, known.gaps / (1 - lost + CHANCE))
    flooded = rise > 0.5 and gaps > max(GROWTH * known.gaps * known.rows, GROWTH * FEWEST_ROWS)
    return took or flooded or grown(gaps, total, known.gaps)


def _unknown(column: "Column", known: Profile, codes: np.ndarray, leeway: float) -> str | None:
    if grown(count := _counts(column, codes)[-1], len(codes), known.shares[-1], leeway):
        listed = ", ".join(map(repr, column.categories[:3])) if not column.hashed else ""
        return (
            f"holds values that the rules do not know in {count / len(codes):.0%} of its rows"
            + f"; they know values such as {listed}" * bool(listed)
        )
    return None


def _stuck(
    column: "Column", known: Profile, numbers: np.ndarray, what_if: bool, leeway: float
) -> str | None:
    clock = column.clock if column.kind == "date" else None
    fillers = (0, *map(clock.seconds, FILLER_DATES)) if clock else FILLERS
    # A measurement that hardly ever came twice is stuck at any value, such as its mean.
    measured = known.commonest < MEASURED and not (what_if or clock)
    distinct, counts = np.unique(numbers, return_counts=True)
    often = counts >= FEWEST_ROWS
    for value, count in zip(distinct[often].tolist(), counts[often].tolist(), strict=True):
        before = known.zeros if value == 0 else known.commonest
        # A subset may hold one value alone, but not many more rows of it than all the data had.
        suspect = (measured or value in fillers) and count > GROWTH * before * known.rows
        allowed = leeway if before < MEASURED else NEARLY_ALL
        if suspect and grown(count, len(numbers), before, allowed):
            was = f"{before:.0%}{' at most' * bool(value)}" if before >= MEASURED else "under 1%"
            return (
                f"is {(column.clock.text if column.clock else number)(value)} in "
                f"{count / len(numbers):.0%} of its rows, against {was} when the rules were made"
            )
    return None


def _moved(
    column: "Column", known: Profile, present: np.ndarray, leeway: float, every: Iterable["Column"]
) -> str | None:
    numbers = present[present != 0] if column.profile else present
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
    beyond = numbers[(numbers < floor) | (numbers > ceiling)]
    outside = int(np.count_nonzero((numbers < least) | (numbers > most)))
    now = np.quantile(numbers, [0.1, 0.5, 0.9], method="nearest")
    before = f"{_usual(column, low, high, known.zeros)} when the rules were made"
    change = f"it is {_usual(column, now[0], now[2], np.mean(present == 0))}, but was {before}"
    if column.kind != "date" and _rescaled(known, numbers, now, outside):
        return f"is in other units: {change}"
    if grown(len(beyond), len(numbers), 0, leeway if len(set(beyond)) == 1 else LEEWAY):
        return (
            f"is in other units or holds a filler: {len(beyond) / len(present):.0%} of its values "
            f"are far out, and it was {before}"
        )
    if column.kind != "date" and grown(outside, len(numbers), 0, 0.5):
        for other in every:
            if other.profile and _fits(now, other.profile, SHAPE_SLACK) and other is not column:
                return f"seems to hold the values of {other.name!r}: {change}"
    return None


def _usual(column: "Column", low: float, high: float, zeros: float) -> str:
    if clock := column.clock:
        step = max((size for size in UNITS.values() if size <= (high - low) / 2), default=1)
        ends = [clock.text(end // step * step) for end in (low, high)]
    else:
        ends = [number(float(f"{end:.3g}")) for end in (low, high)]
    zero = zeros >= LEEWAY / 2 and not low < 0 < high
    return f"mostly {'0 or ' * bool(zero)}{' to '.join(dict.fromkeys(ends))}"


def _fits(now: np.ndarray, known: Profile, slack: float) -> bool:
    """Whether these are about the known quantiles at a tenth, a half and nine tenths."""
    before = np.array(known.quantiles or [np.nan] * 5)[1:-1]
    return bool(np.abs(now - before).max() <= slack * np.ptp(before))


def _rescaled(known: Profile, numbers: np.ndarray, now: np.ndarray, outside: int) -> bool:
    """Whether the numbers are the known ones in other units, in a way that no subset is."""
    assert known.quantiles
    _, low, _, high, _ = known.quantiles
    if low == high or not (factor := (now[2] - now[0]) / (high - low)):
        return False
    slack, size = SHAPE_SLACK + 2 / math.sqrt(len(numbers)), max(factor, 1 / factor)
    # A few of the known rows lay outside too, and a subset may hold several times as many.
    spilled = outside > GROWTH * FEWEST_SHARING and grown(outside, len(numbers), 0, LEEWAY / 2)
    degree, zero = FAHRENHEIT
    converted = (now - zero) / degree if factor > 1 else now * degree + zero
    if spilled and abs(size / degree - 1) < slack and _fits(converted, known, slack):
        return True
    # About zero, a wider or narrower spread is all that a factor shows, and drift does that too.
    least_factor = SURE_FACTOR if low < 0 < high else LEAST_FACTOR
    if size < least_factor or not _fits(now / factor, known, slack):
        return False
    # The known rows that lie where the middle 80% of these do, against how many these are.
    shares = np.interp(now[[0, 2]], known.quantiles, [0, 0.1, 0.5, 0.9, 1])
    crowded = len(numbers) > 2 * GROWTH * max(np.ptp(shares) * known.rows, FEWEST_ROWS)
    sure = SURE_FACTOR if low > high / 4 > 0 else SURE_NEAR_ZERO
    # Division leaves fractions. Small whole numbers are a subset, like the first days of a year.
    counted = factor < 1 and sure == SURE_NEAR_ZERO and not (numbers % 1).any()
    return bool((size >= sure and not counted) or (crowded and size >= SURE_FACTOR) or spilled)


def grown(count: int | np.integer, total: int, before: float, leeway: float = LEEWAY) -> bool:
    """Whether a share has grown by more than subsets and chance explain."""
    limit = min(leeway + GROWTH * before, NEARLY_ALL)
    return bool(before < COMMON and count > limit * total) and _unlikely(count, total, before)


def _unlikely(count: int | np.integer, total: int, share: float) -> bool:
    from scipy.special import bdtrc

    return bool(count >= FEWEST_ROWS and bdtrc(count - 1, total, max(share, 0.01)) < CHANCE)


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


def _tenths(ordered: np.ndarray, distinct: np.ndarray) -> tuple[tuple[float, float], ...]:
    """An edge is a round number among several rows, or lies between two values that many share."""
    count, copies = len(ordered), len(distinct) / max(int(np.count_nonzero(distinct)), 1)
    half = max(FEWEST_SHARING, count // 100, min(round(FEWEST_SHARING * copies), count // 20))
    places = np.arange(1, 10) * count // 10
    edges = set()
    for at in places[(half <= places) & (places < count - half)]:
        if (low := ordered[at - half]) < (high := ordered[at + half]):
            edges.add(_roundest(float(low), float(high)))
            continue
        first, beyond = (int(ordered.searchsorted(low, side)) for side in ("left", "right"))
        if is_shared(first):
            edges.add(float(low))
        if is_shared(count - beyond):
            edges.add(_roundest(float(low), float(ordered[beyond + FEWEST_SHARING - 1])))
    below = {int(ordered.searchsorted(edge)): edge for edge in sorted(edges)}
    return tuple((edge, round(rows / count, 4)) for rows, edge in below.items())
