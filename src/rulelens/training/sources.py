"""Labelled samples from a file or from memory: their kind, their classes and the tuning part."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.images.files import ImageFiles
from rulelens.data.labels import as_labels, name_classes
from rulelens.data.reading import FileTable, Wanted, as_dataset
from rulelens.data.samples import as_array
from rulelens.data.tables.columns import MOST_CATEGORIES, as_frame, is_frame
from rulelens.errors import DataError, OptionError
from rulelens.search.problem import stratified_mask

# Photographs are read at this size at most. It is enough for a report, and far quicker.
LARGEST_READ_SIDE = 224
# A column is prose if most of its cells differ, and they hold so many words on average.
WORDS_IN_PROSE = 4
# Among more samples than this, labels that are mostly unique are ids or quantities.
FEW_SAMPLES = 20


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


def read_classes(
    labels: Any, count: int, class_names: Sequence[str] | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """The class names, and each sample's index into them."""
    if labels is None:
        raise DataError(
            "Training needs a label for each sample. Give labels (--label names their column or "
            "file), or sort the files into a folder for each class."
        )
    values = as_array(labels)
    one_hot = values.ndim == 2 and values.shape[1] > 1
    distinct = values.shape[1] if one_hot else len(set(map(str, values.ravel())))
    names = name_classes(distinct if class_names is None else len(class_names), class_names, labels)
    classes = as_labels(labels, count, names)
    present = np.unique(classes)
    if len(present) < 2:
        raise DataError(
            f"Every sample has the label {names[present[0]]!r}. Training needs two classes or more."
        )
    if count > FEW_SAMPLES and len(present) > count / 2:
        raise DataError(
            f"The {count:,} samples have {len(present):,} different labels, so these are not "
            "classes. Check that the labels come from the right column."
        )
    return names, classes


def tuning_mask(tuning: Any, classes: np.ndarray, seed: int) -> np.ndarray:
    """`tuning` is a share of each class, to be drawn at random, or the numbers of some rows."""
    if isinstance(tuning, Real) and 0 <= float(tuning) < 1:
        return stratified_mask(classes, float(tuning), np.random.default_rng(seed))
    rows, mask = as_array(tuning), np.zeros(len(classes), bool)
    if rows.ndim == 1 and rows.dtype.kind in "iu" and ((rows >= 0) & (rows < len(mask))).all():
        mask[rows] = True
        if not mask.all():
            return mask
    raise OptionError(
        "tuning must be a share from 0 to below 1, or the row numbers of some of the "
        f"{len(mask):,} samples, not {tuning!r:.40}."
    )
