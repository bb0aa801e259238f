"""Signs that a network is being fed otherwise than it was in training."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rulelens.data.columns import Columns
from rulelens.errors import DataError, PreprocessingWarning
from rulelens.rules.scores import Observed

ADVICE = "Check that the inputs are scaled, normalised and ordered as they were in training."
LEAK = "Was it meant to be a feature?"
LABEL_NAMES = ("label", "target")
ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index)$|^unnamed)|[a-z]I[dD]$")
FEWEST_SAMPLES = 30
# With few classes one may rightly have nearly all samples. With many, it hardly ever does.
NEARLY_ALL, NEARLY_ALL_OF_MANY, MANY_CLASSES = 0.99, 0.9, 5
LEAST_KAPPA, LEAST_RANKING = 0.1, 0.65


def require_several_classes(classes: np.ndarray, class_names: Sequence[str]) -> None:
    if (classes == classes[0]).all():
        raise DataError(
            f"The network gives {class_names[classes[0]]!r} for all {len(classes):,} samples, so "
            "rules would have nothing to tell apart. Is it a classifier, and is the "
            f"preprocessing right? {ADVICE}"
        )


def check_answers(
    scores: np.ndarray, labels: np.ndarray | None, class_names: Sequence[str]
) -> None:
    """Warn if the network is at chance on the labels or, without any, nearly always one class."""
    classes, count = scores.argmax(1), len(scores)
    if count < FEWEST_SAMPLES:
        return
    given = np.bincount(classes, minlength=len(class_names)) / count
    nearly_all = NEARLY_ALL_OF_MANY if len(class_names) >= MANY_CLASSES else NEARLY_ALL
    if labels is not None and (labels != labels[0]).any():
        accuracy = (classes == labels).mean()
        chance = given @ np.bincount(labels, minlength=len(class_names)) / count
        unskilled = (accuracy - chance) / (1 - chance) < max(LEAST_KAPPA, 2 / np.sqrt(count))
        # A sound model may hardly ever choose a rare class, but it still ranks those samples first.
        if unskilled and (
            len(class_names) >= MANY_CLASSES or _ranking(scores, labels) < LEAST_RANKING
        ):
            _warn(
                f"The network is right on {accuracy:.0%} of the labels, where chance gives "
                f"{chance:.0%}. Is the preprocessing right, and the order of the classes? {ADVICE}"
            )
    elif given.max() >= nearly_all:
        _warn(
            f"The network gives {class_names[int(given.argmax())]!r} for {given.max():.1%} of the "
            f"samples. Is the preprocessing right? {ADVICE}"
        )


def check_columns(
    columns: Columns, usable: np.ndarray, observed: Observed, class_names: Sequence[str]
) -> None:
    """Warn of a column that the model responds to, and that looks like the label or an id."""
    labels = observed.labels
    for at in usable.tolist() if len(observed) >= FEWEST_SAMPLES else []:
        column, values = columns.columns[at], observed.features[:, at]
        distinct, codes = np.unique(values, return_inverse=True)
        same = labels is not None and (
            len(np.unique(labels))
            == len(distinct)
            == len(np.unique(codes * len(class_names) + labels))
        )
        unique = (
            len(columns.columns) > 1 and column.kind != "number" and len(distinct) == len(values)
        )
        if column.kind == "category" and np.mean(values >= len(column.values)) > 0.5:
            _warn(
                f"The model responds to column {column.name!r}, but rules cannot test its many "
                "different values. If it holds dates, give the model a number instead."
            )
        elif same or column.name.strip().lower() in LABEL_NAMES:
            _warn(
                f"The model responds to column {column.name!r}, which looks like the label. {LEAK}"
            )
        elif unique and (ID_NAME.search(column.name) or np.ptp(values) == len(values) - 1):
            _warn(f"The model responds to column {column.name!r}, which looks like an id. {LEAK}")


def check_units(columns: Columns, tested: Sequence[int], matrix: np.ndarray) -> None:
    """Warn if most of the tested columns of numbers are in other units, such as standardised."""
    odd = {}
    for at in tested:
        column, values = columns.columns[at], matrix[~np.isnan(matrix[:, at]), at]
        if (
            (span := column.high - column.low) > 0
            and column.kind in ("number", "whole")
            and len(values)
        ):
            low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
            beyond = max(column.low - middle, middle - column.high)
            shrunk = len(values) >= FEWEST_SAMPLES and 0 < high - low < span / 10
            odd[column.name] = (
                beyond > 10 * span
                or (beyond > 0 and shrunk)
                or (len(values) >= FEWEST_SAMPLES and high - low > 10 * span)
            )
    if 2 * sum(odd.values()) > len(odd):
        name = next(name for name in odd if odd[name])
        _warn(
            f"Column {name!r} is in other units than when the rules were made. Is the "
            "preprocessing the same?"
        )


def warn_of_scale(known: tuple[float, float], found: float) -> None:
    _warn(
        f"The largest value in a typical sample is {found:.3g}, but it was {known[0]:g} to "
        f"{known[1]:g} in the samples that the rules were made from. Is the preprocessing the same?"
    )


def _ranking(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean area under the ROC curve of the classes that occur."""
    from scipy.stats import rankdata

    finite = scores.clip(-1e9)
    ranks = rankdata(finite - finite.mean(1, keepdims=True), axis=0) / len(labels)
    own = [(ranks[:, label], labels == label) for label in np.unique(labels)]
    return 0.5 + float(np.mean([rank[has].mean() - rank[~has].mean() for rank, has in own]))


def _warn(message: str) -> None:
    """Blame the first caller outside this package."""
    import inspect

    package = str(Path(__file__).parent.parent)
    frames = enumerate(inspect.stack(0), 1)
    level = next((at for at, frame in frames if not frame.filename.startswith(package)), 1)
    warnings.warn(message, PreprocessingWarning, stacklevel=level)
