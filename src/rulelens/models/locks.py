"""One batch at a time through a model, since hooks and mode flags on it reach every thread."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import finalize

Arguments = ParamSpec("Arguments")
Owner = TypeVar("Owner")
Result = TypeVar("Result")

# Kept by model, which several backends may share, and outside all that is pickled.
_locks: dict[int, Any] = {}
_guard = threading.Lock()


def exclusive(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """For a method of a backend: it waits while another thread uses the backend's `_model`."""

    @wraps(method)
    def locked(self: Any, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _lock_of(self._model):
            return method(self, *args, **kwargs)

    return locked


def _lock_of(model: Any) -> Any:
    # By identity: a model that is a dataclass may have no hash.
    with _guard:
        if id(model) not in _locks:
            _locks[id(model)] = threading.RLock()
            finalize(model, _locks.pop, id(model))
        return _locks[id(model)]
