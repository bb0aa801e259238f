"""From whatever the user calls a model to its backend. Frameworks are imported only when needed."""

import os
import pickle
import sys
from pathlib import Path
from typing import Any

from rulelens.errors import ModelError, first_line
from rulelens.networks.backend import Backend


def open_backend(model: Any, device: str | None = None) -> Backend:
    if isinstance(model, str | os.PathLike):
        model = read_model(Path(model))
    if isinstance(model, Backend):
        return model
    if _is_a(model, "torch", "export.ExportedProgram"):
        model = model.module()
    if _is_a(model, "torch", "nn.Module"):
        from rulelens.networks.pytorch import TorchBackend

        return TorchBackend(model, device)
    if _is_a(model, "onnx", "ModelProto"):
        from rulelens.networks.onnx_graph import OnnxBackend

        return OnnxBackend(model, device)
    raise ModelError(
        f"A {type(model).__name__} is not a model that rulelens can run. "
        "Pass a torch.nn.Module, or the path of an ONNX file."
    )


def read_model(path: Path) -> Any:
    if not path.is_file():
        raise ModelError(f"The model file {path} does not exist.")
    match path.suffix.lower():
        case ".onnx":
            return _read_onnx(path)
        case ".pt" | ".pth":
            return _read_torch(path)
    raise ModelError(f"{path} is not a model file that rulelens reads. Use .onnx, .pt or .pth.")


def _read_onnx(path: Path) -> Any:
    import onnx

    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:
        raise ModelError(f"{path} is damaged or incomplete: {first_line(error)}") from error
    if not model.graph.node:
        raise ModelError(f"{path} is damaged or incomplete: it holds no ONNX graph.")
    return model


def _read_torch(path: Path) -> Any:
    """A whole pickled model, provided that unpickling it builds nothing but `torch.nn` layers."""
    import torch

    layers = [kind for kind in vars(torch.nn).values() if isinstance(kind, type)]
    try:
        with torch.serialization.safe_globals(
            [k for k in layers if issubclass(k, torch.nn.Module)]
        ):
            model = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{path} is damaged, or holds more than torch.nn layers and could run code when "
            "loaded. Export the model to ONNX, or call rulelens.extract from Python."
        ) from error
    except Exception as error:
        raise ModelError(f"{path} cannot be read as a model: {first_line(error)}") from error
    if not isinstance(model, torch.nn.Module):
        raise ModelError(
            f"{path} holds weights but no network. Export the model to ONNX, "
            "or call rulelens.extract from Python."
        )
    return model


def _is_a(model: Any, package: str, kind: str) -> bool:
    """isinstance without an import: an object of a package that is not loaded cannot exist."""
    found: Any = sys.modules.get(package)
    for name in kind.split("."):
        found = getattr(found, name, None)
    return isinstance(found, type) and isinstance(model, found)
