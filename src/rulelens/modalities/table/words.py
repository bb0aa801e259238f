"""Finding the words that a model heeds in a table's columns of free text."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from rulelens.data.samples import Samples
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Column
from rulelens.data.tables.text_columns import codebook_for
from rulelens.data.texts.strings import is_prose
from rulelens.errors import ModelError
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.words.counting import Splitter, shared_words
from rulelens.features.words.space import Word, Words
from rulelens.features.words.swapping import Design, Stock, families, swapped
from rulelens.modalities.asking import FeatureRequest
from rulelens.models.answers import rejected
from rulelens.runtime.deadline import optional
from rulelens.runtime.progress import task
from rulelens.runtime.workers import checkpoint

if TYPE_CHECKING:
    from rulelens.modalities.table.modality import Table

# Each is a column of the search.
MOST_WORDS = 100
COPIES_OF_A_ROW, MOST_COPIES, MOST_CHARACTERS = 8, 40_000, 10_000_000

Asker = Callable[["Table", np.ndarray, np.ndarray], np.ndarray]
"""From a table, rows in its codes and the samples that those are from, to the model's scores."""


def asked_alone(
    extractor: FeatureExtractor, table: "Table", rows: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """For a model that has no other input."""
    return table.installed(extractor).network.scores_of(rows)


def text_columns(codebook: Codebook) -> list[int]:
    """Those with more values than can be listed, which read like sentences."""
    found = []
    for at, listed in codebook.columns.categorical.items():
        values = codebook.categories(at).values
        found += [at] * (len(values) > 2 * listed and is_prose(values))
    return found


def with_words(
    table: "Table", request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
) -> FeatureExtractor:
    table = word_columns(table, request, samples[:], partial(asked_alone, extractor))
    shape, network = (len(table.columns.columns),), extractor.network
    wiring = replace(extractor.wiring, input_shape=shape, feature_shape=shape)
    network = replace(network, wiring=wiring, example=widened(table.codebook, network.example))
    return table.installed(replace(extractor, wiring=wiring, model=network, space=table.features))


def word_columns(
    table: "Table", request: FeatureRequest, matrix: np.ndarray, ask: Asker, most: int = MOST_COPIES
) -> "Table":
    """With a column for each of the words that move the model most, in `most` edited texts."""
    codebook, added = table.codebook, list[Column]()
    rng = np.random.default_rng([request.seed, 14])
    for at in text_columns(codebook):
        name, words = codebook.columns.names[at], []
        try:
            with task("Swapping words"), optional():
                words = _heeded(table, ask, matrix, at, most, rng)
        except ModelError:  # Its encoder may take the texts for categories, and refuse new ones.
            if request.chosen:
                raise
            continue
        names = {word.feature(name).name: word.phrase for word in words}
        added += (
            Column(own, "boolean", word=word, source=at)
            for own, word in names.items()
            if own not in codebook.columns.names
        )
    columns = replace(codebook.columns, columns=(*codebook.columns.columns, *added))
    return replace(table, columns=columns, read_with=codebook_for(columns, codebook.met))


def widened(codebook: Codebook, matrix: np.ndarray) -> np.ndarray:
    """Rows of the table's own columns, with those of the words."""
    count, width = len(codebook.columns.sources), matrix.shape[1]
    unsaid = np.pad(matrix.astype(float), ((0, 0), (0, count)), constant_values=np.nan)
    return np.hstack([matrix, codebook.encode(codebook.decode(unsaid))[:, width:]])


def _heeded(
    table: "Table", ask: Asker, matrix: np.ndarray, at: int, most: int, rng: np.random.Generator
) -> list[Word]:
    """Single words, so that any mixture of them is a possible text."""
    import pandas as pd

    from rulelens.search.sparse.effects import SURE_Z, contrasts, effects  # `load` needs no numba.

    checkpoint()
    categories, splitter = table.codebook.categories(at), Splitter()
    cells = categories.cells(matrix[:, at]).tolist()
    texts = np.array([cell if isinstance(cell, str) else "" for cell in cells], object)
    if not (counts := shared_words(texts.tolist(), splitter, longest=1)):
        return []
    most = min(most, MOST_CHARACTERS * len(texts) // sum(map(len, texts)))
    sources = families(np.arange(len(texts)), min(COPIES_OF_A_ROW * len(texts), most), rng)
    share = Design.of(len(sources)).share
    copies, rows = swapped(texts[sources], share, Stock.of(counts), splitter, rng), matrix[sources]
    categories, rows[:, at] = categories.read(pd.Series(copies, dtype=object))
    codebook = replace(table.codebook, met={**table.codebook.met, at: categories})
    scores = ask(replace(table, read_with=codebook), rows, sources)
    kept, words = np.flatnonzero(~rejected(scores)), list(counts)
    features = Words(tuple(words)).sparsely(copies)[kept].matrix.astype(np.float32)
    found, z = effects(features, contrasts(scores[kept]), sources[kept])
    worth = (found**2 * (z > SURE_Z)).sum(1) * [counts[word] for word in words]
    return [words[own] for own in np.argsort(-worth, kind="stable")[:MOST_WORDS] if worth[own]]
