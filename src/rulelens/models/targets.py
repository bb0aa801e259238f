"""What is explained of a model that does not choose one class: the choice of it, and its kinds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rulelens.errors import OptionError
from rulelens.rules.scores import Quantities
from rulelens.runtime.foreign import to_numpy

Key = str | int
Choice = Key | tuple[Key | None, Key | None]
"""An output, or a column of the only one; or both, as a pair or as "output:column"."""
MOST_LISTED = 12


@dataclass(frozen=True)
class Target(ABC):
    """One of the `width` columns of an output, and the classes that are made of it."""

    column: int
    width: int
    name: str
    class_names: tuple[str, ...]
    among: tuple[str, ...] = field(default=(), compare=False, kw_only=True)
    """The names of all the columns, if they have any. No file keeps them."""

    def __post_init__(self) -> None:
        if not 0 <= self.column < self.width:
            raise ValueError("the output has no such column")

    @abstractmethod
    def read(self, values: np.ndarray) -> np.ndarray:
        """From the whole output to the scores of the classes, or to one for the second of two."""

    @abstractmethod
    def reading(self, threshold: float | None, read_as: str) -> str:
        """What is explained, in words."""

    def quantities(self, scores: np.ndarray) -> Quantities | None:
        """The model's outputs behind some scores, if they have units."""
        return None

    def truth(self, labels: Any) -> Any:
        """The user's labels as those of these classes. None if they say nothing of them."""
        if self.name in getattr(labels, "columns", ()):
            return to_numpy(labels[self.name])
        values = to_numpy(labels)
        return values[:, self.column] if values.shape[1:] == (self.width,) else values


def is_index(key: Key) -> bool:
    return str(key).removeprefix("-").isdecimal()


def place_of(key: Key, names: Sequence[str]) -> int | None:
    """Of the name; or else the key itself, if it is an index.

    >>> place_of("b", "ab"), place_of("-1", "ab"), place_of(2, "ab")
    (1, 1, None)
    """
    if str(key) in list(names):
        return names.index(str(key))
    return int(key) % len(names) if is_index(key) and -len(names) <= int(key) < len(names) else None


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:MOST_LISTED])) + ", ..." * (len(names) > MOST_LISTED)


def named_output(names: Sequence[str], wanted: Key) -> str:
    if (place := place_of(wanted, names)) is not None:
        return names[place]
    has = f"these: {listed(names)}" if any(names) else "only one"
    raise OptionError(
        f"The model has no output {wanted!r}. It has {has}. For one label of an output, give "
        f"both, as in output='{names[0] or 0}:{wanted}'."
    )


def output_and_column(names: Sequence[str], wanted: Choice | None) -> tuple[str | None, Key | None]:
    """Which of the named outputs is meant, and which of its columns. None leaves either open.

    >>> output_and_column(["tags", "age"], 1), output_and_column(["tags", "age"], "tags:2")
    (('age', None), ('tags', '2'))
    >>> output_and_column(["logits"], 1), output_and_column(["logits", "hidden"], "cat")
    ((None, 1), (None, 'cat'))
    """
    if isinstance(wanted, tuple):
        return None if wanted[0] is None else named_output(names, wanted[0]), wanted[1]
    if wanted is None or (is_index(wanted) and len(names) == 1):
        return None, wanted
    if is_index(wanted) or wanted in names:
        return named_output(names, wanted), None
    output, colon, column = str(wanted).rpartition(":")
    if colon and place_of(output, names) is not None:
        return named_output(names, output), column
    return None, wanted
