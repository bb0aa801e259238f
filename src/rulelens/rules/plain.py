"""Results as plain dicts and lists, for JSON."""

from dataclasses import asdict
from typing import Any

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Match, Scores


def scores_as_dict(scores: Scores) -> dict[str, Any]:
    return {"held_out": scores.held_out, **asdict(scores)}


def match_as_dict(match: Match) -> dict[str, Any]:
    derived = ("precision", "recall", "remainder", "expressed")
    return asdict(match) | {name: getattr(match, name) for name in derived}


def rule_as_dict(rules: RuleSet, rule: Rule, number: int | None) -> dict[str, Any]:
    stats = rule.stats
    return {
        "number": number,
        "text": rules.describe(rule),
        "class": rules.class_names[rule.label],
        "conditions": [_condition(rules, condition) for condition in rule.conditions],
        **({} if rule.points is None else {"points": rule.points}),
        "local": rule.local,
        "parent": rule.parent,
        "held_out": rule.held_out is not None,
        "samples": stats.samples,
        "support": stats.support,
        "precision": stats.precision,
        "precision_low": stats.precision_low,
        "accuracy": stats.accuracy,
    }


def _condition(rules: RuleSet, condition: Condition) -> dict[str, Any]:
    feature = rules.feature(condition.feature)
    found: dict[str, Any] = {"feature": condition.feature, "name": feature.name, "op": condition.op}
    if condition.op in ("<", ">="):
        found["threshold"] = condition.threshold
        if feature.clock:
            found["time"] = feature.clock.text(condition.threshold)
    if condition.or_missing:
        found["or_missing"] = True
    if condition.words:
        found["words"] = condition.words
    if condition.phrases:
        found["phrases"] = dict(condition.phrases)
    if condition.categories:
        found["categories"] = [feature.categories[index] for index in condition.categories]
    return found
