"""Names that a user gives to features."""

from collections.abc import Mapping
from dataclasses import replace

from rulelens.errors import OptionError
from rulelens.rules.ruleset import RuleSet


def renamed(rules: RuleSet, names: Mapping[int, str]) -> RuleSet:
    shown = [at for at, own in rules.features.items() if own.concept]
    if unknown := [index for index in names if index not in (*rules.tested, *shown)]:
        raise OptionError(f"No rule tests feature {unknown[0]!r}, so it cannot be renamed.")
    features = {at: replace(rules.feature(at), alias=str(name)) for at, name in names.items()}
    return replace(rules, features={**rules.features, **features})
