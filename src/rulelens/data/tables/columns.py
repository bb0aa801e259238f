"""A table's columns: their names, kinds and categories."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rulelens.data.samples import as_array, is_lazy, is_sparse
from rulelens.data.tables.categories import MOST_CATEGORIES, Value, category_fields, digest
from rulelens.data.tables.dates import as_seconds, time_fields
from rulelens.data.tables.profiles import Profile
from rulelens.errors import DataError
from rulelens.rules.clock import Clock
from rulelens.rules.spelling import as_text, folded, spelling_key
from rulelens.runtime.foreign import is_a

if TYPE_CHECKING:
    import pandas as pd

NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
# Numbers with up to so many values, like a grade, single out no more than a category does.
FEW_NUMBERS = 16
# Rows that only ignored columns tell apart are copies, unless they are over this share and number.
COPIED_SHARE, COPIED_ROWS = 0.05, 25
# Beyond this, a double would round whole numbers, so codes that large are categories.
EXACT = 2**53
RARE = "rare column "
MOST_LISTED = 12


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "whole", "boolean", "category", "date", "duration"]
    values: tuple[Value, ...] = ()
    """A category column's common values, in the order of their codes."""
    low: float = 0.0
    high: float = 1.0
    """Roughly the range of the codes or numbers, from which synthetic rows are drawn."""
    dtype: str = ""
    """The column's type in pandas, in which the model gets it."""
    levels: tuple[Value | None, ...] = ()
    """For a pandas Categorical: all its categories in their own order, with None for rare ones."""
    ordered: bool = False
    opaque: bool = False
    """Whether its values, like intervals, are kept only as text, or not at all."""
    hashed: bool = False
    """Whether `values` and `levels` are digests, as they are where no rule tests the column."""
    zone: str = ""
    form: str = ""
    """For dates that the dtype says nothing of: their Python type, or the layout of their text."""
    blank: str | None = None
    """For dates as text: any text that stands for a gap."""
    gap: Literal["nan", "None", "<NA>", "NaT"] = "nan"
    """What stands for a gap among objects. To an encoder, None and NaN are two categories."""
    profile: Profile | None = None
    """Of a column that the model reads."""
    word: str = ""
    source: int = 0
    """With a word, it is none of the table's own, and says whether column `source` has that."""

    def __post_init__(self) -> None:
        self.clock  # noqa: B018
        shares = self.profile.shares if self.profile and self.kind == "category" else None
        if shares is not None and len(shares) != len(self.values) + 1:
            raise ValueError("a profile does not fit its column")

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(map(as_text, self.values))

    @property
    def clock(self) -> Clock | None:
        timed = self.kind == "date" or self.kind == "duration"
        return Clock(self.kind, self.zone) if timed else None  # type: ignore[arg-type]

    def withheld(self) -> "Column":
        """Without its values. They keep their codes, and are recognised when data shows them."""
        if self.kind != "category":
            return self if self.profile else replace(self, low=0.0, high=1.0)
        if self.hashed:
            return self
        levels = tuple(None if level is None else digest(level) for level in self.levels)
        values = tuple(map(digest, self.values))
        return replace(self, values=values, levels=levels, opaque=True, hashed=True)


