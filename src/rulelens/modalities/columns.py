"""Giving one column of a table or a matrix other values, and saying which values matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.shards import shards_of
from rulelens.modalities.edits import Edit, Opposer, Pair
from rulelens.modalities.showing import Example
from rulelens.rules.clock import Clock
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.wording import clauses, value_text
from rulelens.runtime.privacy import FEWEST_SHARING

# Values speak for a class that is their answer in so many of the changes to and from them.
CLEARLY = 0.7
# Numbers fall into so many ranges at most, each of which must sort this share of the changes.
MOST_RANGES, LEAST_GAIN = 4, 0.06
RANGES_TRIED = 20
# A rounder bound may misplace this many times the values that the best one does.
LEEWAY = 1.02
MOST_NAMED = 30


@dataclass(frozen=True)
class ColumnEdit(Edit):
    index: int
    name: str
    among: int
    """The number of columns."""
    derived: tuple[int, ...] = ()
    """For a text, the columns of its words. They become gaps, so that a new text keeps its own."""

    @property
    def text(self) -> str:
        return self.name

    def cells(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(rows), self.among)[:, self.index]

    def set(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        changed = np.array(rows, order="C")
        self.cells(changed)[:] = values
        if self.derived:
            changed[:, self.derived] = np.nan
        return changed

    def opposer(self, extractor: FeatureExtractor, samples: Samples) -> Opposer:
        """One copy gets a random sample's value, and the other another value."""
        batches = map(extractor.batch, shards_of(samples))
        cells = np.concatenate([self.cells(batch).astype(float) for batch in batches])
        values = extractor.modality.editor.values(self.index, cells)

        def oppose(first: np.ndarray, second: np.ndarray, rng: Generator) -> Pair:
            drawn = rng.choice(cells, len(first))
            first = self.set(first, drawn)
            at, others = other_values(drawn, values, rng)
            drawn[at] = others
            return first, self.set(second, drawn)

        return oppose


@dataclass(frozen=True)
class Variable:
    """One column in some samples."""

    index: int
    feature: Feature
    activations: Activations
    vetted: bool

    @property
    def cells(self) -> np.ndarray:
        return self.activations.features[:, self.index]

    @property
    def edit(self) -> ColumnEdit:
        derived = self.activations.extractor.modality.editor.derived(self.index)
        return ColumnEdit(
            self.index, self.feature.name, self.activations.features.shape[1], derived
        )

    def sides(self, values: np.ndarray, classes: np.ndarray, closer: Pair) -> Iterator[Rule]:
        """What speaks for a class, given both values of each change that turned an answer.

        `closer` holds further values and their answers, which only narrow a bound down.
        """
        index, present = self.index, ~np.isnan(values)
        categorical = self.activations.extractor.space.categorical

        def speaks_for(*conditions: Condition) -> int | None:
            inside = classes[within(Rule(0, conditions), values)]
            label = int(np.bincount(inside, minlength=1).argmax())
            rate = Rate.of(inside == label)
            # A range was chosen to look clear, so it takes more changes to prove than a category.
            chosen = conditions[0].op in ("<", ">=") and not self.feature.flag
            tried = RANGES_TRIED if chosen else max(1, categorical.get(index, 0) - 1)
            sure = rate.interval(tried)[0] > 0.5
            # Among many values, some would be unanimous on a few changes by chance alone.
            clear = (sure and rate.share >= CLEARLY) or (rate.share == 1 and tried <= 2)
            return label if clear else None

        if index in categorical:
            listed, shared = range(categorical[index]), self.activations.shared
            codes = [code for code in listed if self.vetted or shared(self.cells == code)]
            labels = [speaks_for(Condition(index, "in", categories=(code,))) for code in codes]
            for label in sorted({label for label in labels if label is not None}):
                own = (code for code, its in zip(codes, labels, strict=True) if its == label)
                yield Rule(label, (Condition(index, "in", categories=tuple(own)),))
        else:
            cuts = _bounds(values[present], classes[present], closer, self.feature.clock)
            bounds = list(filter(self._parts_many, cuts))
            lows = [(), *((Condition(index, ">=", bound),) for bound in bounds)]
            highs = [*((Condition(index, "<", bound),) for bound in bounds), ()]
            for low, high in zip(lows, highs, strict=True):
                conditions = (*low, *high) or (Condition(index, "present"),)
                if (found := speaks_for(*conditions)) is not None:
                    yield Rule(found, conditions)
        if (found := speaks_for(Condition(index, "missing"))) is not None:
            yield Rule(found, (Condition(index, "missing"),))

    def words(self, side: Rule) -> str:
        return str(clauses(side, lambda _: self.feature)[0])

    def example(self, value: float, answer: str) -> Example:
        cell = f"{self.feature.title} is {value_text(self.feature, float(value))}"
        return Example(answer, None, cells=(cell,))

    def _parts_many(self, bound: float) -> bool:
        sides = self.cells < bound, self.cells >= bound
        return self.feature.flag or all(map(self.activations.shared, sides))


