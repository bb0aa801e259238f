"""Refitting rules for the vote that decides where none fires, or where they conflict.

A rule has a say there even if it fails a few conditions, so every row near it has some worth:
how much surer the vote is of the network's class when the row passes one condition more.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.rules.model import Vote
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import checkpoint
from rulelens.search import rowsets
from rulelens.search.bins import BinnedRule, Bins, Bound
from rulelens.search.compact.class_rules import Job
from rulelens.search.compact.shaping import RIGHT, Shaper, worth_of
from rulelens.search.rows import Rows

# A sure vote is worth this much, in the units in which a covered row is worth RIGHT. More would
# buy fidelity with rows that are no longer explained.
SURE_VOTE = 10
# A rule's vote by its failed conditions. Past these it hardly counts. One that fires counts extra,
# since a class without such a rule cannot win then.
SAY = np.array([3.0, *(np.array(Vote().factors[1:6]) / Vote().factors[0]), 0], np.float32)
# Worth is counted in whole numbers, so many to the unit.
FINENESS = 10
SAMPLED_ROWS = 500
# What covering a row counts for if it is unexplained either way. Not nothing, or rules would
# spread over such rows for free, and lose precision.
LOST_ANYWAY = 0.2


@dataclass(frozen=True)
class Standing:
    """How the vote stands on the rows of some blocks."""

    blocks: np.ndarray
    own: np.ndarray
    """The votes for each row's own class."""
    first: np.ndarray
    """Those for its strongest rival, which is `first_label`."""
    second: np.ndarray
    first_label: np.ndarray
    own_fires: np.ndarray
    rivals_firing: np.ndarray

    @staticmethod
    def of(rows: Rows, classes: dict[int, list[BinnedRule]], blocks: np.ndarray) -> "Standing":
        labels = rows.classes[_rows_of(blocks, rows)]
        own, first, second = np.zeros((3, len(labels)), np.float32)
        first_label, own_fires, rivals_firing = np.zeros((3, len(labels)), np.int32)
        for label, rules in classes.items():
            failures = [_failures(rows.bins, rule.bounds, blocks) for rule in rules]
            votes, fires = sum(map(_votes, failures)), np.min(failures, 0) == 0
            mine = labels == label
            own, rival = own + votes * mine, votes * ~mine
            own_fires += fires & mine
            rivals_firing += fires & ~mine
            first_label[rival > first] = label
            first, second = np.maximum(first, rival), np.maximum(second, np.minimum(first, rival))
        return Standing(blocks, own, first, second, first_label, own_fires > 0, rivals_firing)


def tune_class(rows: Rows, item: tuple[Job, Standing]) -> list[BinnedRule]:
    """Replace each condition of each rule of a class by the one that is worth most."""
    (job, standing), bins = item, rows.bins
    rng, deadline = np.random.default_rng([*job.seed, job.label]), Deadline.after(job.seconds)
    blocks, rules = standing.blocks, list(job.rules)
    numbers = _rows_of(blocks, rows)
    counted = rowsets.unpacked(rowsets.packed(rows.counted)[blocks])
    mine = rows.classes[numbers] == job.label
    rival = np.where(standing.first_label == job.label, standing.second, standing.first)
    failures = [_failures(bins, rule.bounds, blocks) for rule in rules]
    votes, firing = sum(map(_votes, failures)), np.sum(np.equal(failures, 0), 0, np.int32)
    undisputed = standing.rivals_firing == ((firing > 0) & ~mine)
    at_stake = np.where(undisputed & (mine | standing.own_fires), 1, LOST_ANYWAY)
    covering = (worth_of(mine, -RIGHT) * at_stake).astype(np.float32)

    for at in rng.permutation(len(rules)):
        checkpoint()
        if deadline.passed:
            break
        rule, failed = rules[at], failures[at]
        votes, firing = np.maximum(votes - _votes(failed), 0), firing - (failed == 0)
        # By the number of conditions that a row fails, how sure the vote is and what it is worth.
        near = np.flatnonzero(counted & (failed <= len(SAY) - 2))
        ours = votes[near] + _weight(failed) * SAY[:-1, None]
        right = np.where(mine[near], ours, standing.own[near]) ** 2
        wrong = np.maximum(rival[near], ours * ~mine[near]) ** 2
        worth = SURE_VOTE * right / (right + wrong + 1e-30)
        worth[0] += covering[near] * (firing[near] == 0)
        gains = np.rint(FINENESS * -np.diff(worth, axis=0, append=worth[-1:])).astype(np.int32)
        telling = np.flatnonzero(gains.any(0))

        shaper = Shaper(bins, blocks, rows.reach(rule.parent), job.max_conditions, rng)
        bounds = _replaced(shaper, rule.bounds, numbers[near[telling]], gains[:, telling])
        # A rule that no longer fires on its class would be a vote, and no explanation.
        if (mine & counted & ((after := _failures(bins, bounds, blocks)) == 0)).any():
            rules[at], failed = replace(rule, bounds=bounds), after
        votes, firing = votes + _votes(failed), firing + (failed == 0)
    return rules


def _replaced(
    shaper: Shaper, old: tuple[Bound, ...], rows: np.ndarray, gains: np.ndarray
) -> tuple[Bound, ...]:
    """`gains[n, i]` is the worth of row `i` passing a condition, when it fails `n` others."""
    bounds, places = list(old), np.arange(len(rows))
    missed = [~shaper.bins.passes(bound, rows) for bound in bounds]
    failed, numbers = np.sum(missed, 0, np.intp), rows.astype(np.uint32)
    for at in shaper.rng.permutation(len(bounds)):
        failed -= missed[at]
        amounts = gains.take(np.minimum(failed, len(gains) - 1) * len(rows) + places)
        bounds[at] = shaper.replacement(bounds[at], numbers, amounts, SAMPLED_ROWS)
        failed += missed[at] if bounds[at] == old[at] else ~shaper.bins.passes(bounds[at], rows)
    return tuple(bounds)


def _rows_of(blocks: np.ndarray, rows: Rows) -> np.ndarray:
    """The last row also fills the places past it."""
    return np.minimum(
        rowsets.BLOCK * blocks[:, None] + np.arange(rowsets.BLOCK), len(rows) - 1
    ).ravel()


def _failures(bins: Bins, bounds: tuple[Bound, ...], blocks: np.ndarray) -> np.ndarray:
    failed, among = np.zeros(rowsets.BLOCK * len(blocks), np.uint8), bins.everything[blocks]
    for bound in bounds:
        failed += rowsets.unpacked(~bins.cover([bound], among, blocks))
    return failed


def _weight(failed: np.ndarray) -> np.float32:
    return np.sqrt(np.float32(len(failed) - np.count_nonzero(failed)))


def _votes(failed: np.ndarray) -> np.ndarray:
    return _weight(failed) * SAY.take(failed, mode="clip")
