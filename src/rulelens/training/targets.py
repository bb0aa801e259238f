"""The classes of the training samples, and which of the samples decide when to stop."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from rulelens.data.labels import as_labels, name_classes
from rulelens.data.samples import as_array
from rulelens.errors import DataError, OptionError
from rulelens.search.problem import stratified_mask

# Among more samples than this, labels that are mostly unique are ids or quantities.
FEW_SAMPLES = 20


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
