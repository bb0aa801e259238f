"""The compact method: few, wide rules that hold on new samples."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rulelens.options import Options
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRule
from rulelens.search.compact.class_rules import work_on_class
from rulelens.search.compact.polishing import polished
from rulelens.search.compact.rounds import Rounds
from rulelens.search.problem import RARE, stratified_mask
from rulelens.search.rows import Rows

DEFAULT_CONDITIONS = 10
# The share of the samples on which the number of rules is chosen.
VALIDATION_SHARE = 0.15
# Growth goes on to rules worth a quarter of the price, so that there are some to choose from.
GROWTH_FLOOR = 0.25
# The wrong rows that a rule of a rare class may have for each right one, times the rarity.
MOST_WRONG = 2
# Rules are dropped a fifth at a time, with a refit in between, so that the rest close the gaps.
SHRINK = 0.8
# Shrinking ends after so many sizes that are no better than the best.
PATIENCE = 2
# A rule must explain this many samples more, times the square root of their number in a class.
# Chance gains grow with that root.
RULE_PRICE = 0.085
# Past so many samples chance is no longer the limit, but a reader's patience.
MOST_PRICED_SAMPLES = 100_000


def compact_rules(
    rows: Rows, options: Options, workers: Workers, deadline: Deadline
) -> list[BinnedRule]:
    real = rows.classes[: rows.n_real]
    if not options.max_rules:
        validation = stratified_mask(
            real, VALIDATION_SHARE, np.random.default_rng([options.seed, 4])
        )
        rows = replace(rows, validation=validation[rows.source] & rows.counted)
    with workers.sharing(rows) as crew:
        rounds = Rounds(rows, crew, options, DEFAULT_CONDITIONS, deadline)
        if size := options.max_rules:
            rules = shrunk_to(rounds, rounds.grow(2 * size), size)
        else:
            price, validating = rule_price(real), replace(rounds, validating=True)
            rules = validating.grow(len(rows), GROWTH_FLOOR * price)
            rules = shrunk_while_it_pays(validating, rules, price)
        rules = polished(rounds, rules, size or len(rules))
    if options.thorough or rows.n_real < len(rows):
        rules = _needed_by_real_rows(rounds, rules, workers)
    return [rule for rule in rules if not _swamped(rows, rule)]


def rule_price(classes: np.ndarray) -> float:
    """The share of the samples that one more rule must explain."""
    shares = np.bincount(classes) / len(classes)
    n_classes = max(2.0, 1 / float(shares @ shares))
    return RULE_PRICE / math.sqrt(min(len(classes), MOST_PRICED_SAMPLES) * n_classes)


def shrunk_to(rounds: Rounds, rules: list[BinnedRule], size: int) -> list[BinnedRule]:
    with task("Choosing rules"):
        while len(rules) > size:
            rules = _fewer(rounds, rules, size)
    return rules


def shrunk_while_it_pays(rounds: Rounds, rules: list[BinnedRule], price: float) -> list[BinnedRule]:
    """The rule set that explains most of the validation set, less the price of its rules."""
    rows, fewest = rounds.rows, len({rule.label for rule in rules})
    validation = (
        rows.validation if rows.validation is not None and rows.validation.any() else rows.counted
    )
    path, merits = [rules], [rounds.explained(rules, validation) - price * len(rules)]
    with task("Choosing rules"):
        while len(rules) > fewest and len(merits) - np.argmax(merits) <= PATIENCE:
            path.append(rules := _fewer(rounds, rules, fewest))
            merits.append(rounds.explained(rules, validation) - price * len(rules))
    # Near the best size the merits differ mostly by chance, so its neighbours have a say.
    smooth = np.convolve(np.pad(merits, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    return path[len(path) - 1 - int(smooth[::-1].argmax())]


def _fewer(rounds: Rounds, rules: list[BinnedRule], fewest: int) -> list[BinnedRule]:
    kept = rounds.best(rules, max(fewest, int(SHRINK * len(rules))))
    return kept if rounds.deadline.passed else rounds.refit(kept)


def _needed_by_real_rows(
    rounds: Rounds, rules: list[BinnedRule], workers: Workers
) -> list[BinnedRule]:
    """A rule for synthetic rows alone is clutter, and so is one that only helps the vote."""
    rows = rounds.rows
    real = replace(rows, counted=rows.counted & (np.arange(len(rows)) < rows.n_real))
    jobs = [replace(job, refit=False) for job in rounds.jobs(rules, ())]
    rated = workers.map(partial(work_on_class, real), jobs)
    return [rule for own in rated for rule in own if rule.worth >= 1]


def _swamped(rows: Rows, rule: BinnedRule) -> bool:
    """A rare class keeps its last rule, unless that spoils far more answers than it gives."""
    if (rarity := rows.rarity[rule.label]) < RARE:
        return False
    covered = rows.bins.rows_in(rows.bins.cover(rule.bounds))
    own = rows.classes[covered[rows.counted[covered]]] == rule.label
    return bool((~own).sum() > MOST_WRONG * rarity * own.sum())