@dataclass(frozen=True)
class Columns:
    columns: tuple[Column, ...]
    as_array: bool = False
    """Whether the model takes a plain array, and no frame with names."""
    numbered: bool = False
    """Whether the frame's columns are labelled 0, 1, 2 and so on."""
    sparse: Literal["matrix", "array"] | None = None
    """Which of SciPy's two kinds of sparse input the model takes, if any."""

    @staticmethod
    def of(frame: "pd.DataFrame", read: Collection[int] | None = None) -> "Columns":
        names = [str(label) for label in frame.columns]
        if twice := sorted(name for name, count in Counter(names).items() if count > 1):
            raise DataError(f"The table has several columns named {twice[0]!r}. Rename one.")
        samples = sample_numbers(frame, read)
        columns = (
            _column(name, cells, samples)
            for name, (_, cells) in zip(names, frame.items(), strict=True)
        )
        return Columns(tuple(columns), numbered=list(frame.columns) == list(range(len(names))))

    def renamed(self, names: Mapping[str, str]) -> "Columns":
        if not any(name in names for name in self.names):
            return self
        columns = (replace(own, name=names.get(own.name, own.name)) for own in self.columns)
        return replace(self, columns=tuple(columns))

    def revealed(self, header: Iterable[Any]) -> "Columns":
        """With those names of a header that stand here as digests."""
        header = header if any(name.startswith(RARE) for name in self.names) else ()
        guesses = (own for name in map(str, header) for own in (name, name.strip(), folded(name)))
        return self.renamed({rare_name(guess): guess for guess in guesses})

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def categorical(self) -> dict[int, int]:
        """For each category column, how many categories a rule can name."""
        return {at: len(c.values) for at, c in enumerate(self.columns) if c.kind == "category"}

    @cached_property
    def sources(self) -> dict[int, int]:
        """For each column of a word, that of its text."""
        return {at: column.source for at, column in enumerate(self.columns) if column.word}

    @property
    def clocks(self) -> dict[int, Clock]:
        return {at: column.clock for at, column in enumerate(self.columns) if column.clock}

    def synthetic(self, shares: np.ndarray) -> np.ndarray:
        """Rows that lie at the given shares, from 0 to 1, of each column's range."""
        low, high = np.array([(column.low, column.high) for column in self.columns]).T
        rows = low + shares * (high - low)
        rows = np.where([column.kind == "number" for column in self.columns], rows, rows.round())
        return np.where([column.opaque for column in self.columns], np.nan, rows)

    def stable(self, matrix: np.ndarray) -> np.ndarray:
        """With one code for all unlisted values, whose own codes depend on what was read before."""
        return np.minimum(
            matrix, [self.categorical.get(at, np.inf) for at in range(len(self.columns))]
        )


def spellings(columns: Columns | None) -> dict[str, tuple[str, ...]]:
    """For each category column, its known values as text."""
    return {
        column.name: () if column.hashed else column.categories
        for column in (columns.columns if columns else ())
        if column.kind == "category"
    }


def aligned(table: Any, names: Sequence[str]) -> "pd.DataFrame":
    """The named columns in order: found by name, or by place where either side has no names."""
    import pandas as pd

    if not is_frame(table):
        foreign = is_a(table, "torch", "Tensor") or is_lazy(table) or is_sparse(table)
        table = as_array(table) if foreign else table
        if np.ndim(table) != 2:
            raise DataError("A table must be a DataFrame, or an array with one sample in each row.")
    frame = (as_frame(table) if is_frame(table) else pd.DataFrame(table)).rename(columns=str)
    by_place = is_nameless(frame.columns) or is_nameless(names)
    if list(frame.columns) == list(names):
        return frame
    if set(names) <= set(frame.columns) or not by_place:
        return frame[[find_column(frame, name) for name in names]]
    if frame.shape[1] != len(names):
        raise DataError(
            f"The model takes {len(names)} columns, but the table has {frame.shape[1]} and they "
            "cannot be matched by name. If one holds the labels, say which with --label."
        )
    return frame


def rare_name(name: str) -> str:
    """For a column whose name is a value that few rows have, as a word or a one-hot category is."""
    return RARE + digest(name).split()[-1]


def is_nameless(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"(feature |column )?\d+", name) for name in names)


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


def as_frame(table: Any) -> "pd.DataFrame":
    """A pandas frame as it is, and one from Polars or Arrow converted."""
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def frame_of_array(array: np.ndarray, names: Sequence[str] | None) -> "pd.DataFrame":
    import pandas as pd

    default = [f"feature {at}" for at in range(array.shape[1])]
    fits = names is not None and len(names) == len(default)
    return pd.DataFrame(array, columns=names if fits else default).infer_objects()


