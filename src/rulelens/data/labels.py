"""True labels, however they are written, as class indices; and the order of the classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelens.data.samples import as_array
from rulelens.errors import DataError, OptionError
from rulelens.rules.spelling import Spellings

# By chance alone, about one data set in a thousand makes another order look so much better.
Z_BETTER = 3.0
# The search for an order holds a table of every output against every label.
MOST_CLASSES = 2000


def name_classes(n_classes: int, names: Any = None, labels: Any = None) -> tuple[str, ...]:
    """The given names; or else the sorted labels, if they are not indices; or else the indices."""
    if names is None:
        names = (labels is not None and own_labels(labels, n_classes)) or range(n_classes)
    if isinstance(names, str):
        raise OptionError("class_names must be a list with one name for each class.")
    if isinstance(names, dict):
        names = [names[key] for key in sorted(names)]
    named = tuple(map(label_text, names))
    if len(named) != n_classes:
        raise OptionError(f"The model has {n_classes} classes, but {len(named)} names were given.")
    if len(set(named)) < n_classes:
        raise OptionError("Two classes have the same name. Rules could not tell them apart.")
    return named


def own_labels(labels: Any, n_classes: int, class_names: Sequence[str] = ()) -> tuple[str, ...]:
    """Labels such as 1, 2, 3 or -1, 1, in order. Empty if they are indices."""
    distinct = np.unique(_vector(labels, n_classes))
    texts = tuple(map(label_text, distinct))
    if len(texts) != n_classes or _are_indices(distinct, n_classes):
        return ()
    # Words other than the given names are a mistake, and nothing says that they are in order.
    plain = not class_names or texts == tuple(class_names)
    return (
        texts if plain or (distinct.dtype.kind in "iuf" and set(texts) != set(class_names)) else ()
    )


def as_labels(
    labels: Any, count: int, class_names: Sequence[str], own: Sequence[str] = ()
) -> np.ndarray:
    """Labels may be the model's `own`, class indices, class names, or one-hot rows."""
    values = _vector(labels, len(class_names))
    if len(values) != count:
        raise DataError(f"There are {count:,} samples but {len(values):,} labels.")
    distinct, positions = np.unique(values, return_inverse=True)
    texts = list(map(label_text, distinct))
    if distinct.dtype.kind == "U":
        texts = _respelled(texts, own) or _respelled(texts, class_names) or texts
        if not set(texts) <= {*own, *class_names} and all(text.isdecimal() for text in texts):
            distinct = np.array([int(text) for text in texts])
            values = distinct[positions]
    if set(texts) <= set(own) and as_array(labels).size == count:
        return np.array([own.index(text) for text in texts])[positions]
    named = [class_names.index(text) for text in texts if text in class_names]
    by_name, by_index = len(named) == len(texts), _are_indices(distinct, len(class_names))
    if by_name and by_index and named != distinct.tolist() and np.ndim(labels) < 2:
        raise DataError(
            f"The labels {_some(texts)} could be class indices or class names. Pass them as text."
        )
    if by_index:
        return values.astype(np.int64)
    if by_name:
        return np.array(named)[positions]
    unknown = [text for text in texts if text not in class_names]
    raise DataError(
        f"The labels {_some(unknown)} are none of the model's classes, which are "
        f"{_some(class_names)}. Use class indices, or name the classes as the labels do."
    )


def _respelled(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names that the texts spell, if they all spell one."""
    places = list(map(Spellings("label", names).find, texts))
    return [] if None in places else [names[at] for at in places if at is not None]


def _vector(labels: Any, n_classes: int) -> np.ndarray:
    values = as_array(labels)
    if values.dtype.kind == "O" and values.ndim:
        values = np.array([np.nan if _is_missing(value) else value for value in values.tolist()])
        if values.dtype.kind == "U" and any(map(_is_missing, as_array(labels).ravel())):
            values = np.array([np.nan])
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise DataError("Some labels are missing. Leave those samples out, or give no labels.")
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim == 2 and values.shape[1] == n_classes and values.dtype.kind in "biuf":
        if not np.allclose(values.sum(1), 1, atol=1e-3):
            raise DataError(
                "Some rows of the labels mark several classes or none. If the model is "
                "multi-label, say which label to explain with output, or --output."
            )
        return values.argmax(1)
    if values.ndim != 1:
        raise DataError(f"The labels have shape {values.shape}, but need one value per sample.")
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        raise DataError(
            "The labels are fractions, not classes. To explain a regression, give bands."
        )
    return values.astype(str) if values.dtype.kind == "S" else values


def _is_missing(value: Any) -> bool:
    # pandas' NA is not equal to itself either, but answers with NA and not with False.
    return value is None or (not isinstance(value, list) and str(value == value) != "True")


def _are_indices(values: np.ndarray, n_classes: int) -> bool:
    return values.dtype.kind in "biuf" and bool(((values >= 0) & (values < n_classes)).all())


def label_text(value: Any) -> str:
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value)


def _some(texts: Sequence[str]) -> str:
    return ", ".join(map(repr, texts[:5])) + (", ..." if len(texts) > 5 else "")


def better_order(answers: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray | None:
    """For each output, the index of its label, if that fits far better than the order at hand.

    Among many classes some order always fits better by luck. So each half of the samples proposes
    one, and the other half judges it.

    >>> better_order(np.array([0, 1, 2] * 20), np.array([0, 2, 1] * 20), 3).tolist()
    [0, 2, 1]
    """
    if n_classes > MOST_CLASSES or (answers == labels).all():
        return None
    halves = np.array_split(np.random.default_rng(0).permutation(len(labels)), 2)
    tables = [_counts(answers[rows], labels[rows], n_classes) for rows in halves]
    gain, at_stake = 0.0, 1.0  # With no sample at stake, any gain at all would pass.
    for proposing, judging in (tables, tables[::-1]):
        order = _best(proposing)
        moved = np.flatnonzero(order != np.arange(n_classes))
        excess = _beyond_chance(judging)
        gain += (excess[moved, order[moved]] - excess[moved, moved]).sum()
        at_stake += (judging[moved, order[moved]] + judging[moved, moved]).sum()
    # Luck that shows in both halves is counted by both, which doubles the variance.
    return _best(np.add(*tables)) if gain > Z_BETTER * np.sqrt(2 * at_stake) else None


def _counts(answers: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    cells = np.bincount(answers * n_classes + labels, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes)


def _beyond_chance(counts: np.ndarray) -> np.ndarray:
    """Or the commonest answer would always be matched with the commonest label."""
    return counts - np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)


def _best(counts: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    # Where the answers show next to nothing, an output keeps its label.
    return linear_sum_assignment(_beyond_chance(counts) + np.eye(len(counts)), maximize=True)[1]
