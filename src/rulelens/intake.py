"""Running the network on all the samples, and posing the search its problem.

Where the samples are too many to hold as floats, a part is kept, and the rest leave their codes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.data.samples import Chosen, Samples
from rulelens.fitting import Census, Split, drawn_to_hold, holdable
from rulelens.options import Options
from rulelens.rules.scores import Observed
from rulelens.search.grid import Coder
from rulelens.search.levels import compact_coder
from rulelens.search.problem import Problem
from rulelens.search.streamed import Decoded, Streamed, Stretch, with_rare_rows
from rulelens.viewing.copies import ImageCopier
from rulelens.viewing.lens import Lens
from rulelens.viewing.pool import Pool
from rulelens.viewing.seen import Marks
from rulelens.viewing.shards import Shard, results, shards_of
from rulelens.workers import Workers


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
    lens: Lens, samples: Samples, kept: np.ndarray | None, options: Options, workers: Workers
) -> Intake:
    """`kept` are the rows to hold as floats, if not all."""
    if kept is None:
        split = Split.of(Pool(lens, samples, lens.look(samples, workers=workers)), options)
        problem = _problem(split, options, workers)
        return Intake(split, np.arange(len(samples)), problem, split.whole.sight.marks)
    intake = _streamed(lens, samples, kept, options, workers)
    # Only now are the classes known. Features and levels that ignore a rare one would lose it.
    if len(more := with_rare_rows(kept, intake.classes)) == len(kept):
        return intake
    del intake
    return _streamed(lens, samples, more, options, workers)


def _streamed(
    lens: Lens, samples: Samples, kept: np.ndarray, options: Options, workers: Workers
) -> Intake:
    sight = lens.look(samples, workers=workers, rows=kept)
    held = drawn_to_hold(sight.marks, options, len(samples))
    split = Split.by(Pool(lens, Chosen(samples, kept), sight), held)
    problem = _problem(split, options, workers)
    coder = compact_coder(problem.features, problem.usable, problem.classes, workers)
    rest, marks = np.setdiff1d(np.arange(len(samples)), kept, assume_unique=True), [sight.marks]

    def stretches() -> Iterator[Stretch]:
        yield Stretch.of(kept, sight.features, sight.classes, coder)
        job, shards = partial(_coded, lens, coder), shards_of(samples, rest)
        for stretch, own in results(job, shards, workers, "Streaming the rest", len(rest)):
            marks.append(own)
            yield stretch

    streamed = Streamed.of(coder, len(samples), stretches())
    all_marks, held = Marks.joined(marks), np.empty(len(samples), bool)
    held[np.r_[kept, rest]] = drawn_to_hold(all_marks, options, len(samples))
    streamed = replace(streamed, counted=~(held & holdable(streamed.classes)))
    return Intake(split, kept, problem, all_marks, streamed)


def _coded(lens: Lens, coder: Coder, shard: Shard) -> tuple[Stretch, Marks]:
    sight = lens.see(shard)
    return Stretch.of(shard.rows, sight.features, sight.classes, coder), sight.marks


def _problem(split: Split, options: Options, workers: Workers) -> Problem:
    training = split.training
    route, steps = training.lens.route, training.lens.network.backend.steps
    return Problem(
        training.sight.features,
        training.observed.classes,
        training.probe(options.seed),
        split.unseen.sight.features,
        own_edges=steps[1] if steps and steps[0] == route.wiring.cut else None,
        raw=not route.hidden,
        categorical=route.columns.categorical if route.columns and route.view else {},
        clocks=route.columns.clocks if route.columns and route.view else {},
        copier=ImageCopier(training, options.seed, workers) if route.canvas else None,
    )
