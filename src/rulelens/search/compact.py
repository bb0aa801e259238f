"""The compact method: few, wide rules that hold on new samples."""

from dataclasses import replace
from functools import partial

import numpy as np

from rulelens.deadline import Deadline
from rulelens.options import Options
from rulelens.search.class_rules import work_on_class
from rulelens.search.grid import Draft
from rulelens.search.polishing import polished
from rulelens.search.problem import set_aside
from rulelens.search.rounds import Rounds
from rulelens.search.rows import Rows
from rulelens.search.shrinking import rule_price, shrunk_to, shrunk_while_it_pays
from rulelens.workers import Workers

DEFAULT_CONDITIONS = 10
# The share of the samples on which the number of rules is chosen.
JUDGING_SHARE = 0.15
# Growth goes on to rules worth a quarter of the price, so that there are some to choose from.
GROWTH_FLOOR = 0.25


def compact_drafts(
    rows: Rows, options: Options, workers: Workers, deadline: Deadline
) -> list[Draft]:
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
    return drafts if rows.n_real == len(rows) else _needed_by_real_rows(rounds, drafts, workers)


def _needed_by_real_rows(rounds: Rounds, drafts: list[Draft], workers: Workers) -> list[Draft]:
    """Made-up rows may lie where no real sample does, and a rule for those alone is clutter."""
    rows = rounds.rows
    real = replace(rows, counted=rows.counted & (np.arange(len(rows)) < rows.n_real))
    jobs = [replace(job, refit=False) for job in rounds.jobs(drafts, ())]
    rated = workers.map(partial(work_on_class, real), jobs)
    return [draft for own in rated for draft in own if draft.worth >= 1]
