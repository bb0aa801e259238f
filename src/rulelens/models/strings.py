"""Asking a function or a scikit-learn pipeline about strings, each of them once."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from rulelens.errors import ModelError
from rulelens.models.answer_cache import AnswerCache
from rulelens.models.backend import Backend
from rulelens.models.fingerprint import digest
from rulelens.models.memory import Memory
from rulelens.models.pipelines import TextPipeline
from rulelens.models.predictor import Predictor, _call, _named
from rulelens.runtime.files import FilePath
from rulelens.runtime.foreign import is_a

Method = Callable[[Any], Any]
# The explanations of one model's several labels share its answers.
_SHARED: WeakKeyDictionary[Memory, AnswerCache] = WeakKeyDictionary()
LABELS_ALONE = (
    " Only its predict is called, so that no text goes twice. If that gives the likeliest class, "
    "pass its predict_proba as the model instead: probabilities give more faithful rules."
)


def takes_strings(model: Any) -> bool:
    """Whether it shows that, as a pipeline does that starts with a vectorizer."""
    if hasattr(model, "feature_names_in_"):
        return False
    inner = getattr(model, "estimator", None)
    # Other models have `steps` too, and mean something else by it.
    steps = model.steps if is_a(model, "sklearn.pipeline", "Pipeline") else ()
    parts = [*steps, *getattr(model, "transformer_list", ())]
    own = isinstance(model, TextPipeline) or hasattr(model, "build_analyzer")
    return own or any(
        takes_strings(part) for _, part in parts + [("", inner)] * (inner is not None)
    )


def reading_strings(
    whole: Predictor, opened: Callable[[Any], Any], cache: FilePath | None
) -> Predictor:
    """It takes a column of strings. `opened` gives the predictor of a pipeline's last step."""
    # The steps in front, which may be a large encoder, then serve both of the last one's methods.
    *front, last = _steps(whole.model)
    predictor, note = whole if last is whole.model else opened(last), ""
    if not front or takes_strings(last):
        # Each method would read the text anew, and only `predict` is sure to give the class.
        note = LABELS_ALONE * hasattr(last, "predict_proba") * (len(predictor.methods) > 1)
        vars(predictor).update(_scorer=None, _decider=None)
    methods = predictor.methods
    name = f"{digest(whole)[:16]} {'+'.join(name.strip('_') for name in methods)}"
    answers = (whole.memory and _SHARED.get(whole.memory)) or AnswerCache(name, cache)
    if whole.memory:
        _SHARED[whole.memory] = answers
    steps = [step.transform for step in front]
    predictor.reader = reader = Reader(steps, [*methods.values()], answers, note)
    vars(predictor).update({name: partial(reader.result, at) for at, name in enumerate(methods)})
    return predictor


def _steps(model: Any) -> list[Any]:
    """What a text goes through. A search over settings predicts by its best estimator."""
    if type(model).__module__.startswith("sklearn.") and hasattr(model, "best_estimator_"):
        return _steps(model.best_estimator_)
    if not (is_a(model, "sklearn.pipeline", "Pipeline") and type(model).__name__ == "Pipeline"):
        return [model]
    *front, last = (step for _, step in model.steps if step not in (None, "passthrough"))
    return front + _steps(last)


def answers_guarded(backend: Backend) -> AbstractContextManager[None]:
    """An error inside does not lose what a costly model on strings has answered."""
    reader = getattr(backend, "reader", None)
    return reader.cache.guarded() if reader else nullcontext()


class Reader:
    """Calls all the methods of a model on a new text, and keeps what they give."""

    def __init__(
        self, front: list[Method], methods: list[Method], cache: AnswerCache, note: str
    ) -> None:
        self._front, self._methods, self.cache, self.note = front, methods, cache, note
        self._series: bool | None = None
        """Whether the model takes a pandas Series and no list. Known once it has answered."""

    def fetch(self, texts: Sequence[str], title: str | None) -> None:
        self.cache.fetch(texts, self._ask, title)

    def result(self, method: int, column: np.ndarray) -> Any:
        """As the method would give it."""
        rows = [answer[method] for answer in self.cache.answers([*column[:, 0]], self._ask)]
        outputs = {name: [row[name] for row in rows] for name in rows[0]}
        return outputs.get("", outputs)

    def _ask(self, texts: list[str]) -> list[Any]:
        results = (_named(own, len(texts)) for own in _call(self._results, texts))
        each = [_rows(outputs, len(texts)) for outputs in results]
        return list(zip(*each, strict=True))

    def _results(self, texts: Any) -> list[Any]:
        import pandas as pd

        def results(inputs: Any) -> list[Any]:
            for transform in self._front:
                inputs = transform(inputs)
            return [method(inputs) for method in self._methods]

        if self._series is not None:
            return results(pd.Series(texts) if self._series else texts)
        try:
            found, self._series = results(texts), False
        except AttributeError as error:
            if not (isinstance(error.obj, list) and hasattr(pd.Series, error.name or "")):
                raise
            found, self._series = results(pd.Series(texts)), True
        return found


def _rows(outputs: dict[str, np.ndarray], count: int) -> list[dict[str, Any]]:
    columns = []
    for values in outputs.values():
        # A model may squeeze away the axis of a single text.
        values = values[None] if count == 1 and values.shape[:1] != (1,) else values
        if values.shape[:1] != (count,):
            raise ModelError(
                f"For a list of {count} texts the model gives a result of shape {values.shape}. "
                "It must give a class, or a row of class scores, for each text."
            )
        # As a transformers pipeline answers.
        rows = values.tolist()
        columns.append([own.get("label", own) if isinstance(own, dict) else own for own in rows])
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]
