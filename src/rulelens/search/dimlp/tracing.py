"""Tracing as in the image paper: rules on the input that cover exactly what their parent does."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulelens.options import Options
from rulelens.rules.rule import Rule
from rulelens.runtime.workers import ALONE, Workers
from rulelens.search.bins import BinnedRule, Bins
from rulelens.search.dimlp.method import Stairs, row_groups
from rulelens.search.dimlp.pruning import needed, prune
from rulelens.search.dimlp.tree import Unpartable, pure_leaves
from rulelens.search.problem import Parent, Problem
from rulelens.search.thresholds import Placer

# A tree chooses a split on at most so many rows of each side.
ROWS_FOR_A_SPLIT = 1000


def exact_rules(
    problem: Problem, parents: list[Parent], options: Options, most: int | None, workers: Workers
) -> list[Rule]:
    values, stairs = problem.features, Stairs.build(problem, options.stairs, workers)
    stairs, _ = stairs.refined(values, _memberships(parents, len(values)), workers, others=False)
    with workers.sharing(Placer(replace(problem, copier=None), stairs.bins)) as crew:
        rules = [rule for found in crew.map(_traced, parents, "Tracing rules") for rule in found]
    if most and len(rules) > most:
        columns = np.asfortranarray(values)
        covers = [np.flatnonzero(rule.fires(columns)) for rule in rules]
        rules = [rules[index] for index in needed(covers, len(values))[:most]]
    return rules


def _traced(placer: Placer, parent: Parent) -> list[Rule]:
    bins, values = placer.bins, placer.problem.features
    covered, allowed = parent.covers(len(values)), parent.allowed[bins.features]
    with suppress(Unpartable):
        return placer.rules(_pure(bins, allowed, covered, parent), ALONE)
    bins = bins.only(np.flatnonzero(allowed))
    stairs = Stairs(bins, list(bins.edges))
    bins = stairs.refined(values, covered.astype(int), ALONE, others=False)[0].bins
    # A sample that looks exactly like one outside the parent is left uncovered.
    groups = row_groups(bins.by_row)
    covered &= ~np.isin(groups, groups[~covered])
    rules = _pure(bins, np.ones(len(bins.features), bool), covered, parent)
    return Placer(placer.problem, bins).rules(rules, ALONE)


def _pure(bins: Bins, allowed: np.ndarray, covered: np.ndarray, parent: Parent) -> list[BinnedRule]:
    sides = covered.astype(np.uint8)
    leaves = pure_leaves(bins, sides, [bins.possible & allowed[:, None]], ALONE, ROWS_FOR_A_SPLIT)
    rules = prune(bins, sides, [leaf for leaf in leaves if leaf.label], ALONE)
    return [BinnedRule(parent.label, rule.bounds, parent.index) for rule in rules]


def _memberships(parents: list[Parent], count: int) -> np.ndarray:
    """A number for each row, the same for rows that the same parents cover."""
    sums, rng = np.zeros(count, np.uint64), np.random.default_rng(0)
    for parent in parents:
        sums[parent.rows] += rng.integers(2**63, dtype=np.uint64)
    return np.unique(sums, return_inverse=True)[1]
