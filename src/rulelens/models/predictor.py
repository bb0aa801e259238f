"""Models that can only be asked: scikit-learn estimators, and any function that predicts."""

import copy
import threading
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from rulelens.errors import ModelError, OptionError, RulelensError, first_line
from rulelens.models.backend import Backend, Layer, Output, Run
from rulelens.models.bundle import Bundle
from rulelens.models.connecting import several_outputs
from rulelens.models.estimators import Booster, as_function, declared_form, learned_arrays
from rulelens.models.memory import remembered
from rulelens.models.multi_label import chances_of_labels, marked_labels
from rulelens.models.network import backing
from rulelens.models.targets import Choice, output_and_column
from rulelens.models.tasks import regression
from rulelens.runtime.foreign import reported_as, to_numpy

MOST_CLASSES = 1000
# A user's function need not be safe in threads, and the warning filters belong to the process.
_CALLING = threading.RLock()


class Predictor(Backend):
    """The class is always the one that `predict` gives, if the model has that method.

    Probabilities only show how much each feature matters, unless `by_probability`.
    """

    tolerance = 1e-4
    reader: Any = None
    """For a model on strings: what calls it in place of its `methods`, and keeps the answers."""

    def __init__(
        self,
        model: Any,
        classes: Sequence[Any] | None,
        by_probability: bool,
        output: Choice | None = None,
    ) -> None:
        self._model = model = as_function(model)
        self._form = declared_form(model)
        self._output = output
        self.names = getattr(model, "feature_names_in_", ())
        self.gives_probabilities = False
        """Known once it has run."""
        self._scorer = getattr(model, "predict_proba", None)
        declared = getattr(model, "classes_", None)
        if isinstance(declared, list) and np.ndim(declared[0]):  # Classes for each of its labels.
            self._scorer = self._scorer and partial(chances_of_labels, self._scorer, declared)
            declared = ()
        self._predict = getattr(model, "predict", model if callable(model) else None)
        if self._predict is None or (by_probability and self._scorer):
            self._predict, self._scorer = self._scorer, None
        if self._predict is None or isinstance(model, type):
            raise ModelError(
                f"A {type(model).__name__} is not a model that rulelens can run. Pass a network, "
                "the path of a model file, or an object or function that predicts."
            )
        self._decider = None if self._scorer else getattr(model, "decision_function", None)
        self.classes = list(classes or []) if declared is None else list(declared)

    def discover_classes(self, batches: Iterator[Any]) -> None:
        """Find the classes of a model that gives labels and does not list them."""
        found: set[Any] = set()
        for batch in batches if self._form.kind != "regressor" else ():
            answers = self._answers(batch)[1]
            whole = answers.dtype.kind == "f" and not (answers % 1).any()
            whole = whole and bool((abs(answers - 0.5) > 0.5).any())
            if not _are_labels(answers, [0.0] * bool(whole or found)):
                return
            found.update(answers.ravel().tolist())
            if len(found) > MOST_CLASSES:
                raise regression(f"it gives over {MOST_CLASSES:,} different values")
        indices = all(isinstance(value, int) and 0 <= value < len(self.classes) for value in found)
        if set(map(_text, found)) <= set(map(_text, self.classes)):
            return
        if indices and not any(isinstance(value, bool) for value in found):
            self.classes = list(range(len(self.classes)))
        else:
            self.classes = sorted(found) + ["other"] * (len(found) == 1)

    @property
    def model(self) -> Any:
        return self._model

    @property
    def methods(self) -> dict[str, Any]:
        """Those of the model that are called, by the attributes that hold them."""
        names = "_predict", "_scorer", "_decider"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return []

    def run(self, inputs: Any, cut: str | None = None, features: np.ndarray | None = None) -> Run:
        name, answers, names = self._answers(inputs)
        output = self._read(answers, inputs)
        if len(names) == 1:
            return Run({"": replace(output, title=name)})
        # The others are listed, so that an index still counts among them all.
        return Run(dict.fromkeys(names, Output(np.empty((len(answers), 0)))) | {name: output})

    def try_on(self, inputs: Any) -> None:
        self._asked(inputs, "_predict")

    def weights(self) -> Iterator[np.ndarray]:
        model = self._model
        return learned_arrays(model.trees if isinstance(model, Booster) else model)

    @remembered
    def _asked(self, inputs: Any, method: str) -> dict[str, np.ndarray]:
        return _named(_call(getattr(self, method), inputs), np.shape(inputs)[0])

    def _answers(self, inputs: Any) -> tuple[str, np.ndarray, list[str]]:
        """The chosen output's name and values, and the names of all."""
        count, outputs = np.shape(inputs)[0], self._asked(inputs, "_predict")
        name = output_and_column([*outputs], self._output)[0]
        if name is None and len(outputs) > 1:
            raise several_outputs(outputs)
        name = next(iter(outputs)) if name is None else name
        answers = outputs[name]
        for answer in answers.flat if answers.dtype == object else ():
            if answer is None or not isinstance(answer, Hashable):
                found = "None" if answer is None else f"a {type(answer).__name__}"
                raise ModelError(f"The model returns {found}. It must give each sample's class.")
        if answers.shape[:1] != (count,) and (answers.ndim or count > 1):
            raise ModelError(
                f"For {count} samples the model gives a result of shape {answers.shape}. "
                "It must give a class, or a row of class scores, for each sample."
            )
        return name, np.atleast_1d(answers), [*outputs]

    def _read(self, answers: np.ndarray, inputs: Any) -> Output:
        if self._form.kind == "regressor":
            raise regression(self._form.sign)
        if not _are_labels(answers, self.classes):
            # Beside `predict_proba`, what `predict` gives is a decision, whatever its type.
            if answers.dtype.kind != "f" or (self._scorer and answers.size > len(answers)):
                return marked_labels(answers, self._chances(inputs) if self._scorer else None)
            if answers.size == len(answers) and ((answers < 0) | (answers > 1)).any():
                raise regression("it gives numbers that are neither classes nor probabilities")
            self.gives_probabilities = True
            if answers.size > len(answers):
                return replace(self._form, values=answers)
            chance = answers.astype(float).clip(1e-12, 1 - 1e-12)
            return Output(np.log(chance / (1 - chance)), unsquashed=True, kind="sigmoids")
        chosen = self._indices(answers.ravel())
        return Output(backing(self._scores(inputs, len(answers)), chosen), unsquashed=True)

    def _indices(self, labels: np.ndarray) -> np.ndarray:
        distinct, positions = np.unique(labels, return_inverse=True)
        found, known = list(map(_text, distinct.tolist())), list(map(_text, self.classes))
        if strange := [text for text in found if text not in known]:
            raise ModelError(
                f"The model gives {strange[0]!r}, a class not seen before. List it in class_names."
            )
        return np.array([known.index(text) for text in found])[positions]

    def _chances(self, inputs: Any) -> np.ndarray:
        return next(iter(self._asked(inputs, "_scorer").values()))

    def _scores(self, inputs: Any, count: int) -> np.ndarray:
        shape = count, len(self.classes)
        if self._scorer:
            scores = np.log(self._chances(inputs).astype(float).clip(1e-6))
        else:
            decided = _call(self._decider, inputs) if self._decider else np.zeros(shape)
            scores = _array(decided).astype(float)
        scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
        return scores if scores.shape == shape else np.zeros(shape)


