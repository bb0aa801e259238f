import json
import sqlite3
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import rulelens
from rulelens import PreprocessingWarning, RulelensError
from tests import worlds, zoo

TRAIN, TEST = worlds.loans(), worlds.loans(seed=1)


def names_of(found, frame):
    return np.array(found.class_names)[found.predict(frame)]


@pytest.fixture(scope="module")
def found():
    return rulelens.extract(worlds.loan_pipeline(), TRAIN, labels=worlds.verdicts(TRAIN))


@pytest.mark.parametrize(
    "model", [worlds.loan_pipeline(), worlds.verdicts], ids=["pipeline", "function"]
)
@pytest.mark.parametrize("method", ["compact", "dimlp"])
def test_rules_speak_of_the_original_columns(model, method):
    found = rulelens.extract(model, TRAIN, method=method)
    texts = [found.rules.describe(rule) for rule in found.rules]
    (grant,) = (text for text in texts if text.endswith("grant"))
    assert set(grant[3 : -len(" THEN grant")].split(" AND ")) == {
        "status is one of {married, widowed}",
        "30 <= age < 45",
        "smoker is no",
        "income is present",
    }
    assert "IF income is missing THEN ask" in texts
    np.testing.assert_array_equal(names_of(found, TEST), worlds.verdicts(TEST))


def test_columns_are_matched_by_name(found):
    shuffled = TEST[TEST.columns[::-1]].rename(columns={"age": " AGE "}).assign(extra=1)
    np.testing.assert_array_equal(found.predict(shuffled), found.predict(TEST))
    with pytest.raises(RulelensError, match="no column 'income'"):
        found.predict(TEST.drop(columns="income"))
    np.testing.assert_array_equal(
        found.predict(TEST.drop(columns=["id", "name"])), found.predict(TEST)
    )
    with pytest.raises(RulelensError, match="'age' must hold finite numbers, but row 0 has 'old'"):
        found.predict(TEST.assign(age="old"))


def test_the_model_still_gets_a_category_that_the_rules_never_saw():
    found = rulelens.extract(worlds.loan_pipeline(), TRAIN[TRAIN.status != "widowed"])
    assert found.evaluate(TEST, worlds.verdicts(TEST)).network_accuracy == 1
    with pytest.raises(RulelensError, match="'status' holds values that the rules do not know"):
        found.predict(TEST[TEST.status == "widowed"])


def test_one_row_as_a_series_a_dict_or_a_frame(found):
    row = TEST[worlds.verdicts(TEST) == "grant"].iloc[:1]
    reasons = [found.explain(form) for form in (row, row.iloc[0], row.iloc[0].to_dict())]
    assert reasons[0] == reasons[1] == reasons[2]
    assert {f"status is {row.status.item()}", "smoker is no", f"age = {row.age.item()}"} < {
        item.text for item in reasons[0].evidence
    }


def test_a_rule_file_holds_no_names_and_knows_its_model(found, tmp_path):
    found.save(tmp_path / "rules.json")
    assert "customer" not in (tmp_path / "rules.json").read_text()
    assert rulelens.load(tmp_path, worlds.loan_pipeline()).evaluate(TEST) == found.evaluate(TEST)
    other = make_pipeline(worlds.loan_encoder(), LogisticRegression()).fit(
        TRAIN, worlds.verdicts(TRAIN)
    )
    with pytest.raises(RulelensError, match="another model"):
        rulelens.load(tmp_path, other)


def test_a_network_behind_a_transformer(tmp_path):
    encoder = worlds.loan_encoder().fit(TRAIN)
    encoded = encoder.transform(TRAIN).astype(np.float32)
    model = zoo.balanced(lambda: torch.nn.Sequential(torch.nn.Linear(9, 2)), encoded)
    found = rulelens.extract(model, TRAIN, transformer=encoder, method="dimlp")
    np.testing.assert_array_equal(found.predict(TRAIN), zoo.classes_of(model, encoded))
    assert {found.rules.feature(at).name for at in found.rules.tested} <= {
        "age",
        "income",
        "status",
        "smoker",
    }
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path, model, transformer=encoder).evaluate(TRAIN).fidelity == 1
    with pytest.raises(RulelensError, match="'name' holds no numbers"):
        rulelens.extract(model, TRAIN)


@pytest.mark.parametrize(("threshold", "age"), [(None, 50), (0.2, 20), (0.75, 75)])
def test_a_decision_threshold(threshold, age):
    found = rulelens.extract(lambda frame: (frame.age + 0.5) / 100, TRAIN, threshold=threshold)
    assert f"IF age >= {age} THEN class 1" in str(found.rules)


def test_the_class_is_the_one_that_predict_gives():
    x = zoo.rows(width=2)
    fitted = LogisticRegression().fit(x, x[:, 0] + zoo.rows(seed=1)[:, 0] > 0)
    tuned = FixedThresholdClassifier(fitted, threshold=0.8)
    for model, options, wanted in [
        (tuned, {}, fitted.predict_proba(x)[:, 1] >= 0.8),
        (fitted, {"threshold": 0.8}, fitted.predict_proba(x)[:, 1] >= 0.8),
        (LinearSVC().fit(x, x[:, 1] > 0), {}, None),
    ]:
        found = rulelens.extract(model, x, method="dimlp", **options)
        np.testing.assert_array_equal(
            found.predict(x), model.predict(x) if wanted is None else wanted
        )


