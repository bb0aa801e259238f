"""The global random generators of Python, numpy and PyTorch, on which augmentation draws."""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_LOCK = threading.RLock()


@contextmanager
def borrowed() -> Iterator[None]:
    """The generators are left as they were found."""
    with _LOCK:
        python, numpy = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
        torch = _torch().get_state()
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)  # noqa: NPY002
            _torch().set_state(torch)


def seed(number: int) -> None:
    # The three share one algorithm, so with one seed they would draw alike.
    random.seed(3 * number)
    np.random.seed((3 * number + 1) % 2**32)  # noqa: NPY002
    _torch().manual_seed(3 * number + 2)


def state() -> tuple[Any, ...]:
    """Differs from an earlier one if anything was drawn in between."""
    numpy = np.random.get_state(legacy=False)  # noqa: NPY002
    own = [np.asarray(value).tobytes() for value in numpy["state"].values()]
    return random.getstate(), own, numpy["has_gauss"], _torch().get_state().numpy().tobytes()


def _torch() -> Any:
    return sys.modules["torch"].default_generator
