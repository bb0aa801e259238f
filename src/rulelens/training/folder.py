"""A trained model's folder: versioned JSON and safetensors, with no code in either."""

import hashlib
from contextlib import suppress
from pathlib import Path

import safetensors.torch
import torch

from rulelens.errors import ModelError
from rulelens.runtime.files import FilePath, write_bytes, write_text
from rulelens.storage.documents import built, plain
from rulelens.storage.model_folder import MANIFEST, MODEL_FOLDER, RESTORE, is_model_folder
from rulelens.training.blueprint import Blueprint, Outcome
from rulelens.training.model import TrainedModel


def write_model_folder(path: FilePath, model: TrainedModel) -> None:
    """The weights are named after their content, and the manifest that names them comes last.

    So a crash at any moment leaves either the old model or the new one.
    """
    folder, previous = Path(path), None
    with suppress(ModelError):
        previous = MODEL_FOLDER.read(folder / MANIFEST)["weights"]
    tensors = {name: own.detach().cpu().contiguous() for name, own in model.state_dict().items()}
    weights = _name_of(content := safetensors.torch.save(tensors))
    write_bytes(folder / weights, content)
    about = plain({"blueprint": model.blueprint, "outcome": model.outcome}, {})
    write_text(folder / MANIFEST, MODEL_FOLDER.text({"weights": weights, "model": about}))
    if previous not in (None, weights):
        with suppress(OSError):
            (folder / str(previous)).unlink()


def read_model_folder(path: FilePath) -> TrainedModel:
    """The model in a folder from `rulelens train`, ready to run."""
    if not is_model_folder(path):
        fault = f"holds no {MANIFEST}" if Path(path).is_dir() else "is not a folder"
        raise ModelError(f"{path} {fault}. Give the folder that `rulelens train` wrote.")
    manifest = MODEL_FOLDER.read(file := Path(path, MANIFEST))
    with MODEL_FOLDER.checking(file):
        blueprint = built(Blueprint, manifest["model"]["blueprint"])
    content = MODEL_FOLDER.read_bytes(weights := Path(path, manifest["weights"]))
    if _name_of(content) != weights.name:
        raise ModelError(f"{weights} is damaged: its checksum has changed.{RESTORE}")
    try:
        # Layers without storage cost nothing, however large a damaged manifest makes them.
        with torch.device("meta"):
            model = TrainedModel(blueprint)
        model.load_state_dict(safetensors.torch.load(content), assign=True)
    except Exception as error:
        raise ModelError(
            f"The weights in {path} do not fit the network in its {MANIFEST}.{RESTORE}"
        ) from error
    model.outcome = built(Outcome, manifest["model"]["outcome"])
    return model.eval()


def _name_of(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"
