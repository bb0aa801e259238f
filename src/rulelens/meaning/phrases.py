"""The phrases behind a rule's conditions, over a whole collection of texts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.data.texts import PADDING, UNKNOWN, Words
from rulelens.meaning.filters import Filters
from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule

KEPT_PHRASES = 8
# Only so many of a condition's phrases, by weight, are put into words to choose from.
CANDIDATES = 200
# Passes of the network that may be spent on features that are located by blanking words out.
MOST_BLANKED = 30_000


@dataclass(frozen=True)
class Phrase:
    text: str
    count: int
    """The texts in which it is the feature's winner."""
    activation: float
    """The feature's mean value in those texts."""


@dataclass(frozen=True)
class Winners:
    """Where each of some features peaks in each text. Only places are kept, never embeddings."""

    words: Words
    texts: np.ndarray
    features: np.ndarray
    spans: dict[int, np.ndarray]
    """For each feature, a start and an end for each text. Both are 0 where it was not located."""

    def of_condition(
        self, rule: Rule, condition: Condition, most: int | None = None
    ) -> list[Phrase]:
        """For `>=`, the winners in the covered texts. For `<`, those that it keeps out.

        The commonest come first. `most` keeps those that are common and far past the threshold.
        """
        values = self.features[:, condition.feature]
        reached = values >= condition.threshold
        reached &= self.spans[condition.feature][:, 1] > 0
        covered = reached & rule.fires(self.features)
        rows = np.flatnonzero(covered if condition.op == ">=" and covered.any() else reached)
        windows = self.windows(condition.feature, rows)
        _, firsts, groups, counts = np.unique(
            windows, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        means = np.bincount(groups.ravel(), values[rows], len(counts)) / counts
        weights = counts if most is None else _weights(counts, means, condition.threshold)
        chosen = np.argsort(-weights, kind="stable")[:most]
        return [
            Phrase(
                self._text(condition.feature, rows[firsts[at]]), int(counts[at]), float(means[at])
            )
            for at in chosen
        ]

    def typical(self, rule: Rule, condition: Condition) -> tuple[tuple[str, int], ...]:
        """A few phrases to print: frequent, strong, of real words, and unlike each other."""
        candidates = self.of_condition(rule, condition, CANDIDATES)
        used: Counter[str] = Counter()
        chosen: list[Phrase] = []

        def dullness(phrase: Phrase) -> tuple[bool, bool, int]:
            words = phrase.text.split()
            lettered = all(any(map(str.isalnum, word)) for word in words)
            blank = PADDING in words or UNKNOWN in words
            return blank, not lettered, sum(used[word] for word in words)

        while candidates and len(chosen) < KEPT_PHRASES:
            chosen.append(min(candidates, key=dullness))
            candidates.remove(chosen[-1])
            used.update(chosen[-1].text.split())
        return tuple((phrase.text, phrase.count) for phrase in chosen)

    def windows(self, feature: int, rows: np.ndarray) -> np.ndarray:
        """The ids of the feature's winner in each of the texts, filled up with -1."""
        starts, ends = self.spans[feature][rows].T
        places = starts[:, None] + np.arange((ends - starts).max(initial=1))
        ids = self.texts[rows[:, None], places.clip(max=self.texts.shape[1] - 1)]
        return np.where(places < ends[:, None], ids.astype(np.int64), -1)

    def _text(self, feature: int, row: int) -> str:
        start, end = self.spans[feature][row]
        return self.words.phrase(self.words.tokens(self.texts[row])[start:end])


def winning_spans(
    filters: Filters, texts: np.ndarray, features: np.ndarray, wanted: Sequence[int]
) -> dict[int, np.ndarray]:
    cheap = [feature for feature in wanted if filters.cheap(feature)]
    dear = [feature for feature in wanted if not filters.cheap(feature)]
    spans = dict(zip(cheap, filters.locate(texts, cheap).swapaxes(0, 1), strict=True))
    if dear:
        # Those texts say most in which some feature is at its highest.
        ranks = np.argsort(np.argsort(-features[:, dear], axis=0, kind="stable"), axis=0).min(1)
        rows = np.argsort(ranks, kind="stable")[: max(8, MOST_BLANKED // texts.shape[1])]
        found = np.zeros((len(dear), len(texts), 2), np.int32)
        found[:, rows] = filters.locate(texts[rows], dear).swapaxes(0, 1)
        spans.update(zip(dear, found, strict=True))
    return spans


def _weights(counts: np.ndarray, means: np.ndarray, threshold: float) -> np.ndarray:
    """By count alone, "of the" would win wherever a threshold is low."""
    return np.sqrt(counts - 0.5) * (means - threshold) ** 3
