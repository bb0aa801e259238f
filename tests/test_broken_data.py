"""Faults that are easy to miss, and ordinary data that is easy to take for one."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import minmax_scale

import rulelens
from rulelens import RulelensError
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import Columns
from rulelens.data.tables.profiles import Profile, column_faults
from tests import worlds, zoo


def patients(count, seed):
    rng = np.random.default_rng(seed)

    def gappy(values, share):
        return pd.Series(values).mask(rng.random(count) < share)

    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "celsius": rng.normal(15, 8, count),
            "fahrenheit": rng.normal(60, 15, count),
            "sex": rng.integers(1, 3, count),
            "flag": rng.integers(0, 2, count),
            "day": rng.integers(0, 365, count),
            "dose": gappy(rng.uniform(1, 9, count), 0.12),
            "gain": np.where(rng.random(count) < 0.85, 0, rng.lognormal(8, 1, count)),
            "pain": gappy(rng.choice(["None", "mild", "bad"], count, p=[0.44, 0.28, 0.28]), 0.1),
            "seen": pd.Timestamp("2023") + pd.to_timedelta(rng.integers(0, 500, count), "D"),
            "born": pd.Timestamp("1940") + pd.to_timedelta(rng.integers(0, 24_000, count), "D"),
        }
    )


@cache
def profiled(count):
    frame = patients(count, 0)
    plain = Columns.of(frame)
    pairs = zip(plain.columns, Codebook(plain).encode(frame).T, strict=True)
    distinct = np.ones(count, bool)
    return Columns(tuple(replace(c, profile=Profile.of(c, own, distinct)) for c, own in pairs))


def faults(frame, count=1000):
    columns = profiled(count)
    return column_faults(dict(enumerate(columns.columns)), Codebook(columns).encode(frame))


@pytest.mark.parametrize(
    ("column", "broken", "words"),
    [
        ("celsius", lambda t: t.celsius * 1.8 + 32, "other units"),
        ("fahrenheit", lambda t: (t.fahrenheit - 32) / 1.8, "other units"),
        ("age", lambda t: t.celsius, "the values of 'celsius'"),
        ("sex", lambda t: t.sex - 1, "is 0 in .* against under 1% when"),
        ("flag", lambda t: t.flag + 1, "was mostly 0 or 1 when"),
        ("gain", lambda t: t.gain * 1000, "was mostly 0 or "),
        ("dose", lambda t: t.dose.fillna(-999), "is -999 in"),
        ("dose", lambda t: t.dose.fillna(0), "is 0 in"),
        ("dose", lambda t: t.dose.fillna(5), "is 5 in"),
        ("dose", lambda t: t.dose.where(t.index % 3 == 0), "is empty"),
        ("pain", lambda t: t.pain.mask(t.pain == "None"), "is empty"),
        ("pain", lambda t: t.pain.fillna("missing"), "do not know"),
        ("seen", lambda t: pd.Timestamp("1970"), "is 1970-01-01 in"),
        ("seen", lambda t: pd.Timestamp("2000"), "is 2000-01-01 in"),
        ("born", lambda t: pd.Timestamp("1970"), "is 1970-01-01 in"),
        ("seen", lambda t: t.born, r"mostly [\d-]{10} to [\d-]{10} when"),
    ],
)
def test_a_subtly_broken_column_is_named(column, broken, words):
    (fault,) = faults(patients(1000, 1).assign(**{column: broken}))
    assert re.match(f"Column '{column}' .*{words}", fault)


@pytest.mark.parametrize(("size", "count"), [(100, 1000), (3000, 3000), (5000, 1000)])
def test_subsets_and_drift_pass(size, count):
    t = patients(size, 1)
    subsets = [
        t.dropna(),
        t[t.day < 7],
        t[t.sex == 1],
        t[t.gain == 0],
        t[t.pain != "None"],
        t[(t.pain == "mild") | t.pain.isna()],
        t.assign(seen=pd.Timestamp("2025-01-01"), day=t.day + 365),
        t.assign(celsius=t.celsius + 10, fahrenheit=t.fahrenheit - 20),
    ]
    for name in ("age", "celsius", "fahrenheit", "day", "dose", "seen"):
        subsets += [t.nlargest(size // 20, name), t.nsmallest(size // 20, name)]
    assert [fault for subset in subsets for fault in faults(subset, count)] == []


def test_images_that_are_partly_broken_or_inverted_are_refused():
    # Each has a black and a white pixel, so that only its mean shows an inversion.
    x, new = (
        minmax_scale(own.reshape(len(own), -1), axis=1).reshape(own.shape) ** 3
        for own in (zoo.images(), zoo.images(seed=1)[:128])
    )
    found = rulelens.extract(zoo.cnn(), x, max_rules=3, anyway=True)
    second, third = (np.arange(128)[:, None, None, None] % step == 1 for step in (2, 3))
    for broken, words in [
        (np.where(second, 0, new), "are blank"),
        (np.where(third, 0.9, new), "are blank"),
        (np.where(third, 255 * new, new), "largest value"),
        (1 - new, "mean value"),
    ]:
        with pytest.raises(RulelensError, match=words):
            found.predict(broken)
    for fine in (0.8 * new, new**0.8, np.concatenate([0 * new[:3], new])):
        assert len(found.predict(fine)) == len(fine)


def test_blank_texts_are_refused_unless_they_were_common():
    texts = worlds.as_strings(worlds.reviews(200))
    found = rulelens.extract(worlds.praise_cnn(), texts, vocabulary=worlds.WORDS, max_rules=2)
    for blank in ([""] * 50, ["id7"] * 50, pd.Series([None] * 50), [""] * 35 + texts[:15]):
        with pytest.raises(RulelensError, match="no word that the model knows"):
            found.predict(blank)
    assert len(found.predict([""] * 5 + texts[:45])) == 50
    sparse = [""] * 200 + texts
    found = rulelens.extract(worlds.praise_cnn(), sparse, vocabulary=worlds.WORDS, max_rules=2)
    assert len(found.predict([""] * 50)) == 50


@pytest.mark.parametrize("n_classes", [2, 6])
def test_a_models_errors_and_a_single_class_can_be_evaluated(n_classes):
    rng = np.random.default_rng(0)
    x, steps = rng.uniform(0, n_classes, (900, 1)).astype("float32"), np.arange(n_classes)
    model = zoo.linear(steps[:, None].tolist(), (-steps.cumsum()).tolist())
    found, answers = rulelens.extract(model, x), x[:, 0].astype(int)
    labels = np.where(rng.random(900) < 0.2, rng.integers(n_classes, size=900), answers)
    wrong, first = answers != labels, answers == 0
    assert found.evaluate(x[wrong], labels[wrong]).network_accuracy == 0
    assert found.evaluate(x[first], labels[first]).network_accuracy == np.mean(labels[first] == 0)
    assert found.evaluate(x[first]).samples == first.sum()
    with pytest.raises(RulelensError, match="if its outputs stand for"):
        found.evaluate(x, (labels + 1) % n_classes)


def test_an_audit_is_not_misled_by_the_seed_that_made_the_data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(18, 80, 600), "pay": rng.uniform(1, 9, 600)})
    effects = rulelens.extract(lambda t: t.age < 30, frame).audit(frame).effects
    assert effects["age"] == pytest.approx(2 * 12 / 62 * 50 / 61, abs=0.06)


def test_an_audit_places_a_bound_that_few_rows_cross():
    frame = patients(800, 3)[["age", "celsius"]]
    found = rulelens.extract(lambda t: (t.age > 75) | (t.celsius > 15), frame)
    for seed in range(4):
        cues = found.audit(frame.sample(400, random_state=seed)).cues
        (age,) = (cue for cue in cues if cue.text == "age")
        assert "age >= 76 speaks for True" in age.direction


def test_a_reason_shows_no_code_and_no_chance_rule_for_a_column_of_rare_texts():
    frame = patients(300, 0)[["age"]].assign(zip=[f"Z{at * 7 % 300:03}" for at in range(300)])
    with pytest.warns(rulelens.PreprocessingWarning, match="many different values.$"):
        found = rulelens.extract(lambda t: (t.zip < "Z150") | (t.age < 30), frame)
    for row in np.flatnonzero((frame.zip < "Z150") & (frame.age > 40))[:3]:
        reason = found.explain(frame.iloc[row])
        assert reason.local is None
        assert [part.words for part in reason.anchor.parts] == ["zip is as in this sample"]
        assert reason.evidence[0].contribution == pytest.approx(0.25, abs=0.1)


def published(found, x, folder):
    found.save(folder / "rules.json")
    audit = found.audit(x)
    found.report(folder / "page.html", audit=audit, examples=False)
    files = "".join((folder / name).read_text("utf-8") for name in ("rules.json", "page.html"))
    return f"{files} {audit} {audit.as_dict()}"


def with_a_rare_patient(copies):
    frame = patients(400, 0)[["age"]].assign(
        dx=["kuru", "gout", "flu", "flu"] + ["flu", "gout"] * 198
    )
    return frame.iloc[[*range(400), *[0] * (copies - 1)]].reset_index(drop=True).reset_index()


def test_a_rare_word_of_a_sparse_matrix_is_not_named(tmp_path):
    texts = [*worlds.as_strings(worlds.reviews(200)), "janedoe 41112222"]
    counter = CountVectorizer().fit(texts)
    x = counter.transform(texts)
    model = LogisticRegression().fit(x, x[:, 1].toarray().ravel() > 0)
    found = rulelens.extract(model, x, feature_names=counter.get_feature_names_out())
    assert not re.search("janedoe|41112222", published(found, x, tmp_path))
    assert (rulelens.load(tmp_path, model).observe(x).classes == model.predict(x)).all()


@pytest.mark.parametrize("takes", ["frame", "array", "function"])
def test_a_rare_dummy_is_not_named_and_still_reaches_the_model(takes, tmp_path):
    x = pd.get_dummies(with_a_rare_patient(1).drop(columns="index"))
    given, labels = x.to_numpy() if takes == "array" else x, x.dx_flu & (x.age > 40)
    fitted = LogisticRegression().fit(given, labels)
    model = (lambda t: t.dx_flu & (t.age > 40)) if takes == "function" else fitted
    assert "kuru" not in published(rulelens.extract(model, x), x, tmp_path)
    wanted = labels if takes == "function" else fitted.predict(given)
    x.to_csv(tmp_path / "x.csv", index=False)
    for table in (x.iloc[:, ::-1], x.to_numpy(), tmp_path / "x.csv"):
        assert (rulelens.load(tmp_path, model).observe(table).classes == wanted).all()


def test_a_function_keeps_the_rare_name_that_it_needs(tmp_path):
    def model(table):
        return (table.age + 0.1 * table.filter(like="kuru").sum(axis=1)) / 80

    x = pd.get_dummies(with_a_rare_patient(1))
    rulelens.extract(model, x).save(tmp_path / "rules.json")
    assert (rulelens.load(tmp_path, model).observe(x).classes == (model(x) > 0.5)).all()
    assert "dx_kuru" in (tmp_path / "rules.json").read_text()


@pytest.mark.parametrize("pay", [False, True])
def test_ignored_columns_do_not_make_copies_distinct(pay, tmp_path):
    x = with_a_rare_patient(7)
    if pay:
        x = x.assign(pay=np.r_[98765, 1000:1399, [98765] * 6], noise=np.sin(x.index))
    found = rulelens.extract(lambda t: (t.dx != "flu") & (t.pay > 1100 if pay else t.age > 20), x)
    assert not re.search(r"kuru|\b98765\b", published(found, x, tmp_path))
    assert found.scores.fidelity > 0.95


def test_quarters_and_huge_codes_survive_a_file(tmp_path):
    frame = patients(300, 0)
    frame = pd.DataFrame({"q": frame.seen.dt.to_period("Q-MAR"), "account": frame.sex + 2**60})

    def model(table):
        return (table.q >= pd.Period("2024Q2", "Q-MAR")) & (table.account == 2**60 + 1)

    frame.to_csv(tmp_path / "x.csv", index=False)
    assert (rulelens.extract(model, frame).predict(tmp_path / "x.csv") == model(frame)).all()
