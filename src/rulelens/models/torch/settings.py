"""Settings of the whole process that hold while a PyTorch model runs, and are then put back."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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


@contextmanager
def evaluating(model: torch.nn.Module, device: torch.device) -> Iterator[None]:
    # Flags are set one by one: `eval()` cannot restore a mixture of modes, may be overridden to
    # change weights, and raises on exported programs.
    training = [module for module in model.modules() if getattr(module, "training", False)]
    with ExitStack() as stack:
        for module in training:
            stack.callback(setattr, module, "training", True)
            module.training = False
        stack.enter_context(torch.no_grad())
        if device.type in ("cpu", "cuda") and torch.is_autocast_enabled(device.type):
            # The caller's autocast holds for one thread, so the others would get other features.
            stack.enter_context(torch.autocast(device.type, enabled=False))
        # Fused TorchScript kernels would hide the operations that a cut taps.
        stack.enter_context(torch.jit.optimized_execution(False))
        if device.type == "cuda":
            stack.enter_context(FULL_PRECISION)
        # Without it nothing is compiled, and it is slow to load.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(EAGER)
        yield
