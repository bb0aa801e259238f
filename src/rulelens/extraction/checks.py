"""Signs that data is broken, or that a model is fed otherwise than it was in training.

A sign that the results would be false is an error, unless the user says `anyway`. One that leaves
them true, but of a model that may be no good, is a warning.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rulelens.data.labels import better_order
from rulelens.data.samples import Samples
from rulelens.errors import OneClassError, PreprocessingWarning, SuspectDataError
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor

FEWEST_SAMPLES, MOST_LISTED = 30, 12
# With few classes one may rightly have nearly all samples. With many, it hardly ever does.
NEARLY_ALL, NEARLY_ALL_OF_MANY, MANY_CLASSES = 0.99, 0.9, 5
LEAST_KAPPA, LEAST_RANKING, MOSTLY = 0.1, 0.65, 0.6


def require_several_classes(classes: np.ndarray, class_names: Sequence[str], advice: str) -> None:
    if (classes == classes[0]).all():
        raise OneClassError(
            f"The model gives {class_names[classes[0]]!r} for all {len(classes):,} samples, so "
            "rules would have nothing to tell apart. Is it a classifier, and is the "
            f"preprocessing right? {advice} If it gives a quantity or a risk, cut that with bands."
        )


def check_samples(
    record: Record, extractor: FeatureExtractor, samples: Samples, asked: bool, anyway: bool
) -> None:
    """Hold new samples against those that the rules were made from."""
    if doubts := doubts_about(record, extractor, samples, asked):
        advice = "Is the preprocessing the same, and the source of the data?"
        _doubt(" ".join([*doubts[:MOST_LISTED], advice]), anyway)


def doubts_about(
    record: Record, extractor: FeatureExtractor, samples: Samples, asked: bool
) -> list[str]:
    """What looks broken, for the rules and, if it is `asked`, for the model."""
    tested = record.rules.tested if extractor.space.on_input else ()
    return record.extractor.modality.doubts(extractor, samples, tested, asked)


def check_answers(
    activations: Activations, class_names: Sequence[str], anyway: bool, new: bool = False
) -> None:
    """The model must do better than chance on any labels, and tell the samples apart.

    `new` samples may have been picked by its answers: those of one class, or its errors.
    """
    classes, labels, count = activations.observed.classes, activations.labels, len(activations)
    advice = activations.extractor.modality.advice
    order = None if labels is None else better_order(classes, labels, len(class_names))
    if new and labels is not None and not (classes == labels).any():
        # Errors scatter, and a wrong order does not. With two classes, these are the same.
        mended = 0 if order is None else (order[classes] == labels).mean()
        if mended < NEARLY_ALL_OF_MANY or len(np.unique(labels)) <= 2:
            return
    if order is not None:
        listed = ", ".join(repr(class_names[at]) for at in order[:MOST_LISTED])
        _doubt(
            f"The model is right on {(classes == labels).mean():.0%} of the labels, but on "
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
        if new and given[commonest] == 1 and accuracy > MOSTLY:
            return
        chance = given @ np.bincount(labels, minlength=len(class_names)) / count
        unskilled = (accuracy - chance) / (1 - chance) < max(LEAST_KAPPA, 2 / np.sqrt(count))
        # A sound model may hardly ever choose a rare class, but it still ranks those samples first.
        if unskilled and (many or _ranking(activations.scores, labels) < LEAST_RANKING):
            _doubt(
                f"The model is right on {accuracy:.0%} of the labels, where chance gives "
                f"{chance:.0%}. Is the preprocessing right, and the order of the classes? {advice}",
                anyway,
            )
    elif given[commonest] >= (NEARLY_ALL_OF_MANY if many else NEARLY_ALL):
        found = f"The model gives {class_names[commonest]!r} for {given.max():.1%} of the samples"
        if activations.extractor.modality.are_blank(activations):
            _doubt(f"{found}, which are blank or all alike. Is the preprocessing right?", anyway)
        elif activations.extractor.wiring.target:
            return  # Most labels of a multi-label model are rare, and so is a high risk.
        elif not new and (labels is None or labels[0] != commonest):
            _warn(f"{found}. Is the preprocessing right? {advice}")


def check_leaks(whole: Activations, usable: np.ndarray, n_classes: int) -> None:
    for leak in whole.extractor.modality.leaks(whole, usable, n_classes):
        _warn(leak)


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
