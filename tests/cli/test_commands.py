import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rulelens
from tests import zoo


def as_bytes(x):
    return (x[:, 0] * 255).astype(np.uint8)


@pytest.fixture
def files(command):
    """An ONNX model, and byte images without a channel axis, as data files have them."""
    zoo.save_onnx(zoo.cnn(), zoo.images(), "model.onnx")
    for name, seed in (("train", 0), ("test", 1)):
        np.save(f"{name}.npy", as_bytes(zoo.images(seed=seed)))
        np.save(f"{name}-labels.npy", zoo.classes_of(zoo.cnn(), zoo.images(seed=seed)))


@pytest.fixture
def extracted(files, command):
    done = command(
        "extract", "model.onnx", "train.npy", "-o", "out", "--max-rules", 5, "--json",
        "--class-names", "a,=b,c", "--test", "test.npy", "--test-label", "test-labels.npy",
    )  # fmt: skip
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_extract_and_evaluate_agree(extracted, command):
    scores = extracted["scores"]
    assert (scores["basis"], scores["samples"], len(extracted["rules"])) == ("test", 300, 5)
    assert scores["network_accuracy"] > 0.95
    options = "--model", "model.onnx", "--label", "test-labels.npy"
    assert json.loads(command("evaluate", "out", "test.npy", *options, "--json").out) == scores
    assert "training data" in command("evaluate", "out", "train.npy", *options[:2]).out


def test_predict_prints_the_classes_of_the_rules_as_csv(extracted, command):
    printed = command("predict", "out/rules.json", "test.npy", "--model", "model.onnx").out
    found = rulelens.load("out/rules.json", "model.onnx")
    wanted = found.rules.predict(
        zoo.scores_of(zoo.cnn()[:6], np.load("test.npy")[:, None] / np.float32(255))
    )
    rows = list(csv.DictReader(printed.splitlines()))
    assert [row["prediction"] for row in rows] == [("a", "'=b", "c")[label] for label in wanted]
    assert {"agree", "none"} <= {row["case"] for row in rows}
    assert "--model" in command("predict", "out", "test.npy").err


def test_rules_on_the_input_predict_without_the_model(files, command):
    command("extract", "model.onnx", "train.npy", "--cut", "input", "-o", "out")
    assert len(json.loads(command("predict", "out", "test.npy", "--json").out)) == 300


def test_explain_shows_one_sample(extracted, command):
    arguments = "explain", "out", "test.npy", "--model", "model.onnx", "--index"
    reason = json.loads(command(*arguments, 7, "--json").out)
    assert reason["network"] == ("a", "=b", "c")[np.load("test-labels.npy")[7]]
    assert reason["evidence"][0]["text"] in command(*arguments, 7).out
    assert "from 0 to 299" in command(*arguments, 300).err


def test_layers_marks_the_default(files, command):
    cuts = json.loads(command("layers", "model.onnx", "train.npy", "--json").out)
    assert [(cut["name"], cut["features"]) for cut in cuts if cut["default"]] == [("/6/Gemm", 36)]
    assert "yes, the default" in command("layers", "model.onnx", "train.npy").out


def test_layers_takes_one_of_several_outputs(command):
    Path("net.py").write_text(
        "from torch import nn\n"
        "class Net(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.body = nn.Linear(4, 8)\n"
        "        self.kind, self.size = nn.Linear(8, 3), nn.Linear(8, 2)\n"
        "    def forward(self, x):\n"
        "        hidden = self.body(x).relu()\n"
        "        return {'kind': self.kind(hidden), 'size': self.size(hidden)}\n"
    )
    np.save("x.npy", np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32))
    for output, other in [("kind", "size"), ("size", "kind")]:
        listed = command("layers", "net.py:Net", "x.npy", "--output", output, "--json")
        usable = {cut["name"] for cut in json.loads(listed.out) if not cut["problem"]}
        assert output in usable and other not in usable


def test_results_are_not_overwritten_unasked(extracted, command):
    before = Path("out/rules.json").read_bytes()
    arguments = "extract", "model.onnx", "train.npy", "-o", "out"
    assert "--overwrite" in command(*arguments).err
    assert Path("out/rules.json").read_bytes() == before
    assert command(*arguments, "--overwrite").status == 0
    assert Path("out/rules.json").read_bytes() != before


