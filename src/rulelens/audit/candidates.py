"""What the rules suggest that the network may lean on. The network has yet to confirm it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from rulelens.audit.edits import PhraseEdit, RegionEdit
from rulelens.features.activations import Activations
from rulelens.features.phrases.lists import LONGEST_PHRASE, PhraseLists
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.privacy import is_shared

MOST_PHRASES = 60


@dataclass(frozen=True, eq=False)
class Candidate:
    text: str
    edit: RegionEdit | PhraseEdit
    label: int
    having: np.ndarray
    """Which samples of the pool have it."""
    rules: tuple[int, ...]


def shared(rows: np.ndarray, activations: Activations) -> bool:
    """Whether what these samples have in common may be named. Copies of one count once."""
    return bool(is_shared(len(np.unique(activations.identities[rows]))))


def phrase_candidates(rules: RuleSet, activations: Activations) -> list[Candidate]:
    """The words and phrases that most often take a tested filter past a threshold."""
    words, texts, classes = (
        activations.extractor.words,
        activations.inputs(slice(None)),
        activations.observed.classes,
    )
    assert words
    counts, users = winning_parts(rules, activations)
    usual = np.bincount(classes) / len(classes)
    scored = {}
    for ids, _ in counts.most_common(10 * MOST_PHRASES):
        edit = PhraseEdit(words, ids)
        if shared(edit.has(texts), activations):
            longer = edit.extended(texts)
            edit = longer if shared(longer.has(texts), activations) else edit
            having = edit.has(texts)
            excess = np.bincount(classes[having], minlength=len(usual)) - usual * having.sum()
            text = words.phrase([words.vocabulary[at] for at in edit.ids])
            candidate = Candidate(
                text, edit, int(excess.argmax()), having, tuple(sorted(users[ids]))
            )
            scored[edit] = excess.max() ** 2 / having.sum(), candidate
    ranked = sorted(scored.values(), key=lambda pair: -pair[0])
    return [candidate for _, candidate in ranked[:MOST_PHRASES]]


def winning_parts(
    rules: RuleSet, activations: Activations
) -> tuple[Counter[tuple[int, ...]], dict[tuple[int, ...], set[int]]]:
    """How often each word or phrase is part of a winner that counts, and for which rules."""
    words, view = activations.extractor.words, activations.extractor.view
    assert words and not isinstance(view, PhraseLists)
    winners = activations.extractor.space.winners(rules.tested, activations)
    counts: Counter[tuple[int, ...]] = Counter()
    users: dict[tuple[int, ...], set[int]] = {}
    for feature in rules.tested:
        uses = [
            (at, c.threshold)
            for at, rule in enumerate(rules)
            for c in rule.conditions
            if c.feature == feature
        ]
        numbers, thresholds = zip(*uses, strict=True)
        reached = (winners.features[:, feature] >= np.median(thresholds)) & (
            winners.spans[feature][:, 1] > 0
        )
        windows = winners.windows(feature, np.flatnonzero(reached))
        windows = np.where(words.real(windows), windows, -1)
        for length in range(1, min(LONGEST_PHRASE, windows.shape[1]) + 1):
            parts = np.lib.stride_tricks.sliding_window_view(windows, length, axis=1).reshape(
                -1, length
            )
            for ids, count in Counter(map(tuple, parts[(parts >= 0).all(1)].tolist())).items():
                if count > 1:
                    counts[ids] += count
                    users.setdefault(ids, set()).update(numbers)
    return counts, users
