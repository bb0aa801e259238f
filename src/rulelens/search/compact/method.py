"""The compact method: few, wide rules that hold on new samples."""

from dataclasses import replace
from functools import partial

import numpy as np

from rulelens.options import Options
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.workers import Workers
from rulelens.search.bins import BinnedRule
from rulelens.search.compact.class_rules import work_on_class
from rulelens.search.compact.polishing import polished
from rulelens.search.compact.rounds import Rounds
from rulelens.search.compact.shrinking import rule_price, shrunk_to, shrunk_while_it_pays
from rulelens.search.problem import RARE, set_aside
from rulelens.search.rows import Rows

DEFAULT_CONDITIONS = 10
# The share of the samples on which the number of rules is chosen.
JUDGING_SHARE = 0.15
# Growth goes on to rules worth a quarter of the price, so that there are some to choose from.
GROWTH_FLOOR = 0.25
# The wrong rows that a rule of a rare class may have for each right one, times the rarity.
MOST_WRONG = 2


def compact_drafts(
    rows: Rows, options: Options, workers: Workers, deadline: Deadline
) -> list[BinnedRule]:
    real = rows.classes[: rows.n_real]
    if not options.max_rules:
        judges = set_aside(real, JUDGING_SHARE, np.random.default_rng([options.seed, 4]))
        rows = replace(rows, judges=judges[rows.source] & rows.counted)
    with workers.sharing(rows) as crew:
        rounds = Rounds(rows, crew, options, DEFAULT_CONDITIONS, deadline)
        if size := options.max_rules:
            drafts = shrunk_to(rounds, rounds.grow(2 * size), size)
        else:
            price, judged = rule_price(real), replace(rounds, judged=True)
            drafts = judged.grow(len(rows), GROWTH_FLOOR * price)
            drafts = shrunk_while_it_pays(judged, drafts, price)
        drafts = polished(rounds, drafts, size or len(drafts))
    if options.thorough or rows.n_real < len(rows):
        drafts = _needed_by_real_rows(rounds, drafts, workers)
    return [draft for draft in drafts if not _swamped(rows, draft)]


def _needed_by_real_rows(
    rounds: Rounds, drafts: list[BinnedRule], workers: Workers
) -> list[BinnedRule]:
    """A rule for made-up rows alone is clutter, and so is one that only helps the vote."""
    rows = rounds.rows
    real = replace(rows, counted=rows.counted & (np.arange(len(rows)) < rows.n_real))
    jobs = [replace(job, refit=False) for job in rounds.jobs(drafts, ())]
    rated = workers.map(partial(work_on_class, real), jobs)
    return [draft for own in rated for draft in own if draft.worth >= 1]


def _swamped(rows: Rows, draft: BinnedRule) -> bool:
    """A rare class keeps its last rule, unless that spoils far more answers than it gives."""
    if (rarity := rows.rarity[draft.label]) < RARE:
        return False
    covered = rows.grid.rows_in(rows.grid.cover(draft.bounds))
    own = rows.classes[covered[rows.counted[covered]]] == draft.label
    return bool((~own).sum() > MOST_WRONG * rarity * own.sum())
