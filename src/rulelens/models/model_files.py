"""A reader for each kind of model file. None runs code from a file unless that is trusted."""

import json
import os
import pickle
import sys
import warnings
import zipfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rulelens.errors import ModelError

ACTIVATIONS = ("relu", "gelu", "silu", "elu", "leaky_relu", "mish")


def untrusted(path: Path, what: str, otherwise: str) -> ModelError:
    return ModelError(
        f"{path} {what}, and loading it can run any code on this computer. If you trust whoever "
        f"made it, pass --trust (trust=True to load_model). Otherwise {otherwise}."
    )


def read_onnx(path: Path, trust: bool) -> Any:
    import onnx

    model = onnx.load(path, format="protobuf")
    if not model.graph.node:
        raise ModelError(f"{path} is damaged or incomplete: it holds no ONNX graph.")
    return model


def read_torch(path: Path, trust: bool) -> Any:
    import torch

    if _is_torchscript(path):
        if not trust:
            raise untrusted(path, "is a TorchScript program", "ask for an ONNX export")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return torch.jit.load(path, map_location="cpu")
    model = unpickle_torch(path, trust, "ask for ONNX, or for the weights and the network's code")
    if isinstance(model, dict | torch.Tensor):
        raise weights_alone(path)
    return model


def unpickle_torch(path: Path, trust: bool, otherwise: str) -> Any:
    """Without trust, unpickling may build nothing but tensors and `torch.nn` layers."""
    import torch

    kinds = [kind for kind in vars(torch.nn).values() if isinstance(kind, type)]
    layers: list[Any] = [kind for kind in kinds if issubclass(kind, torch.nn.Module)]
    # The parts of attention and transformer layers.
    layers.append(torch.nn.modules.linear.NonDynamicallyQuantizableLinear)
    layers += (getattr(torch.nn.functional, name) for name in ACTIVATIONS)
    try:
        with torch.serialization.safe_globals(layers), warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            return torch.load(path, map_location="cpu", weights_only=not trust)
    except pickle.UnpicklingError as error:
        if not trust and any("pickle protocol" in str(warning.message) for warning in said):
            what = "uses a pickle protocol that PyTorch cannot read safely"
            raise untrusted(path, what, "have it saved without pickle_protocol") from error
        if trust or "GLOBAL" not in str(error):
            raise ModelError(f"{path} is damaged, or was not written by torch.save.") from error
        raise untrusted(path, "holds more than torch.nn layers", otherwise) from error


def read_exported(path: Path, trust: bool) -> Any:
    if not trust:
        raise untrusted(path, "may hold pickles", "ask for an ONNX export")
    import torch

    return torch.export.load(path)


def read_pickle(path: Path, trust: bool) -> Any:
    if not trust:
        raise untrusted(path, "is a pickle", "ask for an ONNX export")
    import joblib

    return joblib.load(path)


def read_keras(path: Path, trust: bool) -> Any:
    if path.name.lower().endswith(".weights.h5"):
        raise weights_alone(path)
    legacy = path.suffix.lower() != ".keras"
    if legacy and not trust:
        raise untrusted(path, "is in Keras's old format", "ask for a .keras or an ONNX file")
    if not legacy and not zipfile.is_zipfile(path):
        raise ModelError(f"{path} is damaged or incomplete: a .keras file is a zip archive.")
    choose_keras_backend()
    import keras

    try:
        model = keras.saving.load_model(path.resolve(), compile=False, safe_mode=not trust)
    except (TypeError, ValueError) as error:
        if not trust and "safe_mode" in str(error):
            raise untrusted(path, "holds a Python function", "ask for an ONNX export") from error
        if "Could not locate" in str(error):
            raise ModelError(
                f"{path} has layers whose code is not in the file. Give file.py:function, "
                "where the function defines them and loads the model."
            ) from error
        raise
    # The loss tells a regression model. Compiling would need the code of any custom loss.
    model.loss = _loss_names(_keras_training(path, legacy).get("loss"))
    return model


def _keras_training(path: Path, legacy: bool) -> dict[str, Any]:
    if legacy:
        with import_module("h5py").File(path) as file:
            return dict(json.loads(file.attrs.get("training_config", "{}")))
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("config.json")).get("compile_config") or {}


def _loss_names(saved: Any) -> Any:
    """A saved loss by its name, or those of several outputs in their list or dict."""
    if isinstance(saved, list):
        return list(map(_loss_names, saved))
    if not isinstance(saved, dict):
        return saved
    if "class_name" not in saved:
        return {key: _loss_names(part) for key, part in saved.items()}
    return saved["config"] if saved["class_name"] == "function" else saved["class_name"]


def weights_alone(path: Path) -> ModelError:
    return ModelError(
        f"{path} holds weights but no network. Give file.py:function as the model, where the "
        f"function builds the network, and add --weights {path}."
    )


def choose_keras_backend() -> None:
    """Keras would ask for TensorFlow, and fail without it."""
    if "keras" not in sys.modules and not find_spec("tensorflow") and find_spec("torch"):
        os.environ.setdefault("KERAS_BACKEND", "torch")


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())
