"""From more rules than are wanted to as many as are."""

import math

import numpy as np

from rulelens.runtime.progress import task
from rulelens.search.bins import BinnedRule
from rulelens.search.compact.rounds import Rounds

# Rules are dropped a fifth at a time, with a refit in between, so that the rest close the gaps.
SHRINK = 0.8
# Shrinking ends after so many sizes that are no better than the best.
PATIENCE = 2
# A rule must explain this many samples more, times the square root of their number in a class.
# Chance gains grow with that root.
RULE_PRICE = 0.085
# Past so many samples chance is no longer the limit, but a reader's patience.
MOST_PRICED_SAMPLES = 100_000


def rule_price(classes: np.ndarray) -> float:
    """The share of the samples that one more rule must explain."""
    shares = np.bincount(classes) / len(classes)
    n_classes = max(2.0, 1 / float(shares @ shares))
    return RULE_PRICE / math.sqrt(min(len(classes), MOST_PRICED_SAMPLES) * n_classes)


def shrunk_to(rounds: Rounds, drafts: list[BinnedRule], size: int) -> list[BinnedRule]:
    with task("Choosing rules"):
        while len(drafts) > size:
            drafts = _fewer(rounds, drafts, size)
    return drafts


def shrunk_while_it_pays(
    rounds: Rounds, drafts: list[BinnedRule], price: float
) -> list[BinnedRule]:
    """The rule set that explains most of the judging rows, less the price of its rules."""
    rows, fewest = rounds.rows, len({draft.label for draft in drafts})
    judges = rows.judges if rows.judges is not None and rows.judges.any() else rows.counted
    path, merits = [drafts], [rounds.explained(drafts, judges) - price * len(drafts)]
    with task("Choosing rules"):
        while len(drafts) > fewest and len(merits) - np.argmax(merits) <= PATIENCE:
            path.append(drafts := _fewer(rounds, drafts, fewest))
            merits.append(rounds.explained(drafts, judges) - price * len(drafts))
    # Near the best size the merits differ mostly by chance, so its neighbours have a say.
    smooth = np.convolve(np.pad(merits, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    return path[len(path) - 1 - int(smooth[::-1].argmax())]


def _fewer(rounds: Rounds, drafts: list[BinnedRule], fewest: int) -> list[BinnedRule]:
    kept = rounds.best(drafts, max(fewest, int(SHRINK * len(drafts))))
    return kept if rounds.deadline.passed else rounds.refit(kept)
