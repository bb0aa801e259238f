"""Leaving out the features that no rule tests, where each of them takes work to measure."""

from dataclasses import replace

from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.rules.rule import Rule


def narrowed(record: Record, kept: Activations) -> tuple[Record, Activations]:
    """Both with only the tested features and the shown concepts, numbered anew, if that can be."""
    rules = record.rules
    told = sorted({*rules.tested, *(at for at, own in rules.features.items() if own.concept)})
    columns = told or [0]
    if (space := record.extractor.space.only(columns)) is None:
        return record, kept
    numbers = {old: new for new, old in enumerate(columns)}

    def renumbered(rule: Rule) -> Rule:
        conditions = (replace(own, feature=numbers[own.feature]) for own in rule.conditions)
        return replace(rule, conditions=tuple(conditions))

    features = {new: space.feature(new, kept) for new in numbers.values()}
    for old in told:  # A name may hold the feature's number.
        features[numbers[old]] = replace(rules.feature(old), name=features[numbers[old]].name)
    rules = replace(
        rules, rules=tuple(map(renumbered, rules)), n_features=len(columns), features=features
    )
    return (
        replace(record, rules=rules, extractor=replace(record.extractor, space=space)),
        replace(
            kept, extractor=replace(kept.extractor, space=space), features=kept.features[:, columns]
        ),
    )
