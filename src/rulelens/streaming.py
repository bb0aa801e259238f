"""Taking in more samples than can be held as floats: the rest pass by, and leave their codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from rulelens.data.samples import Samples
from rulelens.fitting import Census, Split, held_back
from rulelens.options import Options
from rulelens.rules.scores import Observed
from rulelens.search.grid import Coder
from rulelens.search.levels import compact_coder
from rulelens.search.problem import Problem
from rulelens.search.streamed import Decoded, Streamed, Stretch
from rulelens.viewing.lens import Lens
from rulelens.viewing.seen import Marks
from rulelens.viewing.shards import Shard, results, shards_of
from rulelens.workers import Workers


@dataclass(frozen=True)
class Stream:
    streamed: Streamed
    marks: Marks

    @staticmethod
    def of(
        samples: Samples, kept: np.ndarray, split: Split, problem: Problem, options: Options,
        workers: Workers,
    ) -> "Stream":  # fmt: skip
        """`split` holds the `kept` rows of the samples, on which the network has run already."""
        lens, sight = split.whole.lens, split.whole.sight
        rest = np.setdiff1d(np.arange(len(samples)), kept, assume_unique=True)
        coder = compact_coder(problem.features, problem.usable, problem.classes, workers)
        marks = [sight.marks]

        def stretches() -> Iterator[Stretch]:
            yield Stretch.of(kept, sight.features, sight.classes, coder)
            job, shards = partial(_coded, lens, coder), shards_of(samples, rest)
            for stretch, own in results(job, shards, workers, "Streaming the rest", len(rest)):
                marks.append(own)
                yield stretch

        streamed = Streamed.of(coder, len(samples), stretches())
        joined = Marks.joined(marks)
        streamed.counted[rest] = ~held_back(
            joined, streamed.classes[np.r_[kept, rest]], options, len(samples)
        )[len(kept) :]
        streamed.counted[kept] = ~split.held
        return Stream(streamed, joined)

    def census(self, labels: np.ndarray | None, n_features: int) -> Census:
        def observed(flags: np.ndarray) -> Observed:
            rows, streamed = np.flatnonzero(flags), self.streamed
            own = None if labels is None else labels[rows]
            return Observed(Decoded(streamed, rows, n_features), streamed.classes[rows], own)

        counted = self.streamed.counted
        return Census(observed(counted), observed(~counted), self.marks)


def _coded(lens: Lens, coder: Coder, shard: Shard) -> tuple[Stretch, Marks]:
    sight = lens.see(shard)
    return Stretch.of(shard.rows, sight.features, sight.classes, coder), sight.marks
