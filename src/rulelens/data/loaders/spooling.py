"""Batches that can be read only once, kept in a temporary file that has no name."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import numpy as np

from rulelens.data.loaders.batches import Batch, require_alike
from rulelens.errors import DataError, LimitError, first_line

# Left free, so that an endless stream does not fill the disk for everyone.
SPARE_BYTES = 2**28


def spooled(batches: Iterator[Batch]) -> tuple[Any, np.ndarray | None]:
    """The samples and the labels. The file goes with the last reference to the samples."""
    if (first := next(batches, None)) is None:
        raise DataError("The loader gives no samples. If it can be read only once, make a new one.")
    labels = []

    def inputs() -> Iterator[np.ndarray]:
        for batch in chain([first], batches):
            require_alike(batch, first)
            if batch[1] is not None:
                labels.append(batch[1].copy())
            yield batch[0].astype(first[0].dtype, order="C", copy=False)

    if first[0].dtype == object or not first[0].size:
        samples: Any = [text for part in inputs() for text in part.tolist()]
    else:
        try:
            with tempfile.TemporaryFile() as file:
                count = sum(_write(file, part) for part in inputs())
                file.flush()
                samples = np.memmap(file, first[0].dtype, "r", shape=(count, *first[0].shape[1:]))
        except OSError as error:
            raise _no_room(first_line(error)) from error
    return samples, np.concatenate(labels) if labels else None


def _write(file: IO[bytes], part: np.ndarray) -> int:
    if shutil.disk_usage(tempfile.gettempdir()).free < part.nbytes + SPARE_BYTES:
        raise _no_room(f"the disk is nearly full after {file.tell() / 2**30:,.1f} GB")
    file.write(part.data)
    return len(part)


def _no_room(cause: str) -> LimitError:
    return LimitError(
        f"The loader's samples must be kept in {tempfile.gettempdir()}, but cannot be: {cause}. "
        "Set TMPDIR to a folder with more room, or pass fewer samples."
    )
