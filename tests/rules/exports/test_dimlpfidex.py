import json
from dataclasses import replace

import pytest

from rulelens import Condition, Rule
from rulelens.errors import OptionError
from rulelens.rules.rule import RuleStats
from tests.rules.exports.loans import ADULT, CARD, LOANS, MARRIED, NO_INCOME, REFUSALS

NUMERIC = replace(LOANS, rules=(Rule(1, (ADULT, Condition(2, "<", 1e-9)), RuleStats(9, 4, 3)),))


def test_writes_the_shape_that_dimlpfidex_reads():
    assert json.loads(NUMERIC.to_dimlpfidex()) == {
        "positive index class": -1,
        "threshold": -1.0,
        "rules": [
            {
                "outputClass": 1,
                "coveringSize": 4,
                "coveredSamples": [],
                "fidelity": 0.75,
                "accuracy": -1.0,
                "confidence": -1.0,
                "antecedents": [
                    {"attribute": 0, "inequality": True, "value": 30.0},
                    {"attribute": 2, "inequality": False, "value": 1e-9},
                ],
            }
        ],
    }


def test_lists_the_covered_samples_if_given_them():
    features = [[30, 0, 0], [29, 0, 0], [50, 0, 1], [50, 0, -1]]
    (rule,) = json.loads(NUMERIC.to_dimlpfidex(features))["rules"]
    assert (rule["coveringSize"], rule["coveredSamples"]) == (2, [0, 3])


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (MARRIED, "'status' for categories"),
        (NO_INCOME, "'income' for missing values"),
        (replace(ADULT, or_missing=True), "'age' for missing values"),
    ],
)
def test_refuses_conditions_that_are_no_thresholds(condition, message):
    with pytest.raises(OptionError, match=message):
        replace(LOANS, rules=(Rule(0, (condition,)),)).to_dimlpfidex()


@pytest.mark.parametrize(("rules", "what"), [(CARD, "points"), (REFUSALS, "an ELSE")])
def test_refuses_rules_that_do_not_vote(rules, what):
    with pytest.raises(OptionError, match=f"have {what}, which dimlpfidex"):
        rules.to_dimlpfidex()
