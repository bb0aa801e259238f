"""From whatever the user calls a model to its backend. Frameworks are imported only when needed."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from rulelens.errors import ModelError, OptionError, RulelensError, first_line
from rulelens.models import huggingface, model_files
from rulelens.models.backend import Backend
from rulelens.models.pipelines import unwrapped
from rulelens.runtime.extras import naming_extras
from rulelens.runtime.files import FilePath
from rulelens.runtime.foreign import is_a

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
MODULE_PREFIX = "rulelens_model_"
# Where training loops and Lightning put the weights in a checkpoint.
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
# What DataParallel, torch.compile and Lightning put in front of every name.
PREFIXES = ("module.", "_orig_mod.", "model.")


def is_network(model: Any) -> bool:
    """Whether `open_backend` takes this object. A path is no network until it is loaded."""
    return isinstance(model, Backend) or any(is_a(model, *kind) for kind in NETWORKS)


def is_trainable(model: Any) -> bool:
    """Whether it is a PyTorch module that can be fine-tuned as it is."""
    foreign = is_a(model, "keras", "Model") or is_a(model, "torch", "fx.GraphModule")
    return (
        is_a(model, "torch", "nn.Module") and not foreign and any(True for _ in model.parameters())
    )


@naming_extras()
def open_backend(model: Any, device: str | None = None) -> Backend:
    """For anything that `is_network`."""
    if isinstance(model, Backend):
        return model
    # On its PyTorch backend, a Keras model is a torch.nn.Module too.
    if is_a(model, "keras", "Model"):
        from rulelens.models.keras.backend import KerasBackend

        return KerasBackend(model, device)
    if is_a(model, "onnx", "ModelProto"):
        from rulelens.models.onnx.backend import OnnxBackend

        return OnnxBackend(model, device)
    from rulelens.models.torch.backend import TorchBackend

    return TorchBackend(model, device)


@naming_extras()
def load_model(source: FilePath, *, trust: bool = False, weights: FilePath | None = None) -> Any:
    """The model in a file, in a transformers folder or on the hub, or from `file.py:function`.

    Formats that can run code when they are loaded need `trust`. `weights` are put into the
    network that the function builds.
    """
    script, _, function = str(source).rpartition(":")
    if script.lower().endswith(".py"):
        _require_file(Path(script), "Python")
        state = None if weights is None else Path(weights)
        return unwrapped(_built(Path(script), function, state, trust))
    path = Path(source)
    if path.suffix.lower() == ".py":
        raise OptionError(f"Name the function that builds the network, as in {path}:build.")
    if weights is not None:
        raise OptionError(f"--weights goes with a model given as file.py:function, not {path}.")
    if path.suffix.lower() not in (*READERS, ".safetensors") and huggingface.is_hub_name(source):
        path = huggingface.downloaded(str(source), trust)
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
        if is_a(model, "keras", "Model"):
            model.load_weights(weights)
        elif is_a(model, "torch", "nn.Module"):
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


def build(script: Path, function: str) -> Any:
    """Run the file as a module, and call its function or class without arguments.

    A function that needs one argument is the model itself.
    """
    module = ModuleType(MODULE_PREFIX + script.stem)
    module.__file__ = str(script.resolve())
    # Dataclasses and pickle look a class's module up by its name.
    sys.modules[module.__name__] = module
    model_files.choose_keras_backend()
    # What the file prints must not end up among the results.
    with importing_from(script.parent), redirect_stdout(sys.stderr):
        try:
            exec(compile(script.read_bytes(), module.__file__, "exec"), vars(module))
            maker = getattr(module, function, None)
            model = (maker if _predicts(maker) else maker()) if callable(maker) else None
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise ModelError(f"{script}:{function} fails with {cause}") from error
    if model is None:
        fault = "returns nothing" if callable(maker) else "is no function or class of that file"
        raise ModelError(f"{script}:{function} {fault}. Name one that returns the network.")
    return model


def _predicts(function: Any) -> bool:
    if not inspect.isfunction(function):
        return False
    parameters = inspect.signature(function).parameters.values()
    return (
        sum(own.default is own.empty and own.kind < own.VAR_POSITIONAL for own in parameters) == 1
    )


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """A model's code may be in modules that lie beside it."""
    entry = str(folder.resolve())
    sys.path.insert(0, entry)
    try:
        yield
    finally:
        if entry in sys.path:
            sys.path.remove(entry)


def load_torch_weights(model: Any, path: Path, trust: bool) -> None:
    own = model.state_dict()
    state = _without_prefixes(_read_state(path, trust), own)
    # safetensors stores tied weights once.
    loaded = {own[name].data_ptr() for name in state if hasattr(own.get(name), "data_ptr")}
    missing = [name for name in own if name not in state and own[name].data_ptr() not in loaded]
    missing = [name for name in missing if not name.endswith("num_batches_tracked")]
    faults = [f"it has nothing for {name!r}" for name in missing]
    faults += (f"the network has no {name!r}" for name in state if name not in own)
    if not faults:
        try:
            model.load_state_dict(state, strict=False)
        except RuntimeError as error:
            lines = str(error).splitlines()
            faults = [line.strip().rstrip(".") for line in lines[1:] or lines]
    if faults:
        more = f" (and {len(faults) - 1:,} more)" if len(faults) > 1 else ""
        raise ModelError(
            f"{path} does not fit the network: {faults[0]}{more}. "
            "Build the network exactly as it was trained."
        )


def _read_state(path: Path, trust: bool) -> Mapping[str, Any]:
    if path.suffix.lower() == ".safetensors":
        from safetensors.torch import load_file

        return load_file(path)
    state = model_files.unpickle_torch(
        path, trust, "ask for the state dict alone, or for safetensors"
    )
    if isinstance(state, Mapping):
        state = next((state[key] for key in CHECKPOINT_KEYS if key in state), state)
    if hasattr(state, "state_dict"):
        state = state.state_dict()
    if not isinstance(state, Mapping) or not all(isinstance(name, str) for name in state):
        raise ModelError(f"{path} holds no weights. Save them with torch.save(model.state_dict()).")
    return state


def _without_prefixes(state: Mapping[str, Any], own: Mapping[str, Any]) -> Mapping[str, Any]:
    for prefix in PREFIXES:
        if state and own.keys().isdisjoint(state) and all(n.startswith(prefix) for n in state):
            inner = {name.removeprefix(prefix): values for name, values in state.items()}
            return _without_prefixes(inner, own)
    return state
