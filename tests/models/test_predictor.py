import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import ClassifierMixin, RegressorMixin

from rulelens.errors import ModelError
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from rulelens.models.fingerprint import digest
from rulelens.models.predictor import Predictor
from tests import zoo

TABLE = pd.DataFrame(zoo.rows(150, 2), columns=["heat", "wear rate"])
TABLE["kind"] = pd.Categorical(np.resize(["a", "b", "c"], 150))
TWO = ((TABLE.heat > 0) | (TABLE.kind == "c")).astype(int)
THREE = TWO + (TABLE["wear rate"] > 0)


def trained(objective, y=TWO, table=TABLE, **options):
    if "multi" in objective:
        y, options = THREE, {"num_class": 3}
    if ":" in objective:
        rows = xgboost.DMatrix(table, y, enable_categorical=True)
        return xgboost.train({"objective": objective, "nthread": 1, **options}, rows, 4)
    options |= {"objective": objective, "verbose": -1, "num_threads": 1, "learning_rate": 0.5}
    return lightgbm.train(options, lightgbm.Dataset(table, y), 4)


def answers(model, x):
    opened = open_model(model, x, Setup())
    return opened.extractor.network.forward(opened.extractor.conform(opened.samples[:]))[1].argmax(
        1
    )


@pytest.mark.parametrize(
    ("objective", "decide"),
    [
        ("binary:logistic", lambda p: p > 0.5),
        ("binary:logitraw", lambda p: p > 0),
        ("binary:hinge", lambda p: p),
        ("multi:softprob", lambda p: p.argmax(1)),
        ("multi:softmax", lambda p: p),
        ("binary", lambda p: p > 0.5),
        ("multiclass", lambda p: p.argmax(1)),
        ("multiclassova", lambda p: p.argmax(1)),
    ],
)
def test_a_booster_answers_as_by_its_own_predict(objective, decide):
    numbers = TABLE.iloc[:, :2].to_numpy()
    booster = trained(objective, table=numbers)
    predict = booster.inplace_predict if ":" in objective else booster.predict
    np.testing.assert_array_equal(answers(booster, numbers), decide(predict(numbers)))

    booster = trained(objective)
    wanted = decide((booster.inplace_predict if ":" in objective else booster.predict)(TABLE))
    retyped = TABLE.astype({"kind": str})[["kind", "wear rate", "heat"]]
    for table in (TABLE, retyped):
        np.testing.assert_array_equal(answers(booster, table), wanted)


@pytest.mark.parametrize("objective", ["reg:squarederror", "count:poisson", "regression", "huber"])
def test_a_booster_for_regression_is_refused(objective):
    with pytest.raises(ModelError, match=f"regression: its objective is '{objective}'"):
        answers(trained(objective), TABLE)


@pytest.mark.parametrize("objective", ["binary:logistic", "binary"])
def test_a_fingerprint_knows_its_booster(objective, tmp_path):
    booster = trained(objective)
    booster.save_model(tmp_path / "booster.json")
    again = type(booster)(model_file=tmp_path / "booster.json")
    models = booster, again, trained(objective, 1 - TWO)
    own, reloaded, other = (digest(Predictor(model, None, False)) for model in models)
    assert own == reloaded != other


class Signs:
    def predict(self, x):
        return (x[:, 0] > 0).astype(int)


def test_a_mixin_needs_no_base_estimator():
    x = zoo.rows(50)
    classifier, regressor = (
        type("Own", (Signs, k), {})() for k in (ClassifierMixin, RegressorMixin)
    )
    np.testing.assert_array_equal(answers(classifier, x), x[:, 0] > 0)
    with pytest.raises(ModelError, match="regression"):
        answers(regressor, x)


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (lambda x: None, "returns None"),
        (lambda x: ["yes" if row[0] > 0 else None for row in x], "returns None"),
        (lambda x: [{"label": "yes"} for _ in x], "returns a dict"),
        (lambda x: 1, r"result of shape \(\)"),
        (lambda x: x[1:, 0] > 0, "result of shape"),
        (lambda x: [[0.5] * (1 + at % 2) for at in range(len(x))], "is no array"),
        (zoo.Wrapped(lambda z: None), "gives no tensor"),
    ],
)
def test_a_result_that_is_no_answer_is_named(model, fault):
    with pytest.raises(ModelError, match=fault):
        answers(model, zoo.images(20) if isinstance(model, zoo.Wrapped) else zoo.rows(20))
