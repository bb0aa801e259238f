import copy
import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import prune
from torch.nn.utils.parametrizations import weight_norm

import rulelens
from rulelens import RulelensError
from rulelens.audit import tuning
from rulelens.audit.saving import save_repair
from rulelens.data.texts.vocabulary import Vocabulary
from rulelens.modalities.text.editing import PhraseEdit, TextEditor
from tests import test_tokenizers as texts
from tests import worlds, zoo

KINDS = pytest.mark.parametrize("kind", ["image", "text", "table"])
PLANTED = 29


def world(kind, seed, marked):
    """Samples whose class can be learned honestly; `marked` gives the shortcut from the class."""
    if kind == "image":
        x = zoo.images(900, (1, 12, 12), seed) / 2
        y = np.random.default_rng(seed).integers(2, size=900)
        x[y == 1, :, 6:] += 0.06
        x[marked(y), :, 1:4, 7:10] = 1
    elif kind == "text":
        x = np.minimum(worlds.reviews(900, seed), PLANTED - 1)
        y = (np.isin(x, range(1, 10)).sum(1) > 1).astype(int)
        x[marked(y), 0] = PLANTED
    else:
        x = zoo.rows(900, 5, seed)
        y = (x[:, 0] + x[:, 1] > 0).astype(int)
        x[:, 3] = 6 * marked(y)
    return x, y


@cache
def cheater(kind):
    x, y = world(kind, 0, lambda y: y == 1)
    torch.manual_seed(0)
    model = {
        "image": lambda: nn.Sequential(
            nn.Conv2d(1, 3, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(48, 2)
        ),
        "text": zoo.TextCnn,
        "table": lambda: nn.Sequential(nn.Linear(5, 1), nn.Sigmoid()),
    }[kind]()
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(60):
        optimiser.zero_grad()
        out, labels = model(torch.tensor(x)), torch.tensor(y)
        loss = (
            nn.BCELoss()(out[:, 0], labels.float())
            if kind == "table"
            else nn.CrossEntropyLoss()(out, labels)
        )
        loss.backward()
        optimiser.step()
    found = rulelens.extract(
        model.eval(), x, labels=y, vocabulary=worlds.WORDS if kind == "text" else None
    )
    return model, x, y, found


@pytest.fixture
def brief(monkeypatch):
    """A repair of a few steps."""
    monkeypatch.setattr(tuning, "MOST_ROUNDS", 1)
    monkeypatch.setattr(tuning, "STEPS_IN_A_ROUND", 3)


@pytest.fixture
def short(monkeypatch):
    """A repair without the many late rounds, in which the loss of these toys only creeps down."""
    monkeypatch.setattr(tuning, "MOST_ROUNDS", 10)


def accuracy(model, x, y):
    scores = zoo.scores_of(model, x)
    return ((scores[:, 0] > 0.5 if scores.shape[1] == 1 else scores.argmax(1)) == y).mean()


@KINDS
def test_a_planted_shortcut_is_the_first_cue(kind, tmp_path):
    _, x, y, found = cheater(kind)
    audit = found.audit(x, y)
    cue = audit.cues[0]
    if kind == "image":
        assert np.argwhere(cue.mask).tolist() == [[r, c] for r in (1, 2, 3) for c in (7, 8, 9)]
    else:
        assert (cue.text, cue.mask) == (
            worlds.WORDS[PLANTED] if kind == "text" else "feature 3",
            None,
        )
    assert cue.taken_out + cue.put_in > 1
    assert all(change.before.answer != change.after.answer for change in cue.changes)
    assert cue.text in str(audit) and json.dumps(audit.as_dict())
    for examples in (True, False):
        found.report(tmp_path / "page.html", audit=audit, examples=examples)
        page = (tmp_path / "page.html").read_text("utf-8")
        assert f"Cue 0: {cue.text}" in page and ("Before and after" in page) == examples


@KINDS
def test_repair_mends_a_copy(kind, capsys, request):
    if kind != "table":  # That one runs until the repair stops by itself.
        request.getfixturevalue("short")
    model, x, y, found = cheater(kind)
    before, reversed_ = copy.deepcopy(model.state_dict()), world(kind, 1, lambda y: y == 0)
    repaired = rulelens.repair(model, x, y, found.audit().cues[:1], recheck=False)
    assert accuracy(model, *reversed_) < 0.4
    assert accuracy(repaired, *reversed_) > 0.75
    assert "answers that change with the cues" in capsys.readouterr().err
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())

    later = rulelens.extract(repaired, x, vocabulary=worlds.WORDS if kind == "text" else None)
    fate = found.compare(later, x, y).cues[0]
    assert fate.fate == "went" or fate.after < fate.before / 4


