"""Concepts for a text network, and whether they are worth more than plain words."""

from dataclasses import replace

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.errors import DataError, ModelError, OptionError
from rulelens.features.concepts.texts import estimates
from rulelens.features.concepts.texts.finding import Found, best_layer
from rulelens.features.concepts.texts.layers import (
    WordLayer,
    as_word_layer,
    candidates,
    token_layers,
)
from rulelens.features.concepts.texts.own import require_usable, with_own
from rulelens.features.concepts.texts.survey import surveys
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.phrases.segments import Segments
from rulelens.modalities.asking import FeatureRequest
from rulelens.models.network import TAPPED, Network
from rulelens.runtime import deadline
from rulelens.runtime.deadline import unavoidable
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared

# The survey takes the texts that have so many tokens, but no fewer than this many texts.
MOST_TOKENS, MOST_TEXTS, FEWEST_TEXTS = 300_000, 10_000, 500
MOST_NAMED = 8
# Words need no model to run, and gain about this much more once they are tried on it.
CLEAR_LEAD = 0.05


def on_concepts(
    request: FeatureRequest, extractor: FeatureExtractor, samples: Samples, words: Vocabulary
) -> FeatureExtractor | None:
    """None if the user has left the choice open, and words would do about as well."""
    network, rng = extractor.network, np.random.default_rng([request.seed, 17])
    require_usable(request.concepts, extractor)
    layers, texts = _layers(network, request.cut), _surveyed(extractor, samples, words, rng)
    if not request.chosen and (request.max_calls or not layers):
        return None
    if not layers:
        raise ModelError(
            "Concepts need a layer that gives a vector for each token, with the texts on its first "
            "axis, and this model shows none. Use features='words'."
        )
    if not is_shared(texts.counts()).any():
        raise DataError(
            f"No word occurs in {FEWEST_SHARING} different texts, and rarer ones are never "
            "printed. Give more texts."
        )
    with unavoidable():  # The pass over the samples does not run these texts again.
        surveyed = surveys(network, texts, layers, rng, request.workers)
        hurried = not deadline.current().left
    found = best_layer(network, surveyed, request.size, rng)
    if hurried and found.concepts and not request.chosen:
        deadline.current().miss()  # Words might be as good, but would take another such pass.
    elif not request.chosen and not _leads(found, request.size):
        return None
    if not (found.concepts or request.concepts):
        more = "Raise max_seconds" if deadline.current().cut_short else "Give more texts"
        raise DataError(
            f"No concept of {'that layer' if request.cut else 'this network'} is legible: none has "
            f"words that fire it in other texts too. {more}, or use features='words'."
        )
    network = network.cut_at(found.survey.layer.names[0], TAPPED)
    space = found.space()
    extractor = replace(extractor, wiring=network.wiring, space=space, model=network)
    if request.concepts:
        space = with_own(request.concepts, space, extractor, samples, texts, rng, request.workers)
    return replace(extractor, space=space)


def _layers(network: Network, cut: str | None) -> list[WordLayer]:
    layers = token_layers(network)
    if cut is None or not layers:
        return candidates(layers)
    if own := [layer for layer in layers if layer.name == cut]:
        return [as_word_layer(own)]
    names = [name for layer in candidates(layers) for name in layer.names][:MOST_NAMED]
    raise OptionError(
        f"For concepts, cut names a layer that gives a vector for each token, and {cut!r} is none. "
        f"These do: {', '.join(map(repr, names))}."
    )


def _surveyed(
    extractor: FeatureExtractor, samples: Samples, words: Vocabulary, rng: np.random.Generator
) -> Segments:
    """The words of some distinct texts, which are in a random order."""
    texts = extractor.conform(np.asarray(samples[spread(len(samples), MOST_TEXTS)]))
    texts = rng.permutation(np.unique(texts, axis=0))
    fitting = np.cumsum((texts != words.padding).sum(1)).searchsorted(MOST_TOKENS)
    return Segments.of(words, texts[: max(fitting, FEWEST_TEXTS)])


def _leads(found: Found, size: int | None) -> bool:
    plain = estimates.of_words(found.survey.words, found.survey.scores.argmax(1), size)
    return bool(found.concepts) and found.fidelity(size) >= plain + CLEAR_LEAD
