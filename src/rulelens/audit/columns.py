"""What each column of a table does to the model's answers, whether or not a rule tests it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulelens.audit.edits import ColumnEdit, other_values
from rulelens.audit.findings import Change, Cue
from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.trials import Trial, column_values
from rulelens.modalities.showing import Example
from rulelens.rules.clock import Clock
from rulelens.rules.condition import Condition
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import clauses, value_text
from rulelens.runtime.privacy import FEWEST_SHARING, is_shared
from rulelens.runtime.progress import task

# Bounds on the edited rows of all columns together, on the values in them, and on those of one.
MOST_EDITS, MOST_VALUES, VALUES_AT_ONCE = 2**21, 2**28, 2**24
FEWEST_ROWS = 20
# A row takes each other value in turn, which makes the figure exact, where they are so few.
FEW_VALUES = 16
# Values speak for a class that is their answer in so many of the changes to and from them.
CLEARLY = 0.7
# Numbers fall into so many ranges at most, each of which must sort this share of the changes.
MOST_RANGES, LEAST_GAIN = 4, 0.06
RANGES_TRIED = 20
# A rounder bound may misplace this many times the values that the best one does.
LEEWAY = 1.02


def column_cues(
    rules: RuleSet, activations: Activations
) -> tuple[dict[str, Rate], tuple[Cue, ...]]:
    """The effect of every column, and a cue for each that changes some answer."""
    rules, width, tested = (
        activations.extractor.space.with_untested(rules, activations),
        rules.n_features,
        rules.tested,
    )
    effects, cues, samples = {}, [](activations)
    with task("Changing each column", width) as advance:
        for index in range(width):
            # In a very wide table, the tested columns are measured more closely than the others.
            rivals = len(tested) if index in tested else width
            edits = min(min(MOST_EDITS, MOST_VALUES // width) // rivals, VALUES_AT_ONCE // width)
            column = _Changes(rules, activations, samples, index, max(edits, FEWEST_ROWS))
            effects[column.feature.name] = effect = column.trial.rate()
            cues += [column.cue()] if effect.count else []
            advance(1)
    return effects, tuple(sorted(cues, key=lambda cue: -cue.decisions))


class _Changes:
    """Rows in which one column has taken another of its values, and the model's answers."""

    def __init__(
        self, rules: RuleSet, activations: Activations, samples: np.ndarray, index: int, most: int
    ) -> None:
        self.rules, self.activations, self.samples = rules, activations, samples
        self.feature = rules.feature(index)
        self.edit = ColumnEdit(index, self.feature.name, rules.n_features)
        self.cells = activations.features[:, index]
        values = column_values(activations.extractor, index, self.cells)
        rows = spread(len(activations), most)
        each = len(values) <= FEW_VALUES and len(rows) * (len(values) - 1) <= most
        at, self.after = other_values(
            self.cells[rows], values, None if each else np.random.default_rng(index)
        )
        self.rows = rows[at]
        self.before = self.cells[self.rows]
        edited = self.edit.set(activations.inputs(rows)[at], self.after)
        self.trial = Trial.run(
            activations.extractor.network, activations.observed.classes[self.rows], edited
        )

    def cue(self) -> Cue:
        rules, trial, sides = self.rules, self.trial, list(self._sides())
        users = tuple(
            at
            for at, rule in enumerate(rules)
            if any(condition.feature == self.edit.index for condition in rule.conditions)
        )
        effect = trial.rate()
        cue = Cue(
            self.feature.title, None, 0, Rate(), Rate(), effect.share, users, self.edit,
            (self._change(int(trial.turned.argmax())),), effect=effect,
        )  # fmt: skip
        if not sides:
            return cue
        # The cue is the values that fewest rows have, as a mark is the exception in an image.
        sides.sort(key=lambda side: self._within(side, self.cells).sum())
        label = sides[0].label
        had, has = (self._within(sides[0], values) for values in (self.before, self.after))
        own = trial.old == label
        having = self._within(sides[0], self.cells) & (self.activations.observed.classes == label)
        return replace(
            cue,
            favours=rules.class_names[label],
            samples=int(having.sum()),
            removal=trial.rate(label, own & had & ~has),
            insertion=trial.rate(label, ~own & ~had & has),
            values=tuple((self._words(side), rules.class_names[side.label]) for side in sides),
        )

    def _sides(self) -> Iterator[Rule]:
        """Values that speak for a class. Each changed answer shows two, with their classes."""
        turned, index = self.trial.turned, self.edit.index
        values = np.r_[self.before[turned], self.after[turned]]
        classes = np.r_[self.trial.old[turned], self.trial.new[turned]]
        columns, present = self.activations.extractor.columns, ~np.isnan(values)

        def speaks_for(*conditions: Condition) -> int | None:
            inside = classes[self._within(Rule(0, conditions), values)]
            label = int(np.bincount(inside, minlength=1).argmax())
            rate = Rate.of(inside == label)
            # A range was chosen to look clear, so it takes more changes to prove than a category.
            chosen = conditions[0].op in ("<", ">=") and not self.feature.flag
            sure = rate.interval(RANGES_TRIED if chosen else 1)[0] > 0.5
            clear = (sure and rate.share >= CLEARLY) or (rate.share == 1 and not chosen)
            return label if clear else None

        if columns and index in columns.categorical:
            codes = [code for code in range(len(self.feature.categories)) if self._nameable(code)]
            labels = [speaks_for(Condition(index, "in", categories=(code,))) for code in codes]
            for label in sorted({label for label in labels if label is not None}):
                own = (code for code, its in zip(codes, labels, strict=True) if its == label)
                yield Rule(label, (Condition(index, "in", categories=tuple(own)),))
        else:
            cuts = _bounds(values[present], classes[present], self.feature.clock)
            bounds = list(filter(self._parts_many, cuts))
            lows = [(), *((Condition(index, ">=", bound),) for bound in bounds)]
            highs = [*((Condition(index, "<", bound),) for bound in bounds), ()]
            for low, high in zip(lows, highs, strict=True):
                conditions = (*low, *high) or (Condition(index, "present"),)
                if (found := speaks_for(*conditions)) is not None:
                    yield Rule(found, conditions)
        if (found := speaks_for(Condition(index, "missing"))) is not None:
            yield Rule(found, (Condition(index, "missing"),))

    def _nameable(self, code: int) -> bool:
        """A column with a profile lists only shared values. Older rule files list any."""
        columns = self.activations.extractor.columns
        vetted = columns and columns.columns[self.edit.index].profile
        return bool(vetted) or self._shared(self.cells == code)

    def _parts_many(self, bound: float) -> bool:
        sides = self.cells < bound, self.cells >= bound
        return self.feature.flag or all(map(self._shared, sides))

    def _shared(self, rows: np.ndarray) -> bool:
        return bool(is_shared(len(np.unique(self.samples[rows]))))

    def _words(self, side: Rule) -> str:
        return str(clauses(side, lambda _: self.feature)[0])

    def _change(self, at: int) -> Change:
        before, after = (
            Example(
                self.rules.class_names[classes[at]],
                None,
                cells=(f"{self.feature.title} is {value_text(self.feature, float(values[at]))}",),
            )
            for values, classes in ((self.before, self.trial.old), (self.after, self.trial.new))
        )
        return Change("changed", before, after)

    @staticmethod
    def _within(side: Rule, values: np.ndarray) -> np.ndarray:
        return np.all([condition.holds(values) for condition in side.conditions], axis=0)


def _bounds(values: np.ndarray, classes: np.ndarray, clock: Clock | None) -> list[float]:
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
        if clock:
            bounds.add(clock.round_between(low, high) or high)
            continue
        up, down = values[classes == given[at + 1]], values[classes == given[at]]
        middle = (low + high) / 2 if (distinct % 1).any() else (low + high + 1) // 2
        shorter = [*(float(f"{middle:.{digits}g}") for digits in range(1, 16)), high]
        wrong = [(up < bound).sum() + (down >= bound).sum() for bound in shorter]
        bounds.add(shorter[int(np.argmax(np.array(wrong) <= LEEWAY * wrong[-1]))])
    return sorted(bounds)
