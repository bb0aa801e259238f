"""Running the network on all the samples, and posing the search its problem.

Where the samples are too many to hold as floats, a part is kept, and the rest leave their codes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.data.samples import Chosen, Samples
from rulelens.extraction.scoring import Census, Split, drawn_to_hold, holdable
from rulelens.extraction.seen import Marks
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import Shard, results, shards_of
from rulelens.modalities.image.copies import ImageCopier
from rulelens.options import Options
from rulelens.rules.scores import Observed
from rulelens.runtime.workers import Workers
from rulelens.search.bins import Binner
from rulelens.search.levels import compact_binner
from rulelens.search.problem import Problem
from rulelens.search.streamed import Decoded, Streamed, Stretch, with_rare_rows


@dataclass(frozen=True)
class Intake:
    split: Split
    """The samples that are held as floats, whose numbers are `rows`."""
    rows: np.ndarray
    problem: Problem
    marks: Marks
    streamed: Streamed | None = None

    @property
    def classes(self) -> np.ndarray:
        return self.streamed.classes if self.streamed else self.split.whole.observed.classes

    def census(self, labels: np.ndarray | None) -> Census | None:
        """All the samples, if the split holds only some."""
        if (streamed := self.streamed) is None:
            return None

        def observed(rows: np.ndarray) -> Observed:
            values = Decoded(streamed, rows, self.problem.features.shape[1])
            return Observed(
                values, streamed.classes[rows], None if labels is None else labels[rows]
            )

        # The marks of the held rows come first. Copies of a held-back sample are scored once.
        marked = np.r_[self.rows, np.setdiff1d(np.arange(len(streamed.classes)), self.rows)]
        firsts = np.sort(marked[self.marks.firsts])
        seen, unseen = np.flatnonzero(streamed.counted), firsts[~streamed.counted[firsts]]
        return Census(observed(seen), observed(unseen), self.marks)


def take_in(
    extractor: FeatureExtractor, samples: Samples, kept: np.ndarray | None, options: Options, workers: Workers
) -> Intake:
    """`kept` are the rows to hold as floats, if not all."""
    if kept is None:
        split = Split.of(Activations(extractor, samples, extractor.look(samples, workers=workers)), options)
        problem = _problem(split, options, workers)
        return Intake(split, np.arange(len(samples)), problem, split.whole.marks)
    intake = _streamed(extractor, samples, kept, options, workers)
    # Only now are the classes known. Features and levels that ignore a rare one would lose it.
    if len(more := with_rare_rows(kept, intake.classes)) == len(kept):
        return intake
    del intake
    return _streamed(extractor, samples, more, options, workers)


def _streamed(
    extractor: FeatureExtractor, samples: Samples, kept: np.ndarray, options: Options, workers: Workers
) -> Intake:
    sight = extractor.look(samples, workers=workers, rows=kept)
    held = drawn_to_hold(sight.marks, options, len(samples))
    split = Split.by(Activations(extractor, Chosen(samples, kept), sight), held)
    problem = _problem(split, options, workers)
    binner = compact_binner(problem.features, problem.usable, problem.classes, workers)
    rest, marks = np.setdiff1d(np.arange(len(samples)), kept, assume_unique=True), [sight.marks]

    def stretches() -> Iterator[Stretch]:
        yield Stretch.of(kept, sight.features, sight.classes, binner)
        job, shards = partial(_coded, extractor, binner), shards_of(samples, rest)
        for stretch, own in results(job, shards, workers, "Streaming the rest", len(rest)):
            marks.append(own)
            yield stretch

    streamed = Streamed.of(binner, len(samples), stretches())
    all_marks, held = Marks.joined(marks), np.empty(len(samples), bool)
    held[np.r_[kept, rest]] = drawn_to_hold(all_marks, options, len(samples))
    streamed = replace(streamed, counted=~(held & holdable(streamed.classes)))
    return Intake(split, kept, problem, all_marks, streamed)


def _coded(extractor: FeatureExtractor, binner: Binner, shard: Shard) -> tuple[Stretch, Marks]:
    sight = extractor.see(shard)
    return Stretch.of(shard.rows, sight.features, sight.classes, binner), sight.marks


def _problem(split: Split, options: Options, workers: Workers) -> Problem:
    training = split.training
    route, steps = training.extractor, training.extractor.network.backend.steps
    return Problem(
        training.features,
        training.observed.classes,
        training.probe(options.seed),
        split.unseen.features,
        own_edges=steps[1] if steps and steps[0] == route.wiring.cut else None,
        raw=not route.hidden,
        categorical=route.columns.categorical if route.columns and route.view else {},
        clocks=route.columns.clocks if route.columns and route.view else {},
        copier=ImageCopier(training, options.seed, workers) if route.geometry else None,
    )
