"""Refitting rules for the vote that decides where none fires, or where they conflict.

A rule has a say there even if it fails a few conditions, so every row near it has some worth:
how much surer the vote is of the network's class when the row passes one condition more.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.deadline import Deadline
from rulelens.rules.voting import NEAR_MISS
from rulelens.search import rowsets
from rulelens.search.class_rules import Job
from rulelens.search.grid import Draft, Grid
from rulelens.search.rows import Rows
from rulelens.search.shaping import Shaper, worth_of
from rulelens.search.shaping_kernels import members
from rulelens.workers import checkpoint

# A sure vote is worth this much, in the units in which a covered row is worth RIGHT. More would
# buy fidelity with rows that are no longer explained.
SURE_VOTE = 15
# A rule's vote by its failed conditions. Past these it hardly counts. One that fires counts extra,
# since a class without such a rule cannot win then.
SAY = np.array([3.0, *(np.array(NEAR_MISS[1:6]) / NEAR_MISS[0]), 0], np.float32)
# Worth is counted in whole numbers, so many to the unit.
FINENESS = 10
SAMPLED_ROWS = 500


@dataclass(frozen=True)
class Standing:
    """The votes on some rows: for each row's own class, and for its two strongest rivals."""

    rows: np.ndarray
    own: np.ndarray
    first: np.ndarray
    second: np.ndarray
    first_label: np.ndarray

    @staticmethod
    def of(
        rows: Rows, classes: dict[int, list[Draft]], count: int, rng: np.random.Generator
    ) -> "Standing":
        blocks = rowsets.some_blocks(len(rows.grid.blocks), count / len(rows), rng)
        chosen = members(rowsets.packed(rows.counted)[blocks], blocks)
        (own, first, second), first_label = (
            np.zeros((3, len(chosen)), np.float32),
            np.full(len(chosen), -1),
        )
        labels = rows.classes[chosen]
        for label, drafts in classes.items():
            votes = sum(_votes(_failures(rows.grid, draft, chosen)) for draft in drafts)
            own, rival = np.where(labels == label, votes, own), np.where(labels == label, 0, votes)
            first_label = np.where(rival > first, label, first_label)
            first, second = np.maximum(first, rival), np.maximum(second, np.minimum(first, rival))
        return Standing(chosen, own, first, second, first_label)


def tune_class(rows: Rows, item: tuple[Job, Standing]) -> list[Draft]:
    """Replace each condition of each rule of a class by the one that is worth most."""
    (job, standing), grid = item, rows.grid
    rng, deadline = np.random.default_rng([*job.seed, job.label]), Deadline.after(job.seconds)
    mine, drafts = rows.classes[standing.rows] == job.label, list(job.drafts)
    rival = np.where(standing.first_label == job.label, standing.second, standing.first)
    failures = [_failures(grid, draft, standing.rows) for draft in drafts]
    votes = sum(map(_votes, failures))
    firing = sum(failed == 0 for failed in failures)

    for at in rng.permutation(len(drafts)):
        checkpoint()
        if deadline.passed:
            break
        draft, failed = drafts[at], failures[at]
        votes, firing = np.maximum(votes - _votes(failed), 0), firing - (failed == 0)
        # By the number of other conditions that a row fails, the worth of passing this one.
        ours = votes + (_weight(failed) * SAY[:-1, None])
        right, wrong = np.where(mine, ours, standing.own), np.maximum(rival, ours * ~mine)
        worth = SURE_VOTE * right**2 / (right**2 + wrong**2 + 1e-30)
        worth[0] += worth_of(mine) * (firing == 0)
        gains = np.rint(FINENESS * (worth[:-1] - worth[1:])).astype(np.int32)

        shaper = Shaper(grid, grid.blocks, rows.reach(draft.parent), job.max_conditions, rng)
        bounds = list(draft.bounds)
        for turn in rng.permutation(len(bounds)):
            failed -= ~grid.passes(bounds[turn], standing.rows)
            near = np.flatnonzero(failed < len(gains))
            amounts = gains[failed[near], near]
            telling = np.flatnonzero(amounts)
            chosen = standing.rows[near[telling]], amounts[telling]
            bounds[turn] = shaper.replacement(bounds[turn], *chosen, SAMPLED_ROWS)
            failed += ~grid.passes(bounds[turn], standing.rows)
        drafts[at] = replace(draft, bounds=tuple(bounds))
        votes, firing = votes + _votes(failed), firing + (failed == 0)
    return drafts


def _failures(grid: Grid, draft: Draft, rows: np.ndarray) -> np.ndarray:
    failed = np.zeros(len(rows), np.uint8)
    for bound in draft.bounds:
        failed += ~grid.passes(bound, rows)
    return failed


def _weight(failed: np.ndarray) -> np.float32:
    return np.sqrt(np.float32(len(failed) - np.count_nonzero(failed)))


def _votes(failed: np.ndarray) -> np.ndarray:
    return _weight(failed) * SAY.take(failed, mode="clip")
