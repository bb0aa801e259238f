"""From a text network and its texts to legible concepts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.features.concepts.texts import estimates
from rulelens.features.concepts.texts.legibility import (
    Legible,
    carries_the_answer,
    most_telling,
    promising,
    tried,
)
from rulelens.features.concepts.texts.space import (
    Example,
    SurveyedConcepts,
    TextConcepts,
    Wording,
)
from rulelens.features.concepts.texts.survey import Survey
from rulelens.features.phrases.segments import Segments
from rulelens.models.network import Network
from rulelens.rules.wording import PRINTED_PHRASES
from rulelens.runtime.deadline import optional
from rulelens.runtime.privacy import is_shared
from rulelens.runtime.progress import task

MOST_CONTEXTS = 2
# A context is a pair of words that comes so many times as often as they would meet by chance.
LEAST_LIFT = 4


@dataclass(frozen=True, eq=False)
class Found:
    """The concepts of one layer that passed."""

    survey: Survey
    concepts: Sequence[Legible]

    @property
    def values(self) -> np.ndarray:
        """For each surveyed text."""
        floors = np.array([own.floor for own in self.concepts], np.float32)
        ceilings = np.array([own.ceiling for own in self.concepts], np.float32)
        return self.survey.peaks[:, [own.concept for own in self.concepts]].clip(floors, ceilings)

    def fidelity(self, size: int | None) -> float:
        return estimates.of_concepts(self.values, self.survey.scores.argmax(1), size)

    def space(self) -> TextConcepts:
        survey, words, values = self.survey, self.survey.words, self.values
        directions = survey.dictionary.directions
        floored = (replace(directions[own.concept], floor=own.floor) for own in self.concepts)
        dictionary = replace(survey.dictionary, directions=tuple(floored))
        pairs, counts, wordings = _Pairs(words), words.counts(), []
        for own in self.concepts:
            texts = map(words.text, words.firsts[own.kinds])
            examples = tuple(map(Example, texts, counts[own.kinds].tolist(), own.levels.tolist()))
            winners = survey.winners[survey.peaks[:, own.concept] >= own.ceiling, own.concept]
            winners = winners[np.isin(words.kinds[winners], own.kinds[:PRINTED_PHRASES])]
            wordings.append(
                Wording(f"like {examples[0].text}", examples, pairs.at(winners), own.ceiling)
            )
        keys = map(SurveyedConcepts.key, words.texts)
        known = dict(zip(keys, zip(values, survey.scores, strict=True), strict=True))
        return SurveyedConcepts(dictionary, survey.layer, named(wordings), words.words, known)


def best_layer(
    network: Network, surveys: Sequence[Survey], size: int | None, rng: np.random.Generator
) -> Found:
    """The one whose legible concepts are the most faithful. It has none if no layer has any."""
    plain = [survey for survey in surveys if not carries_the_answer(survey)]
    hopes = [Found(survey, promising(survey)) for survey in plain]
    for hope in sorted(hopes, key=lambda own: -own.fidelity(size)):
        with task("Trying the words"):
            if concepts := _tried_in_time(network, hope, rng):
                return Found(hope.survey, concepts)
    return Found(plain[-1] if plain else surveys[0], [])


def _tried_in_time(network: Network, hope: Found, rng: np.random.Generator) -> list[Legible]:
    """Without time for all the concepts, the few that say most of the answer. None goes untried."""
    with optional():
        return tried(network, hope.survey, hope.concepts, rng)
    order = most_telling(hope.values, hope.survey.scores.argmax(1))
    return tried(network, hope.survey, [hope.concepts[at] for at in order], rng)


def named(wordings: Sequence[Wording]) -> tuple[Wording, ...]:
    """Each with an identifier of its own, as exports need.

    >>> [own.name for own in named([Wording("like isn't", ()), Wording("like isn't", ())])]
    ['like_isn_t', 'like_isn_t_2']
    """
    found: dict[str, Wording] = {}
    for own in wordings:
        name = stem = re.sub(r"\W+", "_", own.name)
        for number in range(2, len(found) + 2):
            name = f"{stem}_{number}" if name in found else name
        found[name] = replace(own, name=name)
    return tuple(found.values())


class _Pairs:
    """Short contexts. Like all that is quoted, enough texts must share them."""

    def __init__(self, words: Segments) -> None:
        self._words, self._counts = words, np.bincount(words.kinds)
        self._joined = np.r_[words.starts[1:] == words.ends[:-1], False]
        self._joined[:-1] &= words.rows[1:] == words.rows[:-1]

    def at(self, winners: np.ndarray) -> tuple[str, ...]:
        """The commonest pairs that some words, each from another text, are in."""
        words, firsts = self._words, np.r_[winners, winners - 1]
        firsts = firsts[self._joined[firsts]]
        pairs = Counter(zip(words.kinds[firsts], words.kinds[firsts + 1], strict=True))
        found = [
            " ".join(words.text(words.firsts[kind]) for kind in pair)
            for pair, count in pairs.most_common()
            if is_shared(count) and count * len(words) >= LEAST_LIFT * self._counts[[*pair]].prod()
        ]
        return tuple(found[:MOST_CONTEXTS])
