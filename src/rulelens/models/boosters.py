"""The boosters that `xgboost.train` and `lightgbm.train` give, as functions to probabilities."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulelens.models.tasks import multi_label, regression

CLASSIFYING = ("binary", "multi", "reg:logistic", "cross_entropy")


def as_function(model: Any) -> Any:
    """Any other model is returned as it is."""
    for kind in type(model).__mro__:
        package = kind.__module__.partition(".")[0]
        if kind.__name__ == "Booster" and package in ("xgboost", "lightgbm"):
            return _XGBoost(model) if package == "xgboost" else _LightGbm(model)
    return model


class Booster(ABC):
    def __init__(self, booster: Any, objective: str, names: Sequence[str], trees: str) -> None:
        if not objective.startswith(CLASSIFYING) or objective == "cross_entropy_lambda":
            raise regression(f"its objective is {objective!r}")
        self._booster, self._objective, self._names = booster, objective, names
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
        chances = self._chances(rows)
        return chances / chances.sum(1, keepdims=True) if chances.ndim > 1 else chances

    @abstractmethod
    def _chances(self, rows: Any) -> np.ndarray:
        """The probability of the second class, or for each class a value in proportion to its."""


class _XGBoost(Booster):
    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        names, trees = booster.feature_names or (), "".join(booster.get_dump())
        super().__init__(booster, learner["objective"]["name"], names, trees)
        if int(learner["learner_model_param"].get("num_target", 1)) > 1:
            raise multi_label("it was trained on several targets")

    def _chances(self, rows: Any) -> np.ndarray:
        import xgboost

        # Some objectives give labels or margins by default, and all of them can give margins.
        margins = self._booster.predict(
            xgboost.DMatrix(rows, enable_categorical=True),
            output_margin=True,
            validate_features=hasattr(rows, "columns") and bool(self._names),
        ).astype(np.float64)
        if margins.ndim > 1:
            return np.exp(margins - margins.max(1, keepdims=True))
        return (1 + np.tanh(margins / 2)) / 2


class _LightGbm(Booster):
    def __init__(self, booster: Any) -> None:
        objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
        trees = booster.model_to_string().partition("Tree=0")[2].partition("end of trees")[0]
        super().__init__(booster, objective, booster.feature_name(), trees)

    def _chances(self, rows: Any) -> np.ndarray:
        return np.asarray(self._booster.predict(rows))
