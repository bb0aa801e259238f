"""One condition, sought in a table that is too wide to bin for it."""

import numpy as np

from rulelens.search.problem import Problem
from rulelens.search.single import single_condition


def test_a_condition_is_found_among_many_columns_and_keeps_off_barred_ones():
    rng = np.random.default_rng(0)
    x = rng.integers(10, size=(300, 60)).astype(float)
    x[:, 7] = x[:, 41]
    problem, rows = Problem(x, np.arange(300) % 2, categorical={55: 10}), np.arange(100, 300)
    number = single_condition(problem, rows, x[rows, 41] >= 6, [7])
    assert (number.feature, number.op, number.threshold) == (41, ">=", 6)
    names = single_condition(problem, rows, np.isin(x[rows, 55], (0, 9)), [])
    assert (names.feature, names.op, names.categories) == (55, "in", (0, 9))
