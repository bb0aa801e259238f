"""From whatever the user calls a model to its backend. Frameworks are imported only when needed."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rulelens.errors import ModelError, OptionError, RulelensError, first_line
from rulelens.models import huggingface, model_files
from rulelens.models.backend import Backend
from rulelens.models.building import build, importing_from, load_torch_weights
from rulelens.runtime.files import FilePath

READERS: dict[str, Callable[[Path, bool], Any]] = {
    ".onnx": model_files.read_onnx,
    ".pt2": model_files.read_exported,
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin", ".ts", ".jit"), model_files.read_torch),
    **dict.fromkeys((".keras", ".h5", ".hdf5"), model_files.read_keras),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), model_files.read_pickle),
}
NETWORKS = (
    ("keras", "Model"),
    ("torch", "nn.Module"),
    ("torch", "export.ExportedProgram"),
    ("onnx", "ModelProto"),
)


def is_network(model: Any) -> bool:
    """Whether `open_backend` takes this object. A path is no network until it is loaded."""
    return isinstance(model, Backend) or any(_is_a(model, *kind) for kind in NETWORKS)


def is_trainable(model: Any) -> bool:
    """Whether it is a PyTorch module that can be fine-tuned as it is."""
    foreign = _is_a(model, "keras", "Model") or _is_a(model, "torch", "fx.GraphModule")
    return (
        _is_a(model, "torch", "nn.Module") and not foreign and any(True for _ in model.parameters())
    )


def open_backend(model: Any, device: str | None = None) -> Backend:
    if isinstance(model, str | os.PathLike):
        model = load_model(model)
    if isinstance(model, Backend):
        return model
    # On its PyTorch backend, a Keras model is a torch.nn.Module too.
    if _is_a(model, "keras", "Model"):
        from rulelens.models.keras.backend import KerasBackend

        return KerasBackend(model, device)
    if _is_a(model, "torch", "nn.Module") or _is_a(model, "torch", "export.ExportedProgram"):
        from rulelens.models.torch.backend import TorchBackend

        return TorchBackend(model, device)
    if _is_a(model, "onnx", "ModelProto"):
        from rulelens.models.onnx.backend import OnnxBackend

        return OnnxBackend(model, device)
    raise ModelError(
        f"A {type(model).__name__} is not a model that rulelens can run. "
        "Pass a torch.nn.Module, a Keras model, or the path of a model file."
    )


def load_model(source: FilePath, *, trust: bool = False, weights: FilePath | None = None) -> Any:
    """The model in a file or a transformers folder, or the one that `file.py:function` returns.

    Formats that can run code when they are loaded need `trust`. `weights` are put into the
    network that the function builds.
    """
    script, _, function = str(source).rpartition(":")
    if script.lower().endswith(".py"):
        _require_file(Path(script), "Python")
        return _built(Path(script), function, None if weights is None else Path(weights), trust)
    path = Path(source)
    if path.suffix.lower() == ".py":
        raise OptionError(f"Name the function that builds the network, as in {path}:build.")
    if weights is not None:
        raise OptionError(f"--weights goes with a model given as file.py:function, not {path}.")
    if path.is_dir():
        with _reading(path):
            return huggingface.read_transformers(path, trust)
    _require_file(path, "model")
    if path.suffix.lower() == ".safetensors":
        raise model_files.weights_alone(path)
    if path.suffix.lower() not in READERS:
        raise ModelError(
            f"{path} is not a model file that rulelens reads. "
            f"Use file.py:function, or one of {', '.join(READERS)}."
        )
    with _reading(path), importing_from(path.parent) if trust else nullcontext():
        return READERS[path.suffix.lower()](path, trust)


def _built(script: Path, function: str, weights: Path | None, trust: bool) -> Any:
    if weights is None:
        return build(script, function)
    _require_file(weights, "weights")
    model = build(script, function)
    with _reading(weights):
        if _is_a(model, "keras", "Model"):
            model.load_weights(weights)
        elif _is_a(model, "torch", "nn.Module"):
            load_torch_weights(model, weights, trust)
        else:
            raise ModelError(
                f"{script}:{function} returns a {type(model).__name__}, which takes no weights. "
                "Return a PyTorch or Keras network, or give no --weights."
            )
    return model


def _require_file(path: Path, kind: str) -> None:
    if not path.is_file():
        raise ModelError(f"The {kind} file {path} does not exist.")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (RulelensError, MemoryError):
        raise
    except (ImportError, AttributeError) as error:
        raise ModelError(
            f"{path} needs code that is not here ({first_line(error)}). Install it or put it "
            "beside the file, or give file.py:function and --weights."
        ) from error
    except Exception as error:
        raise ModelError(
            f"{path} is damaged or incomplete, or does not fit: {first_line(error)}"
        ) from error


def _is_a(model: Any, package: str, kind: str) -> bool:
    """isinstance without an import: an object of a package that is not loaded cannot exist."""
    found: Any = sys.modules.get(package)
    for name in kind.split("."):
        found = getattr(found, name, None)
    return isinstance(found, type) and isinstance(model, found)
