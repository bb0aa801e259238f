"""Running the model on all the samples, and holding some back from the search.

Where the samples are too many to hold as floats, a part is kept, and the rest leave their bins.
Gaps and categories have no bins, so a table's rules are made from the kept rows alone.
"""

import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rulelens.data.samples import Samples
from rulelens.extraction.seen import stirred
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import Shard, results, shards_of
from rulelens.features.space import Confirmed
from rulelens.options import Options
from rulelens.rules.scores import Observed
from rulelens.runtime.deadline import optional, step, unavoidable
from rulelens.runtime.workers import Workers
from rulelens.search.bins import Binner, compact_binner
from rulelens.search.problem import Problem
from rulelens.search.streamed import Decoded, Streamed, Stretch, with_rare_rows

HELD_BACK_SHARE = 0.1
# Scores on more samples than this gain no precision that matters, and on fewer have none.
MOST_HELD_BACK, FEWEST_TO_HOLD_BACK = 20_000, 200
# The rules cannot do without a sample that makes up more of the data than this.
COMMON_SHARE = 0.005
# Of the time that is left, the share for trying the features on the model.
CONFIRMING_SHARE = 0.6


@dataclass(frozen=True)
class Split:
    whole: Activations
    """The samples that are held as floats. `rows` are their numbers among all."""
    training: Activations
    unseen: Activations
    """Held back, and without copies: those would make a score look surer than it is."""
    held: np.ndarray
    rows: np.ndarray
    checksums: np.ndarray
    classes: np.ndarray
    """These two are of all the samples, as are `labels`."""
    labels: np.ndarray | None = None
    streamed: Streamed | None = None
    broken_cues: tuple[str, ...] = ()
    """With any, the search gets edited samples, and the real ones only score its rules."""

    @staticmethod
    def of(whole: Activations, held: np.ndarray) -> "Split":
        training = whole.only(np.flatnonzero(~held)) if held.any() else whole
        unseen = whole.only(np.flatnonzero(held & whole.distinct))
        rows = np.arange(len(whole))
        return Split(whole, training, unseen, held, rows, whole.checksums, whole.classes)

    @property
    def binned(self) -> Streamed | None:
        """The streamed samples, if they are searched. Only then do thresholds follow their bins."""
        return None if self.broken_cues else self.streamed

    def labelled(
        self, own: tuple[str, ...], labels: np.ndarray | None, names: tuple[str, ...] | None
    ) -> "Split":
        """With the model's own labels, and the true class and the name of every sample."""
        extractor = replace(self.whole.extractor, own_labels=own)

        def part(activations: Activations, chosen: Any) -> Activations:
            rows = self.rows[chosen]
            truth = None if labels is None else labels[rows]
            called = names and tuple(names[row] for row in rows)
            return replace(activations, extractor=extractor, labels=truth, names=called)

        return replace(
            self,
            whole=part(self.whole, slice(None)),
            training=part(self.training, ~self.held),
            unseen=part(self.unseen, self.held & self.whole.distinct),
            labels=labels,
        )

    def observed(self, tested: Collection[int]) -> tuple[Observed, Observed]:
        """All the searched samples and all the held-back ones, whether held as floats or not."""
        if (streamed := self.binned) is None:
            return self.training.observed, self.unseen.observed

        def part(chosen: np.ndarray) -> Observed:
            rows, width = np.flatnonzero(chosen), self.whole.features.shape[1]
            labels = None if self.labels is None else self.labels[rows]
            if quantities := self.whole.observed.quantities:
                values = np.full(len(chosen), np.nan)
                values[self.rows] = quantities.values
                quantities = replace(quantities, values=values[rows])
            features = Decoded(streamed, rows, width, tested)
            return Observed(features, streamed.classes[rows], labels, quantities)

        return part(streamed.counted), part(~streamed.counted & first_of_their_kind(self.checksums))


def held_back(whole: Activations, options: Options) -> np.ndarray:
    return _drawn(whole.checksums, options, len(whole)) & _holdable(whole.classes)


def may_be_held_back(checksums: np.ndarray, seed: int) -> np.ndarray:
    """No other sample is, however many there are."""
    return _lots(checksums, seed) < HELD_BACK_SHARE


def split_samples(
    extractor: FeatureExtractor, samples: Samples, kept: np.ndarray | None, options: Options,
    workers: Workers,
) -> tuple[Split, Problem]:  # fmt: skip
    """`kept` are the rows to hold as floats, if not all."""
    if kept is None:
        with unavoidable():
            whole = Activations.of(extractor, samples, workers=workers)
        return _posed(Split.of(whole, held_back(whole, options)), options, workers)
    if extractor.modality.has_gaps:
        return _sampled(extractor, samples, kept, options, workers)
    split, problem = _streamed(extractor, samples, kept, options, workers)
    # Only now are the classes known. Features and levels that ignore a rare one would lose it.
    if len(more := with_rare_rows(kept, split.classes)) == len(kept):
        return split, problem
    del split, problem
    return _streamed(extractor, samples, more, options, workers)


