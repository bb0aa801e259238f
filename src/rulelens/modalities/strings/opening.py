"""Reaching a model with strings: one that takes them, or a network on token ids."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.reading import FileTable
from rulelens.data.samples import Samples, spread
from rulelens.data.texts.strings import as_column, is_prose
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import ModelError, OptionError, UnfitFeaturesError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.words.budget import Budget
from rulelens.features.words.candidates import CandidateWords
from rulelens.features.words.reach import reach
from rulelens.modalities.asking import FeatureRequest
from rulelens.modalities.connecting import TRIAL_SAMPLES, Opening, connected
from rulelens.modalities.setup import Setup
from rulelens.modalities.strings.modality import Strings, strings_in
from rulelens.modalities.strings.tokenized import Tokenized, Tokens
from rulelens.models.backend import INPUT, Backend
from rulelens.models.network import Network, filled, same_scores
from rulelens.models.predictor import Predictor
from rulelens.models.strings import answers_guarded, takes_strings

# No model that takes strings is expected to stop before so many characters.
SURELY_READ = 300


def sole_texts(model: Any, dataset: Dataset) -> Dataset:
    """A file does not say whether a function takes its one column of texts as a table."""
    if not (isinstance(dataset, FileTable) and callable(model) and dataset.wanted.codes):
        return dataset
    texts = strings_in(dataset.inputs) or []
    free = 2 * len(set(texts)) > len(texts) and is_prose(texts)
    return Dataset(texts, dataset.labels) if free else dataset


def open_strings(model: Any, backend: Backend, inputs: Any, setup: Setup) -> Opening | None:
    """With a vocabulary, even a plain function takes token ids."""
    if not isinstance(backend, Predictor) or setup.columns:
        return None
    if setup.vocabulary is not None or hasattr(setup.tokenizer, "get_vocab"):
        return None
    # A table of one column is still a table, unless the model is known to take none.
    wide = len(getattr(inputs, "shape", ())) > 1
    if not (texts := None if wide and not takes_strings(model) else strings_in(inputs)):
        return None
    if setup.transformer is not None:
        raise OptionError(
            "transformer is for a table. For texts, put it in front of the model, as "
            "make_pipeline(transformer, model) does."
        )
    strings = Strings(max_calls=setup.max_calls, tokenizer=setup.tokenizer)
    backend = strings.adapted(backend, setup)
    assert isinstance(backend, Predictor) and backend.reader
    setup = replace(setup, scaling=None)
    if setup.only_asked:
        backend.reader.fetch(texts, "Asking the model")
        with answers_guarded(backend):
            return connected(model, backend, as_column(texts), strings, setup), as_column(texts)
    budget = Budget.of(texts, setup.max_calls, SURELY_READ)
    # All that can be refused is refused before the model is asked.
    words = CandidateWords.among(texts, setup.tokenizer, budget.copies)
    budget.tell(len(backend.reader.cache), backend.reader.note)
    backend.reader.fetch(budget.asked, "Asking the model")
    asked = as_column(budget.asked)
    with answers_guarded(backend):
        opened = connected(model, backend, asked, strings, setup)
        words = _within_reach(words, opened.network, budget)
    return replace(opened, modality=replace(strings, words=words, budget=budget)), as_column(texts)


def on_words(
    request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
) -> FeatureExtractor:
    """For a network on token ids, an extractor that takes strings and finds their words."""
    if request.cut not in (None, INPUT):
        raise OptionError("Words are found in the texts themselves. Leave out cut.")
    text: Any = extractor.modality
    tokens = Tokens(text.words, extractor.feed, extractor.wiring.input_shape[0])
    texts = as_texts(request.texts) or tokens.texts(np.asarray(samples[:]))
    budget = Budget.of(texts, request.max_calls)
    words = CandidateWords.among(texts, None, budget.copies)
    wiring = replace(extractor.wiring, cut=INPUT, input_shape=(1,), feature_shape=(1,))
    backend = Tokenized(extractor.network.backend, tokens, text.tokenizer)
    network = Network(backend, wiring, filled(as_column(texts[:2]), 2))
    if not request.texts:
        _require_same_answers(extractor.network, samples, network, texts)
    budget.tell()
    words = _within_reach(words, network, budget)
    strings = Strings(
        tokens, max_calls=request.max_calls, tokenizer=text.tokenizer, words=words, budget=budget
    )
    return FeatureExtractor(strings, wiring, words, extractor.own_labels, None, network)


def _within_reach(words: CandidateWords, network: Network, budget: Budget) -> CandidateWords:
    def scores(texts: list[str]) -> np.ndarray:
        return network.forward(as_column(texts))[1]

    # A model may refuse the long texts that are made for this, and then it cuts none.
    with suppress(ModelError):
        if found := budget.longest and reach(scores, budget.longest):
            return words.reaching(found)
    return words


def _require_same_answers(on_ids: Network, ids: Samples, own: Network, texts: list[str]) -> None:
    rows = spread(len(texts), TRIAL_SAMPLES)
    found = own.forward(as_column([texts[at] for at in rows]))[1]
    if not same_scores(found, on_ids.forward(ids[rows])[1], own.backend.tolerance):
        raise UnfitFeaturesError(
            "The model answers otherwise when these token ids are written out as words and read "
            "again. For features='words', pass the texts as strings."
        )
