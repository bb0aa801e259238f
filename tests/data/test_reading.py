"""A table file reaches a model, and rules, in the types that they take."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import rulelens
from rulelens.data.reading import Wanted
from rulelens.training.sources import training_set
from tests.rules.exports.engines import in_duckdb, in_python, in_sqlite

RNG = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "zip": RNG.choice(["00710", "00930", "12345"], 240),
        "land": RNG.choice(["NA", "DE"], 240),
        "day": np.tile(pd.date_range("2023-07-15", periods=12, freq="30D"), 20),
    }
)
LATE = (ORDERS.day >= "2024-01-01").to_numpy()
LATE_DAYS = set(ORDERS.day[LATE].astype(str))
NEAR = (ORDERS.zip == "00710").to_numpy()


def saved(table, path, **options):
    write = {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}
    write[path.suffix](path, index=False, **options)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_function_gets_dates_and_codes(tmp_path, suffix):
    path = saved(ORDERS, tmp_path / f"orders{suffix}")
    found = rulelens.extract(lambda t: (t.day.dt.year > 2023) & (t.zip == "00710"), path)
    assert found.predict(path).tolist() == (LATE & NEAR).tolist()


def test_a_function_that_takes_dates_as_text_gets_text(tmp_path):
    path = saved(ORDERS, tmp_path / "orders.csv")
    found = rulelens.extract(lambda t: t.day.str[:4] == "2024", path)
    assert found.predict(pd.DataFrame({"day": ["2023-01-05", "2031-01-01"]})).tolist() == [0, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda t: (t.zip == 710) | (t.day.dt.year > 2023),
        lambda t: (t.zip == "00710") | t.day.map(lambda day: day in LATE_DAYS),
    ],
)
def test_a_function_that_does_not_fail_on_the_wrong_type(tmp_path, function):
    path = saved(ORDERS, tmp_path / "orders.csv")
    assert rulelens.extract(function, path).predict(path).tolist() == (NEAR | LATE).tolist()


def test_dates_with_the_day_first_become_conditions_in_every_export(tmp_path):
    path = saved(ORDERS, tmp_path / "orders.csv", date_format="%d/%m/%Y")
    rules = rulelens.extract(lambda t: np.where(t.day >= "2024-01-01", "new", "old"), path).rules
    days, query = {"day": ["2020-05-06", "2030-05-06"]}, rules.to_sql()
    found = [in_sqlite(query, days), in_duckdb(query, days), in_python(rules.to_python(), days)]
    assert found == [[("old", "agree"), ("new", "agree")]] * 3


@pytest.mark.parametrize("kind", [str, int])
def test_what_read_gives_fits_the_encoder_and_the_rules(tmp_path, kind):
    table, truth = ORDERS[["zip", "land"]], NEAR & (ORDERS.land == "NA")
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["zip", "land"]))
    model = make_pipeline(encoder, DecisionTreeClassifier()).fit(table.astype({"zip": kind}), truth)
    data = rulelens.read(saved(table, tmp_path / "orders.csv"))
    assert data.inputs.zip.tolist() == table.zip.tolist()
    assert rulelens.extract(model, data).predict(data).tolist() == truth.tolist()


def test_edits_to_what_was_read_are_kept(tmp_path):
    found = rulelens.extract(lambda t: t.zip == "00710", ORDERS)
    data = rulelens.read(saved(ORDERS[:3], tmp_path / "orders.csv"))
    data.inputs["zip"] = ["00710", "12345", "00710"]
    assert found.predict(data).tolist() == [1, 0, 1]


def test_training_takes_many_padded_values_for_numbers(tmp_path):
    table = pd.DataFrame({"zip": ORDERS.zip, "time": [f"{at:04}" for at in range(240)]})
    found = training_set(saved(table, tmp_path / "orders.csv"), Wanted()).inputs
    assert (found.zip.tolist(), found.time.tolist()) == (table.zip.tolist(), list(range(240)))
