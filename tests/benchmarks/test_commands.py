import json

import numpy as np
import pytest

from benchmarks.peers.__main__ import main as peers
from benchmarks.scale.__main__ import main as scale
from benchmarks.speed.__main__ import main as speed
from benchmarks.synthetic import Synthetic

# The network says whether the first feature is below 0, and the labels say the opposite.
NETWORKS = """
from types import SimpleNamespace
import numpy as np, torch

def thyroid():
    model = torch.nn.Linear(2, 2, bias=False)
    model.weight.data = torch.tensor([[1.0, 0], [-1, 0]])
    x = np.float32([[-2, 0], [-1, 1], [1, 0], [2, 1]] * 10)
    return SimpleNamespace(model=model, x_train=x, x_test=x, y_test=(x[:, 0] > 0).astype(int))
"""


@pytest.mark.slow
def test_a_part_of_the_comparison_is_merged_into_the_results(tmp_path):
    (tmp_path / "mine.py").write_text(NETWORKS)
    options = ["--networks", str(tmp_path / "mine.py"), "--results", str(tmp_path)]
    for tool in ("c50py", "tree"):
        peers([*options, "--problems", "thyroid", "--tools", tool])
    rows = json.loads((tmp_path / "peers.json").read_text())
    for name in ("c50py", "tree, unlimited"):
        row = rows[f"thyroid: {name}"]
        assert (row["rules"], row["fidelity"], row["accuracy"]) == (2, 1, 0)
        assert f"| {name} | 2 | 1.0 | 100.0 |" in (tmp_path / "peers.md").read_text("utf-8")


def test_quick_scale(capsys):
    scale(["--quick", "--cases", "extract"])
    assert "| `extract` on the mapped file | 300 x 16 x 3 | " in capsys.readouterr().out


def test_quick_speed(capsys):
    speed(["--quick", "--cases", "predict"])
    assert "million samples a second" in capsys.readouterr().out


def test_the_generated_network_fits_its_data_in_memory_and_on_disk(tmp_path):
    data = Synthetic(3000, 2048, 10)
    data.write(tmp_path / "x.npy")
    x = np.load(tmp_path / "x.npy")
    assert np.array_equal(x, data.inputs(3000))
    scores = x @ data.network()[0].weight.detach().numpy().T
    assert np.mean(scores.argmax(1) == data.labels(3000)) > 0.99
