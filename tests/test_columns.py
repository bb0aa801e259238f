"""What audits, reasons and comparisons say of columns, against the model called directly."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from torch import nn

import rulelens
from tests import zoo


@cache
def clients(count=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": rng.normal(50_000, 15_000, count).round(),
            "sex": rng.choice(["F", "M"], count, p=[0.2, 0.8]),
            "origin": rng.choice(["A", "B", "C"], count, p=[0.7, 0.295, 0.005]),
            "opened": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(999, size=count), "D"),
            "ward": rng.choice(["flu", "rash"], count).astype(object),
            "site": 7,
        }
    )
    table.loc[table.income.idxmax(), "ward"] = "one patient's secret"
    return table


def bank(table):
    rich = table.income + np.where(table.sex == "M", 300, -300) > 50_000
    return np.where(rich & (table.origin != "C") & (table.ward.str.len() < 9), "grant", "refuse")


@cache
def explained():
    return rulelens.extract(bank, clients(), max_rules=2, max_conditions=1)


def changed(**values):
    return bank(clients().assign(**values)) != bank(clients())


def test_every_columns_effect_is_what_changing_it_gives():
    table, found = clients(), explained()
    audit = found.audit(table)
    assert found.rules.tested == [0] and list(audit.effects) == list(table)
    flips = changed(sex=table.sex.map({"F": "M", "M": "F"}))
    assert audit.effects["sex"] == flips.mean() < 0.02
    assert f"({flips.sum()} of 2,000)" in str(audit)
    assert audit.effects["origin"] == sum(changed(origin=own).sum() for own in "ABC") / 4000
    shuffled = changed(income=table.income.sample(frac=1, random_state=0).to_numpy())
    assert audit.effects["income"] == pytest.approx(shuffled.mean(), abs=0.04)
    assert "No answer changed with opened" in audit.scope and "try for site" in audit.scope


def test_a_cue_says_which_values_speak_for_which_class():
    cues = {cue.text: cue for cue in explained().audit().cues}
    assert cues["sex"].values == (("sex is F", "refuse"), ("sex is M", "grant"))
    assert cues["origin"].values == (
        ("origin is C", "refuse"),
        ("origin is one of {A, B}", "grant"),
    )
    # That is the bound for men, who are most of the clients.
    assert set(cues["income"].values) == {
        ("income < 49700", "refuse"),
        ("income >= 49700", "grant"),
    }
    women = (clients().sex == "F") & (bank(clients()) == "refuse")
    assert cues["sex"].taken_out == changed(sex="M")[women].mean()


def test_ranges_dates_and_interactions_are_worded_truly():
    def model(table):
        inside = table.income.between(40_000, 60_000) & (table.opened >= "2021-01-01")
        return inside & ((table.origin == "A") == (table.ward == "flu"))

    cues = {cue.text: cue for cue in rulelens.extract(model, clients()).audit().cues}
    assert ("40000 <= income < 60000", "True") in cues["income"].values
    assert ("opened >= 2021-01-01", "True") in cues["opened"].values
    assert cues["origin"].favours is None and "no value clearly" in cues["origin"].direction


def test_an_audit_names_no_value_of_one_person(tmp_path):
    audit = explained().audit(clients(), bank(clients()))
    explained().report(tmp_path / "page.html", audit=audit, examples=False)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "ward" in [cue.text for cue in audit.cues] and "No rule tests it" in page
    assert "secret" not in str(audit) + json.dumps(audit.as_dict()) + page


def test_a_comparison_measures_each_cue_on_both_models():
    table = clients()
    fair = rulelens.extract(lambda t: bank(t.assign(sex="M")), table)
    fates = {cue.text: cue for cue in explained().compare(fair, table).cues}
    assert (fates["sex"].fate, fates["sex"].after, fates["origin"].fate) == ("went", 0, "stayed")


@pytest.mark.parametrize("loaded", [False, True])
def test_a_reason_rests_on_a_column_that_no_rule_tests(loaded, tmp_path):
    table, found = clients(), explained()
    if loaded:
        found.save(tmp_path / "rules.json")
        found = rulelens.load(tmp_path / "rules.json", bank)
    row = table[(table.origin == "C") & changed(origin="A")][:1]
    reason = found.explain(row, data=table if loaded else None)
    assert reason.columns == ("origin",) and [*reason.counterfactual.changes] == ["origin"]
    assert reason.evidence[0].text == "origin is C" and "origin is C" in reason._repr_html_()


def test_without_samples_a_reason_says_what_it_could_not_try(tmp_path):
    explained().save(tmp_path / "rules.json")
    row = clients().assign(income=70_000)[:1]
    reason = rulelens.load(tmp_path / "rules.json", bank).explain(row)
    assert reason.columns is None and "Pass the training samples" in reason.note
    assert json.dumps(reason.as_dict(), allow_nan=False)


@pytest.mark.parametrize("shape", [(4,), (1, 2, 2)])
def test_contributions_are_against_the_average_also_after_loading(shape, tmp_path):
    rng = np.random.default_rng(0)
    x = np.c_[rng.random(900) < 0.8, rng.exponential(1, 900), rng.random((900, 2))].astype("f")
    model = nn.Sequential(nn.Flatten(), zoo.linear([[0] * 4, [6, 2, 0, 0]], [7, 0]))
    found = rulelens.extract(model, x.reshape(-1, *shape), cut="input")
    found.save(tmp_path / "rules.json")
    row = np.array([1, 1.5, 0.5, 0.5], "f")
    for own in (found, rulelens.load(tmp_path / "rules.json", model)):
        shares = {
            item.feature: item.contribution for item in own.explain(row.reshape(shape)).evidence
        }
        # Half of the weight, since scores are relative to the mean of both.
        wanted = dict(enumerate((row - x.mean(0))[:2] * [3, 1]))
        assert shares == pytest.approx(wanted, abs=0.02)


def test_a_gap_counts_as_a_value_in_a_reason():
    table = clients()[["income", "sex"]].assign(income=lambda t: t.income.mask(t.index % 9 == 0))
    found = rulelens.extract(lambda t: t.income.isna(), table)
    words = [[p.words for p in found.explain(table[at : at + 1]).anchor.parts] for at in (0, 1)]
    assert words == [["income is missing"], ["income is present"]]
    assert json.dumps(found.explain(table[:1]).as_dict(), allow_nan=False)


def test_equal_rows_of_a_coarse_table_are_different_samples():
    table = pd.DataFrame({"grade": np.tile([2, 3, 4, 5], 100)})
    found = rulelens.extract(lambda t: t.grade >= 5, table)
    # The class's score falls by 1 for three grades in four, and the mean of both scores by half.
    assert found.explain(table[3:4]).evidence[0].contribution == pytest.approx(3 / 4 / 2)
    assert ("grade >= 5", "True") in found.audit().cues[0].values


def test_a_flag_that_hardly_anyone_has_ranks_below_what_decides_for_most():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"barred": rng.random(1000) < 0.01, "score": rng.random(1000)})
    audit = rulelens.extract(lambda t: (t.score > 0.2) & ~t.barred, x, max_rules=3).audit(x)
    assert audit.effects["barred"] > 2 * audit.effects["score"]
    assert [cue.text for cue in audit.cues] == ["score", "barred"]
