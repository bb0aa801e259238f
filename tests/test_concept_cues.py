"""The model heeds a red square, wherever it lies. It ignores a green one."""

import json

import pytest

import rulelens
from tests import zoo
from tests.features.test_image_concepts import cnn, described, redness, scenes


@pytest.fixture(scope="module")
def found():
    return described(cnn(), scenes()[0])


def concepts_of(audit):
    return [cue for cue in audit.cues if cue.kind == "concept"]


def test_the_audit_counts_the_answers_that_a_concept_turns(found):
    audit = found.audit()
    cue = concepts_of(audit)[0]
    assert len([own for own in concepts_of(audit) if own.rules]) == len(found.rules.tested)
    assert "red" in cue.text and (cue.favours, cue.confirmed) == ("marked", True)
    assert min(cue.taken_out, cue.put_in) > 0.8 and cue.sham.share < 0.1
    assert cue.rules and json.dumps(audit.as_dict())


def test_a_concept_that_the_model_ignores_is_listed_as_unconfirmed(tmp_path):
    x, model = scenes()[0], cnn()
    model[0].weight.data[1], model[0].bias.data[1] = model[0].weight.data[0, [1, 0, 2]], 0
    found = described(model, x, size=1)
    # From here on the head reads the green square, so the rule on the red one no longer holds.
    model[-1].weight.data = model[-1].weight.data.roll(1, 1)
    audit = found.audit(x)
    assert "green" in audit.cues[0].text, str(audit)
    (cue,) = (own for own in concepts_of(audit) if own.rules)
    assert (cue.confirmed, cue.decisions) == (False, 0), str(audit)
    # A patch may cover the green square, but so does the sham.
    assert cue.insertion.total > 20 and cue.insertion.count <= cue.sham.count + 3
    found.report(tmp_path / "page.html", audit=audit)
    for view in (str(audit), (tmp_path / "page.html").read_text("utf-8")):
        assert "too few answers" in " ".join(view.split())


def test_a_repair_spreads_a_concept_over_the_classes(found):
    x, red, _ = scenes(200, seed=1)
    cue = concepts_of(found.audit())[0]
    added = rulelens.repair(redness, x, red * 1, cue, progress=False)
    seen = zoo.classes_of(cnn(), added.inputs)
    shares = [seen[added.labels == label].mean() for label in (0, 1)]
    assert shares == pytest.approx([0.5, 0.5], abs=0.1)
