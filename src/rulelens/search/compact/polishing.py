"""The last rounds, which make a rule set of a settled size as good as the effort allows."""

import math

import numpy as np

from rulelens.runtime.progress import task
from rulelens.search.bins import BinnedRule, by_class
from rulelens.search.compact.rounds import Rounds
from rulelens.search.compact.shaping import RIGHT
from rulelens.search.compact.vote_tuning import Standing, tune_class
from rulelens.search.rowsets import some_blocks

# Annealing starts with so many rows for a rule: few enough for chance to reshape it.
HOTTEST = 400
# It has as many rounds as fit in some work, counted in conditions times columns, within a range.
#        work, fewest, most
QUICK = 2**20, 2, 10
THOROUGH = 2**27, 10, 200
# The share of the remaining time that it may take.
ANNEALING_TIME = 0.8
# Tuning the vote takes a round for so many of those. It starts cool, or it would undo them.
ROUNDS_FOR_A_TUNING, VOTING_ROWS_FOR_A_RULE, MOST_VOTING_ROWS = 32, 3000, 750_000


def polished(rounds: Rounds, rules: list[BinnedRule], size: int) -> list[BinnedRule]:
    """`size` rules at most. Those that the others make needless go."""
    if rounds.deadline.passed or not rules:
        return rules
    work, fewest, most = THOROUGH if rounds.options.thorough else QUICK
    each = len(rules) * rounds.max_conditions * len(rounds.rows.bins.features)
    # With few rows there are hardly any different parts to draw, so further rounds would repeat.
    most = most if rounds.options.thorough else min(most, len(rounds.rows) // HOTTEST)
    count = max(min(work // each, most), fewest)
    annealed = _annealed(rounds, rules, size, count)
    # Annealing that was cut short may have left the rules worse than it found them.
    rules = max(annealed, rules, key=lambda own: rounds.explained(own, rounds.rows.counted))
    rules = [rule for rule in rounds.refit(rules, count, math.inf) if rule.worth > RIGHT]
    if rounds.options.thorough:
        rules = _tuned(rounds, rules, 2 + count // ROUNDS_FOR_A_TUNING)
    return rules


def _annealed(rounds: Rounds, rules: list[BinnedRule], size: int, count: int) -> list[BinnedRule]:
    """Refits on ever larger random parts of the rows. Small ones let a rule leave its rut."""
    coolest = max(HOTTEST, len(rounds.rows) / len(rules))
    until = rounds.deadline.part(ANNEALING_TIME)
    seconds = until.left
    with task("Refitting rules", count) as advance:
        for turn in range(count):
            if until.passed:
                break
            # It cools by the clock only if it falls behind, so ample time changes nothing.
            used = 0 if math.isinf(seconds) else 1 - until.left / seconds
            if behind := used > (turn + 1) / count:
                until.miss()
            done = used if behind else turn / count
            sample = HOTTEST * (coolest / HOTTEST) ** done
            # New rules compete with the weakest. Among traced ones they would have no parent.
            if rules[0].parent is None:
                rules = rounds.best(rounds.refit(rules, turn + 1, sample, newcomers=True), size)
            rules = rounds.refit(rules, turn + 1, sample)
            advance(1)
    return rules


def _tuned(rounds: Rounds, rules: list[BinnedRule], count: int) -> list[BinnedRule]:
    """Refits that also count the rows which only the vote of near misses decides."""
    rows, rng = rounds.rows, np.random.default_rng([rounds.options.seed, 7])
    fewest = min(VOTING_ROWS_FOR_A_RULE * len(rules), MOST_VOTING_ROWS)
    with task("Tuning the vote", count) as advance:
        for turn, size in enumerate(np.geomspace(MOST_VOTING_ROWS, fewest, count)[::-1]):
            if rounds.deadline.passed:
                break
            blocks = some_blocks(len(rows.bins.blocks), size / len(rows), rng)
            standing = Standing.of(rows, by_class(rules), blocks)
            jobs = [(job, standing) for job in rounds.jobs(rules, (2, turn))]
            rules = rounds.run(tune_class, jobs)
            advance(1)
    return rules
