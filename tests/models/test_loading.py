import pickle
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from safetensors.torch import save_file, save_model
from sklearn.dummy import DummyClassifier

from rulelens.errors import ModelError, RulelensError
from rulelens.models.loading import is_network, load_model, open_backend
from tests import zoo
from tests.models.keras_zoo import IMAGES, by_hand, layers, sequential

X = zoo.rows(4)
SCRIPT = """
from torch import nn
from sizes_beside_the_script import HIDDEN

print("loading")

def build():
    return nn.Sequential(nn.Linear(5, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 3))

def tied():
    model = nn.Sequential(nn.Linear(5, 5), nn.Linear(5, 5))
    model[1].weight = model[0].weight
    return model

def forgetful():
    build()

def plain():
    return len

def broken():
    return 1 / 0

if __name__ == "__main__":
    raise SystemExit("training for a week")
"""


class Touching:
    """Leaves a file behind if it is ever unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("touched"),)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("code").mkdir()
    Path("code/net.py").write_text(SCRIPT)
    Path("code/sizes_beside_the_script.py").write_text("HIDDEN = 8")


@pytest.fixture
def quiet():
    """For the warnings that the frameworks give when they write old formats."""
    with warnings.catch_warnings(action="ignore"):
        yield


def scores(model, x=X):
    (output,) = open_backend(model).run(x).outputs.values()
    return output.values


def assert_is_the_mlp(model):
    np.testing.assert_allclose(scores(model), zoo.scores_of(zoo.mlp(), X), atol=1e-5)


def test_plain_layers_load_without_trust():
    torch.save(zoo.mlp(), "model.pt")
    assert_is_the_mlp(load_model("model.pt"))


@pytest.mark.parametrize("name", ["script.pt", "program.pt2", "class.pth"])
def test_pytorch_programs_need_trust(name):
    model = zoo.mlp()
    with warnings.catch_warnings(action="ignore"):
        if name == "script.pt":
            torch.jit.script(model).save(name)
        elif name == "program.pt2":
            torch.export.save(torch.export.export(model, (torch.tensor(X),)), name)
        else:
            torch.save(Enclosing(model), name)
    with pytest.raises(ModelError, match=r"can run any code.*--trust"):
        load_model(name)
    assert_is_the_mlp(load_model(name, trust=True))


class Enclosing(torch.nn.Sequential):
    pass


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib"])
def test_a_pickle_needs_trust_and_may_hold_anything(name):
    model = DummyClassifier().fit([[0], [0], [0]], ["a", "b", "b"])
    joblib.dump(model, name) if "joblib" in name else Path(name).write_bytes(pickle.dumps(model))
    with pytest.raises(ModelError, match=r"is a pickle.*--trust"):
        load_model(name)
    loaded = load_model(name, trust=True)
    assert loaded.predict([[0]]).tolist() == ["b"]
    assert not is_network(loaded)


@pytest.mark.parametrize("suffix", [".pt", ".pt2", ".pkl", ".joblib", ".h5", ".keras", ".onnx"])
@pytest.mark.parametrize("writer", ["torch", "pickle"])
def test_no_code_runs_without_trust(suffix, writer):
    path = Path(f"model{suffix}")
    torch.save(Touching(), path) if writer == "torch" else path.write_bytes(
        pickle.dumps(Touching())
    )
    with pytest.raises(ModelError):
        load_model(path)
    with pytest.raises(ModelError):
        load_model("code/net.py:build", weights=path)
    assert not Path("touched").exists()


@pytest.mark.usefixtures("quiet")
@pytest.mark.parametrize("name", ["model.keras", "model.h5", "lambda.keras"])
def test_keras_files_need_trust_if_old_or_holding_a_function(name):
    ending = [layers.Dense(3), layers.Lambda(lambda z: z, (3,))] if "lambda" in name else []
    model = sequential(*ending)
    model.save(name)
    if name != "model.keras":
        with pytest.raises(ModelError, match="--trust"):
            load_model(name)
    loaded = load_model(name, trust=name != "model.keras")
    assert is_network(loaded)
    np.testing.assert_allclose(scores(loaded, IMAGES), by_hand(model, IMAGES)[1], atol=1e-5)


@pytest.mark.usefixtures("quiet")
def test_a_missing_extra_gives_its_install_command(monkeypatch):
    sequential().save("model.keras")
    monkeypatch.setitem(sys.modules, "keras", None)
    with pytest.raises(RulelensError, match=r"pip install '\.\[keras\]'"):
        load_model("model.keras")


@pytest.mark.parametrize("form", ["state", "safetensors", "checkpoint", "whole"])
def test_a_function_builds_the_network_and_the_weights_go_in(form, capsys):
    state, name = zoo.mlp().state_dict(), "w.safetensors" if form == "safetensors" else "w.pt"
    prefixed = {f"module._orig_mod.{key}": values for key, values in state.items()}
    content = {"checkpoint": {"epoch": 3, "state_dict": prefixed}, "whole": zoo.mlp()}
    (save_file if form == "safetensors" else torch.save)(content.get(form, state), name)
    path_before = list(sys.path)
    assert_is_the_mlp(load_model("code/net.py:build", weights=name))
    assert capsys.readouterr().out == ""
    assert sys.path == path_before


def test_tied_weights_are_stored_once():
    model = load_model("code/net.py:tied")
    save_model(model, "w.safetensors")
    loaded = load_model("code/net.py:tied", weights="w.safetensors")
    np.testing.assert_array_equal(scores(loaded), scores(model))


@pytest.mark.usefixtures("quiet")
def test_keras_weights_go_in_too():
    model = sequential()
    model.weights[-1].assign(np.array([1.0, 2.0, 3.0]))
    model.save_weights("w.weights.h5")
    Path("k.py").write_text("from tests.models.keras_zoo import sequential")
    loaded = load_model("k.py:sequential", weights="w.weights.h5")
    np.testing.assert_allclose(scores(loaded, IMAGES), by_hand(model, IMAGES)[1], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"2.bias": None}, "it has nothing for '2.bias'"),
        ({"extra": torch.zeros(1)}, "the network has no 'extra'"),
        ({"2.bias": torch.zeros(4)}, "size mismatch for 2.bias"),
    ],
)
def test_weights_that_do_not_fit_are_refused(change, message):
    state = zoo.mlp().state_dict() | change
    torch.save({key: values for key, values in state.items() if values is not None}, "w.pt")
    with pytest.raises(ModelError, match=f"w.pt does not fit the network: {message}"):
        load_model("code/net.py:build", weights="w.pt")


@pytest.mark.parametrize(
    ("source", "weights", "message"),
    [
        ("absent.onnx", None, "model file absent.onnx does not exist"),
        ("absent.py:build", None, "Python file absent.py does not exist"),
        ("code/net.py:build", "absent.pt", "weights file absent.pt does not exist"),
        ("code/net.py", None, "as in code/net.py:build"),
        ("code/net.py:absent", None, "is no function or class"),
        ("code/net.py:forgetful", None, "returns nothing"),
        ("code/net.py:broken", None, "fails with ZeroDivisionError"),
        ("code/net.py:plain", "w.pt", "takes no weights"),
        ("code/net.py:build", "junk.safetensors", "damaged"),
        ("w.pt", None, "holds weights but no network.*--weights w.pt"),
        ("junk.safetensors", None, "holds weights but no network"),
        ("w.pt", "w.pt", "--weights goes with"),
        ("junk.pt", None, "damaged"),
        ("junk.keras", None, "damaged"),
        ("junk.txt", None, "not a model file"),
        ("code", None, "folder without a transformers model"),
    ],
)
def test_says_what_is_wrong_and_what_to_do(source, weights, message):
    torch.save(zoo.mlp().state_dict(), "w.pt")
    for suffix in ("pt", "keras", "txt", "safetensors"):
        Path(f"junk.{suffix}").write_text("no model")
    with pytest.raises(RulelensError, match=message):
        load_model(source, weights=weights)


def test_a_pickled_class_whose_code_is_gone_is_named():
    Path("model.pkl").write_bytes(b"cno_such_module\nNet\n.")
    with pytest.raises(ModelError, match=r"needs code that is not here.*no_such_module"):
        load_model("model.pkl", trust=True)


@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_a_transformer_layer_loads_without_trust(activation):
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8, activation=activation, batch_first=True)
    model = torch.nn.Sequential(torch.nn.TransformerEncoder(layer, 1), torch.nn.Flatten()).eval()
    torch.save(model, "model.pt")
    x = zoo.rows(3, 8).reshape(3, 2, 4)
    np.testing.assert_allclose(
        scores(load_model("model.pt"), x), zoo.scores_of(model, x), atol=1e-5
    )


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_newer_pickle_protocol_is_not_called_damage(protocol):
    torch.save(zoo.mlp(), "model.pt", pickle_protocol=protocol)
    with pytest.raises(ModelError, match=r"pickle protocol.*--trust"):
        load_model("model.pt")
    assert_is_the_mlp(load_model("model.pt", trust=True))
