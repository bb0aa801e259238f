"""The image paper's second step: each rule on hidden features, solved again on the input."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.search.compact import Search, compact_grid
from rulelens.search.dimlp import Stairs, candidate_edges, row_groups
from rulelens.search.grid import Draft, Grid
from rulelens.search.made_up import Rows
from rulelens.search.problem import Problem
from rulelens.search.pruning import needed, prune
from rulelens.search.shaping import Reach
from rulelens.search.thresholds import Placer
from rulelens.search.tree import Unpartable, pure_leaves
from rulelens.workers import Workers

RULES_FOR_A_PARENT = 8
# A traced rule must cover this share of its parent's samples, and so many, to hold on new ones.
LEAST_SHARE, LEAST_SAMPLES = 0.02, 3
# One pixel says less than one hidden feature, so traced rules may be longer.
DEFAULT_CONDITIONS = 12
# An exact tree chooses a split on at most so many rows of each side.
ROWS_FOR_A_SPLIT = 1000


@dataclass(frozen=True)
class Parent:
    index: int
    label: int
    rows: np.ndarray
    """The samples that it covers."""
    allowed: np.ndarray
    """For each feature of the input, whether the parent's features respond to it."""

    @property
    def blank(self) -> Draft:
        return Draft(self.label, (), self.index)

    def covers(self, count: int) -> np.ndarray:
        covered = np.zeros(count, bool)
        covered[self.rows] = True
        return covered


def traced_rules(
    problem: Problem,
    rows: Rows,
    parents: list[Parent],
    options: Options,
    most: int | None,
    workers: Workers,
) -> list[Rule]:
    """Rules on the problem's features for each parent; at most `most` in all, if that is given."""
    parents = [parent for parent in parents if len(parent.rows) and parent.allowed.any()]
    if not parents:
        return []
    usable = np.flatnonzero(np.any([parent.allowed for parent in parents], axis=0))
    problem = replace(problem, allowed=usable)
    if options.method == "dimlp":
        return _exact(problem, parents, options, most, workers)
    return _compact(problem, rows, parents, options, most, workers)


def _compact(
    problem: Problem, rows: Rows, parents: list[Parent], options: Options,
    most: int | None, workers: Workers,
) -> list[Rule]:  # fmt: skip
    usable, copies = problem.usable, len(rows.classes) / len(problem.classes)
    grid = compact_grid(rows.features, usable, rows.classes, workers)
    options = replace(options, max_conditions=options.max_conditions or DEFAULT_CONDITIONS)
    reaches: dict[int | None, Reach] = {
        parent.index: Reach.within(parent.allowed[usable]) for parent in parents
    }
    search = Search(grid, rows.classes, options, workers, np.ones(len(grid), bool), copies, reaches)

    def job(parent: Parent) -> list[Draft]:
        least = max(LEAST_SAMPLES * copies, LEAST_SHARE * len(parent.rows))
        return search.follow(parent.blank, parent.covers(len(grid)), least, RULES_FOR_A_PARENT)

    drafts = [draft for found in workers.map(job, parents, "Tracing rules") for draft in found]
    if most:
        drafts = search.refit(drafts)
        drafts += _filling(search, drafts, parents, max(1, 2 * most // len(parents)))
        drafts = search.polish(search.shrink_to(search.refit(drafts), most))
    return Placer(problem, grid, rows.features).rules(drafts, workers)


def _filling(search: Search, drafts: list[Draft], parents: list[Parent], each: int) -> list[Draft]:
    """Further rules for each parent's samples that no rule of their class covers yet."""

    def job(label: int) -> list[Draft]:
        own = search.classes == label
        free = own.copy()
        for draft in drafts:
            free &= draft.label != label or ~search.grid.cover(draft)
        found = []
        for parent in (parent for parent in parents if parent.label == label):
            wanted = free & parent.covers(len(own))
            for draft in replace(search, counted=wanted | ~own).cover(
                parent.blank, own, search.copies, each
            ):
                free &= ~search.grid.cover(draft)
                found.append(draft)
        return found

    found = search.workers.map(
        job, sorted({parent.label for parent in parents}), "Filling the gaps"
    )
    return [draft for own in found for draft in own]


def _exact(
    problem: Problem, parents: list[Parent], options: Options,
    most: int | None, workers: Workers,
) -> list[Rule]:  # fmt: skip
    values, usable, alone = problem.features, problem.usable, Workers(1)
    stairs = Stairs.build(
        values, usable, candidate_edges(problem, usable, options.stairs), None, workers
    )
    stairs, _ = stairs.refined(values, _memberships(parents, len(values)), workers, others=False)
    shared = Placer(problem, stairs.grid, values)

    def job(parent: Parent) -> list[Rule]:
        covered, allowed = parent.covers(len(values)), parent.allowed[stairs.grid.features]
        with suppress(Unpartable):
            return shared.rules(_pure(stairs.grid, allowed, covered, parent), alone)
        own = Stairs(stairs.grid.only(np.flatnonzero(allowed)), [])
        own = replace(own, preferred=list(own.grid.edges)).refined(
            values, covered.astype(int), alone, others=False
        )[0]
        # A sample that looks exactly like one outside the parent is left uncovered.
        groups = row_groups(own.grid.by_row)
        covered &= ~np.isin(groups, groups[~covered])
        drafts = _pure(own.grid, np.ones(len(own.grid.features), bool), covered, parent)
        return Placer(problem, own.grid, values).rules(drafts, alone)

    rules = [rule for found in workers.map(job, parents, "Tracing rules") for rule in found]
    if most and len(rules) > most:
        columns = np.asfortranarray(values)
        covers = [np.flatnonzero(rule.fires(columns)) for rule in rules]
        rules = [rules[index] for index in needed(covers, len(values))[:most]]
    return rules


def _pure(grid: Grid, allowed: np.ndarray, covered: np.ndarray, parent: Parent) -> list[Draft]:
    sides, alone = covered.astype(np.uint8), Workers(1)
    leaves = pure_leaves(grid, sides, [grid.possible & allowed[:, None]], alone, ROWS_FOR_A_SPLIT)
    drafts = prune(grid, sides, [leaf for leaf in leaves if leaf.label], alone)
    return [Draft(parent.label, draft.bounds, parent.index) for draft in drafts]


def _memberships(parents: list[Parent], count: int) -> np.ndarray:
    """A number for each row, the same for rows that the same parents cover."""
    sums, rng = np.zeros(count, np.uint64), np.random.default_rng(0)
    for parent in parents:
        sums[parent.rows] += rng.integers(2**63, dtype=np.uint64)
    return np.unique(sums, return_inverse=True)[1]