class Measurer(Predictor):
    """A model whose numbers are taken as they are: a regressor's values, or probabilities."""

    def __init__(self, model: Any, output: Choice | None = None) -> None:
        if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
            raise OptionError(
                f"bands needs numbers, and this {type(model).__name__} gives no probabilities. "
                "Pass its decision_function as the model, or leave out bands."
            )
        super().__init__(model, None, True, output)

    def discover_classes(self, batches: Iterator[Any]) -> None:
        pass

    def _read(self, answers: np.ndarray, inputs: Any) -> Output:
        if answers.dtype.kind not in "iuf":
            raise OptionError("bands needs a model that gives numbers, and this one gives classes.")
        floats = answers if answers.dtype.kind == "f" else answers.astype(float)
        return replace(self._form, values=floats)


class Prepared(Backend):
    """A model that takes a table, or a transformed one, and not the matrix that rules test."""

    # Each call costs time for every column of a frame, however few the rows.
    batch_values = 2**22

    def __init__(
        self, inner: Backend, decode: Callable[[np.ndarray], Any], transformer: Any = None
    ) -> None:
        self.inner = inner
        self.decode, self._transformer = decode, transformer
        self.batch_size, self.tolerance = inner.batch_size, inner.tolerance
        self.classes, self.rounding = inner.classes, inner.rounding

    def prepare(self, matrix: np.ndarray) -> Any:
        return self.transform(self.decode(matrix))

    def transform(self, table: Any) -> Any:
        if self._transformer is None:
            return table
        transform = getattr(self._transformer, "transform", self._transformer)
        return _array(_call(transform, table, "transformer"))

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return self.inner.layers(self.prepare(inputs))

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        return self.inner.run(self.prepare(inputs), cut, features)

    def weights(self) -> Iterator[np.ndarray]:
        return chain(learned_arrays(self._transformer), self.inner.weights())


