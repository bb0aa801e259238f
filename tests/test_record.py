import copy
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens import RulelensError
from tests import zoo


@pytest.fixture
def saved(explained, tmp_path):
    explained.save(tmp_path / "rules.json")
    return tmp_path / "rules.json"


def test_a_saved_explanation_opens_whole(explained, saved):
    loaded, x = rulelens.load(saved, zoo.cnn()), zoo.images(seed=1)
    assert loaded.record == explained.record
    assert loaded.evaluate(x) == explained.evaluate(x)
    assert str(loaded) == str(explained)


def test_rules_run_without_torch_or_numba(tmp_path):
    found = rulelens.extract(zoo.mlp(), zoo.rows(), max_rules=5)
    found.save(tmp_path / "rules.json")
    np.save(tmp_path / "x.npy", zoo.rows(20, seed=1))
    script = (
        "import sys, numpy, rulelens; found = rulelens.load('rules.json'); str(found);"
        "print(found.predict(numpy.load('x.npy')).tolist(), {'torch', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.strip() == f"{found.predict(zoo.rows(20, seed=1)).tolist()} set()"


def test_hidden_features_need_the_model(saved):
    with pytest.raises(RulelensError, match="needs the model"):
        rulelens.load(saved).predict(zoo.images())


def test_other_weights_or_other_code_are_refused(saved):
    nudged, rewired = copy.deepcopy(zoo.cnn()), copy.deepcopy(zoo.cnn())
    with torch.no_grad():
        nudged[0].weight[0, 0, 0, 0] += 1e-4
    rewired[7] = nn.Tanh()
    for other in (nudged, rewired, zoo.mlp()):
        with pytest.raises(RulelensError, match="another model"):
            rulelens.load(saved, other)


def test_a_failed_write_leaves_the_old_file_whole(explained, saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(RulelensError, match="No space left"):
        explained.scored_on(zoo.images(seed=1)).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_opens(explained, saved, encoding):
    saved.write_text(saved.read_text(), encoding, newline="\r\n")
    assert rulelens.load(saved).record == explained.record


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "damaged"),
        ("[" * 100_000, "damaged"),
        ("[]", "not a rulelens rule file"),
        ('{"format": "rulelens rules", "version": 3}', "version 3.*Upgrade"),
    ],
)
def test_other_files_are_refused(saved, content, cause):
    saved.write_text(content)
    with pytest.raises(RulelensError, match=cause):
        rulelens.load(saved)


@pytest.mark.parametrize("edit", ["threshold", "class", "count", "dropped", "unsealed"])
def test_edited_rules_do_not_keep_their_figures(saved, edit):
    content = json.loads(saved.read_text())
    rules = content["explanation"]["rules"]["rules"]
    match edit:
        case "threshold":
            rules[0]["conditions"][0]["threshold"] += 0.5
        case "class":
            rules[0]["label"] = (rules[0]["label"] + 1) % 3
        case "count":
            rules[0]["training"]["agreed"] -= 1
        case "dropped":
            del rules[-1]
        case "unsealed":
            content["seal"] = ""
    saved.write_text(json.dumps(content))
    with pytest.raises(RulelensError, match="edited after they were scored"):
        rulelens.load(saved)


def test_names_and_layout_may_be_edited(saved):
    content = json.loads(saved.read_text().replace('"bee"', '"wasp"'))
    saved.write_text(json.dumps(content, sort_keys=True, indent=4))
    assert rulelens.load(saved).class_names == ("ant", "wasp", "cat")


def places(node):
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def test_a_mutated_file_works_or_gives_a_clear_error(saved):
    rng, original, refused = np.random.default_rng(0), saved.read_text(), 0
    strange = [None, -1, 0, 10**30, 1e308, float("nan"), "", "x", [], {}, [[]], True]
    for _ in range(400):
        content = json.loads(original)
        spots = list(places(content))
        node, key = spots[rng.integers(len(spots))]
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = strange[rng.integers(len(strange))]
        saved.write_text(json.dumps(content))
        try:
            loaded = rulelens.load(saved, zoo.cnn())
            assert str(loaded) and len(loaded.rules.predict(np.zeros((4, 36)))) == 4
        except RulelensError as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused > 200
