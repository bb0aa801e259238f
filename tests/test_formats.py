"""Rule files of every released format open whole. The fixtures are never regenerated."""

from pathlib import Path

import numpy as np
import pytest

import rulelens
from tests import worlds, zoo

FOLDERS = sorted(Path(__file__).parent.glob("fixtures/rules-*"))
CASES = {
    "image": (worlds.corner_cnn(), worlds.corners(100, seed=1)),
    "text": (worlds.praise_cnn(), worlds.reviews(100, seed=1)),
    "table": (worlds.verdicts, worlds.loans(100, seed=1)),
}


@pytest.mark.parametrize("kind", CASES)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_released_rule_file_opens_and_runs(folder, kind, tmp_path):
    model, x = CASES[kind]
    found = rulelens.load(folder / f"{kind}.json", model)
    assert f"{found.rules}\n" == (folder / f"{kind}.txt").read_text("utf-8")
    wanted = model(x) if kind == "table" else np.array(["no", "yes"])[zoo.classes_of(model, x)]
    np.testing.assert_array_equal(np.array(found.class_names)[found.predict(x)], wanted)
    assert found.evaluate(x).basis == "test"

    found.save(tmp_path / "again.json")
    assert rulelens.load(tmp_path / "again.json").record == found.record
