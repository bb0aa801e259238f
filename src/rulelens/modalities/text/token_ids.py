"""Tokenized texts as the rows of ids that a model is run on."""

from collections.abc import Sequence

import numpy as np

from rulelens.data.texts.encodings import TYPES, Encoding
from rulelens.data.texts.vocabulary import Vocabulary, padded
from rulelens.errors import DataError
from rulelens.models.backend import Backend
from rulelens.models.feeding import Feed, TokenTypes


def ids_for(
    texts: Sequence[Encoding], words: Vocabulary | None, feed: Feed | None, least: int,
    backend: Backend | None,
) -> np.ndarray:  # fmt: skip
    """Rows of `least` ids; or of more, if some text needs them and the model takes them."""
    types = feed.types if feed else None
    if backend and TYPES in backend.other_inputs and not has_types(texts, types):
        raise DataError(
            "These token types cannot be passed on: they must follow from the ids, as those of "
            "single texts and of pairs do, and in the same way as when the rules were made. Wrap "
            "the model in a torch.nn.Module that takes the ids alone, and makes the types."
        )
    longest = max(len(text.tokens) for text in texts)
    width = max(min(longest, feed.longest), least) if feed else least
    if words:
        return words.laid_out(texts, width)
    if feed is None or feed.padding is None:
        return np.asarray(padded([text.ids for text in texts], max(longest, width), None, False))
    return padded([text.tokens for text in texts], max(longest, width), feed.padding, feed.left)


def has_types(texts: Sequence[Encoding], types: TokenTypes | None) -> bool:
    """Whether the texts' own token types are those that follow from their ids."""
    types = types or TokenTypes()
    return all(
        text.types is None or tuple(types.of(np.array([text.tokens]))[0].tolist()) == text.types
        for text in texts
    )
