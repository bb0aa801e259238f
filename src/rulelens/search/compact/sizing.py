"""The compact method within a size: rules are trimmed to it, and refitted, again and again."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rulelens.options import Options
from rulelens.rules.model import Otherwise, Vote
from rulelens.runtime.deadline import Deadline
from rulelens.runtime.progress import task
from rulelens.runtime.workers import Helpers, Workers
from rulelens.search.bins import BinnedRule, BinnedRuleSet
from rulelens.search.compact.class_rules import least_gain, work_on_class
from rulelens.search.compact.method import DEFAULT_CONDITIONS
from rulelens.search.compact.rounds import ROWS_FOR_A_RULE, Rounds
from rulelens.search.compact.trimming import FUSSINESS, trimmed
from rulelens.search.rows import Rows
from rulelens.search.sizes import Sizes

# After growing, the rules are trimmed to these factors on the size, with a refit after each.
DESCENT = (3, 2, 1.5, 1.2)
# Then come cycles of new rules, trimming and refitting: for a quick look, usually, and thoroughly.
QUICK_CYCLES, CYCLES, THOROUGH_CYCLES = 2, 12, 60
# Refits ask this share of what the last condition to be trimmed was worth, by turns.
PRICES = (0.7, 0.25, 1.0)
# So many of the commonest classes are each tried as the only one with rules.
LONE_CLASSES = 5

Rated = tuple[float, BinnedRuleSet]
"""With its merit in front."""


@dataclass(frozen=True)
class Trial:
    """A search for rules of one form and one size. No other has a bearing on it."""

    labels: list[int]
    """The classes that get rules."""
    otherwise: int | None
    rules: list[BinnedRule]
    """Those that it starts from."""
    limit: int
    cycles: int

    @property
    def work(self) -> int:
        return self.limit * (self.cycles + 1)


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
    with workers.sharing(rows) as crew:
        rounds = Rounds(rows, crew, options, DEFAULT_CONDITIONS, deadline)
        grown = rounds.grow(max(limits) if quick else limits[0])
        trials = [
            Trial(
                form, next((label for label in commonest if label not in form), None),
                [rule for rule in grown if rule.label in form], limit, count,
            )
            for limit, count in zip(limits, cycles, strict=True)
            for form in forms
        ]  # fmt: skip
        # A job for each class would leave workers idle where classes are few.
        side_by_side = crew.size > 1 and len(trials) >= len(labels)
        found = (_side_by_side if side_by_side else _in_turn)(rounds, sizes, trials)
    each = (found[at : at + len(forms)] for at in range(0, len(found), len(forms)))
    return [max(own, key=lambda pair: pair[0])[1] for own in each]


def _in_turn(rounds: Rounds, sizes: Sizes, trials: list[Trial]) -> list[Rated]:
    found = []
    with task("Choosing rules", len(trials)) as advance:
        for at, trial in enumerate(trials):
            until = rounds.deadline.part(trial.work / sum(own.work for own in trials[at:]))
            found.append(Sizer(replace(rounds, deadline=until), sizes, trial).best())
            advance(1)
    return found


def _side_by_side(rounds: Rounds, sizes: Sizes, trials: list[Trial]) -> list[Rated]:
    """The longest start first. Once none is waiting, idle threads take over single classes."""
    order = sorted(range(len(trials)), key=lambda at: -trials[at].work)
    work = [trials[at].work for at in order]
    # However the jobs fall on the workers, none of those has more work than this.
    most = work[0] + sum(work[1:]) / rounds.crew.size
    jobs = [(trials[at], rounds.deadline.left * trials[at].work / most) for at in order]
    found = rounds.map(partial(_tried, rounds.options, sizes), jobs, "Choosing rules")
    return [found[at] for at in np.argsort(order)]


def _tried(options: Options, sizes: Sizes, rows: Rows, job: tuple[Trial, float]) -> Rated:
    trial, seconds = job
    crew, deadline = Helpers.sharing(rows), Deadline.after(seconds)
    return Sizer(Rounds(rows, crew, options, DEFAULT_CONDITIONS, deadline), sizes, trial).best()


@dataclass(frozen=True)
class Sizer:
    rounds: Rounds
    sizes: Sizes
    trial: Trial

    def best(self) -> Rated:
        rounds, rules, limit, price = self.rounds, self.trial.rules, self.trial.limit, 0.0
        for factor in DESCENT:
            rules, price = self._trimmed(rules, factor * limit)
            rules = self._refitted(rules, 0, PRICES[0] * price)
        rules, last = self._trimmed(rules, limit)
        best, price = self._rated(rules), last or price
        for turn in range(1, self.trial.cycles + 1):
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
        return best

    def _rated(self, rules: list[BinnedRule]) -> Rated:
        rows, other = self.rounds.rows, self.trial.otherwise
        found = BinnedRuleSet(rules, Vote() if other is None else Otherwise(other))
        price = FUSSINESS * least_gain(rows) / len(rows)
        return rows.fidelity(found, rows.counted) - price * self.sizes.total(rules), found

    def _refitted(
        self, rules: list[BinnedRule], turn: int, price: float, newcomers: bool = False
    ) -> list[BinnedRule]:
        if self.rounds.deadline.passed:
            return rules
        rounds = replace(self.rounds, condition_price=price)
        found = rounds.refit(rules, turn, newcomers=newcomers)
        # A class that has lost all its rules may try again.
        if newcomers and (absent := set(self.trial.labels) - {rule.label for rule in rules}):
            jobs = [rounds.job(label, (5, turn)) for label in sorted(absent)]
            jobs = [replace(job, new_rules=1, own_rows=ROWS_FOR_A_RULE) for job in jobs]
            found += rounds.run(work_on_class, jobs)
        return [rule for rule in found if rule.bounds]

    def _trimmed(self, rules: list[BinnedRule], limit: float) -> tuple[list[BinnedRule], float]:
        return trimmed(self.rounds.rows, self.sizes, rules, limit, self.rounds.options.max_rules)
