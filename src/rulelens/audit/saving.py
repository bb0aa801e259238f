"""Writing what a repair gives into a folder."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rulelens.audit.outcomes import Repair
from rulelens.data.dataset import Dataset
from rulelens.data.several import parts_of
from rulelens.data.tables.columns import is_frame
from rulelens.models.huggingface import files_of, is_pretrained
from rulelens.runtime.files import together, write_bytes


def save_repair(done: Repair, folder: Path) -> Path:
    """A model folder or a network's weights; or else the new samples, as a table or as arrays."""
    from rulelens.training.model import TrainedModel

    with together():
        if isinstance(done.model, TrainedModel):
            done.model.save(folder)
        elif is_pretrained(done.model):
            for name, content in files_of(done.model).items():
                write_bytes(folder / name, content)
        else:
            name, content = _network(done.model) if done.added is None else _samples(done.added)
            write_bytes(folder / name, content)
            return folder / name
    return folder


def _samples(added: Dataset) -> tuple[str, bytes]:
    inputs, file = added.inputs, io.BytesIO()
    if isinstance(inputs, tuple | dict):
        arrays = {"y": added.labels}
        for title, part in parts_of(inputs)[0].items():
            columns = part.items() if is_frame(part) else [("", part)]
            for column, cells in ((column, np.asarray(cells)) for column, cells in columns):
                cells = cells.astype(str) if cells.dtype == object else cells
                arrays[f"x.{title}.{column}".removesuffix(".")] = cells
        np.savez(file, **arrays)
        return "samples.npz", file.getvalue()
    if not is_frame(inputs):
        np.savez(file, x=inputs, y=added.labels)
        return "samples.npz", file.getvalue()
    name = next(name for name in ("label", "true label", "rulelens label") if name not in inputs)
    inputs.assign(**{name: added.labels}).rename(columns=str).to_parquet(file, index=False)
    return "samples.parquet", file.getvalue()


def _network(model: Any) -> tuple[str, bytes]:
    import safetensors.torch
    import torch

    file = io.BytesIO()
    if isinstance(model, torch.jit.ScriptModule):
        with warnings.catch_warnings(action="ignore"):
            torch.jit.save(model, file)
        return "model.pt", file.getvalue()
    # A network of plain layers opens again by itself. Any other needs the code that builds it.
    if all(map(_is_plain, model.modules())):
        torch.save(model, file)
        return "model.pt", file.getvalue()
    state = {name: values.cpu().contiguous().clone() for name, values in model.state_dict().items()}
    return "weights.safetensors", safetensors.torch.save(state)


def _is_plain(layer: Any) -> bool:
    """Parametrizations, and the hooks of pruning or of the user, are code as well."""
    hooks = layer._forward_hooks or layer._forward_pre_hooks
    return type(layer).__module__.startswith("torch.nn.modules.") and not hooks
