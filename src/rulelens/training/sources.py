"""Labelled samples from a file or from memory, when no model says yet what kind they are."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from rulelens.data.dataset import Dataset
from rulelens.data.images.files import ImageFiles
from rulelens.data.reading import FileTable, Wanted, as_dataset
from rulelens.data.tables.columns import MOST_CATEGORIES, as_frame, is_frame
from rulelens.errors import DataError

# Photographs are read at this size at most. It is enough for a report, and far quicker.
LARGEST_READ_SIDE = 224
# A column is prose if most of its cells differ, and they hold so many words on average.
WORDS_IN_PROSE = 4


def training_set(source: Any, wanted: Wanted) -> Dataset:
    dataset = _read(source, replace(wanted, codes=True))
    if isinstance(dataset, FileTable):
        dataset = Dataset(dataset.inputs.apply(_counted), dataset.labels)
    inputs = dataset.inputs
    if is_frame(inputs):
        inputs = _table_or_texts(as_frame(inputs))
    elif isinstance(inputs, ImageFiles):
        channels, *sides = inputs.sample_shape
        shrink = min(1, LARGEST_READ_SIDE / max(sides))
        inputs = inputs.shaped((channels, *(max(round(shrink * side), 1) for side in sides)), False)
    return replace(dataset, inputs=inputs)


def _read(source: Any, wanted: Wanted) -> Dataset:
    """A file of texts, one a line, is only found by asking for texts."""
    try:
        return as_dataset(source, wanted)
    except DataError as error:
        with suppress(DataError):
            if (texts := as_dataset(source, replace(wanted, texts=True))).labels is not None:
                return texts
        raise error from error.__cause__


def _counted(cells: Any) -> Any:
    """Digits with zeros in front are codes, unless there are too many for rules to name them."""
    distinct = {cell for cell in cells if isinstance(cell, str)} if cells.dtype.kind == "O" else ()
    digits = all(cell.isdecimal() for cell in distinct)
    return cells.astype(float) if digits and len(distinct) > MOST_CATEGORIES else cells


def _table_or_texts(frame: Any) -> Any:
    if not frame.size:
        raise DataError(f"The table is empty: it has shape {frame.shape}.")
    prose = [name for name, cells in frame.items() if _is_prose(cells)]
    if prose and frame.shape[1] > 1:
        raise DataError(
            f"Column {prose[0]!r} holds free text. Train on it alone (--text-column), or leave it "
            "out (--drop)."
        )
    return frame.iloc[:, 0].tolist() if prose else frame


def _is_prose(cells: Any) -> bool:
    texts = [cell for cell in cells.dropna() if isinstance(cell, str)]
    words = sum(len(text.split()) for text in texts)
    return len(set(texts)) > len(cells) / 2 and words >= WORDS_IN_PROSE * len(texts)
