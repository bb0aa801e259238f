"""A network on token ids, as a model that takes strings."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.texts.vocabulary import UNKNOWN, Vocabulary
from rulelens.errors import TruncationWarning
from rulelens.features.words.counting import LOST
from rulelens.modalities.text.token_ids import ids_for
from rulelens.models.backend import Backend, Layer, Run
from rulelens.models.feeding import Fed, Feed


@dataclass(frozen=True)
class Tokens:
    """How the network reads a text."""

    words: Vocabulary
    feed: Feed | None
    least: int
    """The width that short texts are padded to."""

    def texts(self, ids: np.ndarray) -> list[str]:
        self.words.require_known(ids)
        rows = (self.words.shown(self.words.tokens(row)) for row in ids.astype(np.int64))
        return ["".join(pieces).replace(UNKNOWN, LOST).strip() for pieces in rows]


class Tokenized(Backend):
    def __init__(self, inner: Backend, tokens: Tokens, tokenizer: Any) -> None:
        self.inner = inner if isinstance(inner, Fed) or not tokens.feed else Fed(inner, tokens.feed)
        self.batch_size, self.tolerance = inner.batch_size, inner.tolerance
        self.classes, self.other_inputs = inner.classes, inner.other_inputs
        self._tokens, self._tokenizer = tokens, tokenizer

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return []

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        own = self._tokens
        texts = own.words.encodings([*inputs[:, 0]], self._tokenizer)
        # It would come for every batch, and for copies that the user never wrote.
        with warnings.catch_warnings(action="ignore", category=TruncationWarning):
            ids = ids_for(texts, own.words, own.feed, own.least, self.inner)
        return self.inner.run(ids)

    def weights(self) -> Iterator[np.ndarray]:
        return self.inner.weights()
