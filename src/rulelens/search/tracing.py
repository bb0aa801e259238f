"""The image paper's second step: each rule on hidden features, solved again on the input."""

from dataclasses import replace

import numpy as np

from rulelens.deadline import NEVER
from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.search.class_rules import ClassWork, Job
from rulelens.search.exact_tracing import exact_rules
from rulelens.search.grid import Draft
from rulelens.search.levels import compact_coder
from rulelens.search.problem import Parent, Problem
from rulelens.search.rounds import ROWS_FOR_A_RULE, Rounds
from rulelens.search.rows import Rows
from rulelens.search.rowsets import packed, unpacked
from rulelens.search.shaping import RIGHT, WRONG, WRONG_WHILE_GROWING, Reach, worth_of
from rulelens.search.thresholds import Placer
from rulelens.workers import Workers

RULES_FOR_A_PARENT = 8
# A traced rule must cover this share of its parent's samples, and so many, to hold on new ones.
LEAST_SHARE, LEAST_SAMPLES = 0.02, 3
# One pixel says less than one hidden feature, so traced rules may be longer.
DEFAULT_CONDITIONS = 12
# The worth of a row that the parent does not cover, but that has its class.
STRAY = -4
# The work that goes into changed copies of images, and the most copies of one for each unit of it.
EFFORT, THOROUGH_EFFORT, COPIES_FOR_EFFORT = 3, 12, 4


def traced_rules(
    problem: Problem, parents: list[Parent], options: Options, most: int | None, workers: Workers
) -> list[Rule]:
    """Rules on the problem's features for each parent; at most `most` in all, if that is given."""
    parents = [parent for parent in parents if len(parent.rows) and parent.allowed.any()]
    if not parents:
        return []
    usable = np.flatnonzero(np.any([parent.allowed for parent in parents], axis=0))
    method = exact_rules if options.method == "dimlp" else _compact
    return method(replace(problem, allowed=usable), parents, options, most, workers)


def _compact(
    problem: Problem, parents: list[Parent], options: Options, most: int | None, workers: Workers
) -> list[Rule]:
    rows, covers = _rows(problem, parents, options, workers)
    with workers.sharing(rows) as crew:
        rounds = Rounds(rows, crew, options, DEFAULT_CONDITIONS, NEVER)
        jobs = [
            (
                replace(
                    rounds.job(parent.label, (), (3, parent.index), 1), new_rules=RULES_FOR_A_PARENT
                ),
                parent.index,
                cover,
            )
            for parent, cover in zip(parents, covers, strict=True)
        ]
        drafts = rounds.run(_follow, jobs, "Tracing rules")
        if most:
            drafts, each = (
                rounds.refit(drafts, 0, ROWS_FOR_A_RULE),
                max(1, 2 * most // len(parents)),
            )
            gaps = [
                (
                    replace(
                        rounds.job(label, (d for d in drafts if d.label == label), (4,), 1),
                        new_rules=each,
                    ),
                    [(index, cover) for job, index, cover in jobs if job.label == label],
                )
                for label in sorted({parent.label for parent in parents})
            ]
            drafts = rounds.refit(rounds.run(_fill, gaps, "Filling the gaps"), 1, ROWS_FOR_A_RULE)
            drafts = rounds.finish(rounds.shrink_to(drafts, most), most)
    return Placer(problem, rows.grid, None, packed(rows.counted)).rules(drafts, workers)


def _rows(
    problem: Problem, parents: list[Parent], options: Options, workers: Workers
) -> tuple[Rows, list[np.ndarray]]:
    """The rows to search, and the set of those that each parent covers.

    A pixel changes with the slightest shift, so rules that are to hold on new images are also
    fitted to changed copies, as many as are cheap.
    """
    coder = compact_coder(problem.features, problem.usable, problem.classes, workers)
    real, effort = len(problem.classes), THOROUGH_EFFORT if options.thorough else EFFORT
    count, copies = 0, []
    if problem.copier:
        count = min(problem.copier.affordable(effort), COPIES_FOR_EFFORT * effort * real)
        copies = list(problem.copier.pieces(count, coder))
    rows = Rows.of(problem, coder, workers, count, copies)
    fired = [piece.parents for piece in copies if piece.parents is not None]
    covers = [
        packed(np.concatenate([parent.covers(real), *(own[:, parent.index] for own in fired)]))
        for parent in parents
    ]
    reaches: dict[int | None, Reach] = {
        parent.index: Reach.within(rows.grid, parent.allowed[problem.usable]) for parent in parents
    }
    return replace(rows, reaches=reaches), covers


def _follow(rows: Rows, item: tuple[Job, int, np.ndarray]) -> list[Draft]:
    """Rules for the rows that a parent covers. Each is more right than wrong."""
    job, parent, cover = item
    work, covered = ClassWork(rows, job), unpacked(cover)[: len(rows)]
    # A stray row of the parent's class spoils no answer, so it costs less than another class's.
    worth = np.where(work.own, worth_of(covered, STRAY), np.int8(2 * WRONG))
    least = max(LEAST_SAMPLES * rows.copies, LEAST_SHARE * covered.sum()) * work.share
    drafts = work.grown(Draft(job.label, (), parent), work.counted, worth, worth, least)
    drafts = work.refitted(drafts, worth)
    return [draft for draft in drafts if work.worth_in(work.cover(draft), worth) > RIGHT]


def _fill(rows: Rows, item: tuple[Job, list[tuple[int, np.ndarray]]]) -> list[Draft]:
    """A class's rules, with further ones for each parent's rows that none of them covers."""
    job, parents = item
    work, drafts = ClassWork(rows, job), list(job.drafts)
    worth, strict = worth_of(work.own), worth_of(work.own, WRONG_WHILE_GROWING)
    for parent, cover in parents:
        free = work.free_of(drafts) & cover[work.blocks] | work.counted & work.as_set(~work.own)
        drafts += work.grown(Draft(job.label, (), parent), free, worth, strict, rows.copies)
    return drafts