def within(side: Rule, values: np.ndarray) -> np.ndarray:
    return np.all([condition.holds(values) for condition in side.conditions], axis=0)


def other_values(own: np.ndarray, values: np.ndarray, rng: Generator | None = None) -> Pair:
    """Places in `own`, each with one of the sorted `values` that it is not.

    Each place comes with all of those in turn or, given `rng`, once with a random one.

    >>> [part.tolist() for part in other_values(np.array([2, np.nan]), np.array([1, 2]))]
    [[0, 1, 1], [1, 1, 2]]
    """
    first, beyond = (np.searchsorted(values, own, side) for side in ("left", "right"))
    counts = len(values) - (beyond - first)
    if rng is None:
        at, picks = np.nonzero(np.arange(len(values)) < counts[:, None])
    else:
        at = np.flatnonzero(counts)
        # Not the seed's own stream: data that was drawn from it would get its own values back.
        picks = rng.spawn(1)[0].integers(counts[at])
    return at, values[picks + (picks >= first[at]) * (beyond - first)[at]]


def few(names: Sequence[str]) -> str:
    """Columns by name or, if they are many, by their number."""
    return ", ".join(names) if len(names) <= MOST_NAMED else f"{len(names):,} of the columns"


def _bounds(
    values: np.ndarray, classes: np.ndarray, closer: Pair, clock: Clock | None
) -> list[float]:
    """Round numbers that cut the values into ranges of one class each, as far as that can be."""
    from sklearn.tree import DecisionTreeClassifier

    distinct, ranks = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return []
    # On ranks, since a tree works in single precision.
    tree = DecisionTreeClassifier(
        max_leaf_nodes=MOST_RANGES,
        min_impurity_decrease=LEAST_GAIN,
        min_samples_leaf=min(FEWEST_SHARING, len(values) // 2),
    )
    given = tree.fit(ranks[:, None], classes).predict(np.arange(len(distinct))[:, None])
    bounds = set()
    for at in np.flatnonzero(np.diff(given)):
        low, high = distinct[at : at + 2].tolist()
        more, answers = closer
        low = float(more[(more < high) & (answers == given[at])].max(initial=low))
        high = float(more[more > low].min(initial=high))
        if clock:
            bounds.add(clock.round_between(low, high) or high)
            continue
        up = np.r_[values[classes == given[at + 1]], high]
        down = np.r_[values[classes == given[at]], low]
        middle = (low + high) / 2 if (distinct % 1).any() else (low + high + 1) // 2
        shorter = [*(float(f"{middle:.{digits}g}") for digits in range(1, 16)), high]
        wrong = [(up < bound).sum() + (down >= bound).sum() for bound in shorter]
        bounds.add(shorter[int(np.argmax(np.array(wrong) <= LEEWAY * wrong[-1]))])
    return sorted(bounds)
