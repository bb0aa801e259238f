"""A file does not say whether a model takes dates or their text, 00710 or 710. Trials do."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.reading import FileTable
from rulelens.data.samples import spread
from rulelens.errors import DataError, ModelError, RulelensError

TRIAL_ROWS = 2000

Result = TypeVar("Result")


def in_its_types(model: Any, dataset: Dataset, attempt: Callable[[Dataset], Result]) -> Result:
    """The attempt on the table as it was read, or else on the first other reading that differs."""
    if not isinstance(dataset, FileTable):
        return attempt(dataset)
    if callable(model) and dataset.wanted.codes:
        dataset = _noticed_by(model, dataset)
    try:
        return attempt(dataset)
    except (ModelError, DataError):
        for other in _other_readings(dataset):
            with suppress(RulelensError):
                return attempt(other)
        raise


def _other_readings(table: FileTable) -> Iterator[FileTable]:
    tried, own = [table.inputs], table.wanted
    for codes, dates in ((own.codes, False), (not own.codes, True), (not own.codes, False)):
        try:
            other = table.read_for(replace(own, codes=codes, dates=dates))
        except DataError:
            continue
        if not any(map(other.inputs.equals, tried)):
            tried.append(other.inputs)
            yield other


def _noticed_by(function: Callable[[Any], Any], table: FileTable) -> FileTable:
    """`zip == 710` does not fail on text. It is false on every row, whatever the column holds."""
    rows = spread(len(table), TRIAL_ROWS)
    frame = table.inputs.iloc[rows]
    doubtful = [name for name, cells in frame.items() if _has_two_types(cells)]
    if not doubtful:
        return table
    best, most = table, _heeded(function, frame, doubtful)
    for other in _other_readings(table) if most < len(doubtful) else ():
        if (count := _heeded(function, other.inputs.iloc[rows], doubtful)) > most:
            best, most = other, count
    return best


def _has_two_types(cells: Any) -> bool:
    padded = (isinstance(cell, str) and cell.isdecimal() and cell[0] == "0" for cell in cells)
    return cells.dtype.kind == "M" or (cells.dtype.kind == "O" and any(padded))


def _heeded(function: Callable[[Any], Any], frame: Any, names: list[str]) -> int:
    """How many of the columns change its answers when they are shuffled."""
    order = np.random.default_rng(0).permutation(len(frame))
    # The user's code may raise anything. The attempt that follows reports it.
    with suppress(Exception):
        answers = np.asarray(function(frame.copy()))
        shuffled = (frame.assign(**{name: frame[name].array[order]}) for name in names)
        return sum(not np.array_equal(answers, np.asarray(function(rows))) for rows in shuffled)
    return 0
