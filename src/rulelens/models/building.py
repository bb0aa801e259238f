"""A network that the user's own function builds, and the weights that go into it."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from rulelens.errors import ModelError, first_line
from rulelens.models.model_files import choose_keras_backend, unpickle_torch

MODULE_PREFIX = "rulelens_model_"
# Where training loops and Lightning put the weights in a checkpoint.
CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net")
# What DataParallel, torch.compile and Lightning put in front of every name.
PREFIXES = ("module.", "_orig_mod.", "model.")


def build(script: Path, function: str) -> Any:
    """Run the file as a module, and call its function or class without arguments."""
    module = ModuleType(MODULE_PREFIX + script.stem)
    module.__file__ = str(script.resolve())
    # Dataclasses and pickle look a class's module up by its name.
    sys.modules[module.__name__] = module
    choose_keras_backend()
    # What the file prints must not end up among the results.
    with importing_from(script.parent), redirect_stdout(sys.stderr):
        try:
            exec(compile(script.read_bytes(), module.__file__, "exec"), vars(module))
            maker = getattr(module, function, None)
            model = maker() if callable(maker) else None
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise ModelError(f"{script}:{function} fails with {cause}") from error
    if model is None:
        fault = "returns nothing" if callable(maker) else "is no function or class of that file"
        raise ModelError(f"{script}:{function} {fault}. Name one that returns the network.")
    return model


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
    state = unpickle_torch(path, trust, "ask for the state dict alone, or for safetensors")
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
