"""Settings of the whole process that hold while a PyTorch model runs, and are then put back."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch


class _Setting:
    """The first thread to enter makes the change, and the last to leave undoes it."""

    def __init__(self, change: Callable[[ExitStack], None]) -> None:
        self._change, self._undo = change, ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._change(self._undo)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


def _full_precision(undo: ExitStack) -> None:
    """TF32 moves features by far more than the clearance around a threshold."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    changes: list[tuple[object, str, object]] = [(cudnn, "deterministic", True)]
    changes.append((cudnn, "benchmark", False))
    if hasattr(torch.backends, "fp32_precision"):
        # From PyTorch 2.9. The older flags cannot even be read once one of these is set.
        for owner in (matmul, cudnn.conv, cudnn.rnn):  # type: ignore[attr-defined]
            if owner.fp32_precision == "tf32":
                undo.callback(_back_to_tf32, owner)
                owner.fp32_precision = "ieee"
    else:
        changes += [(cudnn, "allow_tf32", False), (matmul, "allow_tf32", False)]
    for part, name, value in changes:
        undo.callback(setattr, part, name, getattr(part, name))
        setattr(part, name, value)


def _back_to_tf32(owner: Any) -> None:
    """A value that came from the general setting must go on following it."""
    owner.fp32_precision = "none"
    if owner.fp32_precision != "tf32":
        owner.fp32_precision = "tf32"


def _eager(undo: ExitStack) -> None:
    """The compiler gives up for good on code that it meets while operations are being watched."""
    undo.enter_context(torch.compiler.set_stance("force_eager"))


FULL_PRECISION, EAGER = _Setting(_full_precision), _Setting(_eager)
