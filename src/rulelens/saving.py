"""Writing what a repair gives into a folder."""

from pathlib import Path

import numpy as np

from rulelens.data.columns import is_frame
from rulelens.errors import RulelensError
from rulelens.report.repair import Repair


def save_repair(done: Repair, folder: Path) -> Path:
    """A model folder or a network's weights; or else the new samples, as a table or as arrays."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if done.added is None:
            return _save_model(done, folder)
        inputs, labels = done.added.inputs, done.added.labels
        if not is_frame(inputs):
            np.savez(folder / "samples.npz", x=inputs, y=labels)
            return folder / "samples.npz"
        name = next(
            name for name in ("label", "true label", "rulelens label") if name not in inputs
        )
        table = inputs.assign(**{name: labels}).rename(columns=str)
        table.to_parquet(folder / "samples.parquet", index=False)
        return folder / "samples.parquet"
    except OSError as error:
        raise RulelensError(f"Cannot write into {folder}: {error.strerror}.") from error


def _save_model(done: Repair, folder: Path) -> Path:
    import torch
    from safetensors.torch import save_model

    from rulelens.training.model import TrainedModel

    if isinstance(done.model, TrainedModel):
        done.model.save(folder)
        return folder
    # A network of plain layers opens again by itself. Any other needs the code that builds it.
    if all(type(part).__module__.startswith("torch.nn.") for part in done.model.modules()):
        torch.save(done.model, folder / "model.pt")
        return folder / "model.pt"
    save_model(done.model, str(folder / "weights.safetensors"))
    return folder / "weights.safetensors"
