"""All that a tokenizer makes of a text: its ids, its attention mask and its token types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulelens.data.samples import as_array
from rulelens.errors import DataError

IDS, MASK, TYPES = "input_ids", "attention_mask", "token_type_ids"


@dataclass(frozen=True)
class Encoding:
    """One text. Two are equal if they differ in their padding alone."""

    tokens: tuple[int, ...]
    types: tuple[int, ...] | None = None
    before: int = field(default=0, compare=False)
    after: int = field(default=0, compare=False)
    padding: int | None = field(default=None, compare=False)
    """The id of which there are so many `before` and `after` the tokens."""
    masked: bool = field(default=False, compare=False)
    """Whether a mask came with it. Then all the tokens count, even one with the padding id."""

    @staticmethod
    def stripped(ids: Any, padding: int | None, margins: tuple[int, int] = (0, 0)) -> "Encoding":
        """From ids without a mask. So many of the padding id at each end of a text are tokens."""
        ids, mask = as_array(ids).ravel(), np.zeros(np.size(ids), bool)
        if len(used := np.flatnonzero(ids != padding)):
            mask[max(used[0] - margins[0], 0) : used[-1] + 1 + margins[1]] = True
        return replace(Encoding.of(ids, mask), masked=False)

    @staticmethod
    def of(ids: Any, mask: Any = None, types: Any = None) -> "Encoding":
        ids = as_array(ids).ravel()
        mask = np.ones(len(ids), bool) if mask is None else as_array(mask).ravel()
        types = None if types is None else as_array(types).ravel()
        if len(mask) != len(ids) or (types is not None and len(types) != len(ids)):
            raise DataError("A text's ids, attention mask and token types differ in length.")
        used = np.flatnonzero(mask)
        start, end = (int(used[0]), int(used[-1]) + 1) if len(used) else (0, 0)
        padding = {*ids[:start].tolist(), *ids[end:].tolist()}
        if len(padding) > 1 or (mask[start:end] != 1).any():
            raise DataError(
                "An attention mask hides more than a text's padding, and such a mask cannot be "
                "kept when texts are edited. Leave the hidden tokens out of the text."
            )
        return Encoding(
            tuple(ids[start:end].tolist()),
            None if types is None else tuple(types[start:end].tolist()),
            start,
            len(ids) - end,
            next(iter(padding), None),
            masked=True,
        )

    @property
    def ids(self) -> list[int]:
        """With the padding."""
        padding = [self.padding or 0]
        return [*padding * self.before, *self.tokens, *padding * self.after]

    @property
    def width(self) -> int:
        return self.before + len(self.tokens) + self.after

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.ids, dtype)


def as_encodings(inputs: Any) -> list[Encoding] | None:
    """The texts in what a tokenizer or a loader has given, if the inputs are that."""
    if isinstance(inputs, list) and inputs and isinstance(inputs[0], Encoding):
        return inputs
    if not isinstance(inputs, Mapping) or IDS not in inputs:
        return None
    ids = inputs[IDS]
    if not len(ids):
        raise DataError("The data is empty: it holds no texts.")
    if not np.ndim(ids[0]):
        return [Encoding.of(ids, inputs.get(MASK), inputs.get(TYPES))]
    parts = [inputs.get(key, [None] * len(ids)) for key in (IDS, MASK, TYPES)]
    if any(len(part) != len(ids) for part in parts):
        raise DataError(
            "The ids, attention masks and token types are of different numbers of texts."
        )
    return [Encoding.of(*text) for text in zip(*parts, strict=True)]
