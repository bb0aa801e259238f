"""`make plain-test` tries the same in an environment that really lacks the extras."""

import sys
import tomllib
from pathlib import Path

import pytest

from rulelens.errors import ModelError, RulelensError
from rulelens.runtime.extras import EXTRAS, naming_extras


def test_each_named_extra_installs_its_package_and_a_plain_install_does_not():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for package, extra in EXTRAS.items():
        assert package in " ".join(extras[extra]) and extra in extras["all"][0]
        assert package not in " ".join(project["dependencies"])


def test_a_command_ends_with_the_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    Path("model.onnx").touch()
    done = command("layers", "model.onnx", "x.npy")
    assert done.status == 1 and done.err.endswith("run: pip install '.[onnx]'")


@pytest.mark.parametrize(
    ("module", "message"),
    [("onnx.helper", r"pip install '\.\[onnx\]'"), ("torch.gone", "Own"), ("mine", "Own")],
)
def test_only_an_extra_that_is_missing_replaces_the_error(module, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(RulelensError, match=message), naming_extras():
        raise ModelError("Own") from ModuleNotFoundError(name=module)
