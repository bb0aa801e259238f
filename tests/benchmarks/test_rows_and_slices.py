"""The judges of the two comparisons, against figures worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.groups import people
from benchmarks.rows.scoring import Term, score_change, score_reason
from benchmarks.rows.tables import describe
from benchmarks.slices.planting import KINDS, judged, planted

FRESH = pd.DataFrame({"a": np.arange(100.0), "b": np.arange(100.0)[::-1]})
ROW = pd.DataFrame({"a": [90.0], "b": [90.0]})


class Model:
    def predict(self, rows):
        return np.where(rows.a >= 60, "yes", "no")


@pytest.mark.parametrize(("low", "precision"), [(60, 1), (50, 0.8), (95, 0)])
def test_a_reason_is_scored_on_values_within_its_range(low, precision):
    found = score_reason([Term(["a"], lambda rows: rows.a >= low)], ROW, Model(), FRESH)
    assert found["precision"] == pytest.approx(precision, abs=0.03)
    assert found["holds"] == (precision == 1)


def test_a_change_must_turn_the_answer_and_leave_the_fixed_columns():
    def scored(**values):
        return score_change(ROW.assign(**values), ROW, "no", ["b"], Model(), FRESH)

    assert scored(a=59) == {"holds": True, "length": 1, "distance": 31 / FRESH.a.std()}
    assert not scored(a=60)["holds"] and not scored(a=59, b=0)["holds"]


def test_a_lost_row_is_bold_and_listed_and_a_stopped_one_counts_for_its_time(tmp_path):
    case = {"seconds": 1, "calls": 2, "holds": True, "length": 3, "precision": 1, "coverage": 0.5}
    runs = {"anchor": [case] * 2, "Anchors": [case | {"length": 2}, {"seconds": 7, "calls": 9}]}
    rows = {f"t: {n}": {"table": "t", "cases": own, "machine": ""} for n, own in runs.items()}
    text = describe(rows, tmp_path)
    assert "| t | 2 (1 stopped) | 100.0 / 100.0 | **3.0 / 2.0** |" in text and "over 4.0 |" in text
    assert "- t, `anchor` against Anchors: columns" in text


@pytest.mark.parametrize("kind", [*KINDS][1:])
def test_a_planted_slice_is_small_and_is_told_from_others(kind):
    inside = planted(people(np.random.default_rng(0), 1000), kind, np.random.default_rng(0))
    assert 30 <= inside.sum() <= 70
    assert judged([inside], inside) == (True, False) and judged([~inside], inside) == (False, True)
