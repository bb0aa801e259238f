"""Reasons that hold and counterfactuals, against the model called directly."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import rulelens
from rulelens.errors import DataError, ModelError, OptionError
from rulelens.models.network import Network
from rulelens.rules.rate import Rate
from tests.reasons.loans import applicant, bank, explained, loans


def test_a_reason_has_the_deciding_columns_and_their_whole_ranges():
    reason = explained().explain(applicant(income=80_000))
    words = {part.name: part.words for part in reason.anchor.parts}
    assert words.keys() == {"income", "debt ratio"} and words["income"] == "income >= 50000"
    assert 0.47 < float(words["debt ratio"].removeprefix("debt ratio <= ")) < 0.5
    assert reason.holds == 1 and 0.99 < reason.interval[0] < 1
    assert "income >= 50000" in str(reason) and json.dumps(reason.as_dict(), allow_nan=False)


def test_the_printed_share_is_the_share_on_new_rows():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 2000, 6))
    weights = np.array([3, 2, 1, 1, 0.5, 0])
    found = rulelens.extract(lambda rows: rows @ weights > 0, x, size=2)
    for row in new[:6]:
        reason, others = found.explain(row), new.copy()
        places = [part.features[0] for part in reason.anchor.parts]
        others[:, places] = row[places]
        kept = np.mean((others @ weights > 0) == (row @ weights > 0))
        assert kept >= 0.94 and kept == pytest.approx(reason.holds, abs=0.02) and 5 not in places


def test_the_smallest_change_comes_first_and_each_way_works():
    found = explained().counterfactual(applicant())
    assert [way.changes for way in found.ways] == [
        {"income": 50_000},
        {"home": "own", "grade": "high"},
    ]
    for way in found.ways:
        assert bank(way.sample) == ["grant"] and way.sample.dtypes.equals(loans().dtypes)


@pytest.mark.parametrize(
    ("limits", "changed"),
    [
        ({"fixed": "income"}, {"home", "grade"}),
        ({"only_down": ["income"], "only_up": "grade", "to": "grant"}, {"home", "grade"}),
        ({"fixed": ["income"], "only_down": ["grade"]}, None),
    ],
)
def test_limits_are_kept_and_none_found_is_said(limits, changed):
    reason = explained().explain(applicant(), **limits)
    assert (reason.counterfactual and set(reason.counterfactual.changes)) == changed
    assert ("None found" in str(reason)) == ("None found" in reason._repr_html_()) == (not changed)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"fixed": ["wage"]}, "no column"),
        ({"only_up": ["home"]}, "no order"),
        ({"to": "refuse"}, "already"),
        ({"to": "maybe"}, "no class"),
    ],
)
def test_impossible_limits_are_refused(limits, message):
    with pytest.raises(OptionError, match=message):
        explained().counterfactual(applicant(), **limits)


def test_a_rule_file_needs_rows_to_go_by(tmp_path):
    explained().save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path / "rules.json", bank)
    with pytest.raises(DataError, match="Pass the training samples"):
        loaded.counterfactual(applicant())
    assert loaded.counterfactual(applicant(), loans()).changes == {"income": 50_000}


def test_a_date_is_changed_to_a_round_one_that_is_no_other_samples():
    table = (loans().since + pd.to_timedelta(loans().age, "s")).to_frame("since")
    found = rulelens.extract(lambda t: t.since >= "2021-06-15", table, size=1)
    change = found.counterfactual(table[table.since < "2021"][:1], only_up="since")
    assert change.changes["since"] in pd.date_range("2021-06-15", periods=4)
    assert "2021-06-1" in change._repr_html_()


def test_the_indicators_of_one_category_change_together():
    table = pd.get_dummies(loans()[["age", "home"]])
    found = rulelens.extract(lambda t: t.home_own | (t.age > 70), table, size=2)
    row = table[table.home_rent & (table.age < 60)][:1]
    changes = found.counterfactual(row, fixed="age").changes
    assert changes == {"home_own": True, "home_rent": False}


def test_no_value_is_shown_that_fewer_than_five_rows_share():
    table = pd.DataFrame({"months": np.repeat([6, 12, 17, 24, 97], [90, 90, 3, 90, 4])})
    table["number"] = np.random.default_rng(0).permutation(len(table))
    found = rulelens.extract(lambda t: t.months >= 15, table, size=1)
    assert found.counterfactual(table[:1]).changes == {"months": 24}
    assert found.explain(table[200:201]).anchor.parts[0].words == "months >= 24"
    rare = rulelens.extract(lambda t: t.months > 50, table, size=1)
    assert rare.counterfactual(table[:1]) is None
    reason = rare.explain(table[-1:])
    assert "Fewer than five real samples" in str(reason) and not reason.anchor.real.total


def test_ranges_that_fail_together_are_cut_until_they_hold():
    x = np.random.default_rng(0).random((1200, 3))
    found = rulelens.extract(lambda t: t[:, 0] + t[:, 1] > 1.2, x, size=2)
    anchor = found.explain(np.array([0.9, 0.9, 0.5])).anchor
    lows = {part.features[0]: float(part.words.split(" >= ")[1]) for part in anchor.parts}
    inside = x[(x[:, 0] >= lows[0]) & (x[:, 1] >= lows[1])]
    assert anchor.real == Rate.of(inside[:, 0] + inside[:, 1] > 1.2) and anchor.real.share >= 0.94
    # The largest square that always holds has 16% of the rows.
    assert len(inside) > 0.16 * len(x)


def test_both_searches_share_their_calls_and_find_what_they_would_alone(monkeypatch):
    found, calls, forward = explained(), [], Network.forward
    monkeypatch.setattr(Network, "forward", lambda *given: calls.append(1) or forward(*given))
    reason = found.explain(applicant())
    assert len(calls) <= 9
    assert reason.counterfactual == found.counterfactual(applicant())


def test_the_reason_or_one_way_alone_takes_few_calls(monkeypatch):
    found, calls, forward = explained(), [], Network.forward
    row = applicant(income=80_000)
    whole = found.explain(row)
    monkeypatch.setattr(Network, "forward", lambda *given: calls.append(1) or forward(*given))
    change = found.counterfactual(row, to="refuse", ways=1)
    assert bank(change.sample) == ["refuse"] and not change.alternatives and len(calls) <= 2
    assert found.anchor(row) == whole.anchor and len(calls) <= 2 + 5
    income = next(part for part in whole.anchor.parts if part.name == "income")
    assert (income.low, income.high) == (50_000, np.inf)


def test_a_model_that_no_sum_resembles_gets_true_and_short_answers():
    x = np.random.default_rng(0).integers(0, 100, (1000, 5))

    def differ(t):
        return (t[:, 1] >= 50) != (t[:, 3] >= 50)

    found = rulelens.extract(differ, x, size=2)
    for row in np.array([[9, 20, 9, 40, 9], [9, 20, 9, 60, 9], [9, 80, 9, 60, 9]]):
        anchor, change = found.anchor(row), found.counterfactual(row, ways=1)
        assert {part.features[0] for part in anchor.parts} == {1, 3} and anchor.kept.share == 1
        assert anchor.answer == str(differ(row[None])[0])
        assert [*change.changes.values()] == [50 - (row[3] > 50)]
        assert differ(change.sample) != differ(row[None])


def test_a_row_that_the_model_refuses_is_an_error_at_once():
    x, calls = np.random.default_rng(0).random((300, 3)), []

    def picky(t):
        calls.append(1)
        if (t[:, 2] == 0.5).any():
            raise ValueError("no halves")
        return t[:, 0] > 0.5

    found = rulelens.extract(picky, x, size=1)
    calls.clear()
    with pytest.raises(ModelError, match="no halves"):
        found.counterfactual(np.array([0.2, 0.2, 0.5]))
    assert len(calls) <= 2


def test_an_estimator_is_held_to_its_own_predict():
    from sklearn.linear_model import LogisticRegression

    class Strict(LogisticRegression):
        def predict(self, x):
            return (self.predict_proba(x)[:, 1] > 0.9).astype(int)

    x = np.random.default_rng(0).normal(size=(400, 3))
    model = Strict().fit(x, (x.sum(1) > 0) * 1)
    found = rulelens.extract(model, x, size=2).counterfactual(np.zeros(3))
    assert [model.predict(way.sample)[0] for way in found.ways] == [1, 1, 1]


def test_a_missing_value_is_a_range_of_gaps_alone():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(300, 2)), columns=["pay", "age"]).mask(
        rng.random((300, 2)) < 0.3
    )
    found = rulelens.extract(lambda t: t.pay.isna(), x)
    row = x[x.pay.isna()][:1]
    (part,) = found.anchor(row).parts
    assert part.words == "pay is missing" and part.gaps and part.low > part.high
    assert found.anchor(row) == found.explain(row).anchor


def test_a_column_whose_name_is_withheld_can_be_fixed_and_protected():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    x["zinc"] = (x.index < 3).astype(float)
    model = LogisticRegression().fit(x, x.a + x.b > 0)
    model.coef_[0, 2] = 16
    found = rulelens.extract(model, x, size=4)
    row = x[10:11].assign(a=-0.1, b=-0.1, zinc=1.0)
    assert "zinc" in found.counterfactual(row).changes
    other = found.counterfactual(row, fixed=["zinc"])
    assert "zinc" not in other.changes and not model.predict(other.sample)[0]
    audit = found.audit(x, protected=["zinc"])
    (name,) = audit.protected
    assert name.startswith("rare column") and audit.effects[name] > 0.3