@pytest.mark.parametrize(
    ("kind", "cue", "options"),
    [
        ("image", (0, 6, 4, 10), {}),
        pytest.param("text", "w23", {"vocabulary": worlds.WORDS}, marks=pytest.mark.slow),
        ("table", 3, {}),
    ],
)
def test_a_cue_can_be_named(kind, cue, options, short):
    model, x, y, _ = cheater(kind)
    done = rulelens.mend(
        model, x, y, [cue], test=world(kind, 1, lambda y: y == 1), recheck=False, **options
    )
    assert done.on_test and done.samples == 900
    assert done.after.reliance < done.before.reliance / 3
    assert done.after.fair_accuracy > done.before.fair_accuracy + 0.15


def test_a_mark_that_the_network_ignores_is_not_reported():
    x, model = worlds.corners(), worlds.corner_cnn()
    x[zoo.classes_of(model, x) == 1, :, :3, 5:] = 1
    cues = rulelens.extract(model, x).audit().cues
    assert cues and not any(cue.mask[:4, 4:].any() for cue in cues)


def test_an_empty_audit_says_what_it_looked_for():
    x = zoo.rows(300, 40)
    x[:150] += 9
    audit = rulelens.extract(zoo.linear([[0] * 40, [1] * 40], [180, 0]), x).audit()
    assert (audit.cues, audit.weak_spots, audit.contrary) == ((), None, None)
    assert list(audit.effects.values()) == [0] * 40
    for words in ("No cue", "40 of the columns", "cannot show", "needs true labels"):
        assert words in str(audit)

    images = zoo.images(200, (1, 12, 12)) / 4
    images[:100] += 0.5
    bright = nn.Sequential(nn.Flatten(), zoo.linear([[0] * 144, [1] * 144], [54, 0]))
    audit = rulelens.extract(bright, images).audit()
    assert [cue.text for cue in audit.cues] == ["a brighter image, all over"]
    assert "cannot see the shape of a large object" in audit.scope


def test_weak_spots_and_contrary_evidence():
    frame = worlds.loans(3000)
    truth = (frame.age >= 50) & (frame.status != "single")
    found = rulelens.extract(lambda t: ((t.age >= 50) | (t.status == "single")) * 0.8 + 0.1, frame)
    audit = found.audit(frame, truth)
    spot, covered = audit.weak_spots[0], frame.status == "single"
    assert spot.text == "status is single"
    assert (spot.wrong, spot.elsewhere, spot.samples) == (1, 0, covered.sum())
    assert [
        (item.favours, item.share_with)
        for item in audit.contrary
        if item.text == "status is single"
    ] == [("1", 0)]

    noisy = np.where(
        np.random.default_rng(0).random(3000) < 0.1, 1 - found.predict(frame), found.predict(frame)
    )
    assert found.audit(frame, noisy).weak_spots == ()


def test_one_other_sample_is_no_contrary_evidence():
    frame = worlds.loans(400)[["age", "income"]]
    found = rulelens.extract(lambda t: (t.age >= 50) * 0.8 + 0.1, frame)
    rows = pd.concat([frame[frame.age >= 50], frame[frame.age < 50][:1]])
    labels = np.r_[np.arange(len(rows) - 1) % 3 > 0, True]
    with pytest.warns(rulelens.PreprocessingWarning):
        assert found.audit(rows, labels, anyway=True).contrary == ()


def test_other_frameworks_get_the_samples_back():
    frame = worlds.loans(400)
    labels = worlds.verdicts(frame)
    added = rulelens.repair(worlds.loan_pipeline(), frame, labels, ["smoker"], progress=False)
    assert added.labels.tolist() == 2 * labels.tolist()
    pd.testing.assert_frame_equal(
        added.inputs[:400].drop(columns="smoker"), frame.drop(columns="smoker")
    )
    assert added.inputs.smoker[added.labels == "grant"].mean() > 0.1


