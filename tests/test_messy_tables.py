"""Tables with the types, codes and ids that real ones have."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import rulelens
from rulelens import PreprocessingWarning, RulelensError
from tests import worlds, zoo

LOANS = worlds.loans(600)
LEVELS = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)


def reloaded(found, tmp_path, model=None):
    found.save(tmp_path / "rules.json")
    return rulelens.load(tmp_path, model)


@pytest.mark.parametrize(
    ("column", "model"),
    [
        (pd.cut(LOANS.age, 3, labels=LEVELS.categories).astype(LEVELS), lambda t: t.a >= "medium"),
        (pd.cut(LOANS.age, 3), lambda t: t.a.cat.codes == 1),
        (LOANS.status.astype("category"), lambda t: pd.get_dummies(t.a).iloc[:, 2]),
        (
            LOANS.age.mask(LOANS.smoker).astype("Int64"),
            lambda t: (t.a > 40).fillna(False).astype(bool),
        ),
        (
            LOANS.smoker.mask(LOANS.age > 70).astype("boolean"),
            lambda t: t.a.fillna(True).astype(bool),
        ),
        (pd.to_datetime(LOANS.age % 3, unit="D"), lambda t: t.a.dt.day == 2),
        (LOANS.status.mask(LOANS.smoker), lambda t: t.a.str.len() == 7),
    ],
    ids=["ordered", "intervals", "dummies", "nullable", "boolean", "few dates", "text with gaps"],
)
def test_the_model_gets_each_column_in_its_own_type(column, model, tmp_path):
    frame = pd.DataFrame({"a": column, "b": LOANS.income})
    loaded = reloaded(rulelens.extract(model, frame), tmp_path, model)
    np.testing.assert_array_equal(loaded.predict(frame), model(frame))
    assert loaded.evaluate(frame[::-1], model(frame)[::-1]).network_accuracy == 1
    assert loaded.explain(frame[frame.a.isna()][:1] if frame.a.hasnans else frame[:1]).rules


def test_a_model_that_reads_the_index_is_refused():
    with pytest.raises(RulelensError, match="index"):
        rulelens.extract(lambda t: t.index.to_numpy() > 300, LOANS)


def test_a_column_that_matters_but_cannot_be_tested_is_named(tmp_path):
    frame = LOANS.assign(day=pd.date_range("2020-01-01", periods=600).strftime("%d %B %Y"))

    def model(table):
        return table.day > "15"

    with pytest.warns(PreprocessingWarning, match="'day', but rules cannot test"):
        found = rulelens.extract(model, frame)
    assert sum(not rule.conditions for rule in found.rules) <= 1
    assert reloaded(found, tmp_path, model).rules == found.rules


def test_ids_neither_hide_training_rows_nor_look_like_another_scale(tmp_path):
    model = worlds.loan_pipeline()
    loaded = reloaded(rulelens.extract(worlds.verdicts, LOANS), tmp_path, worlds.verdicts)
    assert loaded.evaluate(LOANS[::-3]).basis == "training"
    assert loaded.evaluate(worlds.loans(seed=500)).basis == "test"
    with pytest.raises(RulelensError, match="'age' is in other units"):
        rulelens.extract(model, LOANS).predict(
            LOANS.assign(age=LOANS.age / 80, income=LOANS.income / 9e4)
        )


def test_codes_spaces_and_gaps_in_a_file_reach_the_model_as_in_training(command):
    codes = np.array(["01234", " Private", "90210", None], object)
    frame = pd.DataFrame({"zip": codes[LOANS.age % 4], "age": LOANS.age})
    truth = np.array(list("abcd"))[LOANS.age % 4]
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["zip"]))
    joblib.dump(make_pipeline(encoder, DecisionTreeClassifier()).fit(frame, truth), "model.joblib")
    frame.to_csv("rows.csv", index=False, na_rep="NA")
    assert command("extract", "model.joblib", "rows.csv", "--trust", "-o", "out").status == 0
    rows = json.loads(command("predict", "out", "rows.csv", "--json").out)
    assert [row["prediction"] for row in rows] == truth.tolist()
    assert "is missing" in Path("out/report.html").read_text()


def test_named_features_are_matched_by_name_later():
    x = zoo.rows(width=2)
    model = zoo.linear([[1, 0], [-1, 0]])
    found = rulelens.extract(model, x, feature_names=["age", "score"])
    swapped = pd.DataFrame({"score": x[:, 1], "age": x[:, 0]})
    np.testing.assert_array_equal(found.predict(swapped), found.predict(x))
    with pytest.raises(RulelensError, match="another one's name"):
        rulelens.extract(model, swapped, feature_names=["age", "score"])


@pytest.mark.parametrize("own", [[1, 2, 3], [-1, 0, 1], ["x", "y", "z"], [1.0, 2.0, 3.0]])
def test_a_models_own_labels_work_beside_display_names(own, tmp_path):
    x = zoo.rows()
    y = np.array(own)[np.digitize(x[:, 0], [-0.5, 0.5])]
    tree = DecisionTreeClassifier().fit(x, y)
    for model in (tree, tree.predict):
        found = rulelens.extract(model, x, labels=y, class_names=["low", "middle", "high"])
        lower = y != own[2]
        assert reloaded(found, tmp_path, model).evaluate(x[lower], y[lower]).network_accuracy == 1


def test_a_sound_model_of_a_rare_class_is_not_at_chance():
    x = zoo.rows(3000, 2)
    y = x[:, 0] + 1.8 * zoo.rows(3000, 1, seed=1)[:, 0] > 2.6
    assert len(rulelens.extract(LogisticRegression().fit(x, y), x, labels=y).rules) >= 2


def test_new_rows_of_a_table_with_few_possible_ones_can_be_the_test_set():
    train, test = (worlds.loans(seed=seed)[["status", "smoker"]] for seed in (0, 1))
    found = rulelens.extract(lambda t: t.smoker | (t.status == "single"), train)
    assert found.scored_on(test).scores.samples == len(test)
    with pytest.raises(RulelensError, match="made from"):
        found.scored_on(train)


def test_a_threshold_needs_probabilities():
    x = zoo.rows()
    with pytest.raises(RulelensError, match="needs a model that gives probabilities"):
        rulelens.extract(SVC().fit(x, x[:, 0] > 0), x, threshold=0.3)
