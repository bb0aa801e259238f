"""Settings of the whole process that hold while a PyTorch model runs, and are then put back."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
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
    cudnn: Any = torch.backends.cudnn
    # PyTorch 2.9 added `fp32_precision`. The older flags cannot even be read once that is set.
    with suppress(RuntimeError):
        if (before := torch.get_float32_matmul_precision()) != "highest":
            undo.callback(torch.set_float32_matmul_precision, before)
            torch.set_float32_matmul_precision("highest")
    flags = {"deterministic": True, "benchmark": False}
    if hasattr(torch.backends, "fp32_precision"):
        undo.callback(_put_back, cudnn, cudnn.fp32_precision)
        cudnn.fp32_precision = "ieee"  # For all of CUDA, except where an operation has its own.
        for operation in (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn):
            if operation.fp32_precision == "tf32":
                undo.callback(setattr, operation, "fp32_precision", "tf32")
                operation.fp32_precision = "ieee"
    else:
        flags["allow_tf32"] = False
    for name, value in flags.items():
        undo.callback(setattr, cudnn, name, getattr(cudnn, name))
        setattr(cudnn, name, value)


def _put_back(cudnn: Any, precision: str) -> None:
    """A value that came from the general setting must go on following it."""
    cudnn.fp32_precision = "none"
    if cudnn.fp32_precision != precision:
        cudnn.fp32_precision = precision


def _eager(undo: ExitStack) -> None:
    """The compiler gives up for good on code that it meets while operations are being watched."""
    undo.enter_context(torch.compiler.set_stance("force_eager"))


FULL_PRECISION, EAGER = _Setting(_full_precision), _Setting(_eager)
