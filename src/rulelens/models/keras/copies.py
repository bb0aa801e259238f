"""A Keras model as the bytes of its own file format, with the classes that only its user has."""

import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras

from rulelens.errors import ModelError, first_line

ADVICE = "Make it survive model.save and load_model, or run without a cluster."


@dataclass(frozen=True)
class SavedModel:
    """Keras's own pickling finds only the classes that are registered where it is loaded."""

    content: bytes
    custom: dict[str, Any]

    @staticmethod
    def of(model: Any, layers: Iterable[Any]) -> "SavedModel":
        parts = [model, *layers]
        used = [*map(type, parts), *(vars(part).get("activation") for part in parts)]
        custom = {
            keras.saving.get_registered_name(thing): thing
            for thing in used
            if hasattr(thing, "__name__") and not str(thing.__module__).startswith("keras.")
        }
        try:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                keras.saving.save_model(model, path := Path(folder, "model.keras"))
                return SavedModel(path.read_bytes(), custom)
        except Exception as error:
            raise ModelError(
                f"The Keras model cannot be sent to another process: {first_line(error)}. {ADVICE}"
            ) from error

    def loaded(self) -> Any:
        try:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                (path := Path(folder, "model.keras")).write_bytes(self.content)
                # The bytes came in a pickle, which could have run any code already.
                return keras.saving.load_model(path, self.custom, compile=False, safe_mode=False)
        except Exception as error:
            raise ModelError(
                f"The Keras model cannot be rebuilt in this process: {first_line(error)}. {ADVICE}"
            ) from error
