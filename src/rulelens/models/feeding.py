"""How rows of token ids go into a model: how far each is padded, and what goes with it.

All of it follows from the ids, so it holds for synthetic and edited texts too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.models.backend import Backend, Layer, Run
from rulelens.models.network import filled


@dataclass(frozen=True)
class TokenTypes:
    usual: int = 0
    special: tuple[tuple[int, int], ...] = ()
    """Tokens with a type of their own, each with that type."""
    separator: int | None = None
    """In a pair of texts, the token after which the second begins."""

    def of(self, ids: np.ndarray) -> np.ndarray:
        types = np.full(ids.shape, self.usual, np.int64)
        ends = ids == self.separator
        types += ends.cumsum(1) > ends
        for token, kind in self.special:
            types[ids == token] = kind
        return types


@dataclass(frozen=True)
class Feed:
    """A text is run at a width that depends on it alone, so the other texts change nothing."""

    padding: int | None
    left: bool
    least: int
    """The width that a short text is padded to, unless there is a `step`."""
    longest: int
    """The most tokens that the model takes."""
    step: int | None = None
    """If set, a text loses its padding, and gets just enough for a multiple of this width."""
    margins: tuple[int, int] = (0, 0)
    """How often the tokenizer puts the padding id before and after a text, as a real token."""
    invented: bool = False
    """Whether the padding id is one that the model does not know. It must not get that."""
    types: TokenTypes | None = None
    positions: bool = False

    def __post_init__(self) -> None:
        if min(self.least, self.longest, self.step or 1) < 1 or min(self.margins) < 0:
            raise ValueError("a text has no room")

    def __call__(self, ids: np.ndarray) -> dict[str, np.ndarray]:
        """The side inputs."""
        mask = self._mask(ids).astype(np.int64)
        sides = {"attention_mask": mask, "lengths": mask.sum(1)}
        if self.types:
            sides["token_type_ids"] = self.types.of(ids) * mask
        if self.positions:
            sides["position_ids"] = (mask.cumsum(1) - 1).clip(0)
        return sides

    def groups(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows that share a width, with their ids at that width."""
        if self.step is None and ids.shape[1] <= self.least:
            yield np.arange(len(ids)), ids
            return
        mask = self._mask(ids)
        if self.step is None:
            sizes = ids.shape[1] - (mask if self.left else mask[:, ::-1]).argmax(1)
            widths = np.maximum(sizes * mask.any(1), self.least)
        else:
            ids, sizes = self.closed_up(ids), mask.sum(1)
            widths = np.maximum(np.minimum(-(-sizes // self.step) * self.step, self.longest), sizes)
        for width in np.unique(widths).tolist():
            rows = np.flatnonzero(widths == width)
            yield rows, self.known(self._resized(ids[rows], width))

    def closed_up(self, ids: np.ndarray) -> np.ndarray:
        """With all the padding on one side, unless the model is to get it where it is."""
        if self.step is None:
            return ids
        mask = self._mask(ids)
        order = np.argsort(mask if self.left else ~mask, axis=1, kind="stable")
        return np.take_along_axis(ids, order, 1)

    def known(self, ids: np.ndarray) -> np.ndarray:
        return np.where(ids == self.padding, 0, ids) if self.invented else ids

    def _resized(self, ids: np.ndarray, width: int) -> np.ndarray:
        if (gap := width - ids.shape[1]) <= 0:
            return ids[:, -width:] if self.left else ids[:, :width]
        sides = (gap, 0) if self.left else (0, gap)
        return np.pad(ids, ((0, 0), sides), constant_values=self.padding or 0)

    def _mask(self, ids: np.ndarray) -> np.ndarray:
        mask, places = ids != self.padding, np.arange(ids.shape[1])
        first = mask.argmax(1)[:, None]
        last = ids.shape[1] - 1 - mask[:, ::-1].argmax(1)[:, None]
        before, after = self.margins
        mask |= (first - before <= places) & (places < first)
        mask |= (last < places) & (places <= last + after)
        # Attention over nothing at all is NaN.
        mask[~mask.any(1), -1 if self.left else 0] = True
        return mask


class Fed(Backend):
    """A model of texts, run as a `Feed` says."""

    def __init__(self, inner: Backend, feed: Feed) -> None:
        inner.side_inputs = feed
        vars(self).update({name: getattr(inner, name) for name in Backend.__annotations__})
        self.inner, self.feed = inner, feed
        self._by_token: dict[str, bool] = {}

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        return self.inner.layers(self.feed.known(inputs))

    def results(self, inputs: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self.inner.results(self.feed.known(inputs), names)

    def traced(self, inputs: np.ndarray, names: Sequence[str]) -> tuple[Run, dict[str, np.ndarray]]:
        """The texts must be one of the feed's `groups`."""
        return self.inner.traced(self.feed.known(inputs), names)

    def weights(self) -> Iterator[np.ndarray]:
        return self.inner.weights()

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        if inputs.ndim != 2 or (cut is not None and self.by_token(cut, inputs)):
            return self.inner.run(self.feed.known(inputs), cut, features)
        groups = list(self.feed.groups(inputs))
        if len(groups) == 1:
            return self.inner.run(groups[0][1], cut, features)
        if features is not None and len(features) != len(inputs):
            return self.inner.run(filled(groups[0][1], len(inputs)), cut, features)
        runs, places, done = [], np.empty(len(inputs), np.intp), 0
        for rows, ids in groups:
            count = self.batch_size or max(len(rows), 2)
            own = None if features is None else filled(features[rows], count)
            runs.append(self.inner.run(filled(ids, count), cut, own))
            places[rows] = done + np.arange(len(rows))
            done += count
        return _joined(runs, places, done)

    def by_token(self, cut: str, inputs: np.ndarray) -> bool:
        """Whether the cut has features for each token, so that all texts need one width."""
        if cut not in self._by_token:
            trial = filled(self.feed.known(inputs), self.batch_size or 2)
            shape = np.shape(self.inner.run(trial, cut).features)  # type: ignore[arg-type]
            self._by_token[cut] = sum(size > 1 for size in shape[1:]) > 1
        return self._by_token[cut]


def _joined(runs: list[Run], places: np.ndarray, count: int) -> Run:
    def join(parts: list[Any]) -> Any:
        shapes = {np.shape(part)[1:] for part in parts if np.ndim(part)}
        fits = len(shapes) == 1 and sum(map(len, parts)) == count
        return np.concatenate(parts)[places] if fits else None

    outputs = {
        name: replace(output, values=values)
        for name, output in runs[0].outputs.items()
        if (values := join([run.outputs[name].values for run in runs])) is not None
    }
    return replace(runs[0], outputs=outputs, features=join([run.features for run in runs]))
