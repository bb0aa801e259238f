"""Copies of a PyTorch model, for another device or another process."""

import copy
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from rulelens.errors import ModelError
from rulelens.runtime.foreign import reported_as


def copy_to(model: Any, device: torch.device) -> Any:
    """A copy with every tensor on the device, also those that `Module.to` leaves behind."""
    if isinstance(model, ExportedProgram):
        from torch.export.passes import move_to_device_pass

        with warnings.catch_warnings(action="ignore"):
            return move_to_device_pass(copy.deepcopy(model), device)
    # Pruning and weight norm keep computed tensors as attributes, which deepcopy refuses.
    plain = chain.from_iterable(_tensors_in(vars(module)) for module in model.modules())
    moved = {id(tensor): tensor.detach().to(device, copy=True) for tensor in plain}
    return copy.deepcopy(model, moved).to(device)


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor) and not isinstance(value, nn.Parameter):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(part)


def picklable(model: Any) -> Any:
    """Something that unpickles as the model. Pickle cannot take TorchScript or a program."""
    return _Saved(model) if isinstance(model, torch.jit.ScriptModule | ExportedProgram) else model


@dataclass(frozen=True)
class _Saved:
    model: Any

    def __reduce__(self) -> tuple[Any, ...]:
        file, exported = io.BytesIO(), isinstance(self.model, ExportedProgram)
        fault = "PyTorch cannot save this program, so it cannot be sent to another process"
        remedy = "Pass the module that it was made from."
        with reported_as(ModelError, fault, remedy), warnings.catch_warnings(action="ignore"):
            (torch.export.save if exported else torch.jit.save)(self.model, file)
        return _loaded, (file.getvalue(), exported)


def _loaded(content: bytes, exported: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):
        file = io.BytesIO(content)
        return torch.export.load(file) if exported else torch.jit.load(file)
