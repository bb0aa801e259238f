import gzip

import pytest

from rulelens.errors import DataError
from rulelens.training.vocabulary import read_vectors

GLOVE = "the 1 2\ncafé -0.5 1e-1\n2 3 4\n"
WANTED = {"the": [1, 2], "café": [-0.5, pytest.approx(0.1)], "2": [3, 4]}


def read(tmp_path, content, wanted=WANTED, name="vectors.txt", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    found = read_vectors(tmp_path / name, set(wanted), **options)
    return {word: vector.tolist() for word, vector in found.items()}


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "3 2\n" + GLOVE.replace("\n", " \n"),
        "\ufeff" + GLOVE.replace("\n", "\r\n"),
        GLOVE.replace(" ", "\t").replace("\n", "\n\n"),
        GLOVE + "the 9 9\n",
        GLOVE.replace("café", "the end 7 7\n\xa0 8 8\ncafé"),
    ],
    ids=["glove", "word2vec", "windows", "tabs", "repeated word", "entries that are not words"],
)
def test_forms_of_the_file(tmp_path, content):
    assert read(tmp_path, content) == WANTED


def test_gzip(tmp_path):
    assert read(tmp_path, gzip.compress(GLOVE.encode()), name="vectors.txt.gz") == WANTED


def test_only_the_wanted_and_the_commonest_words_are_kept(tmp_path):
    assert list(read(tmp_path, GLOVE, ["2", "absent"], commonest=1)) == ["the", "2"]


def test_a_capitalised_word_stands_in_only_for_a_missing_one(tmp_path):
    content = "Paris 1 1\nTurkey 2 2\nturkey 3 3\n"
    assert read(tmp_path, content, ["paris", "turkey"]) == {"paris": [1, 1], "turkey": [3, 3]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("le 1 2\n", "a vector for no word"),
        ("the 1 2\ncafé 1\n", "Line 2 .* has 1 values after its word, but the first has 2"),
        ("the,1,2\n", "Line 1 .* has 0 values"),
        ("the 1,5 2\n", "'1,5' in place of a number"),
        ("the nan 2\n", "missing or infinite"),
        (b"1 2\nthe \x00\x00\x80\xbf\x00\x00\x80\x3f", "binary format"),
    ],
)
def test_unusable_files(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, content)


def test_a_download_that_was_cut_short(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .* ended before"):
        read(tmp_path, gzip.compress(GLOVE.encode())[:-12], name="vectors.txt.gz")
