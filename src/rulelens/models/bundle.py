"""A batch for a model with several inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.errors import ModelError


@dataclass(frozen=True)
class Convention:
    """How a model is handed its inputs."""

    named: bool = False
    """By name, and not by place."""
    whole: bool = False
    """As one tuple or dict, and not as an argument each."""
    floats: bool = False
    """With whole numbers turned into floats."""


@dataclass(frozen=True)
class Bundle:
    """An array, a frame or a list of texts for each input. Any backend takes it for an array."""

    parts: dict[str, Any]
    convention: Convention = Convention(named=True)

    @property
    def shape(self) -> tuple[Any, ...]:
        """The number of samples, and then the shape of one in each input."""
        return len(self), *(getattr(part, "shape", ())[1:] for part in self.parts.values())

    def __len__(self) -> int:
        first = next(iter(self.parts.values()))
        return len(first) if isinstance(first, list) else first.shape[0]

    def copy(self) -> "Bundle":
        return replace(self, parts={name: part.copy() for name, part in self.parts.items()})

    def numbers(self, convert: Callable[[np.ndarray], Any]) -> "Bundle":
        """With each input as a network's tensor."""
        parts = {}
        for name, part in self.parts.items():
            if (values := np.asarray(part)).dtype.kind not in "biuf":
                values = _as_floats(name, values)
            cast = self.convention.floats and values.dtype.kind != "f"
            parts[name] = convert(np.array(values, np.float32 if cast else None, order="C"))
        return replace(self, parts=parts)

    def passed_to(self, function: Callable[..., Any]) -> Any:
        if self.convention.whole:
            return function(self.parts if self.convention.named else tuple(self.parts.values()))
        return function(**self.parts) if self.convention.named else function(*self.parts.values())

    def ordered(self, names: Sequence[str]) -> list[Any]:
        """For a model that declares the names of its inputs."""
        named = self.convention.named
        if len(names) != len(self.parts) or (named and set(names) != set(self.parts)):
            given = ", ".join(map(repr, self.parts)) if named else f"{len(self.parts)} inputs"
            raise ModelError(
                f"The model takes {', '.join(map(repr, names))}, but was given {given}. Pass a "
                "dict with those names, or a tuple in that order."
            )
        return [self.parts[name] for name in names] if named else [*self.parts.values()]


def _as_floats(name: str, values: np.ndarray) -> np.ndarray:
    """A frame of numbers and booleans becomes an array of objects."""
    if any(isinstance(cell, str) for cell in values.flat) or values.dtype.kind != "O":
        raise ModelError(
            f"The input {name!r} holds more than numbers, which a network needs. Give the "
            f"transformer that encodes it, as in transformer={{{name!r}: encoder}}."
        )
    try:
        return values.astype(float)
    except TypeError:
        return _as_floats(name, values.astype(str))
