import json
import shutil
from pathlib import Path

import pytest
import torch

from rulelens.errors import ModelError, RulelensError
from rulelens.training import folder as storage
from rulelens.training.folder import is_model_folder, read_model_folder
from rulelens.training.trainer import train

# Users keep folders like these. Never write them anew: add others when the format changes.
RELEASED = Path(__file__).with_name("version-1")
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "dimlp", tmp_path / "model")


def weights_in(folder):
    (file,) = folder.glob("*.safetensors")
    return file


@pytest.mark.parametrize("network", ANSWERS)
def test_released_folders_give_the_scores_that_they_gave(network):
    model = read_model_folder(RELEASED / network)
    shape, values, scores = (ANSWERS[network][key] for key in ("shape", "values", "scores"))
    inputs = torch.tensor(values).repeat(200)[: torch.Size(shape).numel()].reshape(shape)
    assert torch.allclose(model(inputs), torch.tensor(scores), atol=1e-4)


@pytest.mark.parametrize("data", ["loans", "bars", "reviews"])
def test_a_saved_model_comes_back_the_same(data, request, tmp_path):
    x, y = request.getfixturevalue(data)
    model = train(x, y, epochs=2)
    model.save(tmp_path / "new" / "model")
    opened = read_model_folder(tmp_path / "new" / "model")
    assert (opened.predict(x) == model.predict(x)).all()
    assert (opened.rulelens_defaults, opened.outcome) == (model.rulelens_defaults, model.outcome)
    assert not opened.training


def test_saving_replaces_the_model_and_nothing_else(folder, table):
    (folder / "rules.json").write_text("mine")
    train(*table, epochs=1).save(folder)
    assert read_model_folder(folder).class_names == ("high", "low")
    assert set(folder.iterdir()) == {
        folder / "rules.json",
        folder / "model.json",
        weights_in(folder),
    }


def test_a_save_that_fails_halfway_leaves_the_old_model(folder, table, monkeypatch):
    def full_disk(path, text):
        raise RulelensError("No space left on device")

    monkeypatch.setattr(storage, "write_text", full_disk)
    with pytest.raises(RulelensError, match="No space"):
        train(*table, epochs=1).save(folder)
    assert read_model_folder(folder).class_names == ("granted", "refused")


def edit(old, new):
    def change(folder):
        file = folder / "model.json"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    return change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").unlink(), r"Cannot read .*model\.json"),
        (lambda folder: weights_in(folder).unlink(), r"Cannot read .*safetensors"),
        (lambda folder: weights_in(folder).write_bytes(b"cut"), "checksum has changed"),
        (edit('"outcome": {', '"outcome": '), r"model\.json is damaged"),
        (edit("rulelens model", "layers-model"), "not written by `rulelens train`"),
        (edit('"version": 1', '"version": 3'), "version 3.*Upgrade rulelens"),
        (edit('"weights-', '"../weights-'), "damaged at 'weights'"),
        (edit('"dimlp"', '"lstm"'), "damaged at 'model.blueprint.network'"),
        (edit('"members": 2', '"members": 0'), "members or stairs is out of range"),
        (edit('"members": 2', '"members": 3'), "do not fit the network"),
    ],
)
def test_damage_is_named_in_one_line(folder, damage, message):
    damage(folder)
    assert is_model_folder(folder)
    with pytest.raises(ModelError, match=message) as raised:
        read_model_folder(folder)
    assert "\n" not in str(raised.value)


def test_other_folders_are_not_taken_for_models(tmp_path):
    (tmp_path / "model.safetensors").touch()
    assert not is_model_folder(tmp_path)
    assert not is_model_folder(tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match=r"holds no model\.json"):
        read_model_folder(tmp_path)
