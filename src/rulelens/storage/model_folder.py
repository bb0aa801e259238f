"""The manifest of a trained model's folder. Its weights lie beside it, as safetensors."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field

from rulelens.errors import ModelError
from rulelens.runtime.files import FilePath
from rulelens.storage.documents import Format, Schema
from rulelens.storage.inputs import Columns

MANIFEST = "model.json"
WEIGHTS = re.compile(r"^weights-[0-9a-f]{16}\.safetensors$")
RESTORE = " Restore the folder from a copy, or train the model again."


class Preprocessing(Schema):
    shape: tuple[int, ...]
    resized: tuple[int, int] | None = None
    from_bytes: bool = False
    vocabulary: tuple[str, ...] = ()
    columns: Columns | None = None
    gaps: tuple[int, ...] = ()


class Blueprint(Schema):
    network: Literal["mlp", "dimlp", "image-cnn", "text-cnn"]
    class_names: tuple[str, ...]
    intake: Preprocessing
    hidden: tuple[int, ...] = ()
    activation: Literal["relu", "sigmoid", "tanh"] = "relu"
    members: int = 1
    stairs: int = 50
    vector_size: int = 0


class Outcome(Schema):
    epochs: int
    training_samples: int
    training_accuracy: float
    tuning_samples: int = 0
    tuning_accuracy: float | None = None


class Model(Schema):
    blueprint: Blueprint
    outcome: Outcome


class Manifest(Schema):
    weights: str = Field(pattern=WEIGHTS.pattern)
    model: Model


# Version 2 only gave columns further fields, whose defaults mean what version 1 meant.
MODEL_FOLDER = Format(
    "rulelens model", Manifest, [dict], ModelError,
    "was not written by `rulelens train`. Give a folder that was.", RESTORE,
)  # fmt: skip


def is_model_folder(path: FilePath) -> bool:
    """True also for a folder that has lost one of its two files, so that reading it says so."""
    folder = Path(path)
    if (folder / MANIFEST).is_file():
        return True
    return any(WEIGHTS.fullmatch(file.name) for file in folder.glob("*.safetensors"))
