"""The samples and the labels in one batch of a PyTorch loader."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rulelens.data.samples import as_array
from rulelens.errors import DataError

Batch = tuple[np.ndarray, np.ndarray | None]

INPUT_KEYS = (
    "x", "input", "inputs", "image", "images", "img", "pixel_values", "input_ids", "features",
    "data", "text",
)  # fmt: skip
LABEL_KEYS = ("y", "label", "labels", "target", "targets", "class")
FORMS = "Let it give a tensor, a pair (x, y), or a dict with the keys 'x' and 'y'."


def split(batch: Any) -> Batch:
    """Texts come as an array of objects."""
    if isinstance(batch, Mapping):
        parts = _by_key(batch)
    elif isinstance(batch, list | tuple) and not _are_texts(batch):
        parts = list(batch)
    else:
        parts = [batch]
    if len(parts) not in (1, 2):
        raise DataError(f"The loader's batches have {len(parts)} parts. {FORMS}")
    if not (hasattr(parts[0], "shape") or _are_texts(parts[0])):
        raise DataError(f"The loader gives its samples as a {type(parts[0]).__name__}. {FORMS}")
    inputs, *labels = (np.array(p, object) if _are_texts(p) else as_array(p) for p in parts)
    if not inputs.ndim or (labels and labels[0].shape[:1] != inputs.shape[:1]):
        raise DataError(f"The loader's batches do not hold one label for each sample. {FORMS}")
    return inputs, labels[0] if labels else None


def require_alike(batch: Batch, first: Batch) -> None:
    shapes = [[None if part is None else part.shape[1:] for part in b] for b in (first, batch)]
    if shapes[0][0] != shapes[1][0]:
        raise DataError(
            f"The loader gives samples of shape {shapes[0][0]} and of shape {shapes[1][0]}. "
            "Pad or resize them all to one size."
        )
    if shapes[0][1] != shapes[1][1]:
        raise DataError("The loader's batches have labels of several shapes, or some have none.")
    if not np.can_cast(batch[0].dtype, first[0].dtype):
        raise DataError(
            f"The loader gives samples of type {first[0].dtype} and of type {batch[0].dtype}. "
            "Convert them all to one type."
        )


def _by_key(batch: Mapping[Any, Any]) -> list[Any]:
    labels = [key for key in batch if str(key).lower() in LABEL_KEYS]
    inputs = [key for key in batch if key not in labels]
    if len(inputs) > 1:
        inputs = [key for key in inputs if str(key).lower() in INPUT_KEYS]
    if len(inputs) != 1 or len(labels) > 1:
        raise DataError(
            f"The loader's batches have the keys {', '.join(map(repr, batch))}, and it is not "
            f"clear which hold the samples and the labels. {FORMS}"
        )
    return [batch[key] for key in inputs + labels]


def _are_texts(part: Any) -> bool:
    return isinstance(part, list | tuple) and bool(part) and isinstance(part[0], str)
