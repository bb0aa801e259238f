"""The compact method: few, wide rules that hold on new samples."""

import math
from dataclasses import replace

import numpy as np

from rulelens.deadline import Deadline
from rulelens.options import Options
from rulelens.search.grid import Draft
from rulelens.search.problem import set_aside
from rulelens.search.rounds import Rounds
from rulelens.search.rows import Rows
from rulelens.workers import Workers

DEFAULT_CONDITIONS = 10
# The share of the samples on which the number of rules is chosen.
JUDGING_SHARE = 0.15
# A rule must explain this many samples more, times the square root of their number in a class.
# Chance gains grow with that root.
RULE_PRICE = 0.085
# Growth goes on to rules worth a quarter of the price, so that there are some to choose from.
GROWTH_FLOOR = 0.25
# Past so many samples chance is no longer the limit, but a reader's patience.
MOST_PRICED_SAMPLES = 100_000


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
            drafts = rounds.shrink_to(rounds.grow(2 * size), size)
        else:
            price, judged = rule_price(real), replace(rounds, judged=True)
            drafts = judged.grow(len(rows), GROWTH_FLOOR * price)
            drafts = judged.shrink_while_it_pays(drafts, price)
        drafts = rounds.finish(drafts, size or len(drafts))
    # Made-up rows may lie where no real sample does, and a rule for those alone is clutter.
    return [draft for draft in rounds.rated_on_real_rows(drafts, workers) if draft.worth >= 1]


def rule_price(classes: np.ndarray) -> float:
    """The share of the samples that one more rule must explain."""
    shares = np.bincount(classes) / len(classes)
    n_classes = max(2.0, 1 / float(shares @ shares))
    return RULE_PRICE / math.sqrt(min(len(classes), MOST_PRICED_SAMPLES) * n_classes)
