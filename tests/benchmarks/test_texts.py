import numpy as np
import pytest

from benchmarks.texts import models, tables, tools


@pytest.mark.parametrize("name", tools.RIVALS)
def test_each_peer_finds_the_one_word_that_decides(name):
    problem = models.load("toy", None)
    model = models.Counted(problem.pipeline)
    size, answer = tools.TOOLS[name](model, problem.train, 1)
    assert size == 1 and np.array_equal(answer(problem.test), ["good" in t for t in problem.test])
    assert model.calls == len(problem.train) * (8 if "copies" in name else 1)


def test_a_peer_is_held_against_the_run_that_asks_as_often(tmp_path):
    run = {"status": "done", "problem": "toy", "texts": 9, "test": 3, "limit": 10, "machine": "m"}
    fidelities = dict(zip(tools.TOOLS, [0.9, 0.85, 0.7, 0.8, 0.6], strict=True))
    rows = {
        tool: run | {"tool": tool, "fidelity": fidelity, "calls": 9, "seconds": 1}
        for tool, fidelity in fidelities.items()
    }
    text = tables.describe(rows, tmp_path)
    assert text.count("**") == 2 and "| sparse logistic regression | **80.0** |" in text
