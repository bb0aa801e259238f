"""Making rules on plain values plainer, wherever that costs next to no fidelity."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from rulelens.rules.condition import Condition, Op
from rulelens.rules.model import Points, Tally, Vote
from rulelens.rules.rule import MOST_POINTS, Rule, RuleStats
from rulelens.runtime.deadline import optional
from rulelens.runtime.workers import checkpoint
from rulelens.search.problem import Found, Problem, SyntheticRows, chances_for, classes_in, rarity
from rulelens.search.single import single_condition
from rulelens.search.thresholds import Observations

# Changes are judged on about so many real rows at most, and as many synthetic ones.
MOST_ROWS = 2**15
# Shares of the rows. Rounder numbers and shorter sets may together cost about the first, and all
# that is dropped or replaced the second.
FOR_BREVITY, FOR_DROPPING = 0.001, 0.004
# What it may cost to be rid of one idle or misleading condition, and of a doubtful one.
FOR_THE_WORST, FOR_THE_DOUBTFUL = 0.0015, 0.0002
# A condition is idle if it keeps out no more than this share of the rows that pass the others.
IDLE = 0.01
# It misleads, or is doubtful, if failing it changes fewer of the model's answers than these shares.
MISLEADING, DOUBTFUL = 0.03, 0.12
# The model is asked about a few rows, which clear most conditions, and then about more. Each call
# may be slow, so it gets those of many conditions, up to so many values.
ASKED_ROWS, VALUES_AT_ONCE = (40, 200), 2**22
# A round threshold is sought among these shares of the samples to either side.
WINDOWS = (0.06, 0.02, 0.007, 0.002, 0)
# So many of a set's rarest names are tried, one by one.
MOST_NAMES = 40
OPPOSITES: dict[Op, Op] = {"<": ">=", "in": "not in", "missing": "present"}
OPPOSITES |= {other: op for op, other in OPPOSITES.items()}

Place = tuple[int, Condition]
"""A condition, with the number of its rule."""


def tidied(
    found: Found, problem: Problem, synthetic: Sequence[SyntheticRows], movable: bool
) -> Found:
    """Only `movable` thresholds are rounded, or replaced by new ones."""
    if not found.size:
        return found
    tidier = Tidier(found, problem, synthetic, movable)
    with optional():
        tidier.drop_conditions()
        for index in range(len(found.rules)):
            checkpoint()
            tidier.shorten(index)
    if not isinstance(found.model, Points):
        return replace(found, rules=_merged(tidier.rules))
    start, lines = list(found.model.start), []
    for index, line in enumerate(tidier.rules):
        if tidier.is_mostly_true(index) and line.points:
            start[line.label] += line.points
            line = replace(
                line, conditions=(tidier.opposite(*line.conditions),), points=-line.points
            )
        lines.append(line)
    page = replace(found, rules=lines, model=Points(tuple(start)))
    least = tidier.fidelity(page) - FOR_THE_DOUBTFUL
    page = next((own for own in _in_range(page) if tidier.fidelity(own) >= least), page)
    return replace(page, rules=_joined(_merged(page.rules, MOST_POINTS)) or page.rules)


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
        self.slight, self.budget = FOR_BREVITY / found.size, FOR_DROPPING
        self._observations: dict[int, Observations] = {}

    def drop_conditions(self) -> None:
        """Those that exclude almost nothing, or on which the model's answer does not rest."""
        places = [
            (index, condition)
            for index, rule in enumerate(self.rules)
            for condition in rule.conditions[::-1]
            if len(rule.conditions) > 1
        ]
        stubborn = []
        for (index, old), share in sorted(self._changed(places).items(), key=lambda item: item[1]):
            checkpoint()
            passing = self._passing_others(index, old)[: self.n_real]
            idle = (passing & self._fails(old)[: self.n_real]).sum() <= IDLE * passing.sum()
            if len(self.rules[index].conditions) > 1 and (idle or share < DOUBTFUL):
                allowed = FOR_THE_WORST if idle or share < MISLEADING else FOR_THE_DOUBTFUL
                if not self._spend(index, old, None, allowed) and share < MISLEADING:
                    stubborn.append((index, old))
        olds = {(at, new): old for at, old in stubborn if (new := self._replacement(at, old))}
        for (index, new), share in self._changed(list(olds)).items():
            if share >= DOUBTFUL:
                self._spend(index, olds[index, new], new, FOR_THE_WORST)

    def fidelity(self, found: Found) -> float:
        right = found.model.predict(found.rules, self.matrix) == self.classes
        return float(self.weights[right].sum())

    def is_mostly_true(self, index: int) -> bool:
        """Whether the rule is one condition that most rows pass."""
        passed = self.failures[index, : self.n_real] == 0
        return len(self.rules[index].conditions) == 1 and passed.mean() > 0.5

    def opposite(self, condition: Condition) -> Condition:
        gaps = np.isnan(self.problem.features[:, condition.feature]).any()
        or_missing = (
            gaps and not condition.or_missing and condition.op not in ("missing", "present")
        )
        return replace(condition, op=OPPOSITES[condition.op], or_missing=bool(or_missing))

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
        passing = values[self._passing_others(index, old) & ~np.isnan(values)]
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

    def _spend(self, index: int, old: Condition, new: Condition | None, allowed: float) -> bool:
        loss = self._change(index, old, new, min(allowed, self.budget))
        self.budget -= max(loss or 0, 0)
        return loss is not None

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

    def _changed(self, places: list[Place]) -> dict[Place, float]:
        """The share of the model's answers that change when a rule's rows fail a condition.

        It is 1 where that cannot be asked.
        """
        shares, oracle = dict.fromkeys(places, 1.0), self.problem.oracle
        if not (self.problem.tabular and oracle):
            return shares
        claimed = {index: self._claimed(index) for index in {index for index, _ in places}}
        places = [
            (index, condition)
            for index, condition in places
            if len(claimed[index]) and self._fails(condition)[: self.n_real].any()
        ]
        for count in ASKED_ROWS:
            step = max(1, VALUES_AT_ONCE // (count * self.matrix.shape[1]))
            for some in (places[at : at + step] for at in range(0, len(places), step)):
                rows = np.array([self.rng.choice(claimed[index], count) for index, _ in some])
                edited = self.problem.features[self._real[rows]]
                for own, (_, condition) in zip(edited, some, strict=True):
                    donors = np.flatnonzero(self._fails(condition)[: self.n_real])
                    values = self.matrix[self.rng.choice(donors, count), condition.feature]
                    own[:, condition.feature] = values
                answers = classes_in(oracle.scores_of(edited.reshape(rows.size, -1), share=1))
                changed = answers.reshape(rows.shape) != self.classes[rows]
                shares.update(zip(some, changed.mean(1).tolist(), strict=True))
            places = [place for place in places if shares[place] < DOUBTFUL]
        return shares

    def _claimed(self, index: int) -> np.ndarray:
        """The real rows that a rule speaks of. A line of points does so only where it decides."""
        rows = np.flatnonzero(self.failures[index, : self.n_real] == 0)
        if self.rules[index].points is None:
            return rows
        return rows[self._merits(index, rows, 0) != self._merits(index, rows, 1)]

    def _replacement(self, index: int, old: Condition) -> Condition | None:
        """The condition on another feature that best does the old one's work."""
        rows = np.flatnonzero(self._passing_others(index, old)[: self.n_real])
        gains = self._merits(index, rows, 0) - self._merits(index, rows, 1)
        if not (self.movable and (gains > 0).any() and (gains < 0).any()):
            return None
        tested = [own.feature for own in self.rules[index].conditions]
        deciding, wanted = self._real[rows[gains != 0]], gains[gains != 0] > 0
        new = single_condition(self.problem, deciding, wanted, tested)
        return new if new and new.size <= old.size else None

    def _passing_others(self, index: int, condition: Condition) -> np.ndarray:
        return self.failures[index] == self._fails(condition)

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
        self._real, self.n_real, self._stands_for = real, len(real), 1 / chances[real]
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


def _merged(rules: list[Rule], most: float = math.inf) -> list[Rule]:
    """Rules that have become the same are one. Their points add up, as far as `most`."""
    merged: dict[object, Rule] = {}
    for index, rule in enumerate(rules):
        same = merged.setdefault(key := (rule.label, frozenset(rule.conditions)), rule)
        if same is not rule and same.points is not None and rule.points is not None:
            if abs(points := same.points + rule.points) > most:
                merged[index] = merged.pop(key)
                points = rule.points
            merged[key] = replace(same, points=points)
    return [rule for rule in merged.values() if rule.points != 0]


def _joined(lines: list[Rule]) -> list[Rule]:
    """Lines that give the same points for different categories of a feature are one."""
    joined: dict[object, Rule] = {}
    for index, line in enumerate(lines):
        new, *others = line.conditions
        key = index if others or new.op != "in" else (line.label, line.points, new.feature)
        if (same := joined.setdefault(key, line)) is not line:
            (old,) = same.conditions
            if set(old.categories) & set(new.categories) or (old.or_missing and new.or_missing):
                joined[index] = line
            else:
                names = tuple(sorted(old.categories + new.categories))
                both = replace(old, categories=names, or_missing=old.or_missing or new.or_missing)
                joined[key] = replace(same, conditions=(both,))
    return list(joined.values())


def _in_range(page: Found) -> Iterator[Found]:
    """With equal lines merged. If some then have too many points: cut, or scaled ever further."""
    assert isinstance(page.model, Points)
    merged = _merged(page.rules)
    points = np.array([line.points for line in merged], float)
    least = MOST_POINTS / np.abs(points).max(initial=MOST_POINTS)
    for scale in np.unique(np.linspace(least, 1, 6))[::-1]:
        scaled = np.round(scale * points).clip(-MOST_POINTS, MOST_POINTS).astype(int).tolist()
        lines = [replace(line, points=own) for line, own in zip(merged, scaled, strict=True) if own]
        for whole in (round, math.floor, math.ceil) if lines else ():
            start = tuple(whole(float(scale) * own) for own in page.model.start)
            yield replace(page, rules=lines, model=Points(start))