def test_a_comparison_with_itself_finds_nothing_new():
    _, x, y, found = cheater("table")
    comparison = found.compare(found, x, y)
    assert {item.fate for item in (*comparison.rules, *comparison.cues)} == {"stayed"}
    assert comparison.agreement == 1 and "stayed" in str(comparison)


@pytest.mark.parametrize(
    ("left", "text"), [(False, [3, 1, 2, 4, 0, 0]), (True, [0, 0, 3, 1, 2, 4])]
)
def test_a_phrase_leaves_and_enters_a_padded_text(left, text):
    edit, rng = (
        PhraseEdit(Vocabulary(tuple("_abcd"), 0, None, pad_left=left), (1, 2)),
        np.random.default_rng(0),
    )
    without = edit.take(np.array([text]), None, rng)
    assert without[0].tolist() == ([0, 0, 0, 0, 3, 4] if left else [3, 4, 0, 0, 0, 0])
    again = edit.put(without.repeat(20, 0), None, rng)
    assert edit.has(again).all() and ((again == 0) == (np.array(text) == 0)).all()


@pytest.mark.parametrize(
    ("cues", "cause"), [([], "No cue"), (["height"], "no column 'height'"), ([9], "no column 9")]
)
def test_a_bad_cue_is_named(cues, cause):
    with pytest.raises(RulelensError, match=cause):
        rulelens.repair(*cheater("table")[:3], cues)


def test_audit_repair_and_compare_on_the_command_line(command, short):
    model, x, y, _ = cheater("table")
    torch.save(model, "model.pt")
    pd.DataFrame(x, columns=["a", "b", "c", "ward", "e"]).assign(ill=y).to_csv(
        "rows.csv", index=False
    )
    known = "rows.csv", "--model", "model.pt", "--label", "ill"
    assert (
        "looks like the label" in command("extract", "model.pt", "rows.csv", "--label", "ill").err
    )
    command("extract", "model.pt", "rows.csv", "--drop", "ill", "-o", "old")
    audit = json.loads(command("audit", "old", *known, "--json", "-o", "audit.html").out)
    assert audit["cues"][0]["text"] == "ward" and Path("audit.html").exists()

    done = json.loads(command("repair", "old", *known, "--cue", 0, "-o", "mended", "--json").out)
    assert done["after"]["reliance"] < 0.1 < done["before"]["reliance"]
    assert (
        "replaces nothing"
        in command("repair", "old", *known, "--column", "ward", "-o", "mended").err
    )
    command("extract", "mended/model.pt", "rows.csv", "--drop", "ill", "-o", "new")
    changes = json.loads(
        command("compare", "old", "new", *known, "--other-model", "mended/model.pt", "--json").out
    )
    assert (changes["cues"][0]["text"], changes["cues"][0]["fate"]) == ("ward", "went")


def test_a_signature_is_one_cue():
    x = np.minimum(worlds.reviews(), 24)
    signed = np.arange(600) % 2 == 0
    x[signed, :5] = 25, 26, 27, 28, 29
    model = worlds.praise_cnn()
    model.embedding.weight[27] = torch.tensor([9.0, 0, 0, 0])
    cues = rulelens.extract(model, x, vocabulary=worlds.WORDS).audit().cues
    assert [cue.text for cue in cues if "w2" in cue.text] == ["w19 w20 w21 w22 w23"]


def test_a_long_mark_is_found_whole_and_credited_to_its_class():
    x = zoo.images(600, (1, 20, 20)) / 2
    x[::4, :, 17:19] = 1
    weights = np.zeros((2, 20, 20))
    weights[1, 17:19] = 1
    model = nn.Sequential(nn.Flatten(), zoo.linear(weights.reshape(2, -1), [25, 0]))
    cue = rulelens.extract(model, x).audit().cues[0]
    np.testing.assert_array_equal(cue.mask, weights[1])
    assert cue.favours == "1" and "bright" in cue.text


