"""Rule files of every released format open whole. The fixtures are never regenerated."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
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


def test_released_descriptors_measure_what_they_did():
    folder = Path(__file__).parent / "fixtures/descriptors-2"
    found, wanted = rulelens.load(folder / "rules.json"), np.load(folder / "answers.npz")
    lines = (folder / "rules.txt").read_text("utf-8").splitlines()
    assert list(map(found.rules.describe, found.rules)) == lines
    assert found.predict(wanted["images"]).tolist() == wanted["classes"].tolist()
    every = replace(found.extractor.space, keys=tuple(wanted["keys"].tolist()))
    values = every.of(wanted["images"])
    changed = ~np.isclose(values, wanted["values"], rtol=1e-3, atol=1e-5).all(0)
    assert wanted["keys"][changed].tolist() == []