def test_gaps_in_a_plain_array_are_allowed_where_the_model_takes_them():
    x = zoo.rows(900, 2)
    x[::5, 0] = np.nan
    model = HistGradientBoostingClassifier(max_iter=20).fit(x, ~(x[:, 0] >= 0.5))
    rules = rulelens.extract(model, x, feature_names=["dose", "noise"], max_conditions=1).rules
    assert rules.describe(rules[0]).endswith("or is missing) THEN True")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LinearRegression().fit(zoo.rows(), zoo.rows()[:, 0]), "regression"),
        (lambda x: 100 * x[:, 0], "regression"),
        (
            MultiOutputClassifier(LogisticRegression()).fit(zoo.rows(), zoo.rows() > 0),
            "multi-label",
        ),
        (lambda x: x > 0, "multi-label"),
        (LogisticRegression(), "not fitted"),
        (object(), "not a model"),
    ],
)
def test_other_models_are_refused(model, cause):
    with pytest.raises(RulelensError, match=cause):
        rulelens.extract(model, zoo.rows())


def test_a_label_or_id_that_the_model_reads_does_not_go_unnoticed():
    leaky = TRAIN.assign(outcome=worlds.verdicts(TRAIN))
    with pytest.warns(PreprocessingWarning, match="'outcome', which looks like the label"):
        rulelens.extract(lambda frame: frame.outcome.to_numpy(), leaky, labels=leaky.outcome)
    with pytest.warns(PreprocessingWarning, match="'id', which looks like an id"):
        rulelens.extract(lambda frame: frame.id > 700, TRAIN)
    assert 6 not in rulelens.extract(worlds.verdicts, leaky, labels=leaky.outcome).rules.tested


ODD = ['a"b', "x y", "select", "naïve", "=1+1", "it's", "a,b", "100%", "{0}", "NULL", "\\", "3.0"]


def random_table(rng, names, count):
    cells = [
        rng.normal(size=count).round(2),
        rng.integers(-5, 5, count),
        rng.choice(ODD[:5] * 3 + ODD[5 : 5 + count % 7], count),
        rng.choice([0.5, 2.0, 3.0], count),
        rng.random(count) < 0.5,
    ]
    frame = pd.DataFrame(dict(zip(names, cells, strict=True))).astype({names[3]: "category"})
    return frame.assign(**{name: frame[name].mask(rng.random(count) < 0.15) for name in names[:4]})


@pytest.mark.parametrize("seed", range(10))
def test_predict_the_saved_file_sql_and_python_agree_on_random_tables(seed, tmp_path):
    rng = np.random.default_rng(seed)
    names, classes = rng.permutation(ODD)[:5].tolist(), rng.permutation(ODD)[:3]
    weights = rng.normal(size=(5, 3))

    def model(frame):
        parts = [
            frame[name].astype(object).map(lambda v: len(str(v)) if isinstance(v, str) else v)
            for name in names
        ]
        return classes[
            np.sin(np.nan_to_num(np.array(parts, float).T, nan=2) @ weights / 3).argmax(1)
        ]

    train, test = random_table(rng, names, 280), random_table(rng, names, 300)
    method = ("compact", "dimlp")[seed % 2]
    found = rulelens.extract(model, train, method=method, class_names=sorted(classes))
    wanted = names_of(found, test).tolist()
    if method == "dimlp":
        np.testing.assert_array_equal(names_of(found, train), model(train))

    found.save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path)
    assert names_of(loaded, test).tolist() == wanted
    namespace = {}
    exec(loaded.rules.to_python(), namespace)
    assert [namespace["predict"](row) for row in test.to_dict("records")] == wanted
    with closing(sqlite3.connect(":memory:")) as database:
        test.to_sql("t", database)
        assert pd.read_sql(loaded.rules.to_sql(table="t"), database).prediction.tolist() == wanted


def test_a_pickled_pipeline_and_a_european_csv_on_the_command_line(command):
    joblib.dump(worlds.loan_pipeline(), "model.joblib")
    for name, frame in (("train", TRAIN), ("test", TEST)):
        frame.assign(Verdict=worlds.verdicts(frame)).to_csv(
            f"{name}.csv", sep=";", decimal=",", index=False
        )
    arguments = (
        "extract",
        "model.joblib",
        "train.csv",
        "--test",
        "test.csv",
        "--label",
        "verdict",
        "-o",
        "out",
    )
    assert "--trust" in command(*arguments).err
    assert json.loads(command(*arguments, "--trust", "--json").out)["scores"]["accuracy"] == 1
    rows = json.loads(command("predict", "out", "test.csv", "--json").out)
    assert [row["prediction"] for row in rows] == worlds.verdicts(TEST).tolist()


def test_a_file_without_a_header_on_the_command_line(command):
    x = zoo.rows().round(3)
    np.savetxt("rows.data", np.c_[x, 1 + zoo.classes_of(zoo.mlp(), x)], "%g", newline="  \n")
    zoo.save_onnx(zoo.mlp(), x, "model.onnx")
    Path("names.txt").write_text("a\nb\nc\nd\ne\n")
    assert "--label" in command("extract", "model.onnx", "rows.data").err
    done = command(
        "extract",
        "model.onnx",
        "rows.data",
        "--label",
        6,
        "--feature-names",
        "names.txt",
        "-o",
        "out",
        "--json",
    )
    result = json.loads(done.out)
    assert result["scores"]["network_accuracy"] == 1
    assert result["rules"][0]["conditions"][0]["name"] in "abcde"
    assert "--label" in command("predict", "out", "rows.data").err
    assert command("predict", "out", "rows.data", "--label", 6).out.count("\n") == 401
