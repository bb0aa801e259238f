"""Which words of a text a hidden feature responds to.

A feature that is the maximum of a convolution's channel is recognised by its behaviour: over many
texts it rises and falls with that maximum, whatever activation lies between. Each other feature is
located by blanking words out.
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.models.answers import answers
from rulelens.models.cuts import body_layers
from rulelens.models.feeding import Fed
from rulelens.models.network import Network
from rulelens.rules.feature import Filter

BLANKED_WORDS = 3
# The channels that correlate best with a feature, and are then tested properly.
SHORTLIST = 4
TEXTS_AT_ONCE = 256


@dataclass(frozen=True)
class _Convolution:
    """A layer with one value for each channel and window. Window `j` is `starts[j]:ends[j]`."""

    name: str
    channels_last: bool
    starts: np.ndarray
    ends: np.ndarray
    first: bool
    """Whether it reads the words themselves, and reads them alike at every place."""

    def shaped(self, result: np.ndarray) -> np.ndarray:
        """As (text, channel, window)."""
        return _maps(result, self.channels_last)


@dataclass(frozen=True)
class _Source:
    """The channel that a feature is the maximum of."""

    convolution: _Convolution
    channel: int
    sign: int
    """-1 where a batch norm or the like turns the channel upside down."""
    masking: int
    """Which windows are pooled: all (0), or those on a word by their start, end or middle."""


@dataclass(frozen=True)
class Filters:
    network: Network
    words: Vocabulary
    texts: np.ndarray
    """A few hundred, among which every feature varies."""

    def filter(self, feature: int) -> Filter:
        if source := self._sources.get(feature):
            found = source.convolution
            return Filter(int((found.ends - found.starts).max()), exact=found.first)
        return Filter(BLANKED_WORDS, exact=False)

    def cheap(self, feature: int) -> bool:
        """Whether locating it takes one pass of the network, and not one for each word."""
        return feature in self._sources

    def locate(self, texts: np.ndarray, features: Sequence[int]) -> np.ndarray:
        """For each text and feature, the start and end of the words that it responds to most."""
        spans = np.zeros((len(texts), len(features), 2), np.int32)
        pooled = [at for at, feature in enumerate(features) if self.cheap(feature)]
        others = [at for at, feature in enumerate(features) if not self.cheap(feature)]
        width = min(texts.shape[1], self._width)
        same = self if width == self._short.shape[1] else self._resized(width)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            part = slice(start, start + TEXTS_AT_ONCE)
            if pooled:
                own = [features[at] for at in pooled]
                spans[part, pooled] = self._in_stretches(texts[part], own, width, same)
            if others:
                spans[part, others] = self._blanked(texts[part], [features[at] for at in others])
        return spans

    def _in_stretches(
        self, texts: np.ndarray, features: list[int], width: int, same: "Filters"
    ) -> np.ndarray:
        """Windows are known at one width. A longer text is searched in overlapping stretches."""
        sources = [self._sources[feature] for feature in features]
        if width == texts.shape[1]:
            return same._winners(texts, sources)
        stride = max(width + 1 - max(self.filter(feature).width for feature in features), 1)
        starts, stretches = [], []
        for text in texts:
            used = np.flatnonzero(text != self.words.padding).tolist() or [0]
            last = len(text) - width if self.words.pad_left else max(used[-1] + 1 - width, 0)
            first = min(used[0], last) if self.words.pad_left else 0
            starts.append(np.r_[first:last:stride, last])
            stretches += [text[start : start + width] for start in starts[-1]]
        ends = np.cumsum([len(own) for own in starts])[:-1]
        values = np.split(self.network.forward(np.array(stretches))[0][:, features], ends)
        spans = np.split(same._winners(np.array(stretches), sources), ends)
        return np.array([
            (found + own[:, None, None])[value.argmax(0), np.arange(len(features))]
            for own, value, found in zip(starts, values, spans, strict=True)
        ])  # fmt: skip

    @cached_property
    def _width(self) -> int:
        """The width that short texts are run at."""
        backend = self.network.backend
        return backend.feed.least if isinstance(backend, Fed) else self.texts.shape[1]

    @cached_property
    def _short(self) -> np.ndarray:
        width = self._width
        return self.texts[:, -width:] if self.words.pad_left else self.texts[:, :width]

    def _winners(self, texts: np.ndarray, sources: Sequence[_Source]) -> np.ndarray:
        known = {found.name: found for found in self._convolutions}
        names = sorted({source.convolution.name for source in sources})
        results = dict(zip(names, self.network.results(texts, names), strict=True))
        spans = []
        for source in sources:
            found = known[source.convolution.name]
            values = source.sign * found.shaped(results[found.name])[:, source.channel]
            window = np.where(self._pooled(texts, found, source.masking), values, -np.inf).argmax(1)
            spans.append(np.c_[found.starts[window], found.ends[window]])
        return np.stack(spans, axis=1)

    def _blanked(self, texts: np.ndarray, features: list[int]) -> np.ndarray:
        length = texts.shape[1]
        width = min(BLANKED_WORDS, length)
        offsets = np.arange(length) - np.arange(length - width + 1)[:, None]
        blank = self.words.unknown if self.words.padding is None else self.words.padding
        spans = []
        for text in texts:
            # A model pools at marks such as [CLS], so no text is ever without them.
            masks = (offsets >= 0) & (offsets < width) & ~np.isin(text, self.words.marks)
            starts = np.flatnonzero((masks & (text != blank)).any(1))
            starts = starts if len(starts) else np.zeros(1, int)
            changed = np.where(masks[starts], blank or 0, text)
            values = answers(lambda ids: self.network.forward(ids)[0], changed, text[None])
            found = starts[np.nan_to_num(values[:, features], nan=np.inf).argmin(0)]
            spans.append(np.c_[found, found + width])
        return np.array(spans)

    def _pooled(self, texts: np.ndarray, found: _Convolution, masking: int) -> np.ndarray:
        """Which windows of each text take part in the maximum."""
        used = texts != self.words.padding
        middles = np.arange(len(found.starts)).clip(max=texts.shape[1] - 1)
        edges = found.starts, found.ends - 1, middles
        return used[:, edges[masking - 1]] if masking else np.ones((len(texts), 1), bool)

    def _resized(self, length: int) -> "Filters":
        columns = np.arange(length) % self._short.shape[1]
        return Filters(self.network, self.words, self._short[:, columns])

    @cached_property
    def _convolutions(self) -> list[_Convolution]:
        """Found by changing each word of a text in turn, and seeing which values move."""
        layers = [layer for layer in body_layers(self.network) if layer.role == "convolution"]
        names = [layer.name for layer in layers if sum(size > 1 for size in layer.gives or ()) <= 2]
        common = np.unique(self.texts[self.words.real(self.texts)])
        if not names or len(common) < 2:
            return []
        length, rng = self._short.shape[1], np.random.default_rng(0)
        picks = rng.integers(len(common), size=length)
        base, other = common[picks], common[(picks + 1) % len(common)]
        trials = np.vstack(
            [np.where(np.eye(length, dtype=bool), other, base), base, other, np.roll(base, 1)]
        )
        results = self.network.results(trials.astype(self.texts.dtype), names)
        found = (_measured(name, result) for name, result in zip(names, results, strict=True))
        return [convolution for convolution in found if convolution]

    @cached_property
    def _sources(self) -> dict[int, _Source]:
        if not self._convolutions:
            return {}
        features = self.network.forward(self._short)[0]
        results = self.network.results(self._short, [found.name for found in self._convolutions])
        readings = []
        for masking, sign in ((0, 1), (0, -1), (1, 1), (2, 1), (3, 1)):
            candidates, peaks = [], []
            for found, result in zip(self._convolutions, results, strict=True):
                values = sign * found.shaped(result)
                pooled = self._pooled(self._short, found, masking)[:, None]
                peaks.append(np.where(pooled, values, values.min() - 1).max(2))
                candidates += [_Source(found, at, sign, masking) for at in range(values.shape[1])]
            followed = _followed(features, np.hstack(peaks))
            readings.append({feature: candidates[at] for feature, at in followed.items()})
        # A feature may fit several readings. The one that fits most features is the network's.
        readings.sort(key=len, reverse=True)
        return dict(ChainMap(*readings))


def _maps(result: np.ndarray, channels_last: bool) -> np.ndarray:
    if channels_last:
        return result.reshape(len(result), -1, result.shape[-1]).swapaxes(1, 2)
    return result.reshape(len(result), result.shape[1], -1)


def _measured(name: str, result: np.ndarray) -> _Convolution | None:
    """`result` is for: each word changed, none changed, all changed, and the text shifted."""
    layouts = []
    # The last axis of a Conv2d over whole word vectors has length 1, and is no channel axis.
    for channels_last in (False, True)[: 1 + (result.shape[-1] > 1)]:
        maps = _maps(result, channels_last)
        changes, slack = maps[:-3] - maps[-3], 1e-4 * np.abs(maps).max()
        moved = (np.abs(changes) > slack).any(1)
        if moved.any(0).sum() > 1:
            layouts.append((moved.mean(), channels_last, maps, changes, moved, slack))
    if not layouts:
        return None
    # Along the true axis of windows, each word moves only a few.
    _, channels_last, maps, changes, moved, slack = min(layouts, key=lambda layout: layout[:2])
    starts, ends = moved.argmax(0), len(moved) - moved[::-1].argmax(0)
    adds_up = np.allclose(changes.sum(0), maps[-2] - maps[-3], 0, 10 * slack)
    inner = np.flatnonzero((starts[:-1] > 0) & (ends[1:] < len(moved)))
    shifts = np.allclose(maps[-1][:, inner + 1], maps[-3][:, inner], 0, 10 * slack)
    return _Convolution(name, channels_last, starts, ends, bool(adds_up and shifts))


def _followed(features: np.ndarray, peaks: np.ndarray) -> dict[int, int]:
    """For each feature that never falls where some column of `peaks` rises, that column."""
    centred = peaks - peaks.mean(0)
    fits = (features - features.mean(0)).T @ (centred / np.linalg.norm(centred, axis=0).clip(1e-30))
    found = {}
    for feature in np.flatnonzero(np.ptp(features, axis=0) > 0).tolist():
        values = features[:, feature]
        for column in np.argsort(-fits[feature])[:SHORTLIST].tolist():
            ordered = values[np.argsort(peaks[:, column])]
            if (np.maximum.accumulate(ordered) - ordered).max() <= 1e-3 * np.ptp(values):
                found[feature] = column
                break
    return found


def varied_rows(features: np.ndarray, most: int = 512) -> np.ndarray:
    """The texts that excite each feature most, and some others."""
    tops = np.argsort(-features, axis=0, kind="stable")[: max(1, min(3, most // features.shape[1]))]
    others = np.linspace(0, len(features) - 1, 128).astype(int)
    return np.unique(np.r_[others, tops.ravel()[: 4 * most]])


def synthetic_texts(words: Vocabulary, length: int, count: int = 384) -> np.ndarray:
    """Random words, for when no real texts are at hand. Short ones let each feature vary."""
    rng = np.random.default_rng(0)
    ids = np.arange(len(words.vocabulary))
    texts = rng.choice(ids[words.real(ids)], (count, length))
    if words.padding is not None:
        texts[np.arange(length) > rng.integers(length, size=(count, 1))] = words.padding
    return texts[:, ::-1] if words.pad_left else texts
