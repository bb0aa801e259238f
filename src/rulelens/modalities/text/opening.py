"""Finding out how texts reach a model: with which padding, mask and token types, and how long."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.samples import as_samples, spread
from rulelens.data.texts.encodings import MASK, TYPES, Encoding, as_encodings
from rulelens.data.texts.vocabulary import LONGEST, SHORTEST, Vocabulary, as_texts
from rulelens.errors import DataError, ModelError
from rulelens.modalities.array import Array
from rulelens.modalities.connecting import Opening, connected, trial_of
from rulelens.modalities.setup import Setup
from rulelens.modalities.text.modality import Text
from rulelens.modalities.text.plain_call import proved
from rulelens.modalities.text.token_ids import has_types, ids_for
from rulelens.models import huggingface
from rulelens.models.backend import Backend
from rulelens.models.feeding import Fed, Feed, TokenTypes
from rulelens.models.loading import is_network, open_backend

# So many texts show how all are padded, and what token types they get.
SURVEYED_ROWS = 1024
# A model that states no limit is tried up to here. Each text takes the room of the longest.
MOST_TRIED = 2048


def open_texts(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening | None:
    """Strings or token ids. Without their words, ids are an array that gets its mask."""
    words = Vocabulary.of(setup.vocabulary, setup.tokenizer) if setup.wanted.texts else None
    raw = as_texts(inputs) if words else None
    texts = words.encodings(raw, setup.tokenizer) if words and raw else as_encodings(inputs)
    if not (texts or words or _are_masked_ids(inputs, backend)):
        return None
    feed = setup.feed
    if feed is None:
        known = texts or _surveyed(as_samples(inputs), words, model, backend, setup.tokenizer)
        typed = texts or _typed_like(known, words, setup.tokenizer)
        feed = _padded_like(known, words, model, backend, setup, bool(raw))
        feed = replace(feed, types=_types(typed, backend))
        longest = _longest(known, feed, model, backend, setup, bool(raw))
        feed = replace(feed, least=min(feed.least, longest), longest=longest)
        if words:
            invented = ("<pad>",) * feed.invented
            words = replace(words, vocabulary=words.vocabulary + invented)
            words = replace(words, padding=feed.padding, pad_left=feed.left)
    if texts:
        inputs = ids_for(texts, words, feed, feed.least, backend)
    if setup.feed is None and _overlooks_padding(model, backend):
        feed = proved(feed, known, words, model, backend, setup.device)
    samples, modality = as_samples(inputs), Text(words, setup.tokenizer) if words else Array()
    if words:
        words.require_known(trial_of(samples, modality))
    setup = replace(setup, scaling=None)
    return connected(model, Fed(backend, feed), samples, modality, setup), samples


def _are_masked_ids(inputs: Any, backend: Backend) -> bool:
    if MASK not in backend.other_inputs:
        return False
    samples = as_samples(inputs)
    return len(samples.shape) == 2 and samples.dtype.kind in "iu"


def _overlooks_padding(model: Any, backend: Backend) -> bool:
    """Whether it is meant to. Any other model was trained with its padding, and needs that."""
    return bool({MASK, "lengths"} & set(backend.other_inputs)) or huggingface.is_pretrained(model)


def _surveyed(
    ids: Any, words: Vocabulary | None, model: Any, backend: Backend, tokenizer: Any
) -> list[Encoding]:
    """Some rows of ids that came without a mask, parted into their tokens and their padding."""
    rows = np.asarray(ids[spread(len(ids), SURVEYED_ROWS)])
    if words:
        words.require_known(rows)
    rows, padding = rows.astype(np.int64), words.padding if words else None
    if padding is None:
        padding = getattr(getattr(model, "config", None), "pad_token_id", None)
    if padding is None and _overlooks_padding(model, backend) and _look_padded(rows):
        raise DataError(
            "The ids look padded and the model takes an attention mask, but the padding id is not "
            "known. Pass all that the tokenizer gives, with the mask, in place of the ids."
        )
    return [Encoding.stripped(row, padding, _margins(words, padding, tokenizer)) for row in rows]


def _look_padded(rows: np.ndarray) -> bool:
    """Whether many rows begin or end with the same id twice."""
    twice = (end[end[:, 0] == end[:, -1], 0] for end in (rows[:, :2], rows[:, -2:]))
    return any(4 * max(Counter(ids.tolist()).values(), default=0) > len(rows) for ids in twice)


def _margins(words: Vocabulary | None, padding: int | None, tokenizer: Any) -> tuple[int, int]:
    opening, closing = words.frame(tokenizer) if words else ((), ())
    return int(opening[:1] == (padding,)), int(closing[-1:] == (padding,))


def _padded_like(
    texts: list[Encoding], words: Vocabulary | None, model: Any, backend: Backend, setup: Setup,
    raw: bool,
) -> Feed:  # fmt: skip
    """With the id, on the side and to the width that the texts or their tokenizer show."""
    shown = (text.padding for text in texts if text.padding is not None)
    padding = next(shown, words.padding if words else None)
    margins = _margins(words, padding, setup.tokenizer)
    # No mask follows from an id that texts hold as a token too.
    invented = _overlooks_padding(model, backend) and (
        padding is None or any(t.masked and t.tokens.count(padding) > sum(margins) for t in texts)
    )
    if invented:
        padding, margins = len(words.vocabulary) if words else -1, (0, 0)

    front, back = sum(text.before > 0 for text in texts), sum(text.after > 0 for text in texts)
    left = front > back if front != back else bool(words and words.pad_left)
    left = left if setup.pad_left is None else setup.pad_left
    widest = max(text.width for text in texts)
    if raw and not front + back:
        widest = setup.trained_length or min(max(widest, SHORTEST), LONGEST)
    least = _fixed_length(backend, setup, raw) or widest
    positions = backend.other_inputs.get("position_ids", False)
    return Feed(padding, left, least, least, None, margins, invented, None, positions)


def _fixed_length(backend: Backend, setup: Setup, raw: bool) -> int | None:
    return (setup.text_length if raw else None) or (backend.input_shape or (None,))[0]


def _typed_like(texts: list[Encoding], words: Vocabulary | None, tokenizer: Any) -> list[Encoding]:
    """An example of the token types that went with some ids, which may be of pairs of texts."""
    if words and words.closing:
        end = words.frame(tokenizer)[1][0]
        pair = "a" if any(text.tokens.count(end) > 1 for text in texts) else None
        with suppress(DataError):
            return [words.encoding("a", tokenizer, pair)]
    return []


def _types(texts: list[Encoding], backend: Backend) -> TokenTypes | None:
    """None unless the model is given any. To GPT-2, types of 0 are not the same as none."""
    required = backend.other_inputs.get(TYPES)
    typed = [text for text in texts if text.types]
    if required is None or not (typed or required):
        return None
    typed = typed[:: len(typed) // SURVEYED_ROWS + 1]
    for text in typed:
        if 1 in (kinds := text.types or ())[1:]:
            paired = TokenTypes(separator=text.tokens[kinds.index(1, 1) - 1])
            if has_types(typed, paired):
                return paired
            break
    found = {pair for text in typed for pair in zip(text.tokens, text.types or (), strict=True)}
    middles = Counter(text.types[(len(text.types) - 1) // 2] for text in typed if text.types)
    usual = max(middles, key=middles.__getitem__, default=0)
    return TokenTypes(usual, tuple(sorted(pair for pair in found if pair[1] != usual)))


def _longest(
    texts: list[Encoding], feed: Feed, model: Any, backend: Backend, setup: Setup, raw: bool
) -> int:
    """The most tokens that the model takes."""
    if fixed := setup.text_length or _fixed_length(backend, setup, raw):
        return fixed if raw else max(fixed, feed.least)
    if not is_network(model):
        return feed.least
    stated = getattr(setup.tokenizer, "model_max_length", None)
    # In place of no limit, transformers has a huge number.
    stated = stated if isinstance(stated, int) and 0 < stated < 2**31 else None
    if (configured := huggingface.most_tokens(model)) or huggingface.is_pretrained(model):
        longest = min(filter(None, [stated, configured]), default=MOST_TRIED)
    else:
        # On a GPU, one position beyond the end of an embedding would break every later call.
        trying = open_backend(model, "cpu")
        trying.side_inputs = feed
        tokens = max((text.tokens for text in texts[:SURVEYED_ROWS]), key=len) or (0,)

        def runs(width: int) -> bool:
            with suppress(ModelError):
                trying.run(np.tile(np.resize(tokens, width), (trying.batch_size or 2, 1)))
                return True
            return False

        longest = _widest(runs, feed.least, stated or MOST_TRIED)
    return longest if raw else max(longest, feed.least)


def _widest(runs: Callable[[int], bool], usual: int, most: int) -> int:
    """The greatest width up to `most` at which the model runs."""
    if runs(most):
        return most
    low = next((width for width in (usual, SHORTEST) if width < most and runs(width)), None)
    if low is None:
        return usual
    # Long runs are slow, so the commonest limits are tried first.
    high, guesses = most, iter((low + 1, LONGEST, LONGEST + 1))
    while high - low > 1:
        width = next((width for width in guesses if low < width < high), (low + high) // 2)
        low, high = (width, high) if runs(width) else (low, width)
    return low