def without_scores(backend: Backend) -> Backend:
    """One that gives the same classes, and makes no second call for the probabilities."""
    if isinstance(backend, Prepared):
        backend = copy.copy(backend)
        backend.inner = without_scores(backend.inner)
    elif type(backend) is Predictor:
        backend = copy.copy(backend)
        backend._scorer = backend._decider = None
    return backend


def _text(label: Any) -> str:
    return str(label).removesuffix(".0")


def _call(function: Any, inputs: Any, name: str = "model") -> Any:
    try:
        with _CALLING, warnings.catch_warnings():
            # An encoder warns each time that synthetic rows hold a category it has not met.
            warnings.simplefilter("ignore", UserWarning)
            inputs = inputs.copy()
            return inputs.passed_to(function) if isinstance(inputs, Bundle) else function(inputs)
    except RulelensError:
        raise
    except Exception as error:
        raise ModelError(f"The {name} fails on these samples: {first_line(error)}") from error


def _named(result: Any, count: int) -> dict[str, np.ndarray]:
    """The outputs in a result. A list is one output, unless it holds a matrix for the batch."""
    parts: dict[Any, Any] = {}
    if hasattr(result, "logits"):
        parts = {"logits": result.logits}
    elif isinstance(result, Mapping):
        parts = dict(result)
    elif isinstance(result, tuple) or (
        isinstance(result, list) and any(getattr(part, "ndim", 0) > 1 for part in result)
    ):
        parts = result._asdict() if hasattr(result, "_asdict") else dict(enumerate(result))
    arrays = {str(name): _array(part) for name, part in parts.items()}
    if any(values.shape[:1] == (count,) for values in arrays.values()):
        return arrays
    return {"": _array(result)}


def _array(result: Any) -> np.ndarray:
    with reported_as(ModelError, "The model's result is no array"):
        return to_numpy(result)


def _are_labels(answers: np.ndarray, classes: Sequence[Any] = ()) -> bool:
    if not answers.ndim or answers.size != len(answers):
        return False
    # Floats are probabilities, unless the classes are such numbers.
    numbered = any(isinstance(label, float) for label in classes) or (
        all(str(label).removeprefix("-").isdigit() for label in classes)
        and set(map(str, classes)) - {"0", "1"}
    )
    return answers.dtype.kind != "f" or bool(numbered and not (answers % 1).any())
