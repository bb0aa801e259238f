"""What a fitted scikit-learn object shows of itself."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

DEEPEST = 8


def is_regressor(model: Any) -> bool:
    # A mixin without BaseEstimator has the method, which then fails. So does a class.
    with suppress(AttributeError, TypeError):
        return bool(model.__sklearn_tags__().estimator_type == "regressor")
    mixed_in = any(kind.__name__ == "RegressorMixin" for kind in type(model).__mro__)
    return mixed_in or getattr(model, "_estimator_type", None) == "regressor"


def text_categories(model: Any, names: Sequence[Any] = ()) -> dict[str, tuple[str, ...]]:
    """For each column that one of its encoders takes as text, the categories that it knows."""
    if not hasattr(model, "get_params"):
        return {}
    names = list(getattr(model, "feature_names_in_", names))
    if hasattr(model, "best_estimator_"):
        return text_categories(model.best_estimator_, names)
    found: dict[str, tuple[str, ...]] = {}
    # Steps after the first may get other columns, unless they are as many or say their names.
    for _, step in reversed(getattr(model, "steps", ())):
        found |= text_categories(step, names)
    for _, part, chosen in getattr(model, "transformers_", ()):
        if isinstance(chosen, list | tuple | np.ndarray):
            found |= text_categories(part, [name for name in chosen if isinstance(name, str)])
    if len(categories := getattr(model, "categories_", ())) == len(names):
        for name, values in zip(names, categories, strict=True):
            if texts := tuple(value for value in values.tolist() if isinstance(value, str)):
                found[str(name)] = texts
    return found


def learned_arrays(part: Any, depth: int = 0) -> Iterator[np.ndarray]:
    """The numbers in its fitted attributes, in a fixed order."""
    if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
        yield part
    elif depth > DEEPEST:
        return
    elif isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.ndim):
        for item in part:
            yield from learned_arrays(item, depth + 1)
    elif hasattr(part, "children_left"):
        yield from (part.feature, part.threshold, part.value)
    elif hasattr(part, "get_params") and hasattr(part, "__dict__"):
        for name in sorted(vars(part)):
            if name == "steps" or (name.endswith("_") and not name.startswith("_")):
                yield from learned_arrays(vars(part)[name], depth + 1)
