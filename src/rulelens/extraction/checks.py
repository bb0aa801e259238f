"""Signs that data is broken, or that a model is fed otherwise than it was in training.

A sign that the results would be false is an error, unless the user says `anyway`. One that leaves
them true, but of a model that may be no good, is a warning.
"""

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rulelens.data.class_order import better_order
from rulelens.data.samples import Samples, spread
from rulelens.data.tables.columns import Column, Columns
from rulelens.data.tables.profiles import broken_columns, column_faults
from rulelens.errors import DataError, PreprocessingWarning, SuspectDataError
from rulelens.extraction.seen import TrainingSet
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.rules.scores import Observed

ADVICE = "Check that the inputs are scaled, normalised and ordered as they were in training."
LEAK = "Was it meant to be a feature?"
LABEL_NAMES = ("label", "target")
ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|index)$|^unnamed)|[a-z]I[dD]$")
FEWEST_SAMPLES, MOST_LISTED = 30, 12
# With few classes one may rightly have nearly all samples. With many, it hardly ever does.
NEARLY_ALL, NEARLY_ALL_OF_MANY, MANY_CLASSES = 0.99, 0.9, 5
LEAST_KAPPA, LEAST_RANKING = 0.1, 0.65
TRIAL_SAMPLES = 64

Classes = tuple[tuple[str, ...], tuple[str, ...], np.ndarray | None]
"""The classes' names, their own labels if any, and the true class of each sample."""


def require_several_classes(classes: np.ndarray, class_names: Sequence[str]) -> None:
    if (classes == classes[0]).all():
        raise DataError(
            f"The network gives {class_names[classes[0]]!r} for all {len(classes):,} samples, so "
            "rules would have nothing to tell apart. Is it a classifier, and is the "
            f"preprocessing right? {ADVICE}"
        )


def fitted_classes(classes: Classes, answers: np.ndarray, given: Sequence[Any] | None) -> Classes:
    """With the labels in the order that fits the model's answers, where their order was a guess.

    `given` are the class names that the user or the model has declared.
    """
    names, own, truth = classes
    guessed = own and (given is None or own != names)
    if truth is None or not guessed or (order := better_order(answers, truth, len(own))) is None:
        return classes
    fitted = tuple(own[at] for at in order)
    return fitted if given is None else names, fitted, np.argsort(order)[truth]


def check_table(
    columns: Columns, matrix: np.ndarray, tested: Collection[int], ask_model: bool, anyway: bool
) -> None:
    """Hold each column of new rows against what it was when the rules were made."""
    _doubt_columns(broken_columns(columns, matrix, tested, ask_model or not tested), anyway)


def check_matrix(columns: Mapping[int, Column], matrix: np.ndarray, anyway: bool) -> None:
    """The same for a plain matrix of numbers."""
    _doubt_columns(column_faults(columns, matrix), anyway)


def _doubt_columns(faults: list[str], anyway: bool) -> None:
    if faults:
        _doubt(" ".join(faults[:MOST_LISTED]) + " Check where the data comes from.", anyway)


def check_inputs(extractor: FeatureExtractor, samples: Samples, seen: TrainingSet, anyway: bool) -> None:
    """Hold new samples against those that the rules were made from."""
    if not extractor.words:
        trial = extractor.conform(samples[spread(len(samples), TRIAL_SAMPLES)])
        if change := seen.change_of_scale(trial):
            _doubt(f"{change} Is the preprocessing the same?", anyway)


def check_answers(activations: Activations, class_names: Sequence[str], anyway: bool) -> None:
    """The model must do better than chance on any labels, and tell the samples apart."""
    classes, labels, count = activations.observed.classes, activations.labels, len(activations)
    if (
        labels is not None
        and (order := better_order(classes, labels, len(class_names))) is not None
    ):
        listed = ", ".join(repr(class_names[at]) for at in order[:MOST_LISTED])
        _doubt(
            f"The network is right on {(classes == labels).mean():.0%} of the labels, but on "
            f"{(order[classes] == labels).mean():.0%} if its outputs stand for {listed}"
            f"{', ...' * (len(order) > MOST_LISTED)}. Give class_names, or --class-names, in the "
            "order of the outputs, and labels that match them.",
            anyway,
        )
        return
    given = np.bincount(classes, minlength=len(class_names)) / count
    commonest = int(given.argmax())
    many = len(class_names) >= MANY_CLASSES
    if count < FEWEST_SAMPLES:
        return
    if labels is not None and (labels != labels[0]).any():
        accuracy = (classes == labels).mean()
        chance = given @ np.bincount(labels, minlength=len(class_names)) / count
        unskilled = (accuracy - chance) / (1 - chance) < max(LEAST_KAPPA, 2 / np.sqrt(count))
        # A sound model may hardly ever choose a rare class, but it still ranks those samples first.
        if unskilled and (many or _ranking(activations.scores, labels) < LEAST_RANKING):
            _doubt(
                f"The network is right on {accuracy:.0%} of the labels, where chance gives "
                f"{chance:.0%}. Is the preprocessing right, and the order of the classes? {ADVICE}",
                anyway,
            )
    elif given[commonest] >= (NEARLY_ALL_OF_MANY if many else NEARLY_ALL):
        found = f"The network gives {class_names[commonest]!r} for {given.max():.1%} of the samples"
        if _are_blank(activations):
            _doubt(f"{found}, which are blank or all alike. Is the preprocessing right?", anyway)
        elif labels is None or labels[0] != commonest:
            _warn(f"{found}. Is the preprocessing right? {ADVICE}")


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
            len(columns.columns) > 1
            and column.kind in ("whole", "category")
            and len(distinct) == len(values)
        )
        if column.kind == "category" and np.mean(values >= len(column.values)) > 0.5:
            _warn(
                f"The model responds to column {column.name!r}, but rules cannot test its many "
                "different values. If it holds dates, parse them with pandas.to_datetime."
            )
        elif same or column.name.strip().lower() in LABEL_NAMES:
            _warn(
                f"The model responds to column {column.name!r}, which looks like the label. {LEAK}"
            )
        elif unique and (ID_NAME.search(column.name) or np.ptp(values) == len(values) - 1):
            _warn(f"The model responds to column {column.name!r}, which looks like an id. {LEAK}")


def _are_blank(activations: Activations) -> bool:
    if len(activations.firsts) == 1:
        return True
    if (geometry := activations.extractor.geometry) is None:
        return False
    trial = activations.inputs(spread(len(activations), TRIAL_SAMPLES))
    same_size = trial[0].size == geometry.size
    return same_size and not np.ptp(geometry.pictures(trial), axis=(1, 2)).any()


def _ranking(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean area under the ROC curve of the classes that occur."""
    from scipy.stats import rankdata

    finite = scores.clip(-1e9)
    ranks = rankdata(finite - finite.mean(1, keepdims=True), axis=0) / len(labels)
    own = [(ranks[:, label], labels == label) for label in np.unique(labels)]
    return 0.5 + float(np.mean([rank[has].mean() - rank[~has].mean() for rank, has in own]))


def _doubt(message: str, anyway: bool) -> None:
    if not anyway:
        raise SuspectDataError(message)
    _warn(message)


def _warn(message: str) -> None:
    """Blame the first caller outside this package."""
    import inspect

    package = str(Path(__file__).parent.parent)
    frames = enumerate(inspect.stack(0), 1)
    level = next((at for at, frame in frames if not frame.filename.startswith(package)), 1)
    warnings.warn(message, PreprocessingWarning, stacklevel=level)
