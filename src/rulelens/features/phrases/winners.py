"""The phrases behind a rule's conditions, over a whole collection of texts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import PRINTED_PHRASES
from rulelens.runtime.privacy import is_shared
from rulelens.runtime.workers import checkpoint

KEPT_PHRASES = 8
# Rules are saved and shared, so they quote only short phrases that several texts have.
LONGEST_QUOTE = 5
# Only so many of a condition's phrases, by weight, are put into words to choose from.
CANDIDATES = 40
# The texts in which the sub-words of one phrase are completed to whole words.
MOST_SPELLED = 32
LETTER = re.compile(r"\w")


@dataclass(frozen=True)
class Phrase:
    """Words that give a feature its value in some texts: its winner there."""

    text: str
    count: int
    """The texts in which it is the feature's winner."""
    activation: float
    """The feature's mean value in those texts."""


@dataclass(frozen=True)
class Winners:
    """Where each of some features peaks in each text. Only places are kept, never embeddings."""

    words: Vocabulary
    texts: np.ndarray
    features: np.ndarray
    spans: dict[int, np.ndarray]
    """For each feature, a start and an end for each text. Both are 0 where it was not located."""
    originals: np.ndarray
    """For each text, whether it is no copy of an earlier one."""

    def of_condition(self, rule: Rule, condition: Condition) -> list[Phrase]:
        """For `>=`, the winners in the covered texts. For `<`, those that it keeps out.

        The commonest come first.
        """
        rows = self._rows(rule, condition)[0]
        windows, spans = self.windows(condition.feature, rows), self.spans[condition.feature]
        firsts, _, counts, means = self._grouped(condition, rows, windows)
        texts = (self._text(row, *spans[row]) for row in rows[firsts])
        return sorted(map(Phrase, texts, counts.tolist(), means.tolist()), key=lambda p: -p.count)

    def typical(self, rule: Rule, condition: Condition) -> list[Phrase]:
        """A few phrases to print: frequent, strong, of real words, and unlike each other.

        Each wins in enough distinct texts to be shared. Where too few whole winners do, they are
        taken from all texts that reach the threshold, and at last from parts of winners.
        """
        covered, reached = (rows[self.originals[rows]] for rows in self._rows(rule, condition))
        width = self.windows(condition.feature, reached).shape[1]
        sources = [(covered, width), (reached, width)] * (width <= LONGEST_QUOTE)
        sources += [(reached, length) for length in (3, 2, 1) if length < width]
        chosen: list[Phrase] = []
        for rows, length in sources:
            if len(chosen) < PRINTED_PHRASES:
                chosen = _varied(chosen, self._quotable(condition, rows, length))
        return chosen

    def _rows(self, rule: Rule, condition: Condition) -> tuple[np.ndarray, np.ndarray]:
        """The texts whose winners belong to the condition, and all that reach its threshold."""
        high = self.features[:, condition.feature] >= condition.threshold
        reached = np.flatnonzero(high & (self.spans[condition.feature][:, 1] > 0))
        covered = reached[rule.fires(self.features)[reached]] if condition.op == ">=" else reached
        return covered, reached

    def _grouped(
        self, condition: Condition, rows: np.ndarray, ids: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """For each distinct row of ids: where it first comes, the groups, counts and means."""
        keys = np.ascontiguousarray(ids).view(f"V{ids.shape[1] * ids.itemsize}").ravel()
        _, firsts, groups, counts = np.unique(keys, True, True, True)
        sums = np.bincount(groups, self.features[rows, condition.feature], len(counts))
        return firsts, groups, counts, sums / counts

    def _quotable(self, condition: Condition, rows: np.ndarray, length: int) -> list[Phrase]:
        windows = self.windows(condition.feature, rows)
        length = min(length, windows.shape[1])
        parts = np.lib.stride_tricks.sliding_window_view(windows, length, axis=1)
        fresh = (self.words.real(parts) | (parts < 0)).all(2) & (parts[:, :, 0] >= 0)
        for shift in range(1, parts.shape[1]):  # A text counts once for each phrase.
            fresh[:, shift:] &= (parts[:, shift:] != parts[:, :-shift]).any(2)
        which, offsets = np.nonzero(fresh)
        ids, rows = parts[which, offsets], rows[which]
        _, groups, counts, means = self._grouped(condition, rows, ids)
        # By count alone, "of the" would win wherever a threshold is low.
        weights = np.sqrt(counts) * (means - condition.threshold) ** 3
        order = np.argsort(-weights, kind="stable")
        starts = self.spans[condition.feature][rows, 0] + offsets
        found = []
        for at in order[is_shared(counts[order])][:CANDIDATES]:
            own = np.flatnonzero(groups == at)
            text, count = self._commonest(rows[own], starts[own], int((ids[own[0]] >= 0).sum()))
            if is_shared(count):
                found.append(Phrase(text, count, float(means[at])))
        return found

    def _commonest(self, rows: np.ndarray, starts: np.ndarray, size: int) -> tuple[str, int]:
        """The same tokens in some texts, as words. Sub-words may be parts of different ones."""
        text = self._text(rows[0], starts[0], starts[0] + size)
        if text == self.words.phrase(self.words.tokens(self.texts[rows[0], starts[0] :][:size])):
            return text, len(rows)
        places = zip(rows[:MOST_SPELLED], starts, strict=False)
        return Counter(self._text(row, at, at + size) for row, at in places).most_common(1)[0]

    def windows(self, feature: int, rows: np.ndarray) -> np.ndarray:
        """The ids of the feature's winner in each of the texts, filled up with -1."""
        starts, ends = self.spans[feature][rows].T
        places = starts[:, None] + np.arange((ends - starts).max(initial=1))
        ids = self.texts[rows[:, None], places.clip(max=self.texts.shape[1] - 1)]
        return np.where(places < ends[:, None], ids.astype(np.int64), -1)

    def _text(self, row: int, start: int, end: int) -> str:
        return self.words.whole_words(self.words.tokens(self.texts[row]), start, end)


def _varied(chosen: list[Phrase], candidates: list[Phrase]) -> list[Phrase]:
    """Adds the first candidates that are free of punctuation and of words already used."""
    chosen = list(chosen)
    left = list(candidates)
    while len(chosen) < KEPT_PHRASES and (
        left := [p for p in left if all(p.text != c.text for c in chosen)]
    ):
        used = {word for phrase in chosen for word in phrase.text.split()}
        dullness = [
            (not all(map(LETTER.search, words)), len(used.intersection(words)))
            for words in (p.text.split() for p in left)
        ]
        chosen.append(left[dullness.index(min(dullness))])
    return chosen


def quoting(
    rules: RuleSet, quotes: Callable[[Rule, Condition], Iterable[tuple[str, int]]]
) -> RuleSet:
    """The rules with some phrases, and their counts of texts, in each condition."""

    def phrased(rule: Rule) -> Rule:
        checkpoint()
        conditions = (replace(c, phrases=tuple(quotes(rule, c))) for c in rule.conditions)
        return replace(rule, conditions=tuple(conditions))

    return replace(rules, rules=tuple(map(phrased, rules)))
