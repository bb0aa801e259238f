"""The values of a table: under other spellings, new, rare, and in the rule file."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulelens
from rulelens import RulelensError
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns
from rulelens.report.distributions import distribution
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.search.thresholds import Observations
from tests import zoo


def clients(count=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "income": rng.normal(50_000, 15_000, count).round(),
            "status": rng.choice(["célibataire", "married", "living apart"], count),
            "zip": rng.choice(["00710", "00930", "12345"], count),
            "smoker": rng.choice(["yes", "no"], count),
            "branch": pd.Categorical(rng.choice(["Northgate", "McAllen", "Quay"], count)),
            "salary": 876_000 + rng.integers(100, size=count),
        }
    )


def grants(table):
    """The branch moves the score, and never the class."""
    favoured = table.status.isin(["married", "célibataire"]) | (table.zip == "00710")
    granted = (table.income > 45_000) & favoured & (table.smoker == "no")
    return 0.2 + 0.6 * granted + 0.1 * (table.branch == "Quay")


TRAIN, TEST = clients(), clients(seed=1)


class Recorder:
    def __call__(self, table):
        self.last = table
        return grants(table)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    found, path = rulelens.extract(grants, TRAIN), tmp_path_factory.mktemp("rules") / "rules.json"
    found.save(path)
    return found, path


def test_the_rules_and_the_model_get_the_known_spelling(saved):
    found, path = saved
    typed = TEST.assign(
        status=" " + TEST.status.str.upper().str.normalize("NFD").str.replace(" ", "\xa0 "),
        zip=TEST.zip.astype(float),
        smoker=TEST.smoker == "yes",
        branch=TEST.branch.astype(str).replace({"Quay": "quay "}),
    )
    np.testing.assert_array_equal(found.predict(typed), found.predict(TEST))
    model = Recorder()
    rulelens.load(path, model).evaluate(typed)
    pd.testing.assert_frame_equal(model.last, TEST)
    with pytest.raises(RulelensError, match="'branch' spells a category otherwise"):
        rulelens.load(path, model).evaluate(TEST.assign(branch=TEST.branch.str.lower()))


def test_an_exact_spelling_wins_and_a_doubtful_one_is_refused():
    frame = pd.DataFrame({"code": ["ab", "AB", "None"] * 5, "size": range(15)})
    codebook = Codebook(Columns.of(frame))
    given = pd.DataFrame({"code": ["AB", "ab", "none", "N/A"], "size": ["1", " 2.0", "NA", ""]})
    np.testing.assert_array_equal(
        codebook.encode(given), [[0, 1], [2, 2], [1, np.nan], [np.nan, np.nan]]
    )
    with pytest.raises(RulelensError, match="'Ab' in column 'code' could be 'AB' or 'ab'"):
        codebook.encode(given.assign(code="Ab"))


def test_a_column_that_only_the_model_reads_counts_when_it_is_asked(saved):
    found, _ = saved
    broken = TEST.assign(branch="?!", salary=np.nan)
    np.testing.assert_array_equal(found.predict(broken), found.predict(TEST))
    with pytest.raises(RulelensError, match="'branch' holds values") as error:
        found.evaluate(broken)
    assert "salary" not in str(error.value)


def test_a_rule_file_holds_no_values_of_untested_columns_and_knows_its_model(saved):
    _, path = saved
    assert not re.search(r"Northgate|McAllen|Quay|\b8[78]\d{4}\b", path.read_text("utf-8"))
    with pytest.raises(RulelensError, match="another model"):
        rulelens.load(path, lambda table: 1 - grants(table))


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_rare_value_is_written_nowhere_however_often_its_row_is_copied(dtype, tmp_path):
    frame = pd.concat([TRAIN[:1].assign(status="secret")] * 8 + [TRAIN], ignore_index=True)
    frame = frame.astype({"status": dtype})

    def model(table):
        codes = table.status.astype("category").cat.codes
        return codes >= 2 if dtype == "category" else table.status >= "married"

    found = rulelens.extract(model, frame)
    found.save(tmp_path / "rules.json")
    found.report(tmp_path / "report.html", examples=False)
    rulelens.train(frame, model(frame), epochs=1).save(tmp_path)
    texts = [found.rules.to_sql(), found.rules.to_python(), found._repr_html_()]
    texts += [
        (tmp_path / name).read_text("utf-8") for name in ("rules.json", "report.html", "model.json")
    ]
    assert not any("secret" in text for text in texts)
    assert rulelens.load(tmp_path, model).evaluate(frame, model(frame)).network_accuracy == 1


def test_no_threshold_or_chart_gives_a_single_value_away():
    values = np.array([*range(40_000, 44_000, 37), 44_561, 44_570, 987_654], float)
    assert Observations(values, whole=True).threshold(44_561, 44_570) not in values
    chart = distribution(Feature("pay"), [Condition(0, "<", 42_000.0)], values, values < 42_000)
    assert chart.ends == ("40100", "44100")
    assert len({bar.own for bar in chart.bars[:8]}) <= 3


def test_new_values_leave_an_explanation_as_it_was_and_threads_apart():
    def model(table):
        return table.status.str.endswith("7") | (table.income > 50_000)

    found = rulelens.extract(model, TRAIN)
    before = len(pickle.dumps(found.extractor.modality.codebook))

    def accuracy(number):
        rows = TEST.assign(status=TEST.status.mask(TEST.index < 20, f"new {number}"))
        found.predict(rows)
        return found.evaluate(rows, model(rows)).network_accuracy

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(accuracy, range(12))) == {1}
    assert len(pickle.dumps(found.extractor.modality.codebook)) == before


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_the_model_gets_its_own_kind_of_gap(gap):
    cells = {"word": ["a", "b"], "count": [1, 2], "truth": [True, False]}
    frame = pd.DataFrame({name: [*own, gap] * 5 for name, own in cells.items()}, dtype=object)
    codebook = Codebook(Columns.of(frame))
    assert str(codebook.decode(codebook.encode(frame)).to_dict()) == str(frame.to_dict())


def test_an_encoder_that_tells_none_from_nan():
    frame = TRAIN.assign(
        zip=pd.Series(np.where(TRAIN.zip == "12345", None, TRAIN.zip), dtype=object)
    )
    encoder = make_column_transformer((OneHotEncoder(), ["zip"]))
    model = make_pipeline(encoder, LogisticRegression()).fit(frame, frame.zip.isna())
    np.testing.assert_array_equal(rulelens.extract(model, frame).predict(frame), frame.zip.isna())


def test_one_new_category_stays_a_category():
    frame = TRAIN[["income", "branch"]]
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    model.fit(frame, frame.branch == "Quay")
    later = frame.assign(branch=frame.branch.astype(str).mask(frame.index == 0, "Abbey"))
    truth = model.predict(later.astype({"branch": "category"}))
    assert rulelens.extract(model, frame).evaluate(later, truth).network_accuracy == 1


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_a_model_of_a_sparse_matrix_gets_one(kind, tmp_path):
    x = kind(np.random.default_rng(0).random((300, 12)) < 0.3, dtype=np.float32)

    def model(rows):
        assert isinstance(rows, sparse.sparray) == isinstance(x, sparse.sparray)
        return rows[:, [3, 7]].toarray().sum(1) > 0

    rulelens.extract(model, x).save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path, model)
    np.testing.assert_array_equal(loaded.predict(x), model(x))
    assert loaded.with_data(x).explain(x[[0]]).label == model(x)[0]
    with pytest.raises(RulelensError, match=r"sparse matrix of 1,000,000 rows .* GB"):
        rulelens.extract(model, kind((10**6, 10**5)))


def test_a_column_of_a_plain_matrix_is_checked_too(tmp_path):
    x = zoo.rows(width=2)
    rulelens.extract(zoo.linear([[1, 1], [-1, -1]]), x).save(tmp_path / "rules.json")
    with pytest.raises(RulelensError, match="'feature 1' is 0 in 100%"):
        rulelens.load(tmp_path).predict(x * [1, 0])
