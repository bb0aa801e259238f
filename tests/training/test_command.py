import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image


@pytest.fixture
def files(command, loans, bars, reviews):
    """Labelled files of every kind, in the folder where the commands run."""
    loans[0].assign(id=range(400), loan=loans[1]).to_csv("loans.csv", index=False)
    texts = pd.DataFrame({"id": range(200), "text": reviews[0], "mood": reviews[1]})
    texts.to_csv("reviews.csv", index=False)
    Path("lines").mkdir()
    for mood, own in texts.groupby("mood"):
        Path(f"lines/{mood}.txt").write_text("\n".join(own.text))
    for at, (image, stands) in enumerate(zip(*bars, strict=True)):
        folder = Path("bars", "stands" if stands else "lies")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{at}.png")


@pytest.mark.parametrize(
    ("data", "options", "network", "classes"),
    [
        ("loans.csv --label loan", "--drop id", "mlp", ["granted", "refused"]),
        ("reviews.csv --label mood", "--text-column text", "text-cnn", ["neg", "pos"]),
        ("lines", "", "text-cnn", ["neg", "pos"]),
        ("bars", "--augment shift", "image-cnn", ["lies", "stands"]),
    ],
)
def test_from_labelled_files_to_a_report(command, files, data, options, network, classes):
    trained = command("train", *f"{data} {options} -o model --epochs 8 --json".split())
    about = json.loads(trained.out)
    assert (about["network"], about["class_names"]) == (network, classes)
    assert about["tuning_accuracy"] > 0.9
    extracted = command("extract", "model", *data.split(), "-o", "rules")
    assert extracted.status == 0, extracted.err
    assert all(name in extracted.out for name in classes)
    assert Path("rules/report.html").is_file()


def test_a_model_is_replaced_only_when_asked(command, files):
    arguments = ["train", "loans.csv", "--label", "loan", "-o", "model", "--epochs", "1"]
    assert "mlp" in command(*arguments).out
    assert "--overwrite" in command(*arguments).err
    again = command(*arguments, "--overwrite", "--ensemble", "arcing", "--hidden", "4,3")
    assert "ensemble of 3 dimlps" in again.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("loans.csv", "--label names their column"),
        ("loans.csv --label loan --hidden wide", "--hidden takes widths"),
        ("loans.csv --label loan --augment turn", "augment belongs to the image-cnn"),
        ("reviews.csv --label mood", "--text-column"),
        ("lines --vectors absent.txt", "Cannot read absent.txt"),
    ],
)
def test_mistakes_end_in_one_line_and_write_nothing(command, files, arguments, message):
    result = command("train", *arguments.split(), "-o", "model")
    assert (result.status, result.err.count("\n")) == (1, 0)
    assert message in result.err
    assert not Path("model").exists()
