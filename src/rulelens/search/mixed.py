"""Categories and missing values, for searches that know only numbers.

Each such feature becomes a few columns of numbers: with the gaps lowest and with them highest, or
with the categories in some telling order. The bounds that a rule puts on those are then gathered
into conditions on the feature itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.search.problem import Problem

# Categories are ordered by their share of each of so many classes, and so many get a column each.
ORDERING_CLASSES, SINGLE_CATEGORIES = 10, 12


@dataclass(frozen=True)
class _Derived:
    """One column of numbers, made from a feature."""

    feature: int
    gap: float = np.nan
    """The number that stands for a missing value."""
    ranks: np.ndarray | None = None
    """The number for each category, and last for any other."""

    def of(self, values: np.ndarray) -> np.ndarray:
        gaps = np.isnan(values)
        if self.ranks is not None:
            values = self.ranks.take(np.where(gaps, 0, values).astype(int), mode="clip")
        return np.where(gaps, self.gap, values)


@dataclass(frozen=True)
class Widening:
    problem: Problem
    derived: tuple[_Derived, ...]

    @staticmethod
    def of(problem: Problem) -> "Widening":
        derived: list[_Derived] = []
        for feature, values in enumerate(problem.features.T):
            if feature in problem.categorical:
                derived += _orderings(feature, values, problem)
            elif np.isnan(values).any():
                far = np.ceil(10 * np.fmax.reduce(np.abs(values), initial=1))
                derived += [_Derived(feature, -far), _Derived(feature, far)]
            else:
                derived.append(_Derived(feature, values[0]))
        return Widening(problem, tuple(derived))

    def matrix(self, features: np.ndarray) -> np.ndarray:
        return np.stack([column.of(features[:, column.feature]) for column in self.derived], axis=1)

    def widened(self) -> Problem:
        problem = self.problem
        usable = np.flatnonzero(
            np.isin([column.feature for column in self.derived], problem.usable)
        )
        unseen = None if problem.unseen is None else self.matrix(problem.unseen)
        clocks = {
            at: problem.clocks[column.feature]
            for at, column in enumerate(self.derived)
            if column.feature in problem.clocks
        }
        features = self.matrix(problem.features)
        return Problem(features, problem.classes, unseen=unseen, allowed=usable, clocks=clocks)

    def narrowed(self, rule: Rule) -> Rule:
        groups: dict[int, list[Condition]] = {}
        for condition in rule.conditions:
            groups.setdefault(self.derived[condition.feature].feature, []).append(condition)
        gathered = (self._gathered(feature, group) for feature, group in groups.items())
        return replace(rule, conditions=tuple(one for some in gathered for one in some))

    def has_others(self, feature: int) -> bool:
        """Whether some sample has a category without a name."""
        return bool((self.problem.features[:, feature] >= self.problem.categorical[feature]).any())

    def _gathered(self, feature: int, bounds: list[Condition]) -> list[Condition]:
        def passing(values: np.ndarray) -> np.ndarray:
            return np.all([b.holds(self.derived[b.feature].of(values)) for b in bounds], axis=0)

        seen = self.problem.features[:, feature]
        gaps = np.isnan(seen)
        or_missing = bool(gaps.any() and passing(np.array([np.nan]))[0])
        present = passing(seen[~gaps])
        if or_missing and not present.any():
            return [Condition(feature, "missing")]
        if gaps.any() and present.all():
            return [] if or_missing else [Condition(feature, "present")]
        if feature in self.problem.categorical:
            flags = passing(np.arange(self.problem.categorical[feature] + 1.0))
            listed = category_set(feature, self.has_others(feature), flags)
            return [replace(listed, or_missing=or_missing)]
        # A bound that every present value passes served only to shut out the gaps.
        working = [bound for bound in bounds if not bound.holds(seen[~gaps]).all()] or bounds
        tightest = {}
        for bound in sorted(working, key=lambda b: b.threshold if b.op == ">=" else -b.threshold):
            tightest[bound.op] = replace(bound, feature=feature, or_missing=or_missing)
        return list(tightest.values())


def category_set(feature: int, has_others: bool, passing: np.ndarray) -> Condition:
    """`passing` has a flag for each named category, and last one for any other."""
    named = passing[:-1]
    one_of = Condition(feature, "in", categories=tuple(np.flatnonzero(named).tolist()))
    none_of = Condition(feature, "not in", categories=tuple(np.flatnonzero(~named).tolist()))
    if has_others:
        return none_of if passing[-1] else one_of
    # Either form fits all samples. "One of" is plainer, and worth one name more if that is free.
    shorter = none_of.size < one_of.size or len(none_of.categories) + 1 < len(one_of.categories)
    return none_of if shorter else one_of


def is_mixed(problem: Problem) -> bool:
    return bool(problem.categorical) or bool(problem.raw and np.isnan(problem.features.max()))


def _orderings(feature: int, values: np.ndarray, problem: Problem) -> list[_Derived]:
    count = problem.categorical[feature]
    # After the categories come any other, and then the gaps.
    codes = np.where(np.isnan(values), count + 1, np.minimum(values, count)).astype(int)
    sizes = np.bincount(codes, minlength=count + 2)
    totals = np.bincount(problem.classes)
    orders = []
    for label in np.argsort(-totals, kind="stable")[: ORDERING_CLASSES if len(totals) > 2 else 1]:
        hits = np.bincount(codes, problem.classes == label, count + 2)
        shares = (hits + totals[label] / len(codes)) / (sizes + 1)
        orders.append(np.argsort(np.argsort(shares, kind="stable")).astype(float))
    commonest = np.argsort(-sizes, kind="stable")[: min(SINGLE_CATEGORIES, np.count_nonzero(sizes))]
    # Of two values, any order tells one from the other.
    orders = orders[:1] if len(commonest) <= 2 else orders + list(np.eye(count + 2)[commonest])
    return [_Derived(feature, order[-1], order[:-1]) for order in orders]
