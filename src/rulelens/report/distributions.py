"""How a feature's values are spread, and which of them a rule lets through."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.wording import number
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared

BINS, MOST_CATEGORIES = 32, 8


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
    feature: Feature, conditions: Sequence[Condition], values: np.ndarray, own: np.ndarray,
    marks: np.ndarray | None = None,
) -> Distribution:  # fmt: skip
    """`own` are the samples of the rule's class. Copies of a sample have the same of `marks`."""
    gaps = np.isnan(values)
    if feature.categories or feature.flag or gaps.all():
        return _by_name(feature, conditions, values, own)
    bounds: dict[str, float] = {c.op: c.threshold for c in conditions if c.op in ("<", ">=")}
    present = values[~gaps]
    firsts = slice(None) if marks is None else np.unique(marks[~gaps], return_index=True)[1]
    low, high = _axis(np.sort(present[firsts]), list(bounds.values()))
    bins = np.clip((present - low) / (high - low) * BINS, 0, BINS - 1).astype(int)
    runs = _runs(np.bincount(bins[firsts], minlength=BINS))
    totals, owns = (
        (np.bincount(runs[bins], weights, runs[-1] + 1) / np.bincount(runs))[runs]
        for weights in (None, own[~gaps])
    )
    passing = ((bounds.get(op, end) - low) / (high - low) for op, end in ((">=", low), ("<", high)))
    start, end = (0.0, 0.0) if conditions[0].op == "missing" else passing
    ends = _label(feature, low, high - low), _label(feature, high, high - low)
    return Distribution(tuple(_bars(totals, owns)), ends, (start, end), float(gaps.mean()))


def _axis(ordered: np.ndarray, thresholds: list[float]) -> tuple[float, float]:
    """Round ends. The outermost values would squeeze the others, and give their samples away."""
    outer = min(max(len(ordered) // 100, FEWEST_SHARING - 1), (len(ordered) - 1) // 2)
    inner = [*ordered[[outer, -1 - outer]].tolist(), *thresholds]
    low, high = min(inner), max(inner)
    margin = (high - low) / BINS or max(abs(low), 1) / 2
    low, high = low - margin * (low in thresholds), high + margin
    step = 10 ** math.floor(math.log10((high - low) / 4))
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _label(feature: Feature, end: float, width: float) -> str:
    if feature.clock:
        near = feature.clock.round_between(end - width / BINS, end + width / BINS)
        return feature.clock.text(end if near is None else near)
    return number(float(f"{end:.12g}"))


def _runs(counts: np.ndarray) -> np.ndarray:
    """For each bin, the run that it is drawn as part of. Neighbours join until enough share one."""
    runs, run, held = np.zeros(len(counts), int), 0, 0
    for at, count in enumerate(counts):
        runs[at], held = run, held + count
        if is_shared(held) or not held:
            run, held = run + 1, 0
    if held:
        full = np.flatnonzero(np.bincount(runs, counts)[:-1])
        runs = np.minimum(runs, full[-1] if len(full) else 0)
    return runs


def _by_name(
    feature: Feature, conditions: Sequence[Condition], values: np.ndarray, own: np.ndarray
) -> Distribution:
    names = [*(feature.categories or ("no", "yes")), "other", "missing"]
    codes = np.where(np.isnan(values), len(names) - 1, values.clip(0, len(names) - 2)).astype(int)
    # A category that only a few samples have would point at them.
    rare = ~is_shared(np.bincount(codes, minlength=len(names)))
    codes[rare[codes] & (codes < len(feature.categories))] = len(names) - 2
    totals, owns = np.bincount(codes, minlength=len(names)), np.bincount(codes, own, len(names))
    passes = np.all([c.holds(np.r_[: len(names) - 1, np.nan]) for c in conditions], axis=0)
    shown = [at for at in np.argsort(-totals, kind="stable")[:MOST_CATEGORIES] if totals[at]]
    bars = _bars(totals, owns)
    return Distribution(tuple(replace(bars[at], passes=passes[at], name=names[at]) for at in shown))


def _bars(totals: np.ndarray, owns: np.ndarray) -> list[Bar]:
    others, own = (counts / max(counts.max(), 1) for counts in (totals - owns, owns))
    return [Bar(others[at], own[at], at) for at in range(len(totals))]
