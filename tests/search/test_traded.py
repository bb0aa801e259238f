import numpy as np
import pandas as pd
import pytest

import rulelens
from rulelens.search.problem import Problem
from rulelens.search.traded import with_traded_rows
from tests.models.test_probe import probe_of


def split(seed, sign, cue):
    """Two columns whose sum or difference decides, split between them by the class."""
    rng = np.random.default_rng(seed)
    total = rng.normal(size=600)
    shift = cue * np.sign(total) + rng.normal(0, 0.2, 600)
    columns = {"a": total / 2 + shift, "b": sign * (total / 2 - shift), "c": rng.random(600)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("sign", "cue", "method"), [(1, 0.5, "compact"), (-1, 2, "compact"), (1, 1, "dimlp")]
)
def test_rules_hold_when_the_unseen_split_of_a_sum_is_reversed(sign, cue, method, tmp_path):
    def model(table):
        return (table.a + sign * table.b > 0).astype(int)

    found = rulelens.extract(model, split(0, sign, cue), method=method)
    found.save(tmp_path / "rules.json")
    for way, least in [(1, 0.93), (-1, 0.85)]:
        table = split(1, sign, way * cue)
        assert (found.rules.predict(table.to_numpy()) == model(table)).mean() > least


def test_unrelated_columns_of_a_difference_are_no_cue():
    rng = np.random.default_rng(0)
    x = rng.normal([50, 20], [15, 7], (600, 2))
    probe = probe_of(lambda rows: (rows[:, 0] - rows[:, 1] > 30).astype(int), x)
    problem = Problem(x, probe.scores.argmax(1), probe)
    assert with_traded_rows(problem, 0) is problem
