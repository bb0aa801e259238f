"""Samples, with their features and what the model makes of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from rulelens.data.samples import Chosen, Samples, spread
from rulelens.data.tables.columns import sample_numbers
from rulelens.features.extractor import FeatureExtractor, Remembering
from rulelens.features.shards import Shard, results, shards_of
from rulelens.features.space import FeatureSpace
from rulelens.models.answers import erratic, rejected
from rulelens.models.network import same_scores
from rulelens.rules.scores import Observed
from rulelens.runtime.limits import require_memory
from rulelens.runtime.privacy import are_shared
from rulelens.runtime.viewable import Viewable
from rulelens.runtime.workers import ALONE, Workers
from rulelens.search.sparse.rows import SparseRows

MOST_SAMPLES, MOST_BYTES = 10_000, 2**26
# Half precision rounds differently with the batch size, by a few percent of a small score.
RECHECKED, RECHECK_TOLERANCE = 8, 0.1

Condense = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the features and the scores of some samples to a short row for each."""


@dataclass(frozen=True, eq=False)
class Activations(Remembering, Viewable):
    """Samples that have been through the model, so that it need not run on them again."""

    extractor: FeatureExtractor
    samples: Samples
    features: np.ndarray
    """The matrix whose columns the conditions test."""
    scores: np.ndarray
    """Without columns, unless the model was asked."""
    hidden: np.ndarray
    """The values at a hidden cut. The features of traced rules are others."""
    checksums: np.ndarray
    """Equal samples have equal ones."""
    labels: np.ndarray | None = None
    names: tuple[str, ...] | None = None
    shuffled: bool = False
    """Whether its user may know the samples in another order, as from a shuffling loader."""
    exemplars: "Activations | None" = None
    """Beside a fair choice of the samples, those of all that show the features best."""
    drawn_from: int = 0
    """If only some of the samples were run, how many there are in all."""

    @staticmethod
    def of(
        extractor: FeatureExtractor, samples: Samples, ask_model: bool = True,
        workers: Workers = ALONE, rows: np.ndarray | None = None,
        condense: Condense | None = None,
    ) -> "Activations":  # fmt: skip
        """One pass over all the samples, or over some rows.

        What `condense` makes of each shard is kept in the place of its features and hidden values.
        """
        on_input, count = extractor.space.on_input, len(samples if rows is None else rows)
        ask_model = ask_model or not on_input
        width = extractor.n_features + extractor.wiring.n_features * (extractor.hidden and on_input)
        width = 1 if extractor.space.sparse or condense else width
        require_memory(4 * count * width, f"{count:,} samples of {width:,} features")
        job = partial(extractor.compute, ask_model=ask_model)
        job = partial(_condensed, job, condense) if condense else job
        title = "Running the model" if ask_model else None
        parts = results(job, shards_of(samples, rows), workers, title, count)
        # A hidden layer's values are the features too, and are held once.
        join = _stacked if extractor.space.sparse else _joined
        arrays = join((part[not on_input :] for part in parts), count)
        features, (scores, hidden, checksums) = arrays[0 if on_input else 1], arrays[-3:]
        samples, total = (samples, 0) if rows is None else (Chosen(samples, rows), len(samples))
        return Activations(
            extractor, samples, features, scores, hidden, checksums, drawn_from=total
        )

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def classes(self) -> np.ndarray:
        return self.scores.argmax(1)

    @property
    def observed(self) -> Observed:
        target = self.extractor.wiring.target
        quantities = target.quantities(self.scores) if target else None
        return Observed(self.features, self.classes, self.labels, quantities)

    @cached_property
    def distinct(self) -> np.ndarray:
        return first_of_their_kind(self.checksums)

    @cached_property
    def identities(self) -> np.ndarray:
        """A number for each sample, which its copies share. Equal coarse rows are no copies."""
        if self.features.shape != self.samples.shape or 2 * self.distinct.sum() > len(self):
            return self.checksums
        import pandas as pd

        return sample_numbers(pd.DataFrame(self.features))

    @cached_property
    def usable(self) -> np.ndarray:
        """The features that the model responds to."""
        return self.extractor.space.usable(self)

    def probe(self, seed: int = 0) -> Any:
        return self.extractor.space.probe(self, seed)

    def inputs(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.extractor.conform(self.samples[rows])

    def shared(self, rows: np.ndarray) -> bool:
        """Whether what these samples have in common may be named. Copies of one count once."""
        return are_shared(self.identities[rows])

    def only(self, rows: np.ndarray, copy: bool = False) -> "Activations":
        """Some of the samples. Unless they are copied, they are read only when needed."""
        features = self.features[rows]
        return Activations(
            self.extractor,
            np.asarray(self.samples[rows]) if copy else Chosen(self.samples, rows),
            features,
            self.scores[rows],
            features if self.hidden is self.features else self.hidden[rows],
            self.checksums[rows],
            None if self.labels is None else self.labels[rows],
            self.names and tuple(self.names[row] for row in rows),
        )

    def bounded(self) -> "Activations":
        """A fair choice that is small enough to keep, and safe from changes to the user's array."""
        source = self.samples.source if isinstance(self.samples, Chosen) else self.samples
        in_memory = isinstance(source, np.ndarray)
        size = max(self.features[0].nbytes, self.samples[:1].nbytes if in_memory else 0)
        most = min(MOST_SAMPLES, max(64, MOST_BYTES // size))
        kept = self.only(_fair_choice(self.classes, most), copy=in_memory)
        if len(kept) < len(self) and len(rows := self.extractor.space.exemplars(self, 2 * most)):
            return replace(kept, exemplars=self.only(rows, copy=in_memory))
        return kept

    def through(self, space: FeatureSpace) -> "Activations":
        """The same samples with another kind of feature."""
        if space is self.extractor.space:
            return self
        extractor, features = replace(self.extractor, space=space), self.hidden
        if space.on_input:
            batches = map(extractor.batch, shards_of(self.samples))
            features = np.concatenate([space.of(batch) for batch in batches])
        return replace(self, extractor=extractor, features=features)

    def require_same_answers(self) -> None:
        """A model that broke down while it was being asked must not leave rules behind."""
        rows = spread(len(self), RECHECKED)
        scores = self.extractor.network.forward(self.inputs(rows))[1]
        if not same_scores(scores, self.scores[rows], RECHECK_TOLERANCE):
            fault = "NaN or infinity" if rejected(scores).any() else "other scores"
            raise erratic(f"now gives {fault} for samples that it answered before")


def first_of_their_kind(checksums: np.ndarray) -> np.ndarray:
    """Which samples are no copy of an earlier one."""
    firsts = np.zeros(len(checksums), bool)
    firsts[np.unique(checksums, return_index=True)[1]] = True
    return firsts


def _condensed(
    compute: Callable[[Shard], tuple[np.ndarray, ...]], condense: Condense, shard: Shard
) -> tuple[np.ndarray, ...]:
    features, scores, _, checksums = compute(shard)
    short = condense(features, scores)
    return short, scores, short, checksums


def _joined(parts: Iterable[tuple[np.ndarray, ...]], count: int) -> list[np.ndarray]:
    """Filled a batch at a time, so that nothing is held twice."""
    arrays: list[np.ndarray] = []
    start = 0
    for part in parts:
        arrays = arrays or [np.empty((count, *rows.shape[1:]), rows.dtype) for rows in part]
        for array, rows in zip(arrays, part, strict=True):
            array[start : start + len(rows)] = rows
        start += len(part[0])
    return arrays


def _stacked(parts: Iterable[tuple[Any, ...]], count: int) -> list[Any]:
    features, *others = zip(*parts, strict=True)
    return [SparseRows.stacked(features), *map(np.concatenate, others)]


def _fair_choice(classes: np.ndarray, most: int) -> np.ndarray:
    """Random rows, with each class in its share but never left out."""
    rng = np.random.default_rng(0)
    turns = np.empty(len(classes))
    for rows in np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))):
        turns[rows] = rng.permutation(len(rows)) / len(rows)
    return np.sort(np.argsort(turns, kind="stable")[:most])
