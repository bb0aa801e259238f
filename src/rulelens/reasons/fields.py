"""What can be changed in a row: a column, or the indicator columns of one category together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from rulelens.features.averages import rounded
from rulelens.rules.clock import UNITS
from rulelens.rules.feature import Feature
from rulelens.rules.wording import number, value_text
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared

MOST_RUNGS, FEWEST_STEPS = 1024, 100
# Where so many rows have a common value, a column takes no others, as with sizes.
# More than a few such values are steps, such as days, and a step that is rare does as well.
MOSTLY, FEW_SIZES, MOST_SIZES = 0.8, 12, 256
# How `get_dummies`, `OneHotEncoder` and `DictVectorizer` join a column's name to a category's.
STEM = re.compile(r".+[_=]")


@dataclass(frozen=True, eq=False)
class Field:
    """With several `columns`, its value is the place of the one that is 1, or one past the last."""

    columns: tuple[int, ...]
    feature: Feature
    cells: np.ndarray
    """Its value in each known row."""
    ladder: np.ndarray
    """The values that it may be given, in order. Each could be a real one, and gives away none."""

    @property
    def numeric(self) -> bool:
        return not self.feature.categories

    @cached_property
    def present(self) -> np.ndarray:
        return np.sort(self.cells[~np.isnan(self.cells)])

    def position(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1, half by rank and half by size, so that crowds and long tails both count."""
        if not len(known := self.present):
            return np.zeros_like(values)
        ranks = sum(np.searchsorted(known, values, side) for side in ("left", "right"))
        return ranks / (4 * len(known)) + (values - known[0]) / (2 * (known[-1] - known[0]) or 1)

    def share(self, values: np.ndarray) -> np.ndarray:
        """Of the known rows, those with each value."""
        first, last = (np.searchsorted(self.present, values, side) for side in ("left", "right"))
        return (last - first) / len(self.cells)

    def text(self, value: float) -> str:
        """A value of the ladder reads back as exactly the number that the model was asked."""
        plain = self.numeric and not (self.feature.clock or self.feature.flag)
        return number(value) if plain and value in self.ladder else value_text(self.feature, value)


def spaced(values: np.ndarray, count: int) -> np.ndarray:
    """At most so many, evenly from the first to the last."""
    if len(values) <= count:
        return values
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def ladder_of(cells: np.ndarray, feature: Feature) -> np.ndarray:
    """The values that five rows share, and round numbers. None lies beyond the outer five rows.

    >>> ladder_of(np.repeat([6.0, 12, 17, 24, 97], [30, 30, 2, 30, 4]), Feature("months")).tolist()
    [6.0, 12.0, 24.0]
    >>> ladder_of(np.arange(40) * np.pi, Feature("weight"))[:3].tolist()
    [12.6, 12.7, 12.8]
    """
    present = np.sort(cells[~np.isnan(cells)])
    values, counts = np.unique(present, return_counts=True)
    if np.isin(values, (0, 1)).all():
        return values
    common = values[is_shared(counts)]
    if len(present) < 2 * FEWEST_SHARING:
        return common
    low, high = present[[FEWEST_SHARING - 1, -FEWEST_SHARING]]
    shares = np.linspace(0, 1, MOST_RUNGS // 2)
    wanted = np.r_[np.quantile(values, shares), low + shares * (high - low)]
    rungs = np.unique((_round_times if feature.clock else rounded)(wanted, values))
    rungs = rungs[(rungs >= low) & (rungs <= high)] + 0.0
    if len(common) <= MOST_SIZES and counts[is_shared(counts)].sum() >= MOSTLY * len(present):
        kept = (rungs < common[0]) | (rungs > common[-1])
        if len(common) > FEW_SIZES:
            kept |= (rungs - common[0]) % np.median(np.diff(common)) == 0
        return np.union1d(common, rungs[kept])
    return rungs


def _round_times(wanted: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whole days, or else hours and so on. An exact moment would be one other sample's."""
    for unit in UNITS.values():
        if not (np.diff(values) % unit).any():
            return values[0] + np.round((wanted - values[0]) / unit) * unit
        if np.ptp(values) >= FEWEST_STEPS * unit:
            return np.round(wanted / unit) * unit
    return rounded(wanted, values)


def indicator_runs(matrix: np.ndarray, names: Sequence[str]) -> Iterator[range]:
    """The neighbouring columns that encode one category, of which a row may have just one.

    Either each row has one of them, or their names show it and a category was left out.

    >>> list(indicator_runs(np.c_[np.arange(3.0), np.eye(3)], "abcd"))
    [range(1, 4)]
    """
    flags, start = ((matrix == 0) | (matrix == 1)).all(0), 0
    while start < len(names):
        stop, total = start, np.zeros(len(matrix))
        while stop < len(names) and flags[stop] and (total + matrix[:, stop]).max() <= 1:
            total, stop = total + matrix[:, stop], stop + 1
        if not total.all() or matrix[:, start].all():
            lead = stem(names[start : start + 2])
            named = [bool(lead) and name.startswith(lead) for name in names[start:stop]]
            stop = start + [*named, False].index(False)
        if stop > start + 1:
            yield range(start, stop)
        start = max(stop, start + 1)


def indicator_field(run: range, matrix: np.ndarray, names: Sequence[str]) -> Field:
    own, lead = [names[at] for at in run], stem([names[at] for at in run])
    name = lead[:-1] or f"the one set of {own[0]} to {own[-1]}"
    feature = Feature(name, (*(text.removeprefix(lead) for text in own), "none of those listed"))
    cells = hot(matrix[:, run])
    return Field(tuple(run), feature, cells, np.unique(cells))


def hot(indicators: np.ndarray) -> np.ndarray:
    return np.where(indicators.any(1), indicators.argmax(1), indicators.shape[1]).astype(float)


def stem(names: Sequence[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    found = STEM.match("".join(letters[0] for letters in same))
    return found[0] if found else ""
