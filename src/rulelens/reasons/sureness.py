"""When a reason counts as one that holds."""

from rulelens.rules.rate import Rate
from rulelens.rules.rule import wilson_low

WANTED_SHARE = 0.95
# One-sided 95% confidence, so that the share on new rows seldom comes out below the wanted one.
Z_SURE = 1.645
# What was tuned on some rows does this much worse on the next.
FLATTERY = 0.015


def least_share(rate: Rate) -> float:
    return wilson_low(rate.count, rate.total, Z_SURE)


def is_sure(rate: Rate) -> bool:
    """A few rows can prove nothing, so there it is enough that none fails."""
    return 0 < rate.count == rate.total or least_share(rate) >= WANTED_SHARE
