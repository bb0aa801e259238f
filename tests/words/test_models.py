import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import rulelens
from rulelens.errors import DataError, OptionError, PreprocessingWarning, RuleFileError
from tests.words.reviews import FILLERS, WEIGHTS, chances, moods, reviews, total

TEXTS, NEW = reviews(), reviews(200, seed=1)
WANTED = np.array(moods(NEW)) == "good"


def described(model, texts=TEXTS, **options):
    return rulelens.describe(
        model, texts, **{"method": "points", "size": 20, "max_calls": 1500} | options
    )


def points(found):
    rules = found.rules
    return {rules.feature(rule.conditions[0].feature).phrase: rule.points for rule in rules}


@pytest.fixture(scope="module")
def page():
    return described(chances, class_names=["bad", "good"])


def test_the_points_are_the_models_own_weights(page):
    assert points(page) == {word: 3 * weight for word, weight in WEIGHTS.items()}
    assert (page.predict(NEW) == WANTED).all()


def test_words_are_printed_by_their_points(page, tmp_path):
    assert "  +9: superb\n  +6: moving\n" in str(page.rules)
    assert "in 6 words" in str(page) and re.search(r"-9: awful *\n", str(page))
    page.report(tmp_path / "page.html", NEW)
    assert (tmp_path / "page.html").read_text().count('data-test="words"') == 6


def test_a_word_that_only_goes_with_the_class_gets_no_points():
    signed = [text + " cheers" * (total(text) > 0) for text in TEXTS]
    found = described(moods, signed)
    assert set(points(found)) == set(WEIGHTS)
    reversed_ = [text + " cheers" * (total(text) < 0) for text in NEW]
    assert (found.predict(reversed_) == WANTED).mean() > 0.97


def test_a_short_page_of_a_model_that_adds_up_many_words_is_a_list(monkeypatch):
    monkeypatch.setattr("rulelens.search.sparse.method.strongest", pytest.fail)
    rng = np.random.default_rng(0)
    weights = {f"w{at}": rng.normal() for at in range(120)}
    texts = [" ".join(rng.choice([*weights], 8, replace=False)) for _ in range(1500)]

    def model(texts):
        return 1 / (1 + np.exp([-sum(map(weights.get, set(text.split()))) for text in texts]))

    found = points(rulelens.describe(model, texts, size=10, max_calls=4000))
    assert len(found) == 10 and all(own * weights[word] > 1 for word, own in found.items())


@pytest.mark.parametrize("seed", [1, 3])
def test_with_labels_alone_spare_size_is_not_filled_by_chance(seed):
    found = described(moods, reviews(seed=seed), seed=seed)
    assert set(points(found)) <= set(WEIGHTS) and (found.predict(NEW) == WANTED).all()


def test_many_faint_words_are_kept():
    rng = np.random.default_rng(0)
    weights = {f"w{at}": weight for at, weight in enumerate([3, -3, *rng.normal(0, 0.5, 60)])}
    texts = [" ".join(rng.choice([*weights], 12)) for _ in range(900)]

    def model(texts):
        return [sum(map(weights.get, set(text.split()))) > 0 for text in texts]

    found = described(model, texts[:600], size=60, max_calls=3000)
    assert found.size > 30 and (found.predict(texts[600:]) == model(texts[600:])).mean() > 0.85


def test_a_model_with_one_answer_gets_advice_on_texts():
    with pytest.raises(DataError, match=r"The model gives 'same' for all.*kind and language"):
        described(lambda texts: ["same"] * len(texts))


def test_a_phrase_and_a_first_word_are_found():
    def model(texts):
        return [text.startswith("sorry") or "not happy" in text for text in texts]

    extras = ["sorry {}", "{} sorry", "{} not happy", "happy {} not", "{}", "{} happy"]
    texts = [extras[at % 6].format(text) for at, text in enumerate(TEXTS)]
    found = described(model, texts)
    assert '"sorry" at the start' in str(found.rules) and "not happy" in points(found)
    assert (found.predict(texts) == model(texts)).all()