def probed(problem: Problem) -> Problem:
    """With the features that the model responds to; or, if time runs out, all that vary."""
    with step("confirming", CONFIRMING_SHARE), optional():
        return replace(problem, allowed=problem.usable)
    return replace(problem, allowed=replace(problem, oracle=None).usable)


def _sampled(
    extractor: FeatureExtractor, samples: Samples, kept: np.ndarray, options: Options,
    workers: Workers,
) -> tuple[Split, Problem]:  # fmt: skip
    """The other samples show only whether a class is missing from those that are kept."""
    count, rest = len(samples), np.setdiff1d(np.arange(len(samples)), kept)
    classes, checksums = np.empty(count, np.intp), np.empty(count, np.uint64)
    with unavoidable():
        part = Activations.of(extractor, samples, True, workers, kept)
        classes[kept], checksums[kept] = part.classes, part.checksums
        job, shards = partial(_answered, extractor), shards_of(samples, rest)
        for rows, *found in results(job, shards, workers, "Streaming the rest", len(rest)):
            classes[rows], checksums[rows] = found
        if len(more := with_rare_rows(kept, classes)) > len(kept):
            del part
            kept, part = more, Activations.of(extractor, samples, True, workers, more)
    split, problem = _posed(Split.of(part, held_back(part, options)), options, workers)
    return replace(split, rows=kept, checksums=checksums, classes=classes), problem


def _answered(extractor: FeatureExtractor, shard: Shard) -> tuple[np.ndarray, ...]:
    _, scores, _, checksums = extractor.compute(shard)
    return shard.rows, scores.argmax(1), checksums


def _streamed(
    extractor: FeatureExtractor, samples: Samples, kept: np.ndarray, options: Options,
    workers: Workers,
) -> tuple[Split, Problem]:  # fmt: skip
    with unavoidable():
        part, count = Activations.of(extractor, samples, True, workers, kept), len(samples)
    split = Split.of(part, _drawn(part.checksums, options, count))
    split, problem = _posed(split, options, workers)
    problem = probed(problem)
    binner = compact_binner(problem.features, problem.usable, problem.classes, workers)
    rest, checksums = np.setdiff1d(np.arange(count), kept), np.empty(count, np.uint64)
    checksums[kept] = part.checksums

    def stretches() -> Iterator[Stretch]:
        yield Stretch.of(kept, part.features, part.classes, binner)
        job, shards = partial(_binned, extractor, binner), shards_of(samples, rest)
        for stretch, own in results(job, shards, workers, "Streaming the rest", len(rest)):
            checksums[stretch.rows] = own
            yield stretch

    with unavoidable():
        streamed = Streamed.of(binner, count, stretches())
    held = _drawn(checksums, options, count) & _holdable(streamed.classes)
    streamed = replace(streamed, counted=~held)
    split = replace(split, rows=kept, checksums=checksums, classes=streamed.classes)
    return replace(split, streamed=streamed), problem


def _binned(
    extractor: FeatureExtractor, binner: Binner, shard: Shard
) -> tuple[Stretch, np.ndarray]:
    features, scores, _, checksums = extractor.compute(shard)
    return Stretch.of(shard.rows, features, scores.argmax(1), binner), checksums


def _posed(split: Split, options: Options, workers: Workers) -> tuple[Split, Problem]:
    real, extractor = split.training, split.training.extractor
    confirmed = Confirmed(real)
    with step("confirming", CONFIRMING_SHARE), optional():
        confirmed = extractor.space.confirmed(real, options.seed, workers)
    training, steps = confirmed.samples, extractor.network.backend.steps
    return replace(split, broken_cues=confirmed.broken_cues), Problem(
        training.features,
        training.classes,
        training.probe(options.seed) if extractor.space.movable else None,
        split.unseen.features,
        own_edges=steps[1] if steps and steps[0] == extractor.wiring.cut else None,
        raw=not extractor.hidden,
        categorical=extractor.space.categorical,
        scores=training.scores,
        allowed=confirmed.allowed,
        sources=confirmed.sources,
        clocks=extractor.space.clocks,
        copier=extractor.modality.copier(training, options.seed, workers),
        unmixed=(real.features, real.classes) if confirmed.broken_cues else None,
    )


def _drawn(checksums: np.ndarray, options: Options, total: int) -> np.ndarray:
    """Which of some samples the lot holds back, when there are `total` in all."""
    drawn = _lots(checksums, options.seed) < min(HELD_BACK_SHARE, MOST_HELD_BACK / total)
    _, kinds, copies = np.unique(checksums, return_inverse=True, return_counts=True)
    rare = copies <= max(1, COMMON_SHARE * len(kinds))
    return drawn & rare[kinds] & (options.method != "dimlp" and rare.sum() >= FEWEST_TO_HOLD_BACK)


def _lots(checksums: np.ndarray, seed: int) -> np.ndarray:
    # A sample's lot follows from its values, so that its copies go with it, and so that tracing
    # holds back the same samples.
    salt = np.uint64(zlib.crc32(str(seed).encode()))
    return stirred(stirred(checksums ^ salt)) / 2**32


def _holdable(classes: np.ndarray) -> np.ndarray:
    """A tiny class needs every sample that it has."""
    return (np.bincount(classes) >= 1 / HELD_BACK_SHARE)[classes]
