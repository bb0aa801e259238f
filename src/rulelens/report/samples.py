"""The fourth question of a report, why one sample got its class: a few samples of each kind."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulelens.data.samples import spread
from rulelens.features.activations import Activations
from rulelens.reasons.explaining import Explainer
from rulelens.reasons.reason import Reason
from rulelens.report.calculator import Calculator
from rulelens.report.cards import Cards, ClauseCard
from rulelens.rules.feature import Feature
from rulelens.rules.model import Case
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import clauses, number, value_text

# Of a wider table's row, the tested columns come first.
MOST_CELLS, LONGEST_CELL = 40, 400


@dataclass(frozen=True)
class SampleCard:
    name: str
    group: str
    label: str | None
    reason: Reason
    cells: tuple[tuple[str, str], ...]
    """For a table's row: each column's name and value."""
    local: tuple[ClauseCard, ...]
    """The conditions of a rule that was made for it, with their pictures."""
    typed: dict[str, str] | None
    """What it puts into the calculator."""


def indexed(samples: Activations, given: Any) -> Activations:
    """Named as their owner knows them: by their file, their pandas index, or their place."""
    parts = [*given.values()] if isinstance(given, dict) else given
    parts = parts if isinstance(given, dict | tuple) else [getattr(given, "inputs", given)]
    index = next((own.index for own in parts if hasattr(own, "iloc")), None)
    if samples.names or samples.shuffled:
        return samples
    if index is None or len(index) != len(samples):
        index = range(len(samples))
    return replace(samples, names=tuple(f"with index {own}" for own in index))


def sample_cards(
    cards: Cards, shown: Activations, count: int, calculator: Calculator | None
) -> tuple[SampleCard, ...]:
    """A few of each kind, so that the failures are as easy to see as the successes."""
    rules, labels, found = cards.rules, shown.labels, []
    explainer, free = Explainer(rules, cards.activations), np.ones(len(shown), bool)
    for group, members in _groups(rules, shown).items():
        rows = np.flatnonzero(members & free)
        for row in rows[spread(len(rows), count)].tolist():
            free[row], one = False, shown.only(np.array([row]))
            reason, noun = explainer.reason(one), cards.viewer.noun
            name = f"{noun} {shown.names[row]}" if shown.names else f"one {noun}"
            label = None if labels is None else rules.class_names[labels[row]]
            typed = calculator.values(one) if calculator else None
            cells, local = _cells(rules, one), _local(cards, reason)
            found.append(SampleCard(name, group, label, reason, cells, local, typed))
    return tuple(found)


def _groups(rules: RuleSet, shown: Activations) -> dict[str, np.ndarray]:
    decisions = rules.decide(shown.features)
    cases, same = decisions.cases, decisions.classes == shown.classes
    wrong = shown.classes != (shown.classes if shown.labels is None else shown.labels)
    if Case.NONE not in rules.model.cases:
        return {
            "The page gives the model's answer": same & ~wrong,
            "The page and the model disagree": ~same,
            "The model is wrong": wrong,
        }
    return {
        "The rules explain the model's answer": (cases == Case.AGREE) & same,
        "The model is wrong": wrong,
        "The rules contradict the model": (cases == Case.AGREE) & ~same,
        "The rules conflict": cases == Case.CONFLICT,
        "No rule fires": cases == Case.NONE,
    }


def _cells(rules: RuleSet, one: Activations) -> tuple[tuple[str, str], ...]:
    extractor, modality = one.extractor, one.extractor.modality
    if space := modality.column_features(extractor):
        tested = {at: rules.feature(at) for at in rules.tested if space is extractor.space}
        one = one.through(space)
        named = space.named(modality.editor.names(extractor), one)
        others = [at for at in named if at not in tested][: max(MOST_CELLS - len(tested), 0)]
        # One row cannot show that a column holds nothing but 0 and 1.
        features = {at: replace(named[at], flag=False) for at in others} | tested
    else:  # Beside an image, only those of a table's columns that are tested.
        columns = {c.feature for rule in rules for c in rule.conditions if not c.words}
        features = {at: rules.feature(at) for at in columns if modality.has_gaps}

    def cell(at: int, feature: Feature) -> str:
        """A rare category has no name in the rules, but its sample is shown anyway."""
        value = float(one.features[0, at])
        if np.isfinite(value) and not (feature.categories or feature.flag or feature.clock):
            return number(float(str(one.features[0, at])))  # All its digits, and no more.
        names = modality.category_names(at) if feature.categories else ()
        real = names[int(value)] if 0 <= value < len(names) else None
        return (real or value_text(feature, value))[:LONGEST_CELL]

    shown = sorted((at, own) for at, own in features.items() if not own.phrase)
    return tuple((own.title, cell(at, own)) for at, own in shown)


def _local(cards: Cards, reason: Reason) -> tuple[ClauseCard, ...]:
    if reason.local is None:
        return ()
    own = cards.about(reason.rules)
    return tuple(own.detailed(c, reason.local) for c in clauses(reason.local, reason.rules.feature))
