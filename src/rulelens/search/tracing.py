"""The image paper's second step: each rule on hidden features, solved again on the input."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.runtime.deadline import NEVER
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRule, by_class, compact_binner
from rulelens.search.compact.class_rules import ClassWork, Job
from rulelens.search.compact.method import shrunk_to
from rulelens.search.compact.polishing import polished
from rulelens.search.compact.rounds import Rounds
from rulelens.search.compact.shaping import RIGHT, WRONG, WRONG_WHILE_GROWING, Reach, worth_of
from rulelens.search.dimlp.tracing import exact_rules
from rulelens.search.problem import Parent, Problem
from rulelens.search.rows import Rows
from rulelens.search.rowsets import packed, unpacked
from rulelens.search.thresholds import Placer

RULES_FOR_A_PARENT = 8
# A traced rule must cover this share of its parent's samples, and so many, to hold on new ones.
LEAST_SHARE, LEAST_SAMPLES = 0.02, 3
# One pixel says less than one hidden feature, so traced rules may be longer.
DEFAULT_CONDITIONS = 12
# The worth of a row that the parent does not cover, but that has its class.
STRAY = -4
# The work that goes into changed copies of images, and the most copies of one for each unit of it.
EFFORT, THOROUGH_EFFORT, COPIES_FOR_EFFORT = 3, 12, 4


class Cover(NamedTuple):
    """The set of the rows, real and synthetic, on which a parent fires."""

    parent: int
    label: int
    rows: np.ndarray


def traced_rules(
    problem: Problem, parents: list[Parent], options: Options, most: int | None, workers: Workers
) -> list[Rule]:
    """Rules on the problem's features for each parent; at most `most` in all, if that is given."""
    parents = [parent for parent in parents if len(parent.rows) and parent.allowed.any()]
    if options.method != "dimlp":  # Its rules must be more right than wrong.
        parents = [parent for parent in parents if parent.label in problem.classes]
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
            (replace(rounds.job(own.label, (3, own.parent)), new_rules=RULES_FOR_A_PARENT), own)
            for own in covers
        ]
        rules = rounds.run(_follow, jobs, "Tracing rules")
        if most:
            rules = _filled(rounds, rounds.refit(rules), covers, max(1, 2 * most // len(parents)))
            rules = polished(rounds, shrunk_to(rounds, rounds.refit(rules, 1), most), most)
    return Placer(problem, rows.bins, packed(rows.counted)).rules(rules, workers)


def _rows(
    problem: Problem, parents: list[Parent], options: Options, workers: Workers
) -> tuple[Rows, list[Cover]]:
    """The rows to search, and those that each parent covers.

    A pixel changes with the slightest shift, so rules that are to hold on new images are also
    fitted to changed copies, as many as are cheap.
    """
    binner = compact_binner(problem.features, problem.usable, problem.classes, workers)
    real, effort = len(problem.classes), THOROUGH_EFFORT if options.thorough else EFFORT
    count, copies = 0, []
    if problem.copier:
        count = min(problem.copier.affordable(effort), COPIES_FOR_EFFORT * effort * real)
        copies = list(problem.copier.pieces(count, binner))
    rows = Rows.of(problem, binner, workers, count, copies)
    fired = [piece.parents for piece in copies if piece.parents is not None]
    covers = []
    for parent in parents:
        flags = np.concatenate([parent.covers(real), *(own[:, parent.index] for own in fired)])
        covers.append(Cover(parent.index, parent.label, packed(flags)))
    reaches: dict[int | None, Reach] = {
        parent.index: Reach.within(rows.bins, parent.allowed[problem.usable]) for parent in parents
    }
    return replace(rows, reaches=reaches), covers


def _follow(rows: Rows, item: tuple[Job, Cover]) -> list[BinnedRule]:
    """Rules for the rows that a parent covers. Each is more right than wrong."""
    job, (parent, _, cover) = item
    work, covered = ClassWork(rows, job), unpacked(cover)[: len(rows)]
    # A stray row of the parent's class spoils no answer, so it costs less than another class's.
    worth = np.where(work.own, worth_of(covered, STRAY), np.int8(2 * WRONG))
    least = max(LEAST_SAMPLES * rows.copies, LEAST_SHARE * covered.sum()) * work.share
    rules = work.grown(BinnedRule(job.label, (), parent), work.counted, worth, worth, least)
    rules = work.refitted(rules, worth)
    return [rule for rule in rules if work.worth_in(work.cover(rule), worth) > RIGHT]


def _filled(
    rounds: Rounds, rules: list[BinnedRule], covers: list[Cover], each: int
) -> list[BinnedRule]:
    classes, jobs = by_class(rules), []
    for label in sorted({cover.label for cover in covers}):
        job = replace(rounds.job(label, (4,)), rules=tuple(classes.get(label, ())), new_rules=each)
        jobs.append((job, [cover for cover in covers if cover.label == label]))
    return rounds.run(_fill, jobs, "Filling the gaps")


def _fill(rows: Rows, item: tuple[Job, list[Cover]]) -> list[BinnedRule]:
    """A class's rules, with further ones for each parent's rows that none of them covers."""
    job, parents = item
    work, rules = ClassWork(rows, job), list(job.rules)
    worth, strict = worth_of(work.own), worth_of(work.own, WRONG_WHILE_GROWING)
    for parent, _, cover in parents:
        free = (work.free_of(rules) & cover[work.blocks]) | (work.counted & work.as_set(~work.own))
        rules += work.grown(BinnedRule(job.label, (), parent), free, worth, strict, rows.copies)
    return rules