def sample_numbers(frame: "pd.DataFrame", read: Collection[int] | None = None) -> np.ndarray:
    """A number for each row, which its copies share. Columns that are not `read` may differ.

    In a table of a few categories, equal rows are bound to occur, and are different samples.
    """
    from pandas.api.types import is_numeric_dtype

    if read is not None and len(read) < frame.shape[1]:
        fewer = _hashed(frame.iloc[:, list(read)])
        if 2 * len(np.unique(fewer)) <= len(frame):
            # Rows are then equal by chance as well, and only ids are known to tell nothing.
            kept = [at in read or not _is_id(cells) for at, (_, cells) in enumerate(frame.items())]
            fewer = sample_numbers(frame.loc[:, kept] if any(kept) else frame)
        _, places, counts = np.unique(fewer, return_inverse=True, return_counts=True)
        many = counts[places] > max(COPIED_SHARE * len(frame), COPIED_ROWS)
        return np.where(many, sample_numbers(frame), fewer)
    numbers = _hashed(frame)
    coarse = 2 * len(np.unique(numbers)) <= len(frame) and all(
        cells.nunique() <= (FEW_NUMBERS if is_numeric_dtype(cells) else MOST_CATEGORIES)
        for _, cells in frame.items()
    )
    return np.arange(len(frame), dtype=np.uint64) if coarse else numbers


def _hashed(frame: "pd.DataFrame") -> np.ndarray:
    from pandas.util import hash_pandas_object

    return hash_pandas_object(frame, index=False).to_numpy() if frame.size else np.arange(0)


def _is_id(cells: "pd.Series") -> bool:
    return cells.is_unique and not (cells.dtype.kind == "f" and (cells % 1).any())


def _column(name: str, cells: "pd.Series", samples: np.ndarray) -> Column:
    from pandas.api.types import infer_dtype

    present, gap = cells.dropna(), "nan"
    if cells.dtype == object and len(present) < len(cells):
        gap = Counter(map(str, cells[cells.isna()])).most_common(1)[0][0]
    kind = infer_dtype(present)
    column = Column(name, "number", dtype=str(cells.dtype))
    column = replace(column, gap=gap) if gap in ("None", "<NA>", "NaT") else column  # type: ignore[arg-type]
    if kind == "boolean":
        return replace(column, kind="boolean")
    if kind == "integer":
        if present.abs().max() > EXACT and present.nunique() <= MOST_CATEGORIES:
            return replace(column, low=0, **category_fields(cells, samples))
        column = replace(column, kind="whole")
    elif kind not in NUMBERS:
        if not (fields := time_fields(present, kind, len(present) < len(cells))):
            return replace(column, low=0, **category_fields(cells, samples))
        column = replace(column, **fields)
    ends = np.nanquantile(as_numbers(column, present), [0.1, 0.9]) if len(present) else (0, 1)
    low, high = (float(f"{end:.2g}") for end in ends)
    return replace(column, low=low, high=high)


def as_numbers(column: Column, cells: "pd.Series") -> np.ndarray:
    import pandas as pd

    if column.clock:
        return as_seconds(column, cells)
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        positions, distinct = cells.factorize()
        values = np.array([*map(_number, distinct), np.nan])[positions]
    if (wrong := np.isinf(values)).any():
        raise DataError(
            f"Column {column.name!r} must hold finite numbers, but row {wrong.argmax()} has "
            f"{str(cells.iloc[wrong.argmax()])[:40]!r}."
        )
    return values


def _number(cell: Any) -> float:
    """NaN for a gap, and infinity for what is no number."""
    try:
        return float(spelling_key(cell) or "nan") if isinstance(cell, str) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.inf


def find_column(frame: "pd.DataFrame", name: Hashable) -> Hashable:
    """The frame's own name for a column. The exact spelling wins over any other."""
    if frame.columns.is_unique and name in frame.columns:
        return name
    found = [column for column in frame.columns if column == name]
    found = found or [column for column in frame.columns if folded(column) == folded(name)]
    if not found:
        raise DataError(f"The table has no column {name!r}. It has {_listed(frame.columns)}.")
    if len(found) > 1:
        raise DataError(
            f"Several columns could be {name!r}: {_listed(found)}. Rename all but one of them."
        )
    return found[0]


def _listed(names: Iterable[Hashable]) -> str:
    texts = [repr(str(name)[:40]) for name in names]
    more = len(texts) - MOST_LISTED
    return ", ".join(texts[:MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
