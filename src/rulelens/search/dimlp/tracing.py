"""Tracing as in the image paper: rules on the input that cover exactly what their parent does."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.runtime.workers import ALONE, Workers
from rulelens.search.bins import BinnedRule, Bins
from rulelens.search.dimlp.method import Stairs, candidate_edges, row_groups
from rulelens.search.dimlp.pruning import needed, prune
from rulelens.search.dimlp.tree import Unpartable, pure_leaves
from rulelens.search.problem import Parent, Problem
from rulelens.search.thresholds import Placer

# A tree chooses a split on at most so many rows of each side.
ROWS_FOR_A_SPLIT = 1000


def exact_rules(
    problem: Problem, parents: list[Parent], options: Options, most: int | None, workers: Workers
) -> list[Rule]:
    values, usable = problem.features, problem.usable
    stairs = Stairs.build(
        values, usable, candidate_edges(problem, usable, options.stairs), None, workers
    )
    stairs, _ = stairs.refined(values, _memberships(parents, len(values)), workers, others=False)
    with workers.sharing(Placer(replace(problem, copier=None), stairs.grid)) as crew:
        rules = [rule for found in crew.map(_traced, parents, "Tracing rules") for rule in found]
    if most and len(rules) > most:
        columns = np.asfortranarray(values)
        covers = [np.flatnonzero(rule.fires(columns)) for rule in rules]
        rules = [rules[index] for index in needed(covers, len(values))[:most]]
    return rules


def _traced(placer: Placer, parent: Parent) -> list[Rule]:
    grid, values = placer.grid, placer.problem.features
    covered, allowed = parent.covers(len(values)), parent.allowed[grid.features]
    with suppress(Unpartable):
        return placer.rules(_pure(grid, allowed, covered, parent), ALONE)
    grid = grid.only(np.flatnonzero(allowed))
    stairs = Stairs(grid, list(grid.edges))
    grid = stairs.refined(values, covered.astype(int), ALONE, others=False)[0].grid
    # A sample that looks exactly like one outside the parent is left uncovered.
    groups = row_groups(grid.by_row)
    covered &= ~np.isin(groups, groups[~covered])
    drafts = _pure(grid, np.ones(len(grid.features), bool), covered, parent)
    return Placer(placer.problem, grid).rules(drafts, ALONE)


def _pure(grid: Bins, allowed: np.ndarray, covered: np.ndarray, parent: Parent) -> list[BinnedRule]:
    sides = covered.astype(np.uint8)
    leaves = pure_leaves(grid, sides, [grid.possible & allowed[:, None]], ALONE, ROWS_FOR_A_SPLIT)
    drafts = prune(grid, sides, [leaf for leaf in leaves if leaf.label], ALONE)
    return [BinnedRule(parent.label, draft.bounds, parent.index) for draft in drafts]


def _memberships(parents: list[Parent], count: int) -> np.ndarray:
    """A number for each row, the same for rows that the same parents cover."""
    sums, rng = np.zeros(count, np.uint64), np.random.default_rng(0)
    for parent in parents:
        sums[parent.rows] += rng.integers(2**63, dtype=np.uint64)
    return np.unique(sums, return_inverse=True)[1]
