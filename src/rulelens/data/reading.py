"""From a path to a data set, whatever the kind of file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from rulelens.data.arrays import read_array, read_arrays
from rulelens.data.dataset import Dataset
from rulelens.errors import DataError
from rulelens.files import FilePath


@dataclass(frozen=True)
class Wanted:
    """What to take from a data file."""

    label: str | None = None
    """The column, array or file that holds the labels."""
    part: Literal["train", "test"] = "train"
    """Which arrays to take from an archive that holds both."""


def read_dataset(source: FilePath, wanted: Wanted) -> Dataset:
    path, key = _located(source)
    if wanted.label is not None and is_file(wanted.label):
        unlabelled = read_dataset(source, replace(wanted, label=None))
        return replace(unlabelled, labels=_read_labels(wanted.label))
    return read_arrays(path, key, wanted.label, wanted.part)


def _read_labels(source: str) -> Any:
    return read_array(*_located(source))


def is_file(source: str) -> bool:
    try:
        return _located(source)[0].is_file()
    except (DataError, OSError):
        return False


def _located(source: FilePath) -> tuple[Path, str | None]:
    """The file, and the NAME in `archive.npz:NAME`."""
    if Path(source).exists():
        return Path(source), None
    name, _, key = str(source).rpartition(":")
    if name and Path(name).is_file():
        return Path(name), key
    raise DataError(f"{source} does not exist.")
