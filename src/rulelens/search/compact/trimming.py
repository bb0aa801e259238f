"""Making a rule set smaller: each rule and each condition competes for the same room."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulelens.runtime.workers import checkpoint
from rulelens.search.bins import BinnedRule, as_rule, by_class
from rulelens.search.compact.class_rules import ClassWork, Job, least_gain
from rulelens.search.compact.shaping import RIGHT, WRONG
from rulelens.search.compact.shaping_kernels import at_stake
from rulelens.search.rows import Rows
from rulelens.search.sizes import Sizes

# Trimming takes this share of the excess before it works out the losses again.
TRIMMED_AT_ONCE = 0.05
# On a short page each line is read, so a condition must gain so many times the usual least.
FUSSINESS = 2


class Cuts(NamedTuple):
    """Ways to make a rule smaller, with an entry in each array for each."""

    losses: np.ndarray
    saved: np.ndarray
    labels: np.ndarray
    rules: np.ndarray
    """The rule's number among those of its class."""
    places: np.ndarray
    """The number of the condition that goes, or -1 for the whole rule."""


def trimmed(
    rows: Rows, sizes: Sizes, rules: list[BinnedRule], limit: float, max_rules: int | None
) -> tuple[list[BinnedRule], float]:
    """Without what is worth least for its size, and the most that a unit of size then cost."""
    classes, price = by_class(list(dict.fromkeys(rules))), 0.0
    cutters = {label: Cutter.of(rows, sizes, label) for label in classes}
    cuts = {label: cutters[label].cuts(own) for label, own in classes.items()}
    least = RIGHT * FUSSINESS * least_gain(rows)
    while left := [rule for own in classes.values() for rule in own]:
        checkpoint()
        excess, crowded = sizes.total(left) - limit, len(left) > (max_rules or math.inf)
        offers = Cuts(*map(np.concatenate, zip(*cuts.values(), strict=True)))
        if crowded and excess <= 0:
            offers = Cuts(*(own[offers.places < 0] for own in offers))
        # Room that is freed beyond the excess is of no use.
        rates = offers.losses / np.minimum(offers.saved, max(excess, 1) if excess > 0 else math.inf)
        if excess <= 0 and not crowded and rates.min() > least:
            break
        chosen = np.argsort(rates, kind="stable")[: max(1, int(TRIMMED_AT_ONCE * excess))]
        price = max(price, (offers.losses[chosen] / offers.saved[chosen]).max())
        # Of several cuts in one rule, the cheapest.
        changes = {(offers.labels[at], offers.rules[at]): offers.places[at] for at in chosen[::-1]}
        for label in {int(label) for label, _ in changes}:
            kept = (_cut(own, changes.get((label, at))) for at, own in enumerate(classes[label]))
            classes[label] = list(dict.fromkeys(filter(None, kept)))
            cuts[label] = cutters[label].cuts(classes[label])
    return left, price


def _cut(rule: BinnedRule, place: int | None) -> BinnedRule | None:
    if place is None or place < 0:
        return rule if place is None else None
    return replace(rule, bounds=rule.bounds[:place] + rule.bounds[place + 1 :])


@dataclass(frozen=True)
class Cutter:
    """Rates the cuts in the rules of one class."""

    work: ClassWork
    sizes: Sizes
    kinds: np.ndarray
    """The sets of the rows of the class, of all others, and of rare others."""
    known: dict[BinnedRule, tuple[np.ndarray, list[int]]]

    @staticmethod
    def of(rows: Rows, sizes: Sizes, label: int) -> "Cutter":
        work = ClassWork(rows, Job(label, (), (0,), 0))
        own = work.as_set(work.own)
        return Cutter(work, sizes, np.array([own, ~own, work.as_set(rows.rare) & ~own]), {})

    def cuts(self, rules: list[BinnedRule]) -> Cuts:
        work, rows = self.work, self.work.rows
        longest = max((len(rule.bounds) for rule in rules), default=0)
        arrays = np.full((len(rules), longest, 3), -1)
        saved = np.zeros((len(rules), 1 + longest), int)
        for at, (array, savings) in enumerate(map(self._parts, rules)):
            arrays[at, : len(array)], saved[at, : len(savings)] = array, savings
        counts = np.zeros((*saved.shape, len(self.kinds)), np.int64)
        at_stake(rows.bins.by_column, arrays, work.blocks, work.counted, self.kinds, counts)
        numbers, places = np.nonzero(saved > 0)
        right, wrong, rare = counts[numbers, places].T
        boost = rows.rarity[work.job.label] / work.share
        dearer = rows.rarity[rows.counts > 0].max() - 1
        worth = boost * RIGHT * right + WRONG / work.share * (wrong + rare * dearer)
        losses, labels = np.where(places, -worth, worth), np.full(len(worth), work.job.label)
        return Cuts(losses, saved[numbers, places], labels, numbers, places - 1)

    def _parts(self, rule: BinnedRule) -> tuple[np.ndarray, list[int]]:
        """The rule as kernels take it; and the size that it saves to drop it, or each condition."""
        if rule not in self.known:
            bounds, size = rule.bounds, self.sizes.of(rule.bounds)
            places = range(len(bounds)) if len(bounds) > 1 else ()
            savings = [size - self.sizes.of(bounds[:at] + bounds[at + 1 :]) for at in places]
            self.known[rule] = as_rule(bounds, len(bounds)), [max(size, 1), *savings]
        return self.known[rule]
