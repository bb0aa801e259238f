"""One page in plain terms, on functions whose real cause is known."""

import json
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import rulelens
from rulelens.errors import DataError, OptionError, RuleFileError
from rulelens.search import streamed

QUICK = {"method": "points", "size": 3, "progress": False, "n_jobs": 1}


def scenes(count, seed=0):
    """Grainy grey images, channels last. In about half, the top left corner is bright."""
    rng = np.random.default_rng(seed)
    images = rng.normal(0.4, 0.04, (count, 16, 16, 1)) + rng.normal(0, 0.03, (count, 1, 1, 1))
    images[rng.random(count) < 0.45, :4, :4] += 0.3
    images[:, 14, 3], images[:, 14, 12] = 0.1, 0.9
    return images.astype(np.float32)


def corner(images):
    """It gives classes alone, and takes the mean of any colours."""
    return (images[:, :4, :4].mean((1, 2, 3)) > 0.55).astype(int)


def quantiles(shares):
    return np.quantile(PLAIN.mean((1, 2, 3)), shares)


def bright(images):
    return (images.mean((1, 2, 3)) > quantiles(0.8)).astype(int)


def tinted(images, warm):
    shift = np.where(warm, 0.25, -0.25)[:, None, None, None] * np.minimum(images, 1 - images)
    return np.concatenate([images + shift, images, images - shift], 3).astype(np.float32)


X, TEST = scenes(400), scenes(200, 1)
PLAIN = np.random.default_rng(2).random((400, 10, 10, 1), np.float32)


@pytest.fixture(scope="module", autouse=True)
def few_copies():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rulelens.search.synthetic.MOST_FOR_EACH", 1)
        yield


@pytest.fixture(scope="module")
def page():
    return rulelens.describe(corner, X, progress=False)


def test_the_planted_cause_is_named(page):
    assert "top left corner" in page.rules.describe(page.rules[0])
    assert page.size == sum(len(rule.conditions) for rule in page.rules) <= 10
    assert (page.predict(TEST) == corner(TEST)).mean() >= 0.97


def test_words_give_the_share_of_real_images():
    found = rulelens.describe(bright, PLAIN, **QUICK | {"size": 1})
    assert found.broken_cues == ()
    (line,) = found.rules
    words = "brighter than 8 images in 10" if line.points > 0 else "darker than 2 images in 10"
    assert line.conditions[0].words == words

    near = (replace(line.conditions[0], op=">=", threshold=at) for at in quantiles([0.78, 0.82]))
    rules = replace(found.rules, rules=tuple(replace(line, conditions=(own,)) for own in near))
    told = found.extractor.space.described(rules, found.kept)
    wanted = [f"brighter than {count} images in 100" for count in (78, 82)]
    assert [own.conditions[0].words for own in told] == wanted


@pytest.mark.parametrize("stream", [False, True])
def test_an_unseen_tint_may_be_reversed(stream, monkeypatch):
    if stream:
        for name, value in {"MOST_FLOATS": 1, "KEPT_FLOATS": 1, "FEWEST_KEPT": 190}.items():
            monkeypatch.setattr(streamed, name, value)
    x = tinted(X, corner(X))
    found = rulelens.describe(corner, x, **QUICK)
    assert "colour" in " ".join(found.broken_cues)
    assert (found.predict(tinted(TEST, 1 - corner(TEST))) == corner(TEST)).mean() >= 0.95
    assert found.record.training.fidelity == pytest.approx(found.evaluate(x).fidelity, abs=0.02)


def test_streamed_images_are_all_scored(monkeypatch):
    for name, value in {"MOST_FLOATS": 1, "KEPT_FLOATS": 1, "FEWEST_KEPT": 190}.items():
        monkeypatch.setattr(streamed, name, value)
    found = rulelens.describe(bright, PLAIN, **QUICK)
    both = found.record.training, found.record.held_out
    assert sum(scores.samples for scores in both) == len(X)
    right = sum(scores.samples * scores.fidelity for scores in both)
    assert right == pytest.approx((found.predict(PLAIN) == bright(PLAIN)).sum())


def test_a_model_may_refuse_some_mixed_images():
    x = tinted(X, corner(X))
    real = {image.tobytes() for image in x}

    def choosy(images):
        scores = np.eye(2)[corner(images)]
        edited = np.array([image.tobytes() not in real for image in images])
        scores[edited & (images[:, 8, 8].mean(1) > 0.47)] = np.nan
        return scores

    found = rulelens.describe(choosy, x, **QUICK)
    assert (found.predict(tinted(TEST, 1 - corner(TEST))) == corner(TEST)).mean() >= 0.95


@pytest.mark.parametrize(
    "arranged",
    [
        lambda x: x[..., 0],
        lambda x: np.moveaxis(x, 3, 1),
        lambda x: np.round(255 * x).astype(np.uint8),
    ],
    ids=["no channels", "channels first", "bytes"],
)
def test_any_layout_is_described(arranged):
    def model(images):
        return corner(images.reshape(-1, 16, 16, 1) / (255 if images.max() > 2 else 1))

    found = rulelens.describe(model, arranged(X[:150]), **QUICK)
    assert "top left" in str(found.rules)
    assert (found.predict(arranged(TEST)) == corner(TEST)).mean() >= 0.95


