"""Making rules on plain values plainer, wherever that costs next to no fidelity."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.model import Tally, Vote
from rulelens.rules.rule import MOST_POINTS, Rule, RuleStats
from rulelens.runtime.workers import checkpoint
from rulelens.search.compact.shaping import WRONG
from rulelens.search.problem import Found, Problem, SyntheticRows, chances_for, classes_in, rarity
from rulelens.search.single import single_rule
from rulelens.search.thresholds import Observations

# Changes are judged on about so many real rows at most, and as many synthetic ones.
MOST_ROWS = 2**15
# Shares of the rows. Rounder numbers and shorter sets may together cost about the first. Getting
# rid of one idle or misleading condition may cost the second, and of all of them the third.
FOR_BREVITY, FOR_A_CONDITION, FOR_ALL_CONDITIONS = 0.001, 0.0015, 0.004
# A condition is idle if it keeps out no more than this share of the rows that pass the others.
IDLE = 0.01
# It misleads if failing it changes fewer of the model's answers than this. The model is asked
# about a few rows, which clear most conditions, and then about more.
LEAST_CHANGED, ASKED_ROWS = 0.03, (40, 300)
# A round threshold is sought among these shares of the samples to either side.
WINDOWS = (0.06, 0.02, 0.007, 0.002, 0)
# So many of a set's rarest names are tried, one by one.
MOST_NAMES = 40


def tidied(
    found: Found, problem: Problem, synthetic: Sequence[SyntheticRows], movable: bool
) -> Found:
    """Only `movable` thresholds are rounded, or replaced by new ones."""
    if not found.size:
        return found
    tidier = Tidier(found, problem, synthetic, movable)
    for step in (tidier.drop_needless, tidier.shorten):
        for index in range(len(found.rules)):
            checkpoint()
            step(index)
    return replace(found, rules=_merged(tidier.rules))


class Tidier:
    """Some rules, and how many conditions of each of them each row fails. Real rows come first."""

    def __init__(
        self, found: Found, problem: Problem, synthetic: Sequence[SyntheticRows], movable: bool
    ) -> None:
        self.rules, self.problem, self.movable = list(found.rules), problem, movable
        self.rng = np.random.default_rng([found.options.seed, 11])
        self._draw_rows(synthetic)
        self.failures = np.zeros((len(self.rules), len(self.classes)), np.uint8)
        for rule, failed in zip(self.rules, self.failures, strict=True):
            for condition in rule.conditions:
                failed += self._fails(condition)
        supports = ((self.failures[:, : self.n_real] == 0) @ self._stands_for).astype(int).tolist()
        pairs = zip(self.rules, supports, strict=True)
        counted = [replace(rule, training=RuleStats(own, own)) for rule, own in pairs]
        self.tally, self.votes = Tally(found.model.totals(counted)), isinstance(found.model, Vote)
        self.slight, self.budget = FOR_BREVITY / found.size, FOR_ALL_CONDITIONS
        self._observations: dict[int, Observations] = {}

    def drop_needless(self, index: int) -> None:
        """Conditions that exclude almost nothing, or on which the model's answer does not rest."""
        if len(conditions := self.rules[index].conditions) < 2:
            return
        for old, suspect in [*zip(conditions, self._unread(index, conditions), strict=True)][::-1]:
            if len(self.rules[index].conditions) < 2:
                return
            failed, allowed = self._fails(old), min(FOR_A_CONDITION, self.budget)
            passing = (self.failures[index] == failed)[: self.n_real]
            idle = (passing & failed[: self.n_real]).sum() <= IDLE * passing.sum()
            loss = self._change(index, old, None, allowed) if idle or suspect else None
            if loss is None and suspect and (new := self._replacement(index, old)):
                loss = self._change(index, old, new, allowed)
            self.budget -= max(loss or 0, 0)

    def shorten(self, index: int) -> None:
        for old in self.rules[index].conditions:
            if old.categories:
                self._shorten_set(index, old)
            elif old.op in ("<", ">=") and self.movable:
                for new in self._rounder(old):
                    if self._change(index, old, new, self.slight) is not None:
                        break

    def _shorten_set(self, index: int, old: Condition) -> None:
        values = self.matrix[:, old.feature]
        passing = values[(self.failures[index] == self._fails(old)) & ~np.isnan(values)]
        count = self.problem.categorical[old.feature]
        sizes = np.bincount(passing.astype(int), minlength=count).tolist()
        rarest = sorted(old.categories, key=sizes.__getitem__)
        met = [name for name in rarest if sizes[name]]
        # Naming the other side differs only in the categories that the other conditions keep out.
        rest = tuple(name for name in range(count) if sizes[name] and name not in old.categories)
        if 0 < len(rest) < len(met):
            new = replace(old, op="in" if old.op == "not in" else "not in", categories=rest)
            if self._change(index, old, new, self.slight) is not None:
                return self._shorten_set(index, new)
        for gone in [set(rarest) - set(met), *({name} for name in met[:MOST_NAMES])]:
            new = replace(old, categories=tuple(n for n in old.categories if n not in gone))
            if gone and new.categories and self._change(index, old, new, self.slight) is not None:
                old = new
        return None

    def _rounder(self, old: Condition) -> Iterator[Condition]:
        """With thresholds of fewer digits, those from the widest window first."""
        if old.feature not in self._observations:
            self._observations[old.feature] = Observations.of(self.problem, old.feature)
        seen, tried = self._observations[old.feature], {old.threshold}
        for share in WINDOWS:
            low, high = seen.about(seen.values.dtype.type(old.threshold), share)
            if (new := seen.threshold(low, high)) not in tried and (
                seen.clock or _digits(new) < _digits(old.threshold)
            ):
                tried.add(new)
                yield replace(old, threshold=new)

    def _change(
        self, index: int, old: Condition, new: Condition | None, allowed: float
    ) -> float | None:
        """Put `new` in the place of `old` if that loses no more than is allowed. Gives the loss."""
        before = self.failures[index]
        after = before - self._fails(old) + (self._fails(new) if new else 0)
        # In a vote, a rule that fails one condition still has a say.
        rows = np.flatnonzero((before != after) & (np.minimum(before, after) <= self.votes))
        losses = self._merits(index, rows, before[rows]) - self._merits(index, rows, after[rows])
        if (loss := float((losses * self.weights[rows]).sum())) > allowed:
            return None
        self.failures[index], rule = after, self.rules[index]
        conditions = (new if condition == old else condition for condition in rule.conditions)
        self.rules[index] = replace(rule, conditions=tuple(filter(None, conditions)))
        return loss

    def _merits(self, index: int, rows: np.ndarray, failed: np.ndarray | int) -> np.ndarray:
        """For some rows, 1 if the answer is right when one rule fails so many conditions.

        In a vote, half of that is for being explained, and the rule loses half for firing wrongly.
        """
        failures, classes = self.failures[:, rows], self.classes[rows]
        failures[index], fired = failed, np.zeros((len(rows), self.problem.n_classes), bool)
        right = (self.tally.winners(failures, fired) == classes).astype(float)
        if not self.votes:
            return right
        explained = fired[np.arange(len(rows)), classes] & (fired.sum(1) == 1)
        return (right + explained - (failed == 0) * (classes != self.rules[index].label)) / 2

    def _unread(self, index: int, conditions: Sequence[Condition]) -> np.ndarray:
        """For each condition, whether the model keeps its answers when the rule's rows fail it."""
        if not (self.problem.tabular and self.problem.oracle):
            return np.zeros(len(conditions), bool)
        rows = np.flatnonzero(self.failures[index, : self.n_real] == 0)
        if self.rules[index].points is not None:  # A line claims nothing where it decides nothing.
            rows = rows[self._merits(index, rows, 0) != self._merits(index, rows, 1)]
        donors = [np.flatnonzero(self._fails(own)[: self.n_real]) for own in conditions]
        suspects = np.flatnonzero([len(rows) and len(own) for own in donors])
        for count in ASKED_ROWS:
            if len(suspects):
                asked = self.rng.choice(rows, (len(suspects), count))
                edited = self.matrix[asked]
                for own, at in zip(edited, suspects.tolist(), strict=True):
                    feature = conditions[at].feature
                    own[:, feature] = self.matrix[self.rng.choice(donors[at], count), feature]
                answers = classes_in(self.problem.oracle.scores_of(np.vstack(edited), share=1))
                changed = answers.reshape(asked.shape) != self.classes[asked]
                suspects = suspects[changed.mean(1) < LEAST_CHANGED]
        return np.isin(np.arange(len(conditions)), suspects)

    def _replacement(self, index: int, old: Condition) -> Condition | None:
        """A condition that does the old one's work, and on which the model's answer does rest."""
        rows = np.flatnonzero((self.failures[index] == self._fails(old))[: self.n_real])
        gains = self._merits(index, rows, 0) - self._merits(index, rows, 1)
        if not (self.movable and (gains > 0).any() and (gains < 0).any()):
            return None
        problem, tested = self.problem, [own.feature for own in self.rules[index].conditions]
        deciding = replace(
            problem,
            features=self.matrix[rows[gains != 0]],
            classes=(gains[gains != 0] > 0).astype(int),
            unseen=self.matrix[np.setdiff1d(np.arange(self.n_real), rows[gains != 0])],
            allowed=np.setdiff1d(problem.usable, tested),
        )
        new = single_rule(deciding, 1, 1, WRONG).conditions
        return new[0] if new and new[0].size <= old.size and not self._unread(index, new) else None

    def _fails(self, condition: Condition) -> np.ndarray:
        return ~condition.holds(self.matrix[:, condition.feature])

    def _draw_rows(self, synthetic: Sequence[SyntheticRows]) -> None:
        """Real and synthetic rows weigh the same in all, and those of a rare class weigh more."""
        problem, counts = self.problem, np.bincount(self.problem.classes)
        chances = chances_for(1 / counts[problem.classes], MOST_ROWS)
        real = np.flatnonzero(self.rng.random(len(chances)) < chances)
        features, classes = [problem.features[real]], [problem.classes[real]]
        for piece in synthetic:
            room = MOST_ROWS - sum(map(len, classes[1:]))
            known = np.flatnonzero(np.isin(piece.classes, problem.classes))[:room]
            if piece.features is not None:
                features.append(piece.features[known])
                classes.append(piece.classes[known])
        self.matrix, self.classes = np.asfortranarray(np.vstack(features)), np.concatenate(classes)
        self.n_real, self._stands_for = len(real), 1 / chances[real]
        made = len(self.classes) - len(real)
        weights = np.r_[self._stands_for, np.full(made, min(1, len(chances) / max(made, 1)))]
        weights *= rarity(counts)[self.classes]
        self.weights = weights / weights.sum()


def _digits(number: float) -> int:
    """
    >>> [_digits(number) for number in (0.0, 30000.0, 0.0125)]
    [0, 1, 3]
    """
    return len(Decimal(repr(number)).normalize().as_tuple().digits) if number else 0


def _merged(rules: list[Rule]) -> list[Rule]:
    """Rules that have become the same are one. Their points add up, if the sum is not too large."""
    merged: dict[object, Rule] = {}
    for index, rule in enumerate(rules):
        key = rule.label, frozenset(rule.conditions)
        if (same := merged.setdefault(key, rule)) is not rule and same.points and rule.points:
            if abs(points := same.points + rule.points) > MOST_POINTS:
                merged[index] = rule
            elif points:
                merged[key] = replace(same, points=points)
            else:
                del merged[key]
    return list(merged.values())
