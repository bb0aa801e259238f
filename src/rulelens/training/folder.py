"""Opening the folder that `TrainedModel.save` wrote."""

from pathlib import Path

import torch

from rulelens.errors import ModelError
from rulelens.runtime.files import FilePath
from rulelens.training.model import TrainedModel
from rulelens.training.storage import MANIFEST, RESTORE, WEIGHTS, read_folder


def is_model_folder(path: FilePath) -> bool:
    """True also for a folder that has lost one of its two files, so that reading it says so."""
    folder = Path(path)
    if (folder / MANIFEST).is_file():
        return True
    return any(WEIGHTS.fullmatch(file.name) for file in folder.glob("*.safetensors"))


def read_model_folder(path: FilePath) -> TrainedModel:
    """The model in a folder from `rulelens train`, ready to run. No code is read from it."""
    if not is_model_folder(path):
        fault = f"holds no {MANIFEST}" if Path(path).is_dir() else "is not a folder"
        raise ModelError(f"{path} {fault}. Give the folder that `rulelens train` wrote.")
    manifest, weights = read_folder(path)
    try:
        # Layers without storage cost nothing, however large a damaged manifest makes them.
        with torch.device("meta"):
            model = TrainedModel(manifest.blueprint)
        model.load_state_dict(weights, assign=True)
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
        raise ModelError(
            f"The weights in {path} do not fit the network in its {MANIFEST}. {RESTORE}"
        ) from error
    model.outcome = manifest.outcome
    return model.eval()
