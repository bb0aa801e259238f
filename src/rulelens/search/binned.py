"""A problem as the compact and points methods see it, and the way back to rules on its features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulelens.options import Options
from rulelens.rules.model import Points
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRuleSet, compact_binner
from rulelens.search.compact.sizing import sized_rules
from rulelens.search.mixed import Widening, is_mixed
from rulelens.search.points.method import scorecards
from rulelens.search.problem import Found, Problem, SyntheticRows
from rulelens.search.rows import Rows
from rulelens.search.rowsets import packed
from rulelens.search.sizes import Sizes
from rulelens.search.streamed import Streamed
from rulelens.search.synthetic import synthetic_rows
from rulelens.search.thresholds import Placer
from rulelens.search.tidying import tidied

# So many values of a table's synthetic rows are kept for tidying its rules.
KEPT_VALUES = 2**22
# Moved copies of images are nearly as good as new ones. Points on a network's many units would
# fit the accidents of a few real samples, so those weigh only this much beside the copies.
REAL_SHARE_BESIDE_COPIES = 0.3


@dataclass(frozen=True)
class BinnedProblem:
    problem: Problem
    widening: Widening | None
    rows: Rows
    placer: Placer
    workers: Workers
    scores: np.ndarray | None = None
    """The model's, for each of the rows. NaN where they are not known."""
    synthetic: tuple[SyntheticRows, ...] = ()
    """Some that still have their features."""

    @staticmethod
    def of(
        problem: Problem, options: Options, workers: Workers, deadline: Deadline,
        streamed: Streamed | None, sized: bool,
    ) -> "BinnedProblem":  # fmt: skip
        """Of `streamed` samples, the problem has a part. So many need no scores."""
        if streamed:
            count = len(streamed.classes)
            rows = Rows(streamed.bins, streamed.classes, np.arange(count), streamed.counted, count)
            placer = Placer(problem, rows.bins, packed(rows.counted), streamed.extremes)
            return BinnedProblem(problem, None, rows, placer, workers)
        widening = Widening.of(problem) if is_mixed(problem) else None
        numeric, widen = (widening.widened(), widening.matrix) if widening else (problem, None)
        binner = compact_binner(numeric.features, numeric.usable, numeric.classes, workers, sized)
        room, pieces = synthetic_rows(problem, binner, options, deadline, widen)
        scores = [problem.scores] if sized and problem.scores is not None else []
        kept: list[SyntheticRows] = []

        def noted() -> Iterator[SyntheticRows]:
            for piece in pieces:
                if scores:
                    unknown = np.full((len(piece.codes), scores[0].shape[1]), np.nan, np.float32)
                    scores.append(unknown if piece.scores is None else piece.scores)
                held = sum(len(own.codes) for own in kept) * problem.features.shape[1]
                if problem.tabular and held < KEPT_VALUES:
                    kept.append(piece)
                yield piece

        rows = Rows.of(numeric, binner, workers, room, noted())
        placer = Placer(numeric, rows.bins, packed(rows.counted))
        joined = np.vstack(scores) if scores else None
        return BinnedProblem(problem, widening, rows, placer, workers, joined, tuple(kept))

    def within(
        self, limits: list[int], options: Options, deadline: Deadline, quick: bool = False
    ) -> list[BinnedRuleSet]:
        """A rule set for each limit on the size. Only the first gets full effort, if any does."""
        rows, search = self.rows, (self.sizes, limits, options, self.workers, deadline, quick)
        if options.method != "points":
            return sized_rules(rows, *search)
        if self.problem.copier and not self.problem.raw:
            rows = replace(rows, real_share=REAL_SHARE_BESIDE_COPIES)
        return scorecards(rows, *search, self.scores, self.problem.n_classes)

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes.on(self.widening, self.rows.bins.binner)

    def placed(self, found: BinnedRuleSet, options: Options) -> Found:
        """Rules on features that decide the samples alike, and are no larger."""
        placer, model = self._keeping_sets() if options.size else self.placer, found.model
        rules = placer.rules(found.rules, self.workers)
        rules = list(map(self.widening.narrowed, rules)) if self.widening else rules
        if isinstance(model, Points):
            start = list(model.start)
            for rule in rules:
                start[rule.label] += 0 if rule.conditions else rule.points or 0
            rules, model = [rule for rule in rules if rule.conditions], Points(tuple(start))
        return Found(rules, model, options)

    def tidied(self, found: Found) -> Found:
        """For a table, and for any page whose numbers mean something to its reader."""
        if not (self.problem.tabular or (self.problem.raw and found.options.size)):
            return found
        # Streamed samples are scored on their bins, and a staircase has its own edges.
        movable = self.placer.extremes is None and self.problem.own_edges is None
        return tidied(found, self.problem, self.synthetic, movable)

    def _keeping_sets(self) -> Placer:
        """A threshold on the ranks of categories must stay at its edge, or its set could grow."""
        if not self.sizes.categories:
            return self.placer
        binner, numeric = self.rows.bins.binner, self.placer.problem
        edges = np.full((numeric.features.shape[1], binner.n_bins), np.nan)
        for column in self.sizes.categories:
            edges[binner.features[column], : len(binner.edges[column])] = binner.edges[column]
        return replace(self.placer, problem=replace(numeric, own_edges=edges))
