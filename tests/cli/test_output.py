"""A run writes all of its results or none, and ends in one line where it cannot."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rulelens
from rulelens.runtime import limits
from rulelens.runtime.files import reserved
from tests import zoo

EXTRACT = "extract", "model.onnx", "x.npy", "-o", "out"


@pytest.fixture
def files(command):
    zoo.save_onnx(zoo.mlp(), zoo.rows(), "model.onnx")
    np.save("x.npy", zoo.rows())


def listing():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def test_a_disk_that_fills_between_two_files_changes_neither(files, command, monkeypatch):
    assert command(*EXTRACT, "--max-rules", 3).status == 0
    before, room = listing(), [True]

    def fsync(_):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space left" in command(*EXTRACT, "--overwrite").err
    assert listing() == before and set(before) == {"rules.json", "report.html"}


def test_a_second_run_into_one_folder_stops_at_once(files, command):
    with reserved([Path("out/rules.json")], overwrite=False):
        assert "Another run" in command(*EXTRACT, "--overwrite").err
    assert command(*EXTRACT).status == 0


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a folder that nobody may write")
def test_an_unwritable_folder_is_found_before_the_model_is_read(command):
    assert "Cannot write" in command("extract", "no.onnx", "no.npy", "-o", "/proc/self/out").err


@pytest.fixture
def predict(tmp_path):
    found = rulelens.extract(lambda x: np.where(x[:, 0] > 0, "zły", "dobry"), zoo.rows())
    found.save(tmp_path / "rules.json")
    np.save(tmp_path / "x.npy", zoo.rows())
    return [sys.executable, "-m", "rulelens", "predict", tmp_path, tmp_path / "x.npy"]


def test_a_pipe_gets_utf8_whatever_the_code_page(predict):
    printed = subprocess.check_output(predict, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert printed.decode().count("zły") == (zoo.rows()[:, 0] > 0).sum()


def test_a_printed_summary_needs_no_more_than_ascii(explained):
    assert str(explained).isascii()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_standard_output_is_one_line(predict):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(predict, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "No space" in done.stderr


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/jobs/7/step", "jobs/7/memory.max"),
        ("4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
        ("4:memory:/jobs/7", "memory/jobs/7/memory.limit_in_bytes"),
    ],
)
def test_the_memory_limit_of_any_control_group_counts(line, file, tmp_path, monkeypatch):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("1000\n")
    (tmp_path / "own").write_text(f"3:cpu:/\n{line}\n")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(rulelens.RulelensError, match="memory"):
        limits.require_memory(2000, "This")
