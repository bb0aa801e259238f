"""The layers of a text network that have a vector for each token, read as one for each word."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.data.texts.encodings import MASK
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.features.concepts.dictionary import Positions
from rulelens.features.phrases.segments import Segments
from rulelens.models.backend import Layer
from rulelens.models.feeding import Fed
from rulelens.models.network import Network

# The blocks that are tried, as shares of the depth. The last ones merely carry the answer.
DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6)
# A convolution has a window for each token, but for so many at the ends of a text.
MOST_LOST = 8
# More tokens at once are no quicker, and each holds a vector of every layer that is read.
TOKENS_AT_ONCE = 4096
NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class WordLayer:
    """One layer, or convolutions whose channels are read side by side."""

    names: tuple[str, ...]
    channels_first: bool = False

    def __post_init__(self) -> None:
        if not self.names:
            raise ValueError("concepts need a layer")

    def by_token(self, results: dict[str, np.ndarray], width: int) -> np.ndarray:
        """As (text, token, channel). A convolution's window goes with the token at its middle."""
        parts = []
        for own in map(results.__getitem__, self.names):
            if self.channels_first:
                maps = own.reshape(*own.shape[:2], -1).swapaxes(1, 2)
            else:
                maps = own.reshape(len(own), -1, own.shape[-1])
            windows = np.arange(width) - (width - maps.shape[1]) // 2
            parts.append(maps[:, windows.clip(0, maps.shape[1] - 1)])
        return np.concatenate(parts, axis=2, dtype=np.float32)


def token_layers(network: Network) -> list[Layer]:
    """Those that run once, and give a vector for each token."""
    width = network.example.shape[1]

    def suits(layer: Layer) -> bool:
        sizes = [size for size in layer.gives or () if size > 1]
        if layer.calls != 1 or len(sizes) != 2:
            return False
        lost = abs(sizes[_channels_first(layer)] - width)
        return lost <= MOST_LOST * (layer.role == "convolution")

    return list(filter(suits, network.layers()))


def as_word_layer(layers: Sequence[Layer]) -> WordLayer:
    return WordLayer(tuple(layer.name for layer in layers), _channels_first(layers[0]))


def candidates(layers: Sequence[Layer]) -> list[WordLayer]:
    """Some blocks of a transformer; or else the word vectors, and the convolutions together."""
    convolutions = [layer for layer in layers if layer.role == "convolution"]
    if blocks := _blocks([layer for layer in layers if layer.role == "other"]):
        places = sorted({max(round(share * len(blocks)), 1) - 1 for share in DEPTHS})
        chosen = [[blocks[at]] for at in places if at < len(blocks) - 1]
    else:
        chosen = []
    if len(chosen) < len(DEPTHS):
        first = [layer for layer in layers if layer.role == "embedding"][:1] or layers[:1]
        chosen = [list(first), convolutions, *chosen]
    return [as_word_layer(own) for own in chosen if own]


def word_vectors(
    network: Network, words: Vocabulary, layers: Sequence[WordLayer], texts: np.ndarray
) -> Iterator[tuple[np.ndarray, list[Positions], np.ndarray]]:
    """For some rows at a time: their numbers, their words in each layer, and their scores.

    A word's vector is the mean of its tokens'. Punctuation and marks such as [CLS] have none, since
    a network gathers its answer there.
    """
    names = list(dict.fromkeys(name for layer in layers for name in layer.names))
    found = Segments.of(words, texts)
    for rows, ids, columns in _as_run(network, texts):
        *results, scores = network.traced(ids, names)
        given = dict(zip(names, results, strict=True))
        own = found.only(np.isin(found.rows, rows))
        local, sizes = rows.searchsorted(own.rows), own.ends - own.starts
        vectors = []
        for layer in layers:
            tokens = layer.by_token(given, ids.shape[1])
            sums = tokens[local, columns[local, own.starts]]
            for offset in range(1, sizes.max(initial=0)):
                at = np.flatnonzero(sizes > offset)
                sums[at] += tokens[local[at], columns[local[at], own.starts[at] + offset]]
            vectors.append(by_text(sums / sizes[:, None].astype(np.float32), local, len(rows)))
        yield rows, vectors, scores


def by_text(vectors: np.ndarray, rows: np.ndarray, count: int) -> Positions:
    """From one vector for each word of so many texts, and the row of each."""
    sizes = np.bincount(rows, minlength=count)
    mask = np.arange(max(sizes.max(), 1)) < sizes[:, None]
    padded = np.zeros((*mask.shape, vectors.shape[1]), np.float32)
    padded[mask] = vectors
    return Positions(padded, mask)


def _as_run(network: Network, texts: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Rows of one width, their ids as the model gets them, and the column that each id went to."""
    feed = network.backend.feed if isinstance(network.backend, Fed) else None
    for group, ids in feed.groups(texts) if feed else [(np.arange(len(texts)), texts)]:
        kept = np.ones((len(group), texts.shape[1]), int)
        if feed and feed.step:
            kept = feed(texts[group])[MASK]
        columns = kept.cumsum(1) - 1
        if feed and feed.left:
            columns += ids.shape[1] - kept.sum(1, keepdims=True)
        size = max(TOKENS_AT_ONCE // ids.shape[1], 2)
        for start in range(0, len(group), size):
            yield tuple(own[start : start + size] for own in (group, ids, columns))


def _blocks(layers: Sequence[Layer]) -> list[Layer]:
    """The outermost layers whose names differ in a number alone, and that keep their shape."""
    series = defaultdict[tuple[str, str], list[Layer]](list)
    usual = Counter(layer.gives for layer in layers).most_common(1)
    for layer in layers:
        if layer.takes == layer.gives == usual[0][0]:
            for number in NUMBER.finditer(layer.name):
                series[layer.name[: number.start()], layer.name[number.end() :]].append(layer)
    # A graph has no blocks, but only their steps. The last of those gives what the block would.
    ranks = {
        key: (len(own), -len(re.findall("[./]", key[1])), at)
        for at, (key, own) in enumerate(series.items())
        if len(own) > 1
    }
    return series[max(ranks, key=ranks.__getitem__)] if ranks else []


def _channels_first(layer: Layer) -> bool:
    return layer.role == "convolution" and not layer.channels_last
