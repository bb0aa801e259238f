"""The user's own concepts in texts. Lists of phrases are learned from other texts that get them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.data.samples import Samples
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import OptionError
from rulelens.features.concepts.dictionary import Direction, Positions
from rulelens.features.concepts.own import FOLDS, MOST_CONCEPTS, MOST_ON_A_SIDE, learn, own_concepts
from rulelens.features.concepts.texts.finding import named
from rulelens.features.concepts.texts.legibility import SURE
from rulelens.features.concepts.texts.space import Example, TextConcepts, Wording
from rulelens.features.concepts.texts.trials import inserted
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.phrases.segments import Ids, Segments
from rulelens.rules.wording import PRINTED_PHRASES
from rulelens.runtime.privacy import is_shared
from rulelens.runtime.workers import Workers

# A list with a longer string than this is one of example texts.
LONGEST_PHRASE = 5
MOST_PHRASES = MOST_ON_A_SIDE
USUAL_TEXTS, USUAL_WORDS = 200, 1000
# A concept that was found gives way to one of the user's whose values correlate so well with its.
SAME = 0.7


def with_own(
    concepts: Mapping[str, Any], space: TextConcepts, extractor: FeatureExtractor,
    samples: Samples, words: Segments, rng: np.random.Generator, workers: Workers,
) -> TextConcepts:  # fmt: skip
    """The user's concepts first, and then those of the space that say something else."""
    network, texts = extractor.network, words.texts[:USUAL_TEXTS]
    usual = space.read(network, texts)[0]
    directions, wordings = [], []
    for name, given in concepts.items():
        if phrases := phrases_in(name, given, extractor):
            direction, wording = _from_phrases(name, phrases, space, extractor, words, usual, rng)
        else:
            (direction,) = own_concepts(
                {name: given}, space, extractor, samples, usual, rng, workers
            )
            wording = _shown_by_data(name, direction, space, Segments.of(space.words, texts), usual)
        directions.append(direction)
        wordings.append(wording)
    both = TextConcepts(
        replace(space.dictionary, directions=(*directions, *space.dictionary.directions)),
        space.layer,
        named([*wordings, *space.wordings]),
        space.words,
    )
    values = both.capped(both.dictionary.values(usual))
    values = (values - values.mean(0)) / (values.std(0) + 1e-9)
    alike = (values[:, : len(concepts)].T @ values).max(0) / len(values) > SAME
    return both.only([at for at, same in enumerate(alike) if at < len(concepts) or not same])


def require_usable(concepts: Mapping[str, Any], extractor: FeatureExtractor) -> None:
    """Before the model is run on all the texts."""
    if len(concepts) > MOST_CONCEPTS:
        raise OptionError(f"concepts lists {len(concepts):,}, and the limit is {MOST_CONCEPTS}.")
    for name, given in concepts.items():
        phrases_in(name, given, extractor)


def phrases_in(name: str, given: Any, extractor: FeatureExtractor) -> dict[str, Ids]:
    """Each phrase with its tokens. There are none unless the concept is a list of phrases."""
    listed = as_texts(sorted(given, key=str) if isinstance(given, set | frozenset) else given)
    if isinstance(given, list | tuple | set) and not given:
        raise OptionError(f"Concept {name!r} is an empty list. Give it some phrases.")
    if not listed or any(len(text.split()) > LONGEST_PHRASE for text in listed):
        return {}
    if len(listed := list(dict.fromkeys(listed))) > MOST_PHRASES:
        raise OptionError(
            f"Concept {name!r} lists {len(listed):,} phrases, and the limit is {MOST_PHRASES}."
        )
    text: Any = extractor.modality
    found = {phrase: text.words.phrase_ids(phrase, text.tokenizer) for phrase in listed}
    for phrase, ids in found.items():
        if not ids or not len(Segments.of(text.words, np.array([ids]))):
            raise OptionError(
                f"The phrase {phrase!r} of concept {name!r} has no word that the model knows."
            )
    return found


def _from_phrases(
    name: str, phrases: Mapping[str, Ids], space: TextConcepts, extractor: FeatureExtractor,
    words: Segments, usual: Positions, rng: np.random.Generator,
) -> tuple[Direction, Wording]:  # fmt: skip
    """Their words are told from ordinary ones. Given enough phrases, a fold has its own."""
    texts, folds = list(phrases), min(len(phrases), FOLDS)
    groups = [range(fold, len(texts), folds) for fold in range(folds)]
    turns = [(groups[at % folds], at // folds) for at in range(MOST_ON_A_SIDE)]
    which = np.array([group[turn % len(group)] for group, turn in turns])
    put = [phrases[texts[at]] for at in which]
    having = inserted(extractor.network, words, space.layer, put, rng, together=1)
    others = usual.drawn(USUAL_WORDS, rng)[:, None]
    both = Positions.joined([having, Positions(others, np.ones((len(others), 1), bool))])
    has = np.arange(len(both)) < len(having)
    direction = replace(learn(name, both, has, space.dictionary, copies=True), pooling="peak")
    matches = replace(space.dictionary, directions=(direction,)).values(having)[:, 0]
    levels = [float(np.quantile(matches[which == at], 1 - SURE)) for at in range(len(texts))]
    counts = [_texts_with(ids, words) for ids in phrases.values()]
    examples = tuple(map(Example, texts, counts, levels))
    ceiling = min(levels[:PRINTED_PHRASES])
    return replace(direction, floor=min(ceiling / 2, ceiling - 0.01)), Wording(
        name, examples, (), ceiling
    )


def _texts_with(ids: Ids, words: Segments) -> int:
    """How many of the texts have the tokens; or 0, if too few do for that to be told."""
    places = max(words.texts.shape[1] - len(ids) + 1, 0)
    found = np.all([words.texts[:, at : at + places] == own for at, own in enumerate(ids)], axis=0)
    return count if is_shared(count := int(found.any(1).sum())) else 0


def _shown_by_data(
    name: str, direction: Direction, space: TextConcepts, words: Segments, usual: Positions
) -> Wording:
    """With the shared words that match it best. They were not tried, and set no ceiling."""
    matches = replace(space.dictionary, directions=(direction,)).matches(usual.vectors[usual.mask])
    means, counts = (
        np.bincount(words.kinds, matches[:, 0]) / np.bincount(words.kinds),
        words.counts(),
    )
    best = [
        at for at in np.argsort(-means, kind="stable") if is_shared(counts[at]) and means[at] > 0
    ]
    best = [at for at in best[:PRINTED_PHRASES] if means[at] >= means[best[0]] / 2]
    return Wording(
        name, tuple(Example(words.text(words.firsts[at]), int(counts[at]), 1) for at in best)
    )
