"""What was measured of the concepts that rules test, in words."""

from collections.abc import Iterator

import numpy as np
from rich.console import RenderableType

from rulelens.extraction.record import Record
from rulelens.report.terminal import literal
from rulelens.rules.concept import Concept
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import class_text


def concepts(rules: RuleSet) -> dict[int, Concept]:
    """By their feature, in the order of the rules; and then those that no rule tests."""
    tested = (own.feature for rule in rules for own in rule.conditions)
    return {at: own for at in (*tested, *rules.features) if (own := rules.feature(at).concept)}


def untested(rules: RuleSet) -> list[int]:
    return [at for at in concepts(rules) if at not in rules.tested]


def effects(rules: RuleSet, index: int, noun: str) -> tuple[str, ...]:
    concept, names = rules.feature(index).concept, [*map(class_text, rules.class_names)]
    return tuple(own.words(names, noun) for own in concept.effects) if concept else ()


def present(rules: RuleSet, features: np.ndarray) -> list[int]:
    """The concepts of which a single sample has enough for some condition, or too much."""
    reached = {
        own.feature
        for rule in rules
        for own in rule.conditions
        if features[0, own.feature] >= own.threshold
    }
    return [at for at in concepts(rules) if at in reached]


def concept_lines(record: Record) -> Iterator[RenderableType]:
    rules, noun = record.rules, record.extractor.modality.viewer.noun
    if tried := {at: said for at in concepts(rules) if (said := effects(rules, at, noun))}:
        yield ""
        yield literal("What each concept does to the model's answers", "bold")
        for index, said in tried.items():
            feature = rules.feature(index)
            yield literal(
                f"{feature.title} [{feature.name}]{', in no line' * (index not in rules.tested)}"
            )
            yield literal(f"  {' '.join(said)}", "dim")
    if record.own_concepts:
        yield ""
        yield from map(literal, str(record.own_concepts).splitlines())
