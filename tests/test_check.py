"""New data and new models against a rule file."""

import json
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import rulelens
from rulelens import RulelensError
from rulelens.rules.rate import Rate
from tests import worlds, zoo


def clients(count=1500, seed=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.normal(50, 15, count).round(1),
            "loans": rng.choice([1, 2], count, p=[0.85, 0.15]),
            "home": rng.choice(["rent", "own"], count),
        }
    )


def truth(table, least=50):
    return np.where(
        (table.income + 10 * (table.home == "own") >= least) & (table.loans < 2), "yes", "no"
    )


def fitted(least=50, numbers=("income", "loans")):
    encoder = make_column_transformer((OneHotEncoder(), ["home"]), ("passthrough", list(numbers)))
    x = clients(seed=0).assign(extra=0.0)[["home", *numbers]]
    tree = DecisionTreeClassifier(random_state=0)
    return make_pipeline(encoder, tree).fit(x, truth(clients(seed=0), least))


@cache
def explained():
    return rulelens.extract(fitted(), clients(seed=0))


def shifted(check, kind="column"):
    return {shift.name: shift for shift in check.shifted if shift.kind == kind}


@pytest.mark.parametrize("count", [1, 20, 1500])
def test_data_like_the_old_passes(count):
    found, x = explained(), clients(count)
    check = found.check(x, truth(x), max_shift=0, max_unknown=0)
    assert check.passed and not (check.shifted or check.unknown or check.slips or check.faults)
    answers = fitted().predict(x)
    assert check.fidelity.now == Rate.of(np.array(found.class_names)[found.predict(x)] == answers)
    assert check.accuracy.now == Rate.of(answers == truth(x))


def test_shifted_columns_and_rules_are_named():
    x, old = clients(), clients(seed=0)
    x["loans"] = np.arange(len(x)) % 2 + 1
    check = explained().check(x, max_shift=0.25)
    (shift,) = shifted(check).values()
    before = (old.loans == 2).mean()
    psi = (0.5 - before) * np.log((1 - before) / before)
    assert (shift.name, shift.now.share) == ("loans", 0.5) and shift.psi == pytest.approx(psi, 0.01)
    assert shifted(check, "rule") and not check.passed
    assert explained().check(x, max_shift=1).passed
    assert list(shifted(explained().check(clients().eval("income = income + 9")))) == ["income"]


def test_a_new_category_is_reported_although_the_model_fails_on_it():
    x = clients()
    x.loc[:29, "home"], x.loc[30:31, "home"] = "boat", "secret"
    check = explained().check(x, min_fidelity=0.5, max_unknown=0.01)
    (unknown,) = check.unknown
    assert (unknown.column, unknown.values, unknown.now) == ("home", ("boat",), Rate(32, 1500))
    assert check.fidelity is None and len(check.failures) == 3
    assert "secret" not in f"{check} {check.as_dict()}"


def test_broken_data_is_listed_and_fails_unless_allowed():
    x = clients().eval("income = income * 1000")
    check = explained().check(x)
    assert not check.passed and "'income' is in other units" in check.faults[0]
    assert explained().check(x, anyway=True).passed


def test_a_new_model_may_take_other_columns_and_order_its_classes_otherwise():
    found, x, later = (
        explained(),
        clients().assign(extra=0.0),
        fitted(65, ("extra", "loans", "income")),
    )
    check = found.check(x, model=later)
    assert (check.model, check.agreement) == (
        "new",
        Rate.of(later.predict(x) == fitted().predict(x)),
    )
    assert check.slips and list(shifted(check, "answers")) == ["the answers"]

    class Reversed:
        classes_ = ("yes", "no")
        predict = staticmethod(fitted().predict)

    assert found.check(x, model=Reversed()).agreement.share == 1
    assert found.check(x, model=truth).agreement == Rate.of(truth(x) == fitted().predict(x))
    three = DecisionTreeClassifier().fit(x[["income"]], np.arange(len(x)) % 3)
    with pytest.raises(RulelensError, match="classes"):
        found.check(x, model=three)


def test_rules_on_hidden_features_need_their_own_model(tmp_path):
    model, x = worlds.corner_cnn(), worlds.corners(300)
    found = rulelens.extract(model, x)
    kept = worlds.corners(600, seed=1)
    kept = kept[zoo.classes_of(model, kept) == 1]
    check = found.check(kept, model=worlds.corner_cnn())
    assert shifted(check, "rule") and check.agreement.share == 1
    found.save(tmp_path / "rules.json")
    with pytest.raises(RulelensError, match="a check needs it"):
        rulelens.load(tmp_path / "rules.json").check(x, model=model)


def test_the_command_exits_with_3_past_a_limit(command):
    explained().save("rules.json")
    clients().to_csv("new.csv", index=False)
    joblib.dump(fitted(), "old.joblib")
    joblib.dump(fitted(65), "new.joblib")

    def check(*options):
        return command("check", "rules.json", "new.csv", "--trust", *options)

    alone = check("--max-shift", 0.1)
    assert alone.status == 0 and "3 columns" in alone.out and "No model" in alone.out
    assert check("--model", "old.joblib", "--min-fidelity", 0.95).status == 0
    done = check("--model", "new.joblib", "--min-fidelity", 0.95, "--json")
    result = json.loads(done.out)
    assert (done.status, result["passed"], result["model"]) == (3, False, "new")
    assert "agree on" in check("--model", "old.joblib", "--new-model", "new.joblib").out
    for bad in (("--min-fidelity", 0.9), ("--max-unknown", 5), ("--max-shift", "nan")):
        assert check(*bad).status == 1


def test_a_new_regression_is_cut_into_the_same_bands():
    def price(table, more=0):
        return (2 * table.income + more).to_numpy()

    x = clients(300)
    found = rulelens.extract(price, clients(300, 0), bands=[100])
    check = found.check(x, price(x), model=lambda table: price(table, 20))
    assert check.agreement == check.accuracy.now == Rate.of(~x.income.between(40, 49.95).to_numpy())
