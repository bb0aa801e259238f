"""New samples against the shares that a rule file keeps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from rulelens.audit.monitoring.findings import Shift, Slip, Unknown
from rulelens.data.tables.categories import MOST_CATEGORIES
from rulelens.data.tables.columns import Column
from rulelens.data.tables.profiles import MOST_KNOWN_ROWS, Profile
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.rules.rate import Rate
from rulelens.rules.rule import RuleStats
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import class_text, number
from rulelens.runtime.privacy import is_shared

# A job that runs every day should not cry wolf at the usual 5%, so its tests are so much stricter.
STRICTER = 10
# A rule has slipped if the model's agreement with it has surely fallen, and by this much.
LEAST_SLIP = 0.05
MOST_NAMED = 10


@dataclass(frozen=True)
class Histogram:
    """The shares of some bins among `rows` known samples, and their counts among the new ones."""

    kind: Literal["column", "rule", "answers"]
    name: str
    bins: Sequence[str]
    shares: np.ndarray
    rows: int
    counts: np.ndarray

    def shift(self, tried: int) -> Shift:
        total, old = int(self.counts.sum()), self.shares / self.shares.sum()
        moves = self.counts / total - old
        # An empty bin would make the index infinite, so each gets half a sample of the smaller set.
        floor = 0.5 / min(total, self.rows)
        psi = moves @ np.log((self.counts / total + floor) / (old + floor))
        pairs = [
            (Rate(round(share * self.rows), self.rows), Rate(count, total))
            for share, count in zip(old.tolist(), self.counts.tolist(), strict=True)
        ]
        tried *= STRICTER * len(pairs)
        sure = any(_differ(*pair, tried) for pair in pairs)
        at = 0 if self.kind == "rule" else int(np.abs(moves).round(9).argmax())
        return Shift(
            self.kind, self.name, float(psi), sure, self.bins[at], float(old[at]), pairs[at][1]
        )


def shifts(histograms: Sequence[Histogram]) -> tuple[Shift, ...]:
    found = (own.shift(len(histograms)) for own in histograms)
    return tuple(sorted(found, key=lambda shift: -shift.psi))


def column_histograms(
    columns: Mapping[int, Column], activations: Activations, cells: Mapping[int, np.ndarray]
) -> Iterator[Histogram]:
    modality = activations.extractor.modality
    for at, column in columns.items():
        if not (known := column.profile):
            continue
        present = cells[at][~np.isnan(cells[at])]
        if column.kind == "category":
            names = modality.category_names(at)[: len(column.values)]
            bins = [
                *(f"is {name or 'a category that is gone'}" for name in names),
                "is a new or rare category",
            ]
            shares, codes = np.array(known.shares), np.minimum(present, len(names)).astype(int)
        else:
            bins, shares, codes = _ranges(column, known, present)
        counts = np.r_[np.bincount(codes, minlength=len(bins)), len(cells[at]) - len(present)]
        shares = np.r_[(1 - known.gaps) * shares, known.gaps]
        rows = min(known.rows, MOST_KNOWN_ROWS)
        yield Histogram("column", column.name, [*bins, "is missing"], shares, rows, counts)


def rule_histograms(record: Record, fired: np.ndarray) -> Iterator[Histogram]:
    """`fired` counts the samples of each rule, and last all of them."""
    rules = record.rules
    for at, rule in enumerate(rules):
        # Where cues were dealt out at random, the training samples were no real ones.
        known = rule.stats if record.broken_cues else rule.training
        if rule.conditions and known.samples:
            shares = np.array([known.share, 1 - known.share])
            counts = np.array([fired[at], fired[-1] - fired[at]])
            yield Histogram(
                "rule", f"rule {at}", [rules.describe(rule)], shares, known.samples, counts
            )


def answer_histogram(record: Record, classes: np.ndarray) -> Histogram:
    known = (record.broken_cues and record.held_out) or record.training
    bins = [class_text(own.name) for own in known.per_class]
    shares = np.array([own.samples for own in known.per_class]) / known.samples
    counts = np.bincount(classes, minlength=len(bins))
    return Histogram("answers", "the answers", bins, shares, known.samples, counts)


def unknown_categories(
    columns: Mapping[int, Column], activations: Activations, cells: Mapping[int, np.ndarray]
) -> Iterator[Unknown]:
    modality = activations.extractor.modality
    columns = {at: own for at, own in columns.items() if own.kind == "category"}
    for at, column in columns.items():
        listed, known = len(column.values), column.profile
        if not known and listed >= MOST_CATEGORIES:  # An old file does not say how many are left.
            continue
        now, before = (
            Rate.of(cells[at] >= listed),
            (1 - known.gaps) * known.shares[-1] if known else 0,
        )
        rows = min(known.rows, MOST_KNOWN_ROWS) if known else 0
        grown = now.exceeds(Rate(round(before * rows), rows), STRICTER * len(columns))
        if now.count and (grown or not before):
            codes, counts = np.unique(cells[at][cells[at] >= listed], return_counts=True)
            common = codes[
                np.argsort(-counts, kind="stable")[: min(is_shared(counts).sum(), MOST_NAMED)]
            ]
            names = modality.category_names(at)
            values = (
                str(names[int(code)]) for code in common if activations.shared(cells[at] == code)
            )
            yield Unknown(column.name, before, now, tuple(values))


def slips(rules: RuleSet, stats: Sequence[RuleStats]) -> Iterator[Slip]:
    """Against held-out figures alone: those of the training samples flatter a rule."""
    for at, (rule, new) in enumerate(zip(rules, stats, strict=True)):
        known = rule.held_out or RuleStats()
        before, now = Rate(known.agreed, known.support), Rate(new.agreed, new.support)
        if before.share - now.share >= LEAST_SLIP and before.exceeds(now, STRICTER * len(rules)):
            yield Slip(at, rules.describe(rule), before, now)


def _ranges(
    column: Column, known: Profile, present: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray]:
    edges, below = np.array(known.below).reshape(-1, 2).T
    texts = list(map(column.clock.text if column.clock else number, edges.tolist()))
    inner = [f"is from {low} to under {high}" for low, high in pairwise(texts)]
    bins = [f"is under {texts[0]}", *inner, f"is {texts[-1]} or more"] if texts else ["is present"]
    return bins, np.diff([0, *below, 1]), edges.searchsorted(present, "right")


def _differ(first: Rate, second: Rate, tried: int) -> bool:
    higher, lower = (first, second) if first.share > second.share else (second, first)
    return higher.exceeds(lower, tried)