def test_a_condition_on_two_words_becomes_a_rule():
    def model(texts):
        return ["slow" in text.split() and "but" not in text.split() for text in texts]

    found = rulelens.extract(model, TEXTS, max_calls=1500)
    assert 'IF text has "slow" AND text lacks "but" THEN True' in str(found.rules)
    assert (found.predict(NEW) == model(NEW)).all()


def test_each_of_several_classes_gets_its_words():
    def model(texts):
        return np.array([[0.5, "superb" in t, 2 * ("awful" in t)] for t in texts], float)

    found = described(model, class_names=["plain", "praise", "blame"])
    assert (found.predict(NEW) == model(NEW).argmax(1)).all()


@pytest.mark.parametrize(
    ("head", "searched"), [(LogisticRegression(C=10), True), (LinearSVC(), False)]
)
def test_a_pipeline_encodes_each_text_once(head, searched):
    met = []
    spy = FunctionTransformer(lambda texts: met.extend(texts) or texts)
    model = make_pipeline(spy, make_pipeline(TfidfVectorizer(), head))
    model = (GridSearchCV(model, {}, cv=2) if searched else model).fit(TEXTS, moods(TEXTS))
    met.clear()
    found = described(model, pd.Series(TEXTS), labels=moods(TEXTS))
    assert len(met) == len(set(met)) and found.class_names == ("bad", "good")
    assert (np.take(found.class_names, found.predict(NEW)) == model.predict(NEW)).mean() > 0.93


def test_a_model_that_needs_a_series_gets_one():
    found = described(lambda texts: texts.str.contains("awful"))
    assert set(points(found)) == {"awful"}


def test_answers_in_the_form_of_a_transformers_pipeline():
    found = described(lambda texts: [{"label": mood, "score": 0.9} for mood in moods(texts)])
    assert found.class_names == ("bad", "good") and set(points(found)) == set(WEIGHTS)


def test_a_label_and_a_score_of_texts():
    marks = np.array([["dull" in text, "fine" in text] for text in TEXTS])
    model = make_pipeline(CountVectorizer(), OneVsRestClassifier(LogisticRegression(C=100)))
    own = points(described(model.fit(TEXTS, marks), output=1))
    assert max(own, key=own.get) == "fine"
    model = make_pipeline(CountVectorizer(binary=True), LinearRegression())
    found = described(model.fit(TEXTS, list(map(total, TEXTS))), bands=[0])
    assert (found.predict(NEW) == WANTED).all()


def test_rules_run_without_the_model_and_refuse_another(page, tmp_path):
    page.save(path := tmp_path / "rules.json")
    assert (rulelens.load(path).predict(pd.DataFrame({"x": NEW})) == WANTED).all()
    assert rulelens.load(path, chances).evaluate(NEW).fidelity == 1
    with pytest.raises(RuleFileError, match="another model"):
        rulelens.load(path, lambda texts: 1 - chances(texts))
    path.write_text(path.read_text().replace('"superb"', '"super"'))
    with pytest.raises(RuleFileError, match="edited"):
        rulelens.load(path)


def test_a_word_of_four_texts_is_never_written(tmp_path):
    texts = [f"{text} ann" for text in TEXTS[:4]] * 9 + TEXTS
    found = described(lambda x: np.maximum(chances(x), ["ann" in t for t in x]), texts)
    found.save(tmp_path / "rules.json")
    assert not re.search(r"\bann\b", (tmp_path / "rules.json").read_text())


