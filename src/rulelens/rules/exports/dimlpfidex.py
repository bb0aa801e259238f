"""The JSON in which dimlpfidex keeps global rules, for its `fidexGloStats` to score."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from rulelens.errors import OptionError
from rulelens.rules.model import Case
from rulelens.rules.rule import Rule

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet

# The format has no null, and marks its own unset values like this.
UNKNOWN = -1.0


def global_rules(rules: "RuleSet", features: ArrayLike | None) -> str:
    if Case.NONE not in rules.model.cases:
        lacks = "an ELSE" if rules.start is None else "points"
        raise OptionError(
            f"These rules have {lacks}, which dimlpfidex's format cannot hold. Export to SQL or "
            "Python, or extract them with the compact method and no size."
        )
    for index, test in ((at, test) for at, rule in enumerate(rules) for test in rule.conditions):
        if test.op not in ("<", ">=") or test.or_missing:
            what = "categories" if test.op in ("in", "not in") else "missing values"
            raise OptionError(
                f"Rule {index} tests {rules.feature(test.feature).name!r} for {what}, "
                "but dimlpfidex's rules only compare numbers. Export to SQL or Python."
            )
    covered: list[list[int] | None] = [None] * len(rules)
    if features is not None:
        covered = [np.flatnonzero(fired).tolist() for fired in rules.fires(features).T]
    listed = [_rule(rule, samples) for rule, samples in zip(rules, covered, strict=True)]
    content = {"positive index class": -1, "threshold": UNKNOWN, "rules": listed}
    return json.dumps(content, indent=1) + "\n"


def _rule(rule: Rule, covered: list[int] | None) -> dict[str, Any]:
    stats = rule.training
    return {
        "outputClass": rule.label,
        "coveringSize": stats.support if covered is None else len(covered),
        "coveredSamples": covered or [],
        "fidelity": UNKNOWN if stats.precision is None else stats.precision,
        "accuracy": UNKNOWN if stats.accuracy is None else stats.accuracy,
        "confidence": UNKNOWN,
        "antecedents": [
            {"attribute": test.feature, "inequality": test.op == ">=", "value": test.threshold}
            for test in rule.conditions
        ],
    }