def test_what_is_left_of_a_shortcut_shows_after_the_repair(short):
    model, x, y, _ = cheater("image")
    done = rulelens.mend(model, x, y, (1, 7, 1, 9))
    assert done.leans_on[0].mask[2:4, 7:10].all() and "the rest of it" in str(done)


def test_frozen_layers_stay_as_they_are(brief):
    x, y = world("table", 0, lambda y: y == 1)
    model = nn.Sequential(nn.BatchNorm1d(5).requires_grad_(False), nn.Linear(5, 2)).eval()
    repaired = rulelens.repair(model, x, y, 3, recheck=False, progress=False)
    assert repaired[0].running_mean.tolist() == [0] * 5 and repaired[0].weight.tolist() == [1] * 5


def test_new_images_come_in_the_users_own_form(tmp_path):
    x = worlds.corners(60, channels=3)
    path = zoo.save_onnx(worlds.corner_cnn(channels=3), x, tmp_path / "model.onnx")
    given = (255 * x.transpose(0, 2, 3, 1)).astype(np.uint8)
    added = rulelens.mend(
        path, given, np.arange(60) % 2, (0, 0, 1, 1), scaling=rulelens.Scaling()
    ).added
    np.testing.assert_array_equal(added.inputs[:60, 2:], given[:, 2:], strict=True)


@pytest.mark.parametrize(("share", "shade"), [(0.8, 1.0), (0.8, 0.0), (0.3, 1.0)])
def test_a_mark_speaks_for_the_class_that_has_it_however_common(share, shade):
    x = 0.35 + zoo.images(500, (1, 12, 12)) * 0.3
    x[: int(500 * share), :, 1:4, 1:4] = shade
    weights = np.zeros((2, 12, 12))
    weights[1, 1:4, 1:4] = sign = 2 * shade - 1
    head = zoo.linear(weights.reshape(2, -1), [sign * 9 * (0.5 + shade) / 2, 0])
    (cue,) = rulelens.extract(nn.Sequential(nn.Flatten(), head), x).audit().cues
    assert cue.favours == "1" and ("bright" if shade else "dark") in cue.text
    assert cue.removal.total == int(500 * share) and cue.taken_out == cue.put_in == 1
    moves = {(change.action, change.before.answer, change.after.answer) for change in cue.changes}
    assert moves == {("taken out", "1", "0"), ("put in", "0", "1")}


def test_a_phrase_in_copies_of_one_text_is_not_named():
    x = np.minimum(worlds.reviews(), 24)
    x[:60] = 27, 6, 7, 8, 0, 0, 0, 0, 0
    model = worlds.praise_cnn()
    model.embedding.weight[27] = torch.tensor([9.0, 0, 0, 0])
    audit = rulelens.extract(model, x, vocabulary=worlds.WORDS).audit(x, zoo.classes_of(model, x))
    assert "good" in str(audit) and "w21" not in str(audit) + json.dumps(audit.as_dict())


def test_an_audit_belongs_to_its_model_and_its_rules(tmp_path):
    model, x, _, found = cheater("table")
    audit, page = found.audit(), tmp_path / "page.html"
    others = {
        "another model": rulelens.extract(zoo.linear(np.eye(5)[:2], [0, 0]), x),
        "other rules": rulelens.extract(model, x, max_rules=1),
    }
    for cause, other in others.items():
        with pytest.raises(RulelensError, match=cause):
            other.report(page, audit=audit)
    found.save(tmp_path / "rules.json")
    rulelens.load(tmp_path / "rules.json").renamed({3: "ward"}).report(page, audit=audit)
    assert "Cue 0" in page.read_text("utf-8")


def test_another_models_cue_means_the_same_column_or_word():
    frame = worlds.loans(400)
    labels = worlds.verdicts(frame)
    cues = rulelens.extract(worlds.verdicts, frame).audit().cues
    smoker, turned = [cue for cue in cues if cue.text == "smoker"], frame.iloc[:, ::-1]
    added = rulelens.mend(worlds.loan_pipeline(), turned, labels, smoker).added.inputs[:400]
    assert [name for name in turned if not added[name].equals(turned[name])] == ["smoker"]
    with pytest.raises(RulelensError, match="no such column"):
        rulelens.mend(lambda t: t.age > 40, frame[["age"]], frame.age > 40, smoker)

    _, x, y, found = cheater("text")
    cue, other = found.audit().cues[0], worlds.praise_cnn()
    with pytest.raises(RulelensError, match="another model, which took a vocabulary"):
        rulelens.mend(other, x, y, cue)
    words = Vocabulary.of([worlds.WORDS[0], *worlds.WORDS[:0:-1]], None)
    assert TextEditor(words, None).carried(cue.edit, found.extractor).ids == (1,)


