"""What fitted scikit-learn objects and boosters show of themselves."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rulelens.models.backend import Output
from rulelens.runtime.foreign import is_a

DEEPEST = 8
CLASSIFYING = ("binary", "multi", "reg:logistic", "cross_entropy")


def is_regressor(model: Any) -> bool:
    # A mixin without BaseEstimator has the method, which then fails. So does a class.
    with suppress(AttributeError, TypeError):
        return bool(model.__sklearn_tags__().estimator_type == "regressor")
    mixed_in = any(kind.__name__ == "RegressorMixin" for kind in type(model).__mro__)
    return mixed_in or getattr(model, "_estimator_type", None) == "regressor"


def declared_form(model: Any) -> Output:
    """An output without values, which says what the model shows of its purpose."""
    if is_regressor(model):
        return Output(np.empty(0), kind="regressor", sign=f"it is a {type(model).__name__}")
    return model.form if isinstance(model, Booster) else Output(np.empty(0))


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


def as_function(model: Any) -> Any:
    """What `xgboost.train` or `lightgbm.train` gave, as a `Booster`. Any other model as it is."""
    if is_a(model, "lightgbm", "Booster"):
        objective = model.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        trees = model.model_to_string().partition("Tree=0")[2].partition("end of trees")[0]
        return Booster(model.predict, objective, model.feature_name(), trees)
    if not is_a(model, "xgboost", "Booster"):
        return model
    learner = json.loads(model.save_config())["learner"]
    objective, trees = learner["objective"]["name"], "".join(model.get_dump())
    several = int(learner["learner_model_param"].get("num_target", 1)) > 1
    predict = partial(_xgboost_results, model, objective)
    return Booster(predict, objective, model.feature_names or (), trees, several)


def _classifies(objective: str) -> bool:
    return objective.startswith(CLASSIFYING) and objective != "cross_entropy_lambda"


class Booster:
    """Gives probabilities, or a regression's values. For classes, `chances` may give multiples."""

    def __init__(
        self, chances: Any, objective: str, names: Sequence[str], trees: str, several: bool = False
    ) -> None:
        self.form = Output(np.empty(0))
        if not _classifies(objective):
            self.form = Output(
                np.empty(0), kind="regressor", sign=f"its objective is {objective!r}"
            )
        elif several:
            self.form = Output(np.empty(0), kind="labels", sign="it was trained on several targets")
        self._chances, self._names = chances, names
        self.trees = np.frombuffer(trees.encode(), np.uint8)

    def __call__(self, rows: Any) -> np.ndarray:
        if hasattr(rows, "columns"):
            # LightGBM goes by place alone, and stores a space in a name as an underscore.
            own = {str(name).replace(" ", "_"): name for name in rows.columns}
            wanted = [name.replace(" ", "_") for name in self._names]
            if wanted and own.keys() >= set(wanted):
                rows = rows[[own[name] for name in wanted]]
            texts = (name for name, dtype in rows.dtypes.items() if dtype.kind == "O")
            rows = rows.astype(dict.fromkeys(texts, "category"))
        chances = np.asarray(self._chances(rows))
        shares = chances.ndim > 1 and not self.form.kind
        return chances / chances.sum(1, keepdims=True) if shares else chances


def _xgboost_results(booster: Any, objective: str, rows: Any) -> np.ndarray:
    import xgboost

    # Some objectives give labels or margins by default, and all of them can give margins.
    margins = booster.predict(
        xgboost.DMatrix(rows, enable_categorical=True),
        output_margin=_classifies(objective),
        validate_features=hasattr(rows, "columns") and bool(booster.feature_names),
    )
    if not _classifies(objective):
        return margins
    margins = margins.astype(np.float64)
    if objective.startswith("multi"):
        return np.exp(margins - margins.max(1, keepdims=True))
    return (1 + np.tanh(margins / 2)) / 2
