"""Models that can only be asked: scikit-learn estimators, and any function that predicts."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from rulelens.errors import ModelError, RulelensError, first_line
from rulelens.networks.backend import Backend, Layer, Output, Run
from rulelens.networks.tasks import SCOPE, multi_label, regression

MOST_CLASSES = 1000


class Predictor(Backend):
    """The class is always the one that `predict` gives, if the model has that method.

    Probabilities only show how much each feature matters, unless `by_probability`.
    """

    tolerance = 1e-4

    def __init__(self, model: Any, classes: Sequence[Any] | None, by_probability: bool) -> None:
        kind = getattr(getattr(model, "__sklearn_tags__", object)(), "estimator_type", None)
        if kind == "regressor":
            raise regression(f"it is a {type(model).__name__}")
        self._scorer = getattr(model, "predict_proba", None)
        self._predict = getattr(model, "predict", model if callable(model) else None)
        if self._predict is None or (by_probability and self._scorer):
            self._predict, self._scorer = self._scorer, None
        if self._predict is None or isinstance(model, type):
            raise ModelError(
                f"A {type(model).__name__} is not a model that rulelens can run. Pass a network, "
                "the path of a model file, or an object or function that predicts."
            )
        self._decider = None if self._scorer else getattr(model, "decision_function", None)
        declared = getattr(model, "classes_", None)
        if isinstance(declared, list) and np.ndim(declared[0]):
            raise multi_label("it lists classes for several outputs")
        self.classes = list(classes or []) if declared is None else list(declared)

    def discover_classes(self, batches: Iterator[Any]) -> None:
        """Find the classes of a model that gives labels and does not list them."""
        found: set[Any] = set()
        for batch in batches:
            answers = _call(self._predict, batch)
            if not _are_labels(answers):
                return
            found.update(answers.ravel().tolist())
            if len(found) > MOST_CLASSES:
                raise regression(f"it gives over {MOST_CLASSES:,} different values")
        indices = all(isinstance(value, int) and 0 <= value < len(self.classes) for value in found)
        if not indices and not set(map(str, found)) <= set(map(str, self.classes)):
            self.classes = sorted(found) + ["other"] * (len(found) == 1)

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return []

    def run(self, inputs: Any, cut: str | None = None, features: np.ndarray | None = None) -> Run:
        answers = _call(self._predict, inputs)
        if not _are_labels(answers, self.classes):
            if answers.dtype.kind != "f":
                raise multi_label("it gives several labels for a sample")
            if answers.size == len(answers) and ((answers < 0) | (answers > 1)).any():
                raise ModelError(
                    f"The model gives numbers that are no probabilities, as in regression. {SCOPE} "
                    "Return the class, a probability, or a score for each class."
                )
            if answers.size > len(answers):
                return Run({"": Output(answers)})
            chance = answers.astype(float).clip(1e-12, 1 - 1e-12)
            return Run({"": Output(np.log(chance / (1 - chance)), unsquashed=True)})
        chosen, rows = self._indices(answers.ravel()), np.arange(len(answers))
        scores = self._scores(inputs, len(answers))
        behind = scores.argmax(1) != chosen
        scores[rows[behind], chosen[behind]] = scores[behind].max(1) + 1
        return Run({"": Output(scores, unsquashed=True)})

    def weights(self) -> Iterator[np.ndarray]:
        return iter(())

    def _indices(self, labels: np.ndarray) -> np.ndarray:
        distinct, positions = np.unique(labels, return_inverse=True)
        known: dict[Any, int] = dict(
            zip(range(len(self.classes)), range(len(self.classes)), strict=True)
        )
        names = list(map(str, self.classes))
        if any(str(label) in names or label in self.classes for label in distinct.tolist()):
            known = {label: at for at, label in enumerate(self.classes)}
        indices = [known.get(label, known.get(str(label))) for label in distinct.tolist()]
        if None in indices:
            label = distinct.tolist()[indices.index(None)]
            raise ModelError(
                f"The model gives {label!r}, a class not seen before. List it in class_names."
            )
        return np.array(indices)[positions]

    def _scores(self, inputs: Any, count: int) -> np.ndarray:
        shape = count, len(self.classes)
        if self._scorer:
            scores = np.log(_call(self._scorer, inputs).astype(float).clip(1e-6))
        else:
            scores = (
                _call(self._decider, inputs).astype(float) if self._decider else np.zeros(shape)
            )
        scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
        return scores if scores.shape == shape else np.zeros(shape)


class Prepared(Backend):
    """A model behind a function that turns the matrix which rules test into what it takes."""

    def __init__(self, inner: Backend, prepare: Callable[[np.ndarray], Any]) -> None:
        self.inner = inner
        self.prepare = prepare
        self.batch_size, self.tolerance = inner.batch_size, inner.tolerance

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return self.inner.layers(self.prepare(inputs))

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        return self.inner.run(self.prepare(inputs), cut, features)

    def weights(self) -> Iterator[np.ndarray]:
        return self.inner.weights()


def transformed(transformer: Any, table: Any) -> np.ndarray:
    return _call(getattr(transformer, "transform", transformer), table, "transformer")


def _call(function: Any, inputs: Any, name: str = "model") -> np.ndarray:
    try:
        with warnings.catch_warnings():
            # Made-up rows may hold categories that an encoder has not met, and it says so each
            # time.
            warnings.simplefilter("ignore", UserWarning)
            result = function(inputs.copy())
    except RulelensError:
        raise
    except Exception as error:
        raise ModelError(f"The {name} fails on these samples: {first_line(error)}") from error
    if hasattr(result, "detach"):
        result = result.detach().cpu()
    return np.asarray(result.toarray() if hasattr(result, "toarray") else result)


def _are_labels(answers: np.ndarray, classes: Sequence[Any] = ()) -> bool:
    if not answers.ndim or answers.size != len(answers):
        return False
    # Floats are probabilities, unless the model lists them as its classes.
    return answers.dtype.kind != "f" or any(isinstance(label, float) for label in classes)
