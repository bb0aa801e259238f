"""Which concepts mean what their words show, and between which thresholds.

There are three tests. The words that are shown must fire the concept when they are put into other
texts, which sets the highest threshold. Where it fires, that must be at a word which matches it
elsewhere too, which sets the lowest. And it must fire at that word, and not all over the text. One
that merely carries the network's answer can pass the first two: a strong word turns the answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.features.concepts.texts.survey import Survey
from rulelens.features.concepts.texts.trials import inserted
from rulelens.models.network import Network
from rulelens.rules.wording import PRINTED_PHRASES
from rulelens.runtime.privacy import FEWEST_SHARING

TRIED_WORDS, HOSTS = 6, 4
# The share of the trials in which a shown word fires its concept.
SURE = 0.6
# Of the words that fire a concept, this share must reach the threshold in other texts too.
OWN_SHARE = 0.5
# Beyond this share of the texts, a concept tells none from another.
MOST_FIRING = 0.9
# An example has this share of the best word's match at least.
TYPICAL = 0.7
# Under this share of a concept's strongest matches, a word is no longer like its examples.
FAINTEST, STRONGEST = 0.45, 0.99
# To fire in more than this share of the texts, a concept needs words that are this like them.
WIDE, CLOSE = 0.42, 0.8
# Beyond this, a concept is more in the rest of a text than in the word where it peaks.
MOST_SPREAD = 0.5
# A layer is judged by so many concepts: those that say most of the answer.
TELLING = 10


@dataclass(frozen=True, eq=False)
class Legible:
    concept: int
    floor: float
    kinds: np.ndarray
    """The words that show it, the surest first."""
    levels: np.ndarray
    """The match that each can be relied on for."""

    @property
    def ceiling(self) -> float:
        return float(self.levels[:PRINTED_PHRASES].min())


def promising(survey: Survey) -> list[Legible]:
    """As far as the survey shows. Each word has its usual match for a level."""
    found = []
    for concept in np.flatnonzero(survey.spreads <= MOST_SPREAD).tolist():
        usual = survey.usual(kinds := _typical_words(survey, concept), concept)
        if len(kinds) and (floor := _floor(survey, concept)) is not None:
            found.append(Legible(concept, floor, kinds, usual))
    return _passing(found)


def carries_the_answer(survey: Survey) -> bool:
    """Whether the concepts that say most of the answer are spread over whole texts."""
    telling = most_telling(survey.peaks, survey.scores.argmax(1))
    return bool(np.median(survey.spreads[telling]) > MOST_SPREAD)


def most_telling(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The few columns that say most of the answer."""
    peaks, members = values - values.mean(0), np.unique(classes)[:, None] == classes
    between = ((members @ peaks) ** 2 / members.sum(1, keepdims=True)).sum(0)
    return np.argsort(-between / (peaks**2).sum(0).clip(1e-12))[:TELLING]


def _typical_words(survey: Survey, concept: int) -> np.ndarray:
    usual = survey.usual(survey.quotable, concept)
    best = np.argsort(-usual, kind="stable")[:TRIED_WORDS]
    return survey.quotable[best[usual[best] >= TYPICAL * usual.max(initial=0)]]


def tried(
    network: Network, survey: Survey, concepts: Sequence[Legible], rng: np.random.Generator
) -> list[Legible]:
    """With the levels that their words reach in other texts, and without those that fail there."""
    if not concepts:
        return []
    words, kinds = survey.words, np.unique(np.concatenate([own.kinds for own in concepts]))
    phrases = [words.ids(at) for at in np.repeat(words.firsts[kinds], HOSTS)]
    matches = survey.dictionary.values(inserted(network, words, survey.layer, phrases, rng))
    levels = np.quantile(matches.reshape(len(kinds), HOSTS, -1), 1 - SURE, axis=1)
    return _passing(
        [
            replace(own, levels=levels[kinds.searchsorted(own.kinds), own.concept])
            for own in concepts
        ]
    )


def _passing(concepts: Sequence[Legible]) -> list[Legible]:
    """Each with the words that pass its floor. Of those that would read alike, the widest stays."""
    found: dict[frozenset[int], Legible] = {}
    for own in sorted(concepts, key=lambda own: own.floor):
        order = np.argsort(-own.levels, kind="stable")
        if len(order := order[own.levels[order] > own.floor]):
            kept = replace(own, kinds=own.kinds[order], levels=own.levels[order])
            found.setdefault(frozenset(kept.kinds[:PRINTED_PHRASES].tolist()), kept)
    return sorted(found.values(), key=lambda own: own.concept)


def _floor(survey: Survey, concept: int) -> float | None:
    """The lowest threshold from which the concept fires at words of its own."""
    peaks, elsewhere = survey.peaks[:, concept], survey.elsewhere(concept)
    shares = np.geomspace(MOST_FIRING, min(FEWEST_SHARING / len(peaks), MOST_FIRING), 60)
    # A threshold lies under the peaks that pass it, also where many texts have the same one.
    levels = np.quantile(peaks, 1 - shares, method="higher") - 0.01
    firing = (peaks >= levels[:, None]) & ~np.isnan(elsewhere)
    own = (firing & (elsewhere >= levels[:, None])).sum(1)
    passes = (own >= np.maximum(OWN_SHARE * firing.sum(1), FEWEST_SHARING)) & (levels > 0)
    wide, strongest = np.quantile(peaks, [1 - WIDE, STRONGEST]).tolist()
    faintest = max(FAINTEST * strongest, min(wide, CLOSE * strongest))
    return max(float(levels[passes.argmax()]), faintest) if passes.any() else None