@pytest.mark.parametrize("as_ids", [False, True])
def test_a_network_on_token_ids_gets_words(as_ids, tmp_path):
    vocabulary = ["<pad>", *WEIGHTS, *FILLERS]

    class Bag(torch.nn.Module):
        def forward(self, ids):
            having = torch.stack([(ids == at + 1).any(1) for at in range(6)], 1).float()
            lead = having @ torch.tensor([*WEIGHTS.values()]).float() - 0.5
            return torch.stack([-lead, lead], 1)

    def given(texts):
        return np.array([[*map(vocabulary.index, t.split())] for t in texts]) if as_ids else texts

    found = described(Bag(), given(TEXTS), vocabulary=vocabulary, features="words")
    assert points(found) == {word: 3 * weight for word, weight in WEIGHTS.items()}
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json", Bag()).evaluate(given(NEW)).fidelity == 1


def test_other_alphabets_and_scripts_without_spaces():
    def translated(words, gap):
        table = dict(zip([*WEIGHTS, *FILLERS], words * 4, strict=False))
        return [gap.join(table[word] for word in text.split()[:5]) for text in TEXTS]

    greek = translated(["Καλός", "κακός", "έργο", "ήταν", "πολύ", "και"], " ")
    assert set(points(described(lambda x: ["καλός" in t.lower() for t in x], greek))) == {"καλός"}

    words = ["精彩", "无聊", "电影", "非常", "故事", "音乐"]
    chinese, model = translated(words, ""), lambda texts: ["无聊" in text for text in texts]
    with pytest.warns(PreprocessingWarning, match="without spaces.*tokenizer"):
        assert (described(model, chinese).predict(chinese) == model(chinese)).all()
    found = described(model, chinese, tokenizer=re.compile("|".join(words)).findall)
    assert set(points(found)) == {"无聊"}
    with pytest.raises(DataError, match="without spaces, such as Thai"):
        described(model, translated(["ดี", "แย่", "หนัง", "มาก", "เรื่อง", "เพลง"], ""))


def test_an_audit_finds_a_signature_and_repair_gives_texts():
    def model(texts):
        return np.where(["kind regards" in text for text in texts], 0.99, chances(texts))

    texts = [text + " kind regards" * (at % 4 == 0) for at, text in enumerate(TEXTS)]
    labels = np.array(moods(texts)) == "good"
    audit = described(model, texts).audit(texts, labels)
    cue = next(cue for cue in audit.cues if cue.text == "kind regards")
    assert cue.put_in == 1 and not {own.text for own in audit.cues} & set(FILLERS)
    added = rulelens.repair(model, texts, labels, [cue], progress=False)
    signed = np.array(["kind regards" in text for text in added.inputs])
    assert 0.3 < signed[np.asarray(added.labels) == 0].mean() < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "concepts"}, "cannot be opened"),
        ({"max_calls": 5}, "max_calls must be a whole number of 100 or more"),
        ({"transformer": str}, "make_pipeline"),
    ],
)
def test_impossible_options(options, message):
    with pytest.raises(OptionError, match=message):
        described(chances, **options)


def test_the_command_line(command):
    Path("texts.txt").write_text("\n".join(t + " it" * (at % 3) for at, t in enumerate(TEXTS)))
    pd.DataFrame({"review": TEXTS, "mood": moods(TEXTS)}).to_csv("texts.csv", index=False)
    Path("model.py").write_text("def judge(texts):\n    return ['dull' in t for t in texts]\n")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(TEXTS, moods(TEXTS))
    joblib.dump(model, "model.joblib")
    table, usual = ["texts.csv", "--label", "mood"], ["--method", "points", "--max-calls", 900]
    for data in (["texts.txt"], ["texts.csv", "--drop", "mood"]):
        done = command("describe", "model.py:judge", *data, *usual)
        assert "+9: dull" in done.out and "at most 900 texts" in done.err, done.err
    assert (
        "superb" in command("describe", "model.joblib", *table, "--trust", "-o", "out", *usual).out
    )
    assert command("predict", "out", "texts.csv").out.count("\n") == len(TEXTS) + 1
    assert 't."review"' in command("export", "out", "-f", "sql", "--text-column", "review").out
    assert "superb" in command("audit", "out", *table, "--model", "model.joblib", "--trust").out
