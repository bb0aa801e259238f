"""A model as bytes for another process of the same user, such as a Dask worker."""

import pickle
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from rulelens.errors import ModelError
from rulelens.models.loading import MODULE_PREFIX
from rulelens.models.model_files import choose_keras_backend
from rulelens.runtime.foreign import reported_as


def packed(value: Any) -> bytes:
    """Call it while no other thread runs the model, whose hooks would go along."""
    import cloudpickle

    with ExitStack() as stack:
        for module in _out_of_reach():
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        fault = "The model, its tokenizer or its transformer cannot be sent to another process"
        remedy = "Remove what cannot be pickled, or run without a cluster."
        with reported_as(ModelError, fault, remedy):
            return cloudpickle.dumps(value)


def unpacked(content: bytes) -> Any:
    """This runs code from the bytes, as any pickle may. They must come from `packed`."""
    remedy = "Install the same packages and the model's code there, or run without a cluster."
    with reported_as(ModelError, "A worker cannot rebuild the model", remedy):
        return pickle.loads(content)


def blank_keras_object(module: str, kind: str) -> Any:
    """Unpickling starts here, because Keras must be told its backend before it is imported."""
    choose_keras_backend()
    return object.__new__(getattr(import_module(module), kind))


def _out_of_reach() -> list[ModuleType]:
    """What `file.py:function` ran, and the modules beside it. No other process can import them."""
    files = {
        module: Path(file)
        for name, module in list(sys.modules.items())
        if "." not in name
        and type(module) is ModuleType
        and (file := vars(module).get("__file__"))
        and file.endswith(".py")
    }
    folders = {
        file.parent for module, file in files.items() if module.__name__.startswith(MODULE_PREFIX)
    }
    return [module for module, file in files.items() if file.parent in folders]