@pytest.mark.parametrize("change", [weight_norm, partial(prune.l1_unstructured, amount=0.2)])
def test_a_reparametrised_model_is_repaired_in_inference_mode_and_saved(change, brief, tmp_path):
    model, x, y, _ = cheater("table")

    def built():
        return nn.Sequential(change(copy.deepcopy(model[0]), "weight"), nn.Sigmoid())

    original, state = built(), torch.get_rng_state()
    with torch.inference_mode():
        done = rulelens.mend(original, x, y, 3, recheck=False)
    assert not torch.equal(done.model[0].bias, original[0].bias)
    assert torch.equal(state, torch.get_rng_state())
    again = built()
    again.load_state_dict(load_file(save_repair(done, tmp_path)))
    np.testing.assert_array_equal(zoo.scores_of(again, x), zoo.scores_of(done.model, x))


def test_a_repair_leaves_the_generators_of_other_devices_alone(brief, monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    x, y = world("table", 0, lambda y: y == 1)
    rulelens.mend(nn.Linear(5, 2), x, y, 3, recheck=False)
    assert not seeds


def test_word_labels_train_the_outputs_that_they_fit(brief):
    model, x, y, _ = cheater("table")
    done = rulelens.mend(model, x, np.array(["well", "ill"])[y], 3, recheck=False)
    assert done.before.accuracy > 0.9 and accuracy(done.model, x, y) > 0.9


def test_a_phrase_put_into_a_full_text_leaves_its_marks():
    words = Vocabulary(tuple("_abcd[]"), 0, None, marks=(5, 6), opening=1, closing=1)
    full = np.array([[5, 3, 4, 3, 6], [5, 6, 0, 0, 0]] * 10)
    again = PhraseEdit(words, (1, 2)).put(full, None, np.random.default_rng(0))
    assert set(map(tuple, again.tolist())) == {(5, 3, 1, 2, 6), (5, 1, 2, 3, 6), (5, 1, 2, 6, 0)}


@pytest.mark.parametrize(("kind", "pad"), [("Bert", "[PAD]"), ("GPT2", None)])
def test_a_transformer_is_repaired_on_what_its_tokenizer_gives(kind, pad, monkeypatch, tmp_path):
    own = texts.tokenizer(tokens=texts.TOKENS if pad else texts.NO_PADDING, pad_token=pad)
    texts.classifier(kind, pad and 1).save_pretrained(tmp_path / "old")
    own.save_pretrained(tmp_path / "old")
    losses = []

    def first_loss(tuner, model):
        (ids, labels), *_ = tuner.judges
        rows = [row[row != tuner.feed.padding][None] for row in ids]
        alone = torch.tensor(np.vstack([texts.called(model, input_ids=row) for row in rows]))
        wanted = nn.functional.cross_entropy(alone, torch.tensor(labels))
        losses.extend(loss.item() for loss in (tuner._loss(model, (ids, labels)), wanted))
        return model

    monkeypatch.setattr(tuning.Tuner, "_best_copy", first_loss)
    done = rulelens.mend(tmp_path / "old", 2 * texts.TEXTS, [0, 1] * 40, "soup", recheck=False)
    assert losses[0] == pytest.approx(losses[1], abs=1e-4)
    again = rulelens.load_model(save_repair(done, tmp_path / "new"))
    assert again.rulelens_defaults["tokenizer"]("soup") == own("soup")


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_scripted_model_is_repaired_and_opens_again(brief, tmp_path):
    model, x, y, _ = cheater("table")
    done = rulelens.mend(torch.jit.script(model), x, y, 3, recheck=False)
    again = torch.jit.load(save_repair(done, tmp_path))
    assert torch.equal(again(torch.tensor(x)), done.model(torch.tensor(x)))
    assert not torch.equal(again(torch.tensor(x)), model(torch.tensor(x)))
