"""The compact method within a size: each rule and each condition competes for the same room."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.options import Options
from rulelens.rules.model import Otherwise, Vote
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Workers, checkpoint
from rulelens.search.bins import BinnedRule, BinnedRuleSet, by_class
from rulelens.search.compact.class_rules import ClassWork, Job, least_gain, work_on_class
from rulelens.search.compact.method import DEFAULT_CONDITIONS
from rulelens.search.compact.rounds import ROWS_FOR_A_RULE, Rounds
from rulelens.search.compact.shaping import RIGHT, WRONG
from rulelens.search.rows import Rows
from rulelens.search.sizes import Sizes

# After growing, the rules are trimmed to these factors on the size, with a refit after each.
DESCENT = (3, 2, 1.5, 1.2)
# Then come cycles of new rules, trimming and refitting: for a quick look, usually, and thoroughly.
QUICK_CYCLES, CYCLES, THOROUGH_CYCLES = 2, 12, 60
# Refits ask this share of what the last condition to be trimmed was worth, by turns.
PRICES = (0.7, 0.25, 1.0)
# Trimming takes this share of the excess before it works out the losses again.
TRIMMED_AT_ONCE = 0.05
# On a short page each line is read, so a condition must gain so many times the usual least.
FUSSINESS = 2
# So many of the commonest classes are each tried as the only one with rules.
LONE_CLASSES = 5


def sized_rules(
    rows: Rows, sizes: Sizes, limits: list[int], options: Options, workers: Workers,
    deadline: Deadline, quick: bool = False,
) -> list[BinnedRuleSet]:  # fmt: skip
    """The most faithful rules that are found within each of the limits.

    Only the first gets full effort, and none in a `quick` search.
    """
    labels = np.flatnonzero(rows.counts).tolist()
    commonest = sorted(labels, key=lambda label: -rows.counts[label])[:LONE_CLASSES]
    # The rules of one class and an ELSE do for two classes, and for more where room is very short.
    lone = len(labels) == 2 or (len(labels) > 2 and min(limits) < 2 * len(labels))
    forms = [labels, *([label] for label in sorted(commonest) if lone)]
    cycles = [QUICK_CYCLES] * len(limits)
    if not quick:
        cycles[0] = THOROUGH_CYCLES if options.thorough else CYCLES
    work = np.multiply(limits, cycles)
    found = []
    with workers.sharing(rows) as crew, task("Choosing rules", len(limits) * len(forms)) as advance:
        rounds = Rounds(rows, crew, options, DEFAULT_CONDITIONS, deadline)
        grown = rounds.grow(max(limits) if quick else limits[0])
        for at, limit in enumerate(limits):
            own, candidates = deadline.part(work[at] / work[at:].sum()), []
            for turn, form in enumerate(forms):
                timed = replace(rounds, deadline=own.part(1 / (len(forms) - turn)))
                rules = [rule for rule in grown if rule.label in form]
                other = next((label for label in commonest if label not in form), None)
                candidates.append(Sizer(timed, sizes, form, other).best(rules, limit, cycles[at]))
                advance(1)
            found.append(max(candidates, key=partial(_merit, rows, sizes)))
    return found


def _merit(rows: Rows, sizes: Sizes, found: BinnedRuleSet) -> float:
    price = FUSSINESS * least_gain(rows) / len(rows)
    return rows.fidelity(found, rows.counted) - price * sizes.total(found.rules)


@dataclass(frozen=True)
class Sizer:
    rounds: Rounds
    sizes: Sizes
    labels: list[int]
    """The classes that get rules."""
    otherwise: int | None

    def best(self, rules: list[BinnedRule], limit: int, cycles: int) -> BinnedRuleSet:
        rounds, price = self.rounds, 0.0
        for factor in DESCENT:
            rules, price = self._trimmed(rules, factor * limit)
            rules = self._refitted(rules, 0, PRICES[0] * price)
        rules, last = self._trimmed(rules, limit)
        best, price = self._rated(rules), last or price
        for turn in range(1, cycles + 1):
            if rounds.deadline.passed:
                break
            asked = PRICES[turn % len(PRICES)] * price
            rules = self._refitted(rules, turn, asked, newcomers=True)
            rules = self._trimmed(rules, DESCENT[-1] * limit)[0]
            for _ in range(2):
                rules, last = self._trimmed(self._refitted(rules, turn, asked), limit)
                best = max(best, self._rated(rules), key=lambda pair: pair[0])
                price = last or price
            rules = list(best[1].rules) if turn % len(PRICES) == 0 else rules
        return best[1]

    def _rated(self, rules: list[BinnedRule]) -> tuple[float, BinnedRuleSet]:
        found = BinnedRuleSet(
            rules, Vote() if self.otherwise is None else Otherwise(self.otherwise)
        )
        return _merit(self.rounds.rows, self.sizes, found), found

    def _refitted(
        self, rules: list[BinnedRule], turn: int, price: float, newcomers: bool = False
    ) -> list[BinnedRule]:
        if self.rounds.deadline.passed:
            return rules
        rounds = replace(self.rounds, condition_price=price)
        found = rounds.refit(rules, turn, newcomers=newcomers)
        # A class that has lost all its rules may try again.
        if newcomers and (absent := set(self.labels) - {rule.label for rule in rules}):
            jobs = [rounds.job(label, (5, turn)) for label in sorted(absent)]
            jobs = [replace(job, new_rules=1, own_rows=ROWS_FOR_A_RULE) for job in jobs]
            found += rounds.run(work_on_class, jobs)
        return [rule for rule in found if rule.bounds]

    def _trimmed(self, rules: list[BinnedRule], limit: float) -> tuple[list[BinnedRule], float]:
        """Without what is worth least for its size, and the most that a unit of size then cost."""
        classes, price = by_class(list(dict.fromkeys(rules))), 0.0
        works = {at: ClassWork(self.rounds.rows, Job(at, (), (0,), 0)) for at in classes}
        cuts = {label: self._cuts(works[label], own) for label, own in classes.items()}
        least = RIGHT * FUSSINESS * least_gain(self.rounds.rows)
        while True:
            checkpoint()
            left = [rule for own in classes.values() for rule in own]
            excess = self.sizes.total(left) - limit
            crowded = len(left) > (self.rounds.options.max_rules or math.inf)
            offers = [cut for own in cuts.values() for cut in own]
            offers = [cut for cut in offers if cut.shorter is None or excess > 0 or not crowded]
            # Room that is freed beyond the excess is of no use.
            useful = max(excess, 1) if excess > 0 else math.inf
            rates = np.array([cut.loss / min(cut.saved, useful) for cut in offers])
            if not left or (excess <= 0 and not crowded and rates.min() > least):
                return left, price
            chosen = np.argsort(rates, kind="stable")[: max(1, int(TRIMMED_AT_ONCE * excess))]
            # Of several cuts in one rule, the cheapest.
            changes = {offers[at].rule: offers[at].shorter for at in chosen[::-1]}
            price = max(price, *(offers[at].loss / offers[at].saved for at in chosen))
            for label in {rule.label for rule in changes}:
                kept = (changes.get(rule, rule) for rule in classes[label])
                classes[label] = list(dict.fromkeys(filter(None, kept)))
                cuts[label] = self._cuts(works[label], classes[label])

    def _cuts(self, work: ClassWork, rules: list[BinnedRule]) -> list["Cut"]:
        """Each way to make one of a class's rules smaller."""
        once, twice = np.zeros((2, len(work.blocks)), np.uint64)
        for rule in rules:
            twice |= once & work.cover(rule)
            once |= work.cover(rule)
        own, boost = work.as_set(work.own), work.rows.rarity[work.job.label] / work.share
        rare = work.as_set(work.rows.rare) & ~own

        def worth(rows: np.ndarray) -> float:
            right, wrong, dear = np.bitwise_count(rows & (own, ~own, rare)).sum(1).tolist()
            return boost * RIGHT * right + WRONG / work.share * (wrong + dear * dearer)

        dearer, cuts = work.rows.rarity[work.rows.counts > 0].max() - 1, []
        for rule in rules:
            size = self.sizes.of(rule.bounds)
            cuts.append(Cut(worth(work.cover(rule) & ~twice), max(size, 1), rule, None))
            for at in range(len(rule.bounds)) if len(rule.bounds) > 1 else ():
                shorter = replace(rule, bounds=rule.bounds[:at] + rule.bounds[at + 1 :])
                if (saved := size - self.sizes.of(shorter.bounds)) > 0:
                    cuts.append(Cut(-worth(work.cover(shorter) & ~once), saved, rule, shorter))
        return cuts


@dataclass(frozen=True)
class Cut:
    loss: float
    saved: int
    rule: BinnedRule
    shorter: BinnedRule | None
    """What takes the rule's place, if anything."""
