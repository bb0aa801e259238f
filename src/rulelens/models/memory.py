"""Running a model once for several explanations, such as one for each of its labels."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, TypeVar, cast

# The real samples are run first, so it is the synthetic ones that find the memory full.
MOST_BYTES = 2**30

Method = TypeVar("Method", bound=Callable[..., Any])


class Memory:
    """What one model gave for each batch. Results are kept as bytes, so nobody can alter them."""

    def __init__(self, room: int = 0) -> None:
        self.results: dict[bytes, bytes] = {}
        self.room = room

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, ()

    def recall(self, call: Any, compute: Callable[[], Any]) -> Any:
        key = hashlib.blake2b(pickle.dumps(call)).digest()
        if key in self.results:
            return pickle.loads(self.results[key])
        result = compute()
        if self.room > 0:
            self.results[key] = pickle.dumps(result)
            self.room -= len(self.results[key])
        return result


ACTIVE: ContextVar[Memory | None] = ContextVar("memory", default=None)


@contextmanager
def one_pass() -> Iterator[None]:
    """The backends that are opened inside share their results. They must be of the same model."""
    token = ACTIVE.set(Memory(MOST_BYTES))
    try:
        yield
    finally:
        ACTIVE.reset(token)


def remembered(method: Method) -> Method:
    """For a backend's `run` and `results`. Injected features are new each time, and not kept."""

    @wraps(method)
    def recalled(self: Any, inputs: Any, which: Any = None, *features: Any) -> Any:
        compute = partial(method, self, inputs, which, *features)
        if self.memory is None or any(own is not None for own in features):
            return compute()
        return self.memory.recall((method.__name__, inputs, which, self.side_inputs), compute)

    return cast(Method, recalled)
