import pytest
from PIL import Image

import rulelens
from rulelens.data.reading import Wanted, read_dataset
from rulelens.errors import DataError
from tests.data.test_images import encoded, write

PICTURE = encoded(Image.new("L", (2, 2)))


def pictures(root, *names):
    return write(root, dict.fromkeys(names, PICTURE))


def pets(*folders):
    return [f"{folder}/{pet}/1.png" for folder in folders for pet in ("cat", "dog")]


@pytest.mark.parametrize(
    "parts",
    [
        ("train", "test", "dev"),
        ("Training", "Validation"),
        ("training_set", "test_set", "single_prediction"),
        ("seg_train/seg_train", "seg_test/seg_test", "seg_pred"),
        ("data/TrainData", "data/eval", "docs"),
        ("train2017", "val2017"),
    ],
)
def test_only_the_wanted_part_is_read(tmp_path, parts):
    pictures(tmp_path, "cover.png", *pets(*parts))
    for part, folder in zip(("train", "test"), parts, strict=False):
        found = read_dataset(tmp_path, Wanted(part=part))
        assert (list(found.names), found.labels) == (pets(folder), ["cat", "dog"])


def test_parts_inside_the_classes(tmp_path):
    names = [f"{pet}/{part}/1.png" for pet in ("cat", "dog") for part in ("train", "test")]
    found = rulelens.read(pictures(tmp_path, *names))
    assert (list(found.names), found.labels) == (names[::2], ["cat", "dog"])


@pytest.mark.parametrize(
    "classes", [["car", "train"], ["test_tube", "train"], ["hiring", "testing", "training"]]
)
def test_classes_may_be_named_like_parts(tmp_path, classes):
    assert rulelens.read(pictures(tmp_path, *(f"{c}/1.png" for c in classes))).labels == classes


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (("val", "test"), "no train part"),
        (("train1", "train2", "test"), "train1, train2, and each"),
    ],
)
def test_an_unclear_part_is_refused(tmp_path, parts, message):
    with pytest.raises(DataError, match=message):
        rulelens.read(pictures(tmp_path, *pets(*parts)))


def test_what_is_left_out_is_counted(tmp_path, caplog):
    strays = ["train/cover.png", "train/cat/2.heic", "train/dog/2.heic", "train/cat/Thumbs.db"]
    assert rulelens.read(pictures(tmp_path, *pets("train", "test"), *strays)).labels == [
        "cat",
        "dog",
    ]
    assert caplog.messages == [
        f"Read 2 of the 7 files in {tmp_path}. Left out 5: 2 in test/, 2 .heic files, "
        "train/cover.png."
    ]


def test_images_without_classes_are_all_read_in_silence(tmp_path, caplog):
    found = rulelens.read(pictures(tmp_path, "1.png", "more/2.png", "more/3.png"))
    assert (len(found), found.labels, caplog.messages) == (3, None, [])


@pytest.mark.parametrize(
    ("name", "encoding"), [("Kra\u0308he São", "utf-8"), ("Krähe São", "cp850")], ids=["mac", "win"]
)
def test_zip_names_that_do_not_say_their_encoding(tmp_path, name, encoding):
    raw = name.encode(encoding)
    source = pictures(tmp_path / "birds.zip", f"{'X' * len(raw)}/1.png", "owl/1.png")
    source.write_bytes(source.read_bytes().replace(b"X" * len(raw), raw))
    assert rulelens.read(source).labels == ["Krähe São", "owl"]


BAD, GOOD, NOTES = b"dull\nweak\n", b"fine\nfun\n", b"About\nthis\n"


@pytest.mark.parametrize(
    "files",
    [
        {"neg.txt": BAD, "pos.txt": GOOD, "README.txt": NOTES, "README.md": NOTES},
        {"r.neg": BAD, "r.pos": GOOD, "LICENSE.txt": NOTES, "cover.png": PICTURE},
        {"train/neg.txt": BAD, "train/pos.txt": GOOD, "dev/neg.txt": NOTES, "dev/pos.txt": NOTES},
        {"train.neg": BAD, "train.pos": GOOD, "test.neg": NOTES, "test.pos": NOTES},
        {"train_neg.txt": BAD, "train_pos.txt": GOOD, "dev_neg.txt": NOTES, "dev_pos.txt": NOTES},
        {
            "neg/1.txt": b"dull", "neg/2.txt": b"weak", "pos/1.txt": b"fine", "pos/2.txt": b"fun",
            "unsup/1.txt": b"so so", "urls.txt": NOTES, "pos/README.txt": NOTES,
        },
    ],
)  # fmt: skip
@pytest.mark.parametrize("name", ["reviews", "reviews.zip"])
def test_texts_among_other_files(tmp_path, files, name):
    found = rulelens.read(write(tmp_path / name, files), texts=True)
    assert found.inputs == ["dull", "weak", "fine", "fun"]
    assert found.labels == ["neg", "neg", "pos", "pos"]


def test_numbered_documents_are_no_classes(tmp_path):
    found = rulelens.read(write(tmp_path, {f"{n}.txt": BAD for n in range(3)}), texts=True)
    assert (found.inputs, found.labels) == ([BAD.decode()] * 3, None)


def test_files_of_parts_are_no_classes(tmp_path):
    with pytest.raises(DataError, match=r"a file for each part. Give the path of train.txt"):
        rulelens.read(write(tmp_path, {"train.txt": BAD, "test.txt": GOOD}), texts=True)
