from dataclasses import replace

import numpy as np
import pytest

from rulelens.features.words.space import Word, Words
from rulelens.rules.condition import Condition
from rulelens.rules.model import Points
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.words import places, words_of
from tests.rules.exports.engines import imported, in_duckdb, in_python, in_sqlite

PHRASES = ["a", "a gem", "isn't", "well-made", "très", "οδός", "izmir", "好看", "!", "'", "🙂", "k"]
PIECES = [
    *PHRASES, "A", "GEM", "gems", "Isn\u2019t", "TRÈS", "ΟΔΌΣ", "İzmir", "\u212a", "b", "%", "_",
    " ", " ", " ", "  ", "\n", "\u00a0", ",", "\u2014", "不", "\\", "AB", "\ufe0f",
]  # fmt: skip
WORDS = Words((*map(Word, PHRASES), Word("a", first=True)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A  gem,\nisn\u2019t it?", "a gem , isn't it ?"),
        ("'rock'n'roll' snake_case 3.5", "' rock'n'roll ' snake_case 3 . 5"),
        ("İYİ फ़िल्म। 很好ok🙂", "iyi फ़िल्म । 很 好 ok 🙂"),
    ],
)
def test_what_a_word_is(text, words):
    assert words_of(text) == tuple(words.split())


def test_places_are_in_the_text_as_it_was_written():
    text = "İİ Gem gems, GEM"
    assert [text[a:b] for a, b in places(text, ("gem",))] == ["Gem", "GEM"]


def rules_of(words):
    """Many classes with random points, so that nearly any word that is missed changes the class."""
    rng, count = np.random.default_rng(0), words.n_features
    lines = [
        Rule(label, (Condition(at, rng.choice([">=", "<"]).item(), 0.5),), points=int(points))
        for label in range(12)
        for at, points in enumerate(rng.integers(-9, 10, count))
    ]
    features = {at: word.feature() for at, word in enumerate(words.words)}
    return RuleSet(tuple(lines), tuple("abcdefghijkl"), count, features, Points((0,) * 12))


@pytest.mark.parametrize("reach", [0, 11])
def test_every_export_reads_words_as_predict_does(reach):
    words = Words(tuple(replace(word, reach=reach) for word in WORDS.words))
    rng, rules = np.random.default_rng(0), rules_of(words)
    texts = ["".join(rng.choice(PIECES, rng.integers(1, 9))) for _ in range(600)] + ["", None]
    matrix = words.of(np.array([text or "" for text in texts], object)[:, None])
    assert matrix.any(0).all()
    wanted = [rules.class_names[at] for at in rules.predict(matrix)]
    columns = {"id": list(range(len(texts))), "my text": texts}
    query = rules.to_sql(keep="id", text_column="my text")
    for engine in (in_sqlite, in_duckdb):
        assert [row[1] for row in sorted(engine(query, columns))] == wanted
    assert [row[0] for row in in_python(rules.to_python(), {"text": texts})] == wanted
    assert list(map(imported(rules.to_python())["predict"], texts[:-1])) == wanted[:-1]


def test_sql_takes_more_words_than_it_has_columns():
    features = {at: Word(f"w{at}").feature() for at in range(2100)}
    lines = tuple(Rule(1, (Condition(at, ">=", 0.5),), points=1) for at in features)
    query = RuleSet(lines, ("no", "yes"), len(lines), features, Points((1, 0))).to_sql()
    found = in_sqlite(query, {"text": ["w7 W2099!", "w7 w7 w21000"]})
    assert found == [("yes", "sum"), ("no", "sum")]
