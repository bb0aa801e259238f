"""TorchScript and exported programs, which pickle cannot take, in their own file formats."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from rulelens.errors import ModelError, first_line


def picklable(model: Any) -> Any:
    """Something that unpickles as the model."""
    if isinstance(model, torch.jit.ScriptModule):
        return _Saved(_saved(torch.jit.save, model), exported=False)
    if isinstance(model, torch.export.ExportedProgram):
        return _Saved(_saved(torch.export.save, model), exported=True)
    return model


@dataclass(frozen=True)
class _Saved:
    content: bytes
    exported: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (self.content, self.exported)


def _saved(save: Callable[[Any, Any], None], model: Any) -> bytes:
    file = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            save(model, file)
    except Exception as error:
        raise ModelError(
            f"PyTorch cannot save this program, so it cannot be sent to another process: "
            f"{first_line(error)}. Pass the module that it was made from."
        ) from error
    return file.getvalue()


def _loaded(content: bytes, exported: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):
        file = io.BytesIO(content)
        return torch.export.load(file) if exported else torch.jit.load(file)
