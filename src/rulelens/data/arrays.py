"""Arrays in .npy, .npz and IDX files."""

import gzip
import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.errors import DataError, RulelensError, first_line
from rulelens.runtime.foreign import reported_as
from rulelens.runtime.limits import require_memory

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MOST_AXES = 5
# The usual names in an archive: each name for samples, and the name of their labels.
LABEL_NAMES = {"x": "y", "images": "labels", "data": "target", "features": "labels"}


def read_arrays(path: Path, key: str | None, label: str | None, part: str) -> Dataset:
    """`label` may name an array of the archive. `part`, "train" or "test", picks among several."""
    if path.suffix.lower() != ".npz":
        if label is not None:
            raise DataError(f"The label file {label} does not exist.")
        return Dataset(read_array(path))
    names = _names(path)
    key = key or _samples_key(names, part)
    label = label or _labels_key(names, key)
    return Dataset(read_array(path, key), None if label is None else read_array(path, label))


def read_array(path: Path, key: str | None = None) -> np.ndarray:
    try:
        match path.suffix.lower():
            case ".npy":
                return np.load(path, mmap_mode="r")
            case ".npz":
                return _read_member(path, key)
            case ".gz":
                with gzip.open(path) as packed:
                    return _read_idx(packed, path)  # type: ignore[arg-type]
        with path.open("rb") as file:
            return _read_idx(file, path)
    except RulelensError:
        raise
    except Exception as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise DataError(f"{path} is damaged, or holds Python objects and no array.") from error
        raise DataError(f"{path} is damaged or incomplete: {first_line(error)}") from error


def _read_idx(file: IO[bytes], path: Path) -> np.ndarray:
    magic = file.read(4).ljust(4, b"\0")
    if any(magic[:2]) or magic[2] not in IDX_TYPES or not 0 < magic[3] <= MOST_AXES:
        raise DataError(f"{path} is damaged, or of a kind that rulelens does not read.")
    shape = np.frombuffer(file.read(4 * magic[3]), ">u4", magic[3]).tolist()
    dtype = np.dtype(IDX_TYPES[magic[2]])
    size = math.prod(shape) * dtype.itemsize
    require_memory(2 * size, f"{path}, whose header gives the shape {tuple(shape)},")
    content = file.read(size)
    if len(content) != size or file.read(1):
        raise DataError(f"{path} is damaged or incomplete: its header promises {size:,} bytes.")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _read_member(path: Path, key: str | None) -> np.ndarray:
    names = _names(path)
    if key is None and len(names) == 1:
        key = names[0]
    if key not in names:
        cause = f"has no array named {key!r}" if key else "holds several arrays"
        raise DataError(f"{path} {cause}. Choose one of {', '.join(names)}, as in {path}:NAME.")
    with np.load(path) as archive:
        require_memory(archive.zip.getinfo(f"{key}.npy").file_size, f"Array {key!r} of {path}")
        return archive[key]


def _names(path: Path) -> list[str]:
    fault = f"{path} is damaged or incomplete"
    with reported_as(DataError, fault), zipfile.ZipFile(path) as archive:
        names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
    if not names:
        raise DataError(f"{path} holds no arrays.")
    return names


def _samples_key(names: list[str], part: str) -> str | None:
    for pattern in ("{}_" + part, part + "_{}", "{}"):
        usual = [pattern.format(stem) for stem in LABEL_NAMES]
        if found := [name for name in names if name.lower() in usual]:
            return found[0]
    return None


def _labels_key(names: list[str], key: str | None) -> str | None:
    words = (key or "").lower().split("_")
    wanted = "_".join(LABEL_NAMES.get(word, word) for word in words)
    return next((name for name in names if name.lower() == wanted and name != key), None)
