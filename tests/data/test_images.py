import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import rulelens
from rulelens import RulelensError
from rulelens.data.reading import Wanted, read_dataset
from tests import worlds, zoo

GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10


def encoded(image, kind="png", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def write(target, files):
    if target.suffix == ".zip":
        with zipfile.ZipFile(target, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        for name, content in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)
    return target


def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(Image.fromarray(np.rot90(GREY)), exif=exif)


@pytest.mark.parametrize(
    "content",
    [
        encoded(Image.fromarray(GREY)),
        encoded(Image.fromarray(GREY).convert("RGB")),
        encoded(Image.fromarray(GREY).convert("P")),
        encoded(Image.fromarray(GREY).convert("RGBA")),
        encoded(Image.fromarray(GREY.astype(np.uint16) * 257)),
        encoded(Image.fromarray(np.dstack([0 * GREY, 255 - GREY]))),
        encoded(Image.fromarray(GREY).convert("CMYK"), "jpeg", quality=100),
        sideways(),
    ],
    ids=["grey", "rgb", "palette", "opaque", "16-bit", "ink on glass", "cmyk", "exif"],
)
def test_every_form_of_an_image_gives_the_same_values(tmp_path, content):
    images = rulelens.read(write(tmp_path, {"a.png": content})).inputs
    np.testing.assert_allclose(images[:][0].mean(0), GREY / 255, atol=2 / 255)


@pytest.mark.parametrize("name", ["images", "images.zip"])
def test_class_folders_with_clutter_and_mixed_sizes(tmp_path, name):
    small, large = encoded(Image.fromarray(GREY)), encoded(Image.new("RGB", (30, 9), "red"))
    files = {
        "set/train/cat/10.png": small, "set/train/cat/2.PNG": small, "set/train/dog/1.png": large,
        "set/test/dog/5.png": small, "set/train/.DS_Store": b"x", "set/train/cat/Thumbs.db": b"x",
        "set/train/cat/._2.png": b"x", "__MACOSX/set/train/1.png": b"x",
    }  # fmt: skip
    source = write(tmp_path / name, files)
    found = rulelens.read(source)
    assert (found.labels, found.inputs.shape) == (["cat", "cat", "dog"], (3, 3, 4, 6))
    assert [name.rsplit("/")[-1] for name in found.names] == ["2.PNG", "10.png", "1.png"]
    assert found.inputs[2][:, 0, 0].tolist() == [1, 0, 0]
    assert len(read_dataset(source, Wanted(part="test"))) == 1


@pytest.mark.parametrize("content", [b"", b"not an image", encoded(Image.fromarray(GREY))[:50]])
def test_a_broken_file_is_named(tmp_path, content):
    with pytest.raises(RulelensError, match=r"cat/bad\.png in .*a\.zip cannot be read"):
        rulelens.read(write(tmp_path / "a.zip", {"cat/bad.png": content}))


def test_an_enormous_image_is_refused_before_it_is_decoded(tmp_path):
    with pytest.raises(RulelensError, match="over 120,000,000 pixels"):
        rulelens.read(write(tmp_path, {"a.png": encoded(Image.new("1", (14_000, 14_000)))}))


def test_from_colour_files_to_traced_rules_for_a_grey_model(command, tmp_path):
    x, model = worlds.corners(120), worlds.corner_cnn()
    large = (x[:, 0] * 255).astype(np.uint8).repeat(3, 1).repeat(3, 2)
    names = np.array(["no", "yes"])[zoo.classes_of(model, x)]
    files = {
        f"{names[at]}/{at}.jpg": encoded(Image.fromarray(large[at]).convert("RGB"), "jpeg")
        for at in range(120)
    }
    write(tmp_path / "photos.zip", files)
    zoo.save_onnx(model, x, "model.onnx")
    done = command("extract", "model.onnx", "photos.zip", "--trace", "-o", "out", "--json")
    scores = json.loads(done.out)["scores"]
    assert scores["network_accuracy"] == 1 and scores["accuracy"] > 0.95
    rows = json.loads(command("predict", "out", "photos.zip", "--json").out)
    right = [row["sample"].startswith(row["prediction"]) for row in rows]
    assert (len(right), np.mean(right)) == (120, scores["accuracy"])
    assert "says" in command("explain", "out", "photos.zip", "--model", "model.onnx").out
