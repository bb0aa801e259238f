"""Three rules that are small enough to work out by hand."""

from dataclasses import replace

import numpy as np

from rulelens import Condition, Rule, RuleSet
from rulelens.rules.feature import Feature
from rulelens.rules.model import Otherwise, Points
from rulelens.rules.rule import RuleStats

FEATURES = {0: Feature("age"), 1: Feature("status", ("single", "married")), 2: Feature("income")}
ADULT, YOUNG = Condition(0, ">=", 30.0), Condition(0, "<", 25.5)
MARRIED, NO_INCOME = Condition(1, "in", categories=(1,)), Condition(2, "missing")
LOANS = RuleSet(
    (
        Rule(1, (ADULT, MARRIED), RuleStats(200, 100, 90, 80)),
        Rule(0, (NO_INCOME,), RuleStats(200, 50, 50, 40)),
        Rule(0, (YOUNG,), RuleStats(200, 10, 10, 10)),
    ),
    ("refuse", "grant"),
    3,
    FEATURES,
)
APPLICANTS = {
    "age": [30, 40, 20, 40, None],
    "status": ["married", "married", "single", "widowed", None],
    "income": [1.0, None, 1.0, 1.0, 1.0],
}
# The weights are 100, 70 and 31, and a failed condition divides one by 3. Row 1: 100 beats
# 70 + 31 / 3. Row 3: 100 / 3 just loses to (70 + 31) / 3. Row 4: so does 100 / 9.
DECIDED = [
    ("grant", "agree"),
    ("grant", "conflict"),
    ("refuse", "agree"),
    ("refuse", "none"),
    ("refuse", "none"),
]
# The applicants as a matrix, and the same conditions as points and with an ELSE.
ROWS = np.array([[30, 1, 1], [40, 1, np.nan], [20, 0, 1], [40, 2, 1], [np.nan, np.nan, 1]])
LINES = {(ADULT,): 3, (ADULT, MARRIED): 4, (NO_INCOME,): -8, (YOUNG,): -2}
CARD = replace(
    LOANS,
    rules=tuple(Rule(1, tests, points=points) for tests, points in LINES.items()),
    model=Points((0, -3)),
)
REFUSALS = replace(LOANS, rules=LOANS.rules[1:], model=Otherwise(1))


def one_rule(*names, class_name="yes"):
    """IF every named column is at least 1 THEN the class."""
    conditions = tuple(Condition(index, ">=", 1.0) for index in range(len(names)))
    features = dict(enumerate(map(Feature, names)))
    return RuleSet((Rule(1, conditions),), ("no", class_name), len(names), features)