def test_a_network_is_described_from_a_folder_or_a_zip_file(tmp_path):
    model = nn.Sequential(nn.Conv2d(1, 1, 4, 4), nn.Flatten(), nn.Linear(16, 2))
    with torch.no_grad():
        for weights in model.parameters():
            weights.zero_()
        model[0].weight += 1 / 16
        model[2].weight[1, 0], model[2].bias[0] = 20, 11
    (folder := tmp_path / "images").mkdir()
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        for at, image in enumerate(np.round(255 * X[:120, :, :, 0]).astype(np.uint8)):
            Image.fromarray(image).save(folder / f"{at:03}.png")
            archive.write(folder / f"{at:03}.png", f"{at:03}.png")
    found, zipped = (rulelens.describe(model, at, **QUICK) for at in (folder, archive.filename))
    assert str(found.rules) == str(zipped.rules)
    assert (found.cut, "top left" in str(found.rules)) == ("input", True)
    assert (found.predict(folder) == corner(X[:120])).mean() >= 0.97
    on_units = rulelens.describe(model, folder, cut="2", **QUICK)
    assert (on_units.cut, on_units.rules.n_features) == ("2", 16)
    with pytest.raises(OptionError, match="Points cannot be traced"):
        on_units.trace()
    rules = rulelens.describe(model, folder, cut="2", method="compact", size=1)
    traced = rules.trace(max_rules=3)
    assert traced.rules.otherwise == rules.rules.otherwise is not None
    assert (traced.predict(folder) == corner(X[:120])).mean() >= 0.95


def test_the_rule_file_runs_alone_and_names_only_what_is_tested(page, tmp_path):
    page.save(tmp_path / "rules.json")
    alone = rulelens.load(tmp_path / "rules.json")
    space = json.loads((tmp_path / "rules.json").read_bytes())["explanation"]["extractor"]["space"]
    assert space["keys"] == [page.rules.feature(at).name for at in page.rules.tested]
    assert alone.record == page.record
    assert alone.rules.predict(alone.features(TEST)).tolist() == page.predict(TEST).tolist()
    assert np.array_equal(page.kept.features, page.features(page.kept.samples[:]))
    shipped = pickle.loads(pickle.dumps(page.extractor.space))
    assert np.array_equal(shipped.of(TEST), page.features(TEST))
    with pytest.raises(DataError, match="shape"):
        alone.predict(TEST[:, :12])


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("white", 2.0, "edited"), ("keys", "contrast", "edited"), ("keys", "charm", "no descriptor")],
)
def test_what_a_descriptor_measures_cannot_be_edited(page, tmp_path, field, value, message):
    page.save(path := tmp_path / "rules.json")
    content = json.loads(path.read_bytes())
    content["explanation"]["extractor"]["space"][field][0] = value
    path.write_text(json.dumps(content))
    with pytest.raises(RuleFileError, match=message):
        rulelens.load(path)


def test_the_choice_of_size_is_kept_with_its_samples():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(900, 5)), columns=list("abcde"))

    def model(rows):
        return (rows.sum(axis=1) > 1).astype(int).to_numpy()

    found = rulelens.describe(model, table[:700], method="points", size=8, progress=False)
    sizes, (half, double) = found.sizes, found.sizes.others
    assert half.size < sizes.chosen.size == found.size <= 8 < double.size
    assert (sizes.samples, sizes.chosen.fidelity) == (found.scores.samples, found.scores.fidelity)
    tested = found.scored_on(table[700:])
    assert (tested.sizes, sizes.basis) == (sizes, "held back")
    assert tested.baseline == (model(table[700:]) == 0).mean()
    assert rulelens.extract(model, table, progress=False).sizes is None


def test_reasons_audits_and_repairs_work_on_descriptors():
    def either(images):
        return corner(images) | (images[:, 12:, 12:].mean((1, 2, 3)) > 0.7)

    found = rulelens.extract(either, X, features="descriptors", max_rules=2, progress=False)
    assert found.trace() is found
    reason = found.explain(X[corner(X) == 1][0])
    assert [item.contribution for item in reason.evidence] == [None] * len(reason.evidence)
    assert "top left" in str(reason)

    audit = found.audit(X, either(X), progress=False)
    assert "top left" in audit.cues[0].text
    assert (audit.weak_spots, audit.contrary) == ((), None)
    assert "cannot be changed alone" in " ".join(str(audit).split())
    assert len(rulelens.repair(either, X, either(X), audit.cues[0], progress=False).labels) == 800
    assert {fate.fate for fate in found.compare(found, TEST).rules} == {"stayed"}


def test_a_local_rule_is_worded_too():
    found = rulelens.extract(corner, X, features="descriptors", max_rules=1, progress=False)
    missed = X[corner(X) != found.rules[0].label][0]
    local = found.explain(missed).rules[0]
    assert local.local
    assert local.fires(found.features(missed[None]))[0]
    assert all(condition.words for condition in local.conditions)


def test_images_are_veiled_outside_what_a_descriptor_measures(page):
    condition = page.rules[0].conditions[0]
    mask, rows = page.extractor.space.mask(condition.feature), np.array([4, 1, 9])
    tiles = page.extractor.modality.viewer.tiles(condition.feature, rows, page.kept)
    assert mask[0, 0] and not mask.all()
    for tile, image in zip(tiles, page.kept.inputs(rows), strict=True):
        differences = np.abs(255 * image[..., 0] - tile[..., 0])
        assert differences[mask].max() < 1 < differences[~mask].mean()


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X.reshape(len(X), -1), {"features": "descriptors"}, "does not suit these samples"),
        (X, {"features": "shapes"}, "features must be 'units', 'descriptors', 'con"),
        (X, {"features": "descriptors", "cut": "fc"}, "Leave out cut"),
        (X, {"features": "descriptors", "feature_names": ["a"]}, "Leave out feature_names"),
        (X, {"size": 0}, "size must be a whole number"),
    ],
)
def test_options_that_do_not_suit_are_refused(x, options, message):
    with pytest.raises(OptionError, match=message):
        rulelens.describe(lambda x: corner(x.reshape(-1, 16, 16, 1)), x, **options)
