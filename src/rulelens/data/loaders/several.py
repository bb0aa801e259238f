"""Batches that hold several inputs. They travel as records, so no input is parted from the rest."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rulelens.data.samples import as_array
from rulelens.data.several import Inputs, parts_of
from rulelens.errors import DataError


def are_texts(part: Any) -> bool:
    return isinstance(part, list | tuple) and bool(part) and isinstance(part[0], str)


def like_input(part: Any) -> bool:
    """Whether it holds more than a whole number for each sample, as a label or an id does."""
    return hasattr(part, "shape") and (len(part.shape) > 1 or as_array(part).dtype.kind == "f")


def by_place(batch: list[Any], names: Collection[str]) -> list[Any]:
    """The samples and any labels of (a, b, y) and of ((a, b), y). Other batches stay as they are.

    `names` are those of the inputs, if they are known. Then (a, b) may come without labels.
    """
    first, count = batch[0], len(names) or len(batch) - 1
    if isinstance(first, list | tuple | Mapping) and len(first) > 1 and not are_texts(first):
        return [records(first), *batch[1:]]
    inputs = batch[:count]
    known = bool(names) or all(like_input(part) or are_texts(part) for part in inputs)
    return [records(inputs), *batch[count:]] if known and len(inputs) > 1 else batch


def records(inputs: Any) -> np.ndarray:
    """With a field for each input."""
    parts = {}
    for name, part in parts_of(inputs)[0].items():
        if not (are_texts(part) or len(getattr(part, "shape", ()))):
            raise DataError(f"The loader gives {name!r} as a {type(part).__name__}, not a tensor.")
        parts[name] = np.array(part, object) if are_texts(part) else as_array(part)
    if len(counts := {len(part) for part in parts.values()}) > 1:
        raise DataError("The inputs in the loader's batches must each have a row for each sample.")
    found = np.empty(counts.pop(), [(name, a.dtype, a.shape[1:]) for name, a in parts.items()])
    for name, part in parts.items():
        found[name] = part
    return found


def apart(samples: Any) -> Any:
    """Records as several inputs. Any other samples stay as they are."""
    if not isinstance(samples, np.ndarray) or not (names := samples.dtype.names):
        return samples
    parts = {n: samples[n].tolist() if samples[n].dtype == object else samples[n] for n in names}
    return Inputs(parts, named=names != tuple(parts_of(names)[0]))
