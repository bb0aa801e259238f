"""What a rule on bins will count toward the size, once it is a rule on features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.search.bins import BinnedRule, Binner, Bound
from rulelens.search.mixed import Widening, category_set


@dataclass(frozen=True)
class CategoryColumn:
    """A column of codes that ranks the categories of a feature."""

    feature: int
    codes: np.ndarray
    """The code of each named category, and last that of any other."""
    has_others: bool

    def short(self) -> list[int]:
        """0, and the bins at which a bound on either side counts as one condition."""

        def size(passing: np.ndarray) -> int:
            return category_set(self.feature, self.has_others, passing).size

        bins = range(1, self.codes.max() + 1)
        return [0, *(at for at in bins if size(self.codes >= at) == size(self.codes < at) == 1)]


@dataclass(frozen=True)
class Sizes:
    categories: Mapping[int, CategoryColumn] = field(default_factory=dict)
    _known: dict[tuple[Bound, ...], int] = field(default_factory=dict, compare=False)

    @staticmethod
    def on(widening: Widening | None, binner: Binner) -> "Sizes":
        if widening is None:
            return Sizes()
        columns = {}
        for column, at in enumerate(binner.features):
            if (derived := widening.derived[at]).ranks is not None:
                codes = binner.edges[column].searchsorted(derived.ranks, "right")
                has_others = widening.has_others(derived.feature)
                columns[column] = CategoryColumn(derived.feature, codes, has_others)
        return Sizes(columns)

    @cached_property
    def short_bins(self) -> dict[int, np.ndarray]:
        """For each column that can give long sets, each code lowered to one of its `short` bins."""
        found = {}
        for column, own in self.categories.items():
            short, codes = np.array(own.short()), np.arange(own.codes.max() + 1)
            if len(short) < len(codes):
                found[column] = short[short.searchsorted(codes, "right") - 1]
        return found

    def of(self, bounds: Sequence[Bound]) -> int:
        """All the bounds on the categories of one feature become one set."""
        if not self.categories:
            return len(bounds)
        ranked = tuple([bound for bound in bounds if bound.column in self.categories])
        if ranked not in self._known:
            self._known[ranked] = sum(condition.size for condition in self._sets(ranked))
        return len(bounds) - len(ranked) + self._known[ranked]

    def total(self, rules: Sequence[BinnedRule]) -> int:
        return sum(self.of(rule.bounds) for rule in rules)

    def _sets(self, bounds: Sequence[Bound]) -> list[Condition]:
        passing: dict[tuple[int, bool], np.ndarray] = {}
        for column, bin, above in bounds:
            own = self.categories[column]
            key = own.feature, own.has_others
            passing[key] = ((own.codes >= bin) == above) & passing.get(key, True)
        return [category_set(*key, flags) for key, flags in passing.items()]