def test_a_network_at_chance_stops_the_run(files, command):
    arguments = "extract", "model.onnx", "train.npy", "--label", "test-labels.npy", "-o", "out"
    stopped = command(*arguments)
    assert stopped.status == 1 and "preprocessing" in stopped.err
    assert not Path("out").exists()
    with pytest.warns(rulelens.PreprocessingWarning):
        assert command(*arguments, "--anyway").status == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["model.onnx", "nowhere.npy"], "nowhere.npy does not exist"),
        (["model.onnx", "cut-short.npy"], "cut-short.npy is damaged"),
        (["cut-short.onnx", "train.npy"], "cut-short.onnx is damaged"),
        (["model.onnx", "empty.npy"], "empty"),
        (["model.onnx", "wide.npy"], "shape (8, 9)"),
        (["model.onnx", "train.npy", "--test", "wide.npy"], "(8, 9)"),
        (["model.onnx", "train.npy", "--mean", "0.9", "--std", "0.01"], "preprocessing"),
        (["model.onnx", "train.npy", "--mean", "a"], "--mean takes numbers"),
        (["model.onnx", "train.npy", "--label", "nowhere.npy"], "nowhere.npy does not exist"),
    ],
)
def test_a_fault_is_one_line_and_leaves_earlier_output_whole(files, command, arguments, cause):
    Path("cut-short.npy").write_bytes(Path("train.npy").read_bytes()[:500])
    Path("cut-short.onnx").write_bytes(Path("model.onnx").read_bytes()[:500])
    np.save("empty.npy", np.zeros((0, 8, 8)))
    np.save("wide.npy", np.ones((9, 8, 9), np.uint8))
    Path("out").mkdir()
    Path("out/rules.json").write_text("earlier")
    failed = command("extract", *arguments, "-o", "out", "--overwrite")
    assert (failed.status, failed.out, failed.err.count("\n")) == (1, "", 0)
    assert cause in failed.err
    assert Path("out/rules.json").read_text() == "earlier"


@pytest.mark.slow
def test_the_demo_describes_most_digits_by_their_strokes(command):
    page = json.loads(command("demo", "--json").out)
    scores = page["scores"]
    assert scores["basis"] == "test" and page["size"] <= 40
    assert scores["network_accuracy"] > 0.95 and scores["fidelity"] > 0.88
    assert any("stroke" in rule["text"] for rule in page["rules"])


def test_a_page_is_printed_whole_and_runs_from_its_file_alone(files, command):
    options = "--size", 14, "--method", "points", "--test", "test.npy", "-o", "out"
    printed = command("describe", "model.onnx", "train.npy", *options).out
    found, model = rulelens.load("out"), ("--model", "model.onnx")
    assert found.size <= 14 and "always answering" in printed
    assert all(test.words in printed for rule in found.rules for test in rule.conditions)

    rows = json.loads(command("predict", "out", "test.npy", "--json").out)
    given = np.array([int(row["prediction"]) for row in rows])
    scores = json.loads(command("evaluate", "out", "test.npy", *model, "--json").out)
    wanted = zoo.classes_of(zoo.cnn(), np.load("test.npy")[:, None] / np.float32(255))
    assert scores["fidelity"] == pytest.approx((given == wanted).mean())
    assert scores["baseline"]["fidelity"] == pytest.approx(np.bincount(wanted).max() / 300)
    assert "a page of" not in command("evaluate", "out", "test.npy", *model).out

    reason = json.loads(command("explain", "out", "test.npy", "-i", 3, "--json").out)
    assert reason["sums"][0]["class"] == rows[3]["prediction"]
    assert "The page " in command("explain", "out", "test.npy", *model).out
    assert "descriptors of the image, not the input" in command("export", "out", "-f", "sql").err


def test_extract_takes_the_options_of_describe(files, command):
    arguments = "extract", "model.onnx", "train.npy", "--method", "points"
    page = json.loads(command(*arguments, "--size", 5, "--features", "units", "--json").out)
    assert (page["cut"], page["method"]) == ("/6/Gemm", "points") and page["size"] <= 5
    assert "whole number or auto" in command(*arguments, "--size", "few").err
    assert "cannot be traced" in command(*arguments, "--trace").err


def test_ctrl_c_during_the_search_ends_quietly(files):
    script = (
        "from rulelens.search.compact import class_rules\n"
        "from rulelens.cli import main; import time\n"
        # A job in a shell's background starts with Ctrl-C ignored.
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def stuck(*_): print('searching', flush=True); [time.sleep(0.1) for _ in range(9999)]\n"
        "class_rules.ClassWork.grown = stuck; main()"
    )
    arguments = [sys.executable, "-c", script, "extract", "model.onnx", "train.npy", "-o", "out"]
    with subprocess.Popen(arguments, stdout=-1, stderr=-1, text=True) as running:
        try:
            assert running.stdout.readline().startswith("searching")
            running.send_signal(signal.SIGINT)
            assert (running.wait(60), running.stderr.read().strip()) == (130, "Interrupted.")
        finally:
            running.kill()
    assert not Path("out").exists()


def test_help_loads_no_heavy_library():
    script = "import sys, rulelens.cli; print({'numpy', 'torch', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
