"""What a network makes of common words and phrases, when each is given to it as a whole text.

That words a feature which is no maximum of a convolution, for less than one pass over the texts.
Blanking out each word of each text would take as many passes as a text has words.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.phrases.segments import Ids, Segments, framed
from rulelens.models.answers import answers
from rulelens.models.network import Network
from rulelens.runtime.privacy import is_shared

LONGEST_ENTRY = 2
# The commonest entries are kept: as many as there are texts, within this range.
FEWEST_ENTRIES, MOST_ENTRIES = 300, 10_000


@dataclass(frozen=True)
class Lexicon:
    words: Vocabulary
    entries: dict[Ids, int]
    values: np.ndarray
    """For each entry, the features of a text that holds nothing else."""

    @staticmethod
    def of(network: Network, words: Vocabulary, texts: np.ndarray) -> "Lexicon":
        """Of the phrases that enough of these distinct texts share to be quoted."""
        phrases = Segments.of(words, texts).phrases(LONGEST_ENTRY)
        counts, most = phrases.counts(), np.clip(len(texts), FEWEST_ENTRIES, MOST_ENTRIES)
        order = np.argsort(-counts, kind="stable")[:most]
        bodies = list(map(phrases.ids, phrases.firsts[order[is_shared(counts[order])]]))
        values = np.empty((0, network.wiring.n_features))
        if bodies:
            alone = framed(words, texts[0], bodies)
            values = answers(lambda ids: network.forward(ids)[0], alone, texts[:2], 1)
        entries = {body: at for at, body in enumerate(bodies)}
        return Lexicon(words, entries, np.nan_to_num(values, nan=-np.inf))

    def locate(self, texts: np.ndarray, features: Sequence[int]) -> np.ndarray:
        """For each text and feature, the span of its strongest entry. It is empty without any."""
        phrases = Segments.of(self.words, texts).phrases(LONGEST_ENTRY)
        listed = [self.entries.get(phrases.ids(at), -1) for at in phrases.firsts]
        entries = np.array(listed, int)[phrases.kinds]
        phrases, entries = phrases.only(entries >= 0), entries[entries >= 0]
        spans = np.zeros((len(texts), len(features), 2), np.int32)
        for place, feature in enumerate(features):
            best = phrases.only(phrases.strongest(self.values[entries, feature]))
            spans[best.rows, place] = np.c_[best.starts, best.ends]
        return spans
