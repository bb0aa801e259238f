import gc
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import rulelens
from rulelens import demo
from rulelens.cli import main
from tests import zoo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ.setdefault("KERAS_BACKEND", "torch")
# The models are tiny, and threads would only wait for each other.
torch.set_num_threads(1)
# Several pages of the manual start by training this network, and none changes it.
demo.trained_digits = cache(demo.trained_digits)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks import millions of objects, which the collector need not go through."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def explained():
    """Rules for the zoo's CNN."""
    return rulelens.extract(zoo.cnn(), zoo.images(), class_names=["ant", "bee", "cat"], max_rules=8)


@pytest.fixture
def real_data():
    if "RULELENS_DATA" not in os.environ:
        pytest.skip("RULELENS_DATA is not set")
    return Path(os.environ["RULELENS_DATA"])


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rulelens", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        code = ended.value.code
        return (
            Outcome(1, out, err + code) if isinstance(code, str) else Outcome(code or 0, out, err)
        )

    return run
