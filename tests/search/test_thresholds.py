import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulelens import RuleClassifier
from rulelens.search.thresholds import Observations


@given(st.lists(st.floats(-(2.0**60), 2.0**60, width=32), min_size=2, max_size=9, unique=True))
def test_a_threshold_parts_its_neighbours_in_both_float_types(values):
    values = np.sort(np.array(values, np.float32))
    low, high = values[:2]
    threshold = Observations(values).threshold(float(low), float(high))
    assert low < np.float32(threshold) <= high
    assert float(low) < threshold <= float(high)


@pytest.mark.parametrize(
    ("low", "high", "wanted"),
    [
        (0.41, 0.73, 0.6),
        (-3, 2, 0),
        (1.1e-6, 1.37e-6, 1.2e-6),
        (0.3, 0.4, 0.35),
        (1234, 2500, 2000),
    ],
)
def test_a_threshold_is_the_shortest_central_decimal(low, high, wanted):
    assert Observations(np.array([low, high], float)).threshold(low, high) == wanted


@pytest.mark.parametrize("method", ["compact", "dimlp"])
@pytest.mark.parametrize("scale", [1e-12, 1e-6, 1, 1e9])
def test_the_printed_rule_is_the_evaluated_rule(method, scale):
    x = (np.random.default_rng(0).normal(size=(300, 2)) * scale).astype(np.float32)
    rules = RuleClassifier(method).fit(x, x[:, 0] > x[:, 1] ** 2 / scale).rules_
    for rule in rules:
        premise = re.fullmatch("IF (.*) THEN .*", rules.describe(rule))[1]
        code = re.sub(r"feature (\d)", r"row[\1]", premise).replace("AND", "and")
        assert [eval(code, {"row": row}) for row in x.tolist()] == rule.fires(x).tolist()
