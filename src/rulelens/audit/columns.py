"""What each column does to the model's answers, whether or not a rule tests it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rulelens.audit.cues import Change, Cue
from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.features.trials import Trial, classes_of
from rulelens.modalities.columns import Variable, few, other_values, within
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.progress import task

# Bounds on the edited rows of all columns together, on the values in them, and on those of one.
MOST_EDITS, MOST_VALUES, VALUES_AT_ONCE = 2**21, 2**28, 2**24
FEWEST_ROWS = 20
# A row takes each other value in turn, which makes the figure exact, where they are so few.
FEW_VALUES = 16
# To place a bound, a few rows whose answer turned are tried with many values.
SWEPT_ROWS, SWEPT_VALUES = 4, 128


@dataclass(frozen=True)
class Changes:
    """One column was given other values in some `rows`, which may repeat."""

    trial: Trial
    rows: np.ndarray


def column_cues(
    rules: RuleSet, activations: Activations, closely: Collection[int] = ()
) -> tuple[dict[str, Rate], list[Cue], dict[int, Changes]]:
    """The effect of every column, a cue for each that changes some answer, and some changes."""
    columns = activations.extractor.modality.editor.variables(rules, activations)
    effects, cues, kept, width, tested = {}, [], {}, len(columns), {*rules.tested, *closely}
    with task("Changing each column" if columns else None, width) as advance:
        for column in columns:
            # In a very wide table, the tested columns are measured more closely than the others.
            rivals = len(tested) if column.index in tested else width
            rivals = len(closely) if column.index in closely else rivals
            edits = min(min(MOST_EDITS, MOST_VALUES // width) // rivals, VALUES_AT_ONCE // width)
            trial, rows, after = _changes(column, max(edits, FEWEST_ROWS))
            effects[column.feature.name] = trial.rate()
            cues += [_cue(rules, column, trial, rows, after)] if trial.turned.any() else []
            if column.index in closely:
                kept[column.index] = Changes(trial, rows)
            advance(1)
    return effects, cues, kept


def column_scope(effects: Mapping[str, Rate]) -> str:
    idle = [name for name, rate in effects.items() if rate.total and not rate.count]
    constant = [name for name, rate in effects.items() if not rate.total]
    return (
        "Each column was changed alone: every row took each of its other values in turn, or one at "
        "random where they are many. "
        + f"No answer changed with {few(idle)}. " * bool(idle)
        + f"There was no other value to try for {few(constant)}. " * bool(constant)
        + "This cannot show what only several columns change together, nor that one column "
        "stands in for another. A column in which most rows agree comes later in the list."
    )


def _changes(column: Variable, most: int) -> tuple[Trial, np.ndarray, np.ndarray]:
    """The answers for rows in which the column takes another value; those rows and values."""
    extractor, activations = column.activations.extractor, column.activations
    values = extractor.modality.editor.values(column.index, column.cells)
    rows = spread(len(activations), most)
    each = len(values) <= FEW_VALUES and len(rows) * (len(values) - 1) <= most
    rng = None if each else np.random.default_rng(column.index)
    at, after = other_values(column.cells[rows], values, rng)
    edited = column.edit.set(activations.inputs(rows)[at], after)
    trial = Trial(activations.classes[rows[at]], classes_of(extractor.network, edited))
    return trial, rows[at], after


def _swept(column: Variable, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values from all over the column, and the answers that they give in some of these rows."""
    activations, rows = column.activations, rows[spread(len(rows), SWEPT_ROWS)]
    values = np.unique(column.cells[~np.isnan(column.cells)])
    if len(values) <= FEW_VALUES or column.index in activations.extractor.space.categorical:
        return values[:0], values[:0]
    at, after = other_values(column.cells[rows], values[spread(len(values), SWEPT_VALUES)])
    edited = column.edit.set(activations.inputs(rows)[at], after)
    return after, classes_of(activations.extractor.network, edited)


def _cue(rules: RuleSet, column: Variable, trial: Trial, rows: np.ndarray, new: np.ndarray) -> Cue:
    old, closer = column.cells[rows], _swept(column, np.unique(rows[trial.turned]))
    names, turned, effect = rules.class_names, trial.turned, trial.rate()
    values, classes = np.array([old, new])[:, turned], np.array([trial.old, trial.new])[:, turned]
    before, after = (column.example(values[at, 0], names[classes[at, 0]]) for at in (0, 1))
    change = Change("changed", before, after)
    tests = ({condition.feature for condition in rule.conditions} for rule in rules)
    users = tuple(at for at, tested in enumerate(tests) if column.index in tested)
    # Setting a flag that hardly anyone has may turn many answers, yet it decides few real ones.
    shares = np.unique(column.cells, return_counts=True)[1] / len(column.cells)
    decisions = effect.share * float(1 - shares @ shares)
    cue = Cue(column.feature.title, decisions, users, column.edit, (change,), effect=effect)
    if not (sides := list(column.sides(values.ravel(), classes.ravel(), closer))):
        return cue
    # The cue is the values that fewest rows have, as a mark is the exception in an image.
    sides.sort(key=lambda side: within(side, column.cells).sum())
    had, has, having = (within(sides[0], cells) for cells in (old, new, column.cells))
    label = sides[0].label
    return replace(
        cue,
        favours=names[label],
        samples=int((having & (column.activations.classes == label)).sum()),
        removal=trial.rate(label, (trial.old == label) & had & ~has),
        insertion=trial.rate(label, (trial.old != label) & ~had & has),
        values=tuple((column.words(side), names[side.label]) for side in sides),
    )
