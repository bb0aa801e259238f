"""The two files of a model folder: versioned JSON and safetensors, with no code in either."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pydantic
import safetensors.torch
from torch import Tensor

from rulelens.errors import ModelError, first_line
from rulelens.runtime.files import FilePath, write_bytes, write_text
from rulelens.training.blueprint import STRICT, Blueprint, Outcome

FORMAT = "rulelens model"
VERSION = 1
MANIFEST = "model.json"
WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")
RESTORE = "Restore the folder from a copy, or train the model again."


@dataclass(frozen=True)
class Manifest:
    __pydantic_config__ = STRICT

    blueprint: Blueprint
    outcome: Outcome


def write_folder(path: FilePath, manifest: Manifest, state: dict[str, Tensor]) -> None:
    """The weights are named after their content, and the manifest that names them comes last.

    So a crash at any moment leaves either the old model or the new one.
    """
    folder = Path(path)
    previous = _previous_weights(folder)
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}
    content = safetensors.torch.save(tensors)
    weights = _name_of(content)
    write_bytes(folder / weights, content)
    model = pydantic.TypeAdapter(Manifest).dump_python(manifest, mode="json")
    entries = {"format": FORMAT, "version": VERSION, "weights": weights, "model": model}
    write_text(folder / MANIFEST, json.dumps(entries, indent=1) + "\n")
    if previous not in (None, weights):
        with suppress(OSError):
            (folder / str(previous)).unlink()


def read_folder(path: FilePath) -> tuple[Manifest, dict[str, Tensor]]:
    file = Path(path) / MANIFEST
    entries = _entries(file)
    try:
        manifest = pydantic.TypeAdapter(Manifest).validate_python(entries.get("model"))
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        place = "/".join(map(str, ("model", *fault["loc"])))
        raise ModelError(f"{file} is damaged at {place}: {fault['msg']}. {RESTORE}") from error
    weights = file.with_name(entries["weights"])
    content = _read(weights)
    if _name_of(content) != weights.name:
        raise ModelError(f"{weights} is damaged: its checksum has changed. {RESTORE}")
    try:
        return manifest, safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ModelError(f"{weights} is damaged: {first_line(error)}. {RESTORE}") from error


def _entries(file: Path) -> dict:
    content = _read(file)
    try:
        entries = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{file} is damaged: {first_line(error)}. {RESTORE}") from error
    if not isinstance(entries, dict) or entries.get("format") != FORMAT:
        raise ModelError(f"{file} was not written by `rulelens train`. Give a folder that was.")
    if (version := entries.get("version")) != VERSION:
        raise ModelError(
            f"{file} is a model of version {version!s:.20}, but only version {VERSION} is known "
            "here. Upgrade rulelens."
        )
    if not WEIGHTS.fullmatch(str(entries.get("weights"))):
        raise ModelError(f"{file} is damaged: it names no file of weights. {RESTORE}")
    return entries


def _previous_weights(folder: Path) -> str | None:
    with suppress(ModelError):
        return _entries(folder / MANIFEST)["weights"]
    return None


def _name_of(content: bytes) -> str:
    return f"weights-{hashlib.sha256(content).hexdigest()[:16]}.safetensors"


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {file}: {error.strerror}. {RESTORE}") from error
