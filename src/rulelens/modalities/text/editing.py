"""The words and phrases that rules respond to, and texts with and without them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.errors import OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.phrases.lists import LONGEST_PHRASE
from rulelens.features.phrases.space import PhraseUnits
from rulelens.modalities.editing import Editor
from rulelens.modalities.edits import Candidate, Edit, Mark
from rulelens.rules.ruleset import RuleSet

MOST_PHRASES, MOST_WORDS = 60, 400
NEARLY_ALWAYS = 0.85

Ids = tuple[int, ...]


@dataclass(frozen=True)
class TextEditor(Editor):
    words: Vocabulary
    tokenizer: Any

    has_columns, noun = False, "phrase"
    scope = (
        "Tried {tried} that the rules respond to: each was deleted from texts that have it, and "
        "inserted into others. {listed}. This cannot see wording that no rule responds to or that "
        "under five texts share, nor the length, style or word order of a text."
    )

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        """The words and phrases that most often take a tested filter past a threshold."""
        texts, classes = activations.inputs(slice(None)), activations.classes
        counts, users = self._winning_parts(rules, activations)
        usual, scored = np.bincount(classes) / len(classes), {}
        for ids, _ in counts.most_common(10 * MOST_PHRASES):
            edit = PhraseEdit(self.words, ids)
            if activations.shared(edit.has(texts)):
                longer = edit.extended(texts)
                edit = longer if activations.shared(longer.has(texts)) else edit
                having = edit.has(texts)
                excess = np.bincount(classes[having], minlength=len(usual)) - usual * having.sum()
                candidate = Candidate(edit, int(excess.argmax()), having, tuple(sorted(users[ids])))
                scored[edit] = excess.max() ** 2 / having.sum(), candidate
        ranked = sorted(scored.values(), key=lambda pair: -pair[0])
        return [candidate for _, candidate in ranked[:MOST_PHRASES]]

    def evidence(self, rules: RuleSet, activations: Activations) -> list[Mark]:
        parts = self._winning_parts(rules, activations)[0].most_common()
        singles = [ids for ids, _ in parts if len(ids) == 1]
        return [PhraseEdit(self.words, ids) for ids in singles[:MOST_WORDS]]

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        ids = self.words.ids_of(str(cue), self.tokenizer)
        own = tuple(at for at in ids if at not in self.words.marks)
        if not own or not self.words.real(np.array(own)).all():
            raise OptionError(f"The phrase {cue!r} has a word that the model does not know.")
        return str(cue), PhraseEdit(self.words, own)

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        known = self.words.vocabulary
        if not isinstance(edit, PhraseEdit) or not set(edit.tokens) <= set(known):
            return None
        same = known == edit.words.vocabulary
        return PhraseEdit(self.words, edit.ids if same else tuple(map(known.index, edit.tokens)))

    def _winning_parts(
        self, rules: RuleSet, activations: Activations
    ) -> tuple[Counter[Ids], dict[Ids, set[int]]]:
        """How often each word or phrase is part of a winner that counts, and for which rules."""
        space: Any = activations.extractor.space
        space = space if hasattr(space, "winners") else PhraseUnits(rules.n_features, self.words)
        winners = space.winners(rules.tested, activations)
        tests = [(at, condition) for at, rule in enumerate(rules) for condition in rule.conditions]
        counts, users = Counter[Ids](), defaultdict[Ids, set[int]](set)
        for unit in rules.tested:
            uses = [(at, test.threshold) for at, test in tests if test.feature == unit]
            numbers, thresholds = zip(*uses, strict=True)
            reached = winners.features[:, unit] >= np.median(thresholds)
            reached &= winners.spans[unit][:, 1] > 0
            windows = winners.windows(unit, np.flatnonzero(reached))
            windows = np.where(self.words.real(windows), windows, -1)
            for length in range(1, min(LONGEST_PHRASE, windows.shape[1]) + 1):
                parts = sliding_window_view(windows, length, axis=1).reshape(-1, length)
                for ids, count in Counter(map(tuple, parts[(parts >= 0).all(1)].tolist())).items():
                    if count > 1:
                        counts[ids] += count
                        users[ids].update(numbers)
        return counts, users


@dataclass(frozen=True)
class PhraseEdit(Mark):
    words: Vocabulary
    ids: Ids

    @property
    def tokens(self) -> list[str]:
        return [self.words.vocabulary[at] for at in self.ids]

    @property
    def text(self) -> str:
        return self.words.phrase(self.tokens)

    def place(self, sample: np.ndarray) -> list[tuple[int, int]]:
        starts = np.flatnonzero(self._starts(sample[None])).tolist()
        return [(at, at + len(self.ids)) for at in starts]

    def has(self, texts: np.ndarray) -> np.ndarray:
        return self._starts(texts).sum(1) > 0

    def put(self, texts: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        """At a random place among the words. A full text is cut as the model's own texts are."""
        changed, words = self.take(texts, donors, rng), self.words
        for text in changed:
            used = np.flatnonzero(text != words.padding)
            first, end = (used[0], used[-1] + 1) if len(used) else (0, 0)
            own = text[first:] if words.pad_left and len(used) else text[:end]
            kept = words.cut(tuple(own.tolist()), max(len(text) - len(self.ids), 0))
            real = np.flatnonzero(words.real(np.array(kept, int)))
            at = int(rng.integers(real[0], real[-1] + 2)) if len(real) else words.opening
            longer = (*kept[:at], *self.ids, *kept[at:])[: len(text)]
            gap = [words.padding or 0] * (len(text) - len(longer))
            text[:] = (*gap, *longer) if words.pad_left else (*longer, *gap)
        return changed

    def take(self, texts: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        """The rest of the text closes up."""
        changed, starts = np.array(texts), self._starts(texts)
        for row in np.flatnonzero(starts.any(1)):
            inside = np.convolve(starts[row], np.ones(len(self.ids))) > 0
            gap, rest = np.full(inside.sum(), self.words.padding or 0), texts[row, ~inside]
            changed[row] = np.r_[gap, rest] if self.words.pad_left else np.r_[rest, gap]
        return changed

    def extended(self, texts: np.ndarray) -> "PhraseEdit":
        """With the words that nearly always stand beside it, as in a signature."""
        edit, texts = self, np.pad(texts[self.has(texts)], ((0, 0), (1, 1)), constant_values=-1)
        for leftwards in (False, True):
            while len(edit.ids) < texts.shape[1] - 2:
                rows, starts = np.nonzero(edit._starts(texts))
                beside = texts[rows, starts - 1 if leftwards else starts + len(edit.ids)]
                counts = np.bincount(beside[self.words.real(beside) & (beside >= 0)].astype(int))
                if counts.max(initial=0) < max(NEARLY_ALWAYS * len(rows), 2):
                    break
                word = int(counts.argmax())
                edit = replace(edit, ids=(word, *edit.ids) if leftwards else (*edit.ids, word))
        return edit

    def overlaps(self, other: Edit) -> bool:
        if not isinstance(other, PhraseEdit):
            return False
        ours, theirs = set(self.tokens), set(other.tokens)
        return ours <= theirs or theirs <= ours

    def _starts(self, texts: np.ndarray) -> np.ndarray:
        places = max(texts.shape[1] - len(self.ids) + 1, 0)
        return np.all([texts[:, at : at + places] == t for at, t in enumerate(self.ids)], axis=0)
