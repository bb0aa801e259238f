"""Proof that a model of texts answers here as it does when its owner calls it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.samples import spread
from rulelens.data.texts.encodings import MASK, TYPES, Encoding
from rulelens.data.texts.vocabulary import Vocabulary, padded
from rulelens.errors import ModelError
from rulelens.models import huggingface
from rulelens.models.backend import Backend, Run
from rulelens.models.feeding import Fed, Feed
from rulelens.models.loading import open_backend
from rulelens.models.network import filled, same_scores

PROVED_TEXTS = 5
# Where padding changes nothing, texts are run together if their lengths differ by less.
STEP = 8
# Tighter than the rounding that is allowed elsewhere, since there are other ways to fall back on.
TOLERANCE = 1e-4

Answer = dict[str, np.ndarray]


def proved(
    feed: Feed, texts: list[Encoding], words: Vocabulary | None, model: Any, backend: Backend,
    device: str | None,
) -> Feed:  # fmt: skip
    """The quickest way of padding under which some texts get the answers of the plain call."""
    trial = _trial(texts, feed, words)
    own = backend if huggingface.with_head_last(model) is model else open_backend(model, device)
    if MASK in own.other_inputs and not huggingface.is_pretrained(model):
        _require_reading(own, trial, feed)
    try:
        wanted = [_plain_answer(own, text, feed) for text in trial]
    except ModelError:
        # The model runs only on padded batches, so that is how its owner calls it.
        return replace(feed, step=1) if feed.invented else feed
    width = max(text.width for text in trial)
    ids = padded([text.tokens for text in trial], width, feed.padding, feed.left)
    for way, tolerance in _ways(feed, backend.tolerance):
        with suppress(ModelError):
            if _agree(_answers(Fed(backend, way), ids), wanted, tolerance):
                return way
    raise ModelError(
        "The model answers otherwise here than when it is called on what its tokenizer gives, so "
        "rules would describe another model. Wrap it in a torch.nn.Module that takes the ids "
        "alone, and makes its other inputs from them."
    )


def _trial(texts: list[Encoding], feed: Feed, words: Vocabulary | None) -> list[Encoding]:
    """Short and long texts: with the padding that they all came with, or else without any."""
    by_length = sorted(texts, key=lambda text: len(text.tokens))
    fitting = [text for text in by_length if 0 < len(text.tokens) <= feed.longest]
    chosen = [fitting[at] for at in spread(len(fitting), PROVED_TEXTS)] if fitting else []
    alike = all(text.width == feed.least for text in texts)
    if alike and not feed.invented and any(text.padding is not None for text in chosen):
        return chosen
    # One more, in case all others happen to need no padding.
    tokens = (chosen or by_length)[-1].tokens or (0,)
    size = max(min(len(tokens), feed.longest) - 1, 1)
    shorter = Encoding(words.cut(tokens, size) if words else tokens[:size])
    return [*(replace(text, before=0, after=0) for text in chosen), shorter]


def _plain_answer(backend: Backend, text: Encoding, feed: Feed) -> Answer:
    """Of the model itself, for one text with just what its tokenizer gave."""
    count = backend.batch_size or 1
    ids, edges = np.tile(text.ids, (count, 1)), ((0, 0), (text.before, text.after))
    sides = feed(ids)
    if text.masked:
        sides[MASK] = np.pad(np.ones((count, len(text.tokens)), np.int64), edges)
    if feed.types and text.types:
        sides[TYPES] = np.pad(np.tile(text.types, (count, 1)), edges)
    backend.side_inputs = lambda _: sides
    return _rows(backend.run(ids), count)[0]


def _require_reading(backend: Backend, trial: list[Encoding], feed: Feed) -> None:
    """PyTorch's own layers take a mask that is true at the padding. With ours they see no text."""
    tokens = np.unique([token for text in trial for token in text.tokens])
    ids = np.full((backend.batch_size or 2, feed.least), tokens[0])
    places = np.arange(feed.least)
    mask = places <= feed.least // 2
    sides = feed(ids) | {MASK: np.tile(mask.astype(np.int64), (len(ids), 1))}
    backend.side_inputs = lambda _: sides

    def heeds(changed: np.ndarray) -> bool:
        old, new = (
            _rows(backend.run(rows), len(ids))[:1]
            for rows in (ids, np.where(changed, tokens[-1], ids))
        )
        return not _agree(new, old, 0)

    try:
        # A model may pool at the first place, whatever the mask says.
        turned = not heeds(mask & (places > 0)) and heeds(~mask)
    except ModelError:
        return
    if turned:
        raise ModelError(
            "The model's mask seems to mark the padding, but a tokenizer's marks the tokens. Wrap "
            "it in a torch.nn.Module that takes the ids alone, and makes its mask from them."
        )


def _ways(feed: Feed, rounding: float) -> Iterator[tuple[Feed, float]]:
    alone = replace(feed, step=1)
    stepped = [replace(feed, step=STEP, left=left) for left in (feed.left, not feed.left)]
    for way in [alone] if feed.invented else [*stepped, alone, feed]:
        yield way, TOLERANCE
    # Half precision rounds differently in every batch.
    for way in [alone] if feed.invented else [alone, feed]:
        yield way, rounding


def _answers(fed: Fed, ids: np.ndarray) -> list[Answer]:
    size = fed.batch_size or len(ids)
    try:
        runs = [fed.run(filled(ids[at : at + size], size)) for at in range(0, len(ids), size)]
    except ModelError:
        if fed.batch_size:
            raise
        fed.batch_size = 1
        return _answers(fed, ids)
    return [row for run in runs for row in _rows(run, size)][: len(ids)]


def _rows(run: Run, count: int) -> list[Answer]:
    outputs = {
        name: output.values.reshape(count, -1)
        for name, output in run.outputs.items()
        if output.values.dtype.kind == "f" and output.values.size % count == 0
    }
    return [{name: values[row] for name, values in outputs.items()} for row in range(count)]


def _agree(found: list[Answer], wanted: list[Answer], tolerance: float) -> bool:
    """In the outputs that have one size for all texts. Those for each token hold no classes."""
    answers = [*found, *wanted]
    names = [name for name in wanted[0] if len({np.shape(a.get(name, 0)) for a in answers}) == 1]
    stacked = ([np.array([row[n] for row in rows]) for rows in (found, wanted)] for n in names)
    return bool(names) and all(same_scores(new, old, tolerance) for new, old in stacked)
