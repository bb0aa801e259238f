"""Other libraries' objects, arrays and errors, handled without importing those libraries."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rulelens.errors import RulelensError, first_line


def is_a(value: Any, module: str, kind: str) -> bool:
    """isinstance without an import: an object of a package that is not loaded cannot exist."""
    found: Any = sys.modules.get(module)
    for name in kind.split("."):
        found = getattr(found, name, None)
    return isinstance(found, type) and isinstance(value, found)


def to_numpy(values: Any, copy: bool = False) -> np.ndarray:
    """A tensor, a list of tensors, a sparse matrix or anything that numpy takes, as an array.

    A `copy` is in C order, and a later in-place ReLU cannot overwrite it.
    """
    if is_a(values, "torch", "Tensor"):
        torch = sys.modules["torch"]
        narrow = values.is_floating_point() and values.element_size() < 4
        order = torch.contiguous_format if copy else torch.preserve_format
        dtype = torch.float32 if narrow else values.dtype
        return values.detach().to("cpu", dtype, copy=copy, memory_format=order).numpy()
    if isinstance(values, list | tuple) and values and is_a(values[0], "torch", "Tensor"):
        values = list(map(to_numpy, values))
    values = values.toarray() if hasattr(values, "toarray") else values
    return np.array(values, order="C") if copy else np.asarray(values)


@contextmanager
def reported_as(kind: type[RulelensError], fault: str, remedy: str = "") -> Iterator[None]:
    """Any foreign error in the block becomes one of ours, which quotes it as the cause."""
    try:
        yield
    except (RulelensError, MemoryError):
        raise
    except Exception as error:
        raise kind(f"{fault}: {first_line(error)}" + f". {remedy}" * bool(remedy)) from error
