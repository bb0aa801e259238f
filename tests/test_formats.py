"""Rule files of every released format open whole. The fixtures are never regenerated."""

import json
from pathlib import Path

import pytest

import rulelens
from tests.fixtures.cases import CASES

FOLDERS = sorted(Path(__file__).parent.glob("fixtures/rules-*"))


@pytest.mark.parametrize("kind", CASES)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_released_rule_file_opens_and_answers_as_its_release_did(folder, kind, tmp_path):
    model, x = CASES[kind]
    wanted = json.loads((folder / "answers.json").read_bytes())[kind]
    found = rulelens.load(folder / f"{kind}.json", model)
    found.save(tmp_path / "again.json")
    again = rulelens.load(tmp_path / "again.json", model)
    assert again.record == found.record
    assert f"{again.rules}\n" == (folder / f"{kind}.txt").read_text("utf-8")
    decisions, scores = again.decide(x), again.evaluate(x)
    assert "".join(map(str, decisions.classes)) == wanted["classes"]
    assert "".join(map(str, decisions.cases)) == wanted["cases"]
    assert (scores.basis, scores.fidelity) == ("test", wanted["fidelity"])
