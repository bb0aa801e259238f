from dataclasses import replace

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import rulelens
from rulelens import RulelensError, TruncationWarning
from rulelens.data.texts.vocabulary import Vocabulary

WORDS = Vocabulary.of(["<pad>", "so", "dull", "!", "café", "退屈"], None)


def test_odd_texts_are_encoded():
    ids = WORDS.encode(["So DULL!", "", "café", "退屈 zzz so"], None, 3)
    assert ids.tolist() == [[1, 2, 3], [0, 0, 0], [4, 0, 0], [5, 0, 1]]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("so \u201cdull\u201d", 'so "dull"'),
        ("\u00abdull\u00bb", '"dull"'),
        ("so 'dull'", "so dull"),
        ("so \u2018Dull\u2019!", "so dull!"),
        ("dull\u2026", "dull..."),
        ("so...dull", "so... dull"),
        ("so,dull", "so, dull"),
        ("so\u2014dull", "so dull"),
        ("so/dull", "so dull"),
        ("**dull** [so] _so_", "dull so so"),
        ("dull\U0001f612", "dull"),
        ("so<br /><BR>dull<i>!</i>", "so dull !"),
        ("&quot;dull&quot;&nbsp;so", '"dull" so'),
        ("Cafe\u0301!", "café!"),
        ("\uff44\uff55\uff4c\uff4c\uff01", "dull!"),
        ("\ufeffdu\u00adll\u200bso", "dull so"),
    ],
)
def test_a_text_has_the_same_words_however_it_is_typed(typed, plain):
    assert WORDS.ids_of(typed, None) == WORDS.ids_of(plain, None)
    assert any(WORDS.ids_of(typed, None))


def test_what_a_vocabulary_has_as_a_word_stays_one():
    tokens = ["<pad>", "<unk>", "so,dull", "isn\u2019t", "<br", "so", "'em", "3", "किताब"]
    words = Vocabulary.of(tokens, None)
    assert words.ids_of("so,dull isn't <br /> 'em", None) == [2, 3, 4, 1, 6]
    assert words.ids_of("so-so so's 3.3 so@so.so \u201cकिताब।", None) == [1, 1, 1, 1, 1, 8]


def test_truncation_is_reported():
    with pytest.warns(TruncationWarning, match="1 of 2 texts were cut to their first 2.*has 3"):
        assert WORDS.encode(["so so dull", "so"], None, 2).tolist() == [[1, 1], [1, 0]]


def test_padding_and_unknown_words_are_shown_as_what_they_are():
    assert WORDS.tokens(np.array([0, 1, 0, 2, 0])) == [
        "<unknown>",
        "so",
        "<unknown>",
        "dull",
        "<padding>",
    ]
    assert replace(WORDS, pad_left=True).tokens(np.array([0, 0, 1])) == [
        "<padding>",
        "<padding>",
        "so",
    ]
    assert Vocabulary.of(["[PAD]", "[UNK]", "a"], None).tokens(np.array([2, 1, 0])) == [
        "a",
        "<unknown>",
        "<padding>",
    ]


@pytest.mark.parametrize(
    "vocabulary", [{"so": 1, "dull": 2}, {1: "so", 2: "dull"}, ["<pad>", "so", "dull"]]
)
def test_vocabularies_in_any_usual_form(vocabulary):
    assert Vocabulary.of(vocabulary, None) == Vocabulary(("<pad>", "so", "dull"), 0, None)


@pytest.mark.parametrize(
    "tokenizer", [str.split, lambda text: [1, 2], lambda text: {"input_ids": [[1, 2]]}]
)
def test_a_tokenizer_may_give_tokens_or_ids(tokenizer):
    assert Vocabulary.of(WORDS.vocabulary, tokenizer).encode(
        ["so dull"], tokenizer, 3
    ).tolist() == [[1, 2, 0]]


@pytest.mark.parametrize(
    ("model", "splitter", "trainer"),
    [
        (models.WordPiece, pre_tokenizers.Whitespace, trainers.WordPieceTrainer),
        (models.BPE, pre_tokenizers.ByteLevel, trainers.BpeTrainer),
        (models.BPE, pre_tokenizers.Metaspace, trainers.BpeTrainer),
    ],
)
def test_sub_words_are_joined_again(model, splitter, trainer):
    tokenizer = Tokenizer(model())
    tokenizer.pre_tokenizer = splitter()
    tokenizer.train_from_iterator(
        ["un café très dull"], trainer(special_tokens=["<pad>", "[UNK]"], show_progress=False)
    )
    words = Vocabulary.of(None, tokenizer)
    ids = words.encode(["très dullull café"], tokenizer, None)[0]
    assert np.count_nonzero(ids) > 3
    assert words.phrase(words.tokens(ids[ids > 0])) == "très dullull café"


def test_ids_outside_the_vocabulary_are_refused():
    with pytest.raises(RulelensError, match="ids from 0 to 5"):
        WORDS.require_known(np.array([[6]]))


@pytest.mark.parametrize(
    ("files", "source", "options"),
    [
        ({"a.csv": 'id,Text,y\n1,"so… dull, no?",neg\n2,fine,pos\n'}, "a.csv", {"label": "y"}),
        (
            {"a.jsonl": '{"t": "so… dull, no?", "y": "neg"}\n{"t": "fine", "y": "pos"}'},
            "a.jsonl",
            {"label": "y"},
        ),
        ({"a/neg/1.txt": "so… dull, no?", "a/pos/1.txt": "fine"}, "a", {}),
        ({"r.neg": "so… dull, no?\r\n\r\n", "r.pos": "fine\n"}, "r.neg,r.pos", {}),
        ({"neg.txt": "so… dull, no?", "pos.txt": "fine"}, "neg.txt,pos.txt", {}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_texts_in_every_layout(tmp_path, monkeypatch, files, source, options, encoding):
    monkeypatch.chdir(tmp_path)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode(encoding))
    found = rulelens.read(source, texts=True, **options)
    assert (found.inputs, list(found.labels)) == (["so… dull, no?", "fine"], ["neg", "pos"])


@pytest.mark.real_data
def test_the_review_files(real_data):
    labels = rulelens.read(real_data / "mr", texts=True).labels
    assert (labels.count("neg"), labels.count("pos"), len(labels)) == (5331, 5331, 10_662)
