"""All the words that rules may choose from, and the trials that show which the model heeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.data.texts.strings import as_column
from rulelens.features.activations import Activations
from rulelens.features.space import Confirmed
from rulelens.features.words.counting import Splitter, require_words, shared_words
from rulelens.features.words.space import Word, Words
from rulelens.features.words.swapping import Design, Stock, families, swapped
from rulelens.models.answers import rejected
from rulelens.models.network import Network
from rulelens.runtime.deadline import optional
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers
from rulelens.search.sparse.rows import SparseRows

# A time limit loses no more copies than these.
AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class CandidateWords(Words):
    """They are too many for a full matrix. Rules keep the tested ones, as `Words`."""

    counts: Mapping[Word, int]
    splitter: Splitter
    copies: int

    sparse = True

    @staticmethod
    def among(texts: Sequence[str], tokenizer: Any, copies: int) -> "CandidateWords":
        splitter = Splitter.suiting(texts, tokenizer)
        require_words(counts := shared_words(texts, splitter))
        return CandidateWords(tuple(counts), counts, splitter, copies)

    def reaching(self, reach: int) -> "CandidateWords":
        return replace(self, words=tuple(replace(word, reach=reach) for word in self.words))

    def of(self, batch: np.ndarray) -> Any:
        return self.sparsely(batch[:, 0])

    def confirmed(self, training: Activations, seed: int, workers: Workers) -> Confirmed:
        """The real texts, and then their copies. The search tells the words' effects from those."""
        rng, texts = np.random.default_rng([seed, 13]), training.inputs(slice(None))[:, 0]
        # Where all texts get one class there will be no rules, so nothing more is spent.
        count = self.copies if np.ptp(training.classes) else 0
        sources = families(np.flatnonzero(training.distinct), count, rng)
        share = Design.of(count).share
        samples, features, scores = [as_column(texts)], [training.features], [training.scores]
        origins, network = [np.arange(len(texts))], training.extractor.network
        with task("Swapping words", len(sources)) as advance, optional():
            for start in range(0, len(sources), AT_ONCE):
                rows = sources[start : start + AT_ONCE]
                copies = as_column(swapped(texts[rows], share, self._stock, self.splitter, rng))
                answered = _scores(network, copies)
                kept = ~rejected(answered)
                samples.append(copies[kept])
                features.append(self.of(copies[kept]))
                scores.append(answered[kept])
                origins.append(rows[kept])
                advance(len(rows))
        both = replace(
            training.only(sources[:0]),
            samples=np.vstack(samples),
            features=SparseRows.stacked(features),  # type: ignore[arg-type]
            scores=np.vstack(scores),
        )
        return Confirmed(both, np.arange(self.n_features), sources=np.concatenate(origins))

    @cached_property
    def _stock(self) -> Stock:
        return Stock.of(self.counts)


def _scores(network: Network, copies: np.ndarray) -> np.ndarray:
    """A model that raises is not tried again and again: it may be a service that is down."""
    if reader := getattr(network.backend, "reader", None):
        reader.fetch(copies[:, 0], None)
    return network.scores_of(copies)
