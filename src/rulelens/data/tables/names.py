"""Column names, which people type with other letter case and stray spaces."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from rulelens.errors import DataError
from rulelens.rules.spelling import folded

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 12


def name_key(name: Hashable) -> str:
    """What two spellings of one name have in common."""
    return folded(name)


def find_column(frame: "pd.DataFrame", name: Hashable) -> Hashable:
    """The frame's own name for a column. The exact spelling wins over any other."""
    if frame.columns.is_unique and name in frame.columns:
        return name
    found = [column for column in frame.columns if column == name]
    found = found or [column for column in frame.columns if name_key(column) == name_key(name)]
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
