"""Lines that say what a sample has, where a reader looks for that in the sample."""

from dataclasses import replace

from rulelens.rules.model import Points
from rulelens.search.problem import Found


def by_presence(found: Found) -> Found:
    """The same totals, with each lone upper bound turned round. No feature may be missing."""
    if not isinstance(found.model, Points):
        return found
    start, rules = list(found.model.start), list(found.rules)
    for at, rule in enumerate(rules):
        if rule.points and [own.op for own in rule.conditions] == ["<"]:
            start[rule.label] += rule.points
            turned = replace(rule.conditions[0], op=">=")
            rules[at] = replace(rule, conditions=(turned,), points=-rule.points)
    return replace(found, rules=rules, model=Points(tuple(start)))
