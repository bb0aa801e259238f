"""The samples and the labels in the batches of a PyTorch loader."""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from rulelens.data.loaders.several import are_texts, by_place, like_input, records
from rulelens.data.samples import as_array
from rulelens.data.texts.encodings import IDS, MASK, TYPES, as_encodings
from rulelens.errors import DataError, LimitError
from rulelens.runtime.foreign import reported_as

Batch = tuple[np.ndarray, np.ndarray | None]

INPUT_KEYS = (
    "x", "input", "inputs", "image", "images", "img", "pixel_values", "input_ids", "features",
    "data", "text",
)  # fmt: skip
LABEL_KEYS = ("y", "label", "labels", "target", "targets", "class")
# No model takes these.
TOKENIZER_NOTES = ("offset_mapping", "special_tokens_mask")
FORMS = (
    "Let it give a tensor, a pair (x, y), or a dict with the keys 'x' and 'y'. For several inputs, "
    "x is a tuple or a dict."
)
# Left free, so that an endless stream does not fill the disk for everyone.
SPARE_BYTES = 2**28


def split(batch: Any, others: dict[str, bool], names: Collection[str] = ()) -> Batch:
    """Texts come as an array of objects: strings, or encodings if they have a mask.

    Any further keys go into `others`, with whether each looks like an input, as an id does not.
    `names` are those of several inputs, if it is known that there are such.
    """
    parts, left = _parts(batch, names)
    for key, part in left.items():
        if key not in TOKENIZER_NOTES:
            others[str(key)] = like_input(part)
    if len(parts) not in (1, 2):
        raise DataError(f"The loader's batches have {len(parts)} parts. {FORMS}")
    if not (hasattr(parts[0], "shape") or are_texts(parts[0])):
        raise DataError(f"The loader gives its samples as a {type(parts[0]).__name__}. {FORMS}")
    inputs, *labels = (np.array(p, object) if are_texts(p) else as_array(p) for p in parts)
    if not inputs.ndim or (labels and labels[0].shape[:1] != inputs.shape[:1]):
        raise DataError(f"The loader's batches do not hold one label for each sample. {FORMS}")
    return inputs, labels[0] if labels else None


def require_alike(batch: Batch, first: Batch) -> None:
    shapes = [[None if part is None else part.shape[1:] for part in b] for b in (first, batch)]
    for name in first[0].dtype.names or ():
        require_alike((batch[0][name], None), (first[0][name], None))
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


def _parts(batch: Any, names: Collection[str]) -> tuple[list[Any], dict[Any, Any]]:
    """The samples and any labels, and what else the batch holds."""
    if isinstance(batch, Mapping):
        return _by_key(batch, names)
    if not isinstance(batch, list | tuple) or not batch or are_texts(batch):
        return [batch], {}
    first, *rest = batch
    if isinstance(first, Mapping) and any(str(key).lower() in INPUT_KEYS for key in first):
        parts, left = _by_key(first, names)
        return parts[:1] + (rest or parts[1:]), left
    # As in TensorDataset(input_ids, attention_mask, labels), perhaps with token types as well.
    sides = [part for part in rest[:2] if _goes_with(first, part)]
    if not sides:
        return by_place(list(batch), names), {}
    # A mask hides one id, the padding. Token types are 0 under many.
    mask, *types = sorted(sides, key=lambda side: len({*as_array(first)[as_array(side) == 0]}))
    keyed = dict(zip((IDS, MASK, TYPES), (first, mask, *types), strict=False))
    labels = [part for part in rest if not any(part is side for side in sides)]
    return [_encoded(keyed), *labels], {}


def _goes_with(ids: Any, part: Any) -> bool:
    if len(getattr(ids, "shape", ())) != 2 or getattr(part, "shape", None) != ids.shape:
        return False
    return as_array(ids).dtype.kind in "iu" and bool(np.isin(as_array(part), (0, 1)).all())


def _encoded(batch: Mapping[Any, Any]) -> np.ndarray:
    found = as_encodings(batch) or []
    return np.fromiter(found, object, len(found))


def _by_key(batch: Mapping[Any, Any], names: Collection[str]) -> tuple[list[Any], dict[Any, Any]]:
    labels = [key for key in batch if str(key).lower() in LABEL_KEYS]
    inputs = [key for key in batch if key not in labels]
    if len(inputs) > 1:
        usual = [key for key in inputs if str(key).lower() in INPUT_KEYS]
        usual = [IDS] if IDS in batch else usual or [key for key in batch if key == "ids"]
        several = [key for key in inputs if key in names or (names and key in usual)]
        if len(usual) != 1 and len(several) < 2:
            several = [key for key in inputs if key in usual or like_input(batch[key])]
        if len(several) > 1 and len(labels) < 2:
            return [records({key: batch[key] for key in several}), *map(batch.get, labels)], {}
        inputs = usual
    if len(inputs) != 1 or len(labels) > 1:
        raise DataError(
            f"The loader's batches have the keys {', '.join(map(repr, batch))}, and it is not "
            f"clear which hold the samples and the labels. {FORMS}"
        )
    left = dict(batch)
    samples, *parts = (left.pop(key) for key in inputs + labels)
    if MASK not in left and _goes_with(samples, left.get("mask")):
        left[MASK] = left.pop("mask")
    sides = [key for key in (MASK, TYPES) if key in left]
    if sides and len(getattr(samples, "shape", ())) == 2 and as_array(samples).dtype.kind in "iu":
        samples = _encoded({IDS: samples} | {key: left.pop(key) for key in sides})
    return [samples, *parts], left


def spooled(batches: Iterator[Batch]) -> tuple[Any, np.ndarray | None]:
    """The samples and labels of batches that can be read only once.

    Numbers are kept in a temporary file without a name, which goes with the samples.
    """
    if (first := next(batches, None)) is None:
        raise DataError("The loader gives no samples. If it can be read only once, make a new one.")
    labels, folder = [], tempfile.gettempdir()

    def inputs() -> Iterator[np.ndarray]:
        for batch in chain([first], batches):
            require_alike(batch, first)
            if batch[1] is not None:
                labels.append(batch[1].copy())
            yield batch[0].astype(first[0].dtype, order="C", copy=False)

    if first[0].dtype.names and first[0].dtype.hasobject:  # Several inputs, of which one is text.
        samples: Any = np.concatenate([*inputs()])
    elif first[0].dtype == object or not first[0].size:
        samples = [text for part in inputs() for text in part.tolist()]
    else:
        fault = f"The loader's samples must be kept in {folder}, but cannot be"
        remedy = "Set TMPDIR to a folder with more room, or pass fewer samples."
        with reported_as(LimitError, fault, remedy), tempfile.TemporaryFile() as file:
            for part in inputs():
                if shutil.disk_usage(folder).free < part.nbytes + SPARE_BYTES:
                    raise OSError(f"the disk is nearly full after {file.tell() / 2**30:,.1f} GB")
                file.write(part.view(np.uint8).data)
            file.flush()
            samples = np.memmap(file, first[0].dtype, "r").reshape(-1, *first[0].shape[1:])
    return samples, np.concatenate(labels) if labels else None
