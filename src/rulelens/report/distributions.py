"""How a feature's values are spread, and which of them a rule lets through."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.wording import number

BINS, MOST_CATEGORIES, FEWEST_NAMED = 32, 8, 5


@dataclass(frozen=True)
class Bar:
    """The rule's class and the others, each against its own tallest bar, so a rare class shows."""

    others: float
    own: float
    start: int = 0
    passes: bool = False
    name: str = ""


@dataclass(frozen=True)
class Distribution:
    bars: tuple[Bar, ...]
    ends: tuple[str, str] | None = None
    """The ends of the axis. None for categories, whose bars have names."""
    passing: tuple[float, float] = (0, 0)
    """The stretch of the axis that passes, from 0 to 1."""
    missing: float = 0


def distribution(
    feature: Feature, conditions: Sequence[Condition], values: np.ndarray, own: np.ndarray
) -> Distribution:
    gaps = np.isnan(values)
    if feature.categories or feature.flag or gaps.all():
        return _by_name(feature, conditions, values, own)
    bounds: dict[str, float] = {c.op: c.threshold for c in conditions if c.op in ("<", ">=")}
    # A few extreme values would squeeze all the others into the first bar.
    marks = [*np.quantile(values[~gaps], [0.01, 0.99], method="nearest"), *bounds.values()]
    low, high = float(min(marks)), float(max(marks))
    margin = (high - low) / BINS or 0.5
    low, high = low - margin * (low in bounds.values()), high + margin
    bins = np.clip((values[~gaps] - low) / (high - low) * BINS, 0, BINS - 1).astype(int)
    totals, owns = np.bincount(bins, minlength=BINS), np.bincount(bins, own[~gaps], BINS)
    bars = _bars(totals, owns)
    passing = ((bounds.get(op, end) - low) / (high - low) for op, end in ((">=", low), ("<", high)))
    start, end = (0.0, 0.0) if conditions[0].op == "missing" else passing
    ends = number(float(f"{low:.3g}")), number(float(f"{high:.3g}"))
    return Distribution(tuple(bars), ends, (start, end), float(gaps.mean()))


def _by_name(
    feature: Feature, conditions: Sequence[Condition], values: np.ndarray, own: np.ndarray
) -> Distribution:
    names = [*(feature.categories or ("no", "yes")), "other", "missing"]
    codes = np.where(np.isnan(values), len(names) - 1, values.clip(0, len(names) - 2)).astype(int)
    # A category that only a few samples have would point at them.
    rare = np.bincount(codes, minlength=len(names)) < FEWEST_NAMED
    codes[rare[codes] & (codes < len(feature.categories))] = len(names) - 2
    totals, owns = np.bincount(codes, minlength=len(names)), np.bincount(codes, own, len(names))
    passes = np.all([c.holds(np.r_[: len(names) - 1, np.nan]) for c in conditions], axis=0)
    shown = [at for at in np.argsort(-totals, kind="stable")[:MOST_CATEGORIES] if totals[at]]
    bars = _bars(totals, owns)
    return Distribution(tuple(replace(bars[at], passes=passes[at], name=names[at]) for at in shown))


def _bars(totals: np.ndarray, owns: np.ndarray) -> list[Bar]:
    others, own = (counts / max(counts.max(), 1) for counts in (totals - owns, owns))
    return [Bar(others[at], own[at], at) for at in range(len(totals))]
