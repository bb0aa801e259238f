"""Tiny, randomly initialised models from transformers, and timm's habits."""

import copy
import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch import nn

import rulelens
from rulelens.errors import ModelError
from rulelens.models.loading import load_model
from tests import zoo

X = zoo.images(60, (3, 32, 32))
VIT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def resnet(kind="ResNetForImageClassification", **settings):
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1], "num_labels": 3}
    return getattr(transformers, kind)(transformers.ResNetConfig(**sizes, **settings))


def vit():
    config = transformers.ViTConfig(image_size=32, patch_size=8, num_labels=3, **VIT)
    return transformers.ViTForImageClassification(config)


def classes_of(model):
    with torch.no_grad():
        return model(torch.tensor(X)).logits.argmax(1).numpy()


@pytest.mark.parametrize(("build", "cut"), [(resnet, "classifier.1"), (vit, "classifier")])
def test_a_transformers_classifier_is_cut_before_its_head(build, cut):
    model = zoo.balanced(build, X)
    found = rulelens.extract(model, X, method="dimlp")
    assert (found.cut, found.rules.n_features) == (cut, 16)
    np.testing.assert_array_equal(found.predict(X), classes_of(model))


def test_a_saved_folder_is_a_model(tmp_path):
    model = zoo.balanced(resnet, X)
    model.save_pretrained(tmp_path)
    found = rulelens.extract(tmp_path, X, method="dimlp")
    np.testing.assert_array_equal(found.predict(X), classes_of(model))


def processor(kind="BitImageProcessorPil", **settings):
    sizes = {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}
    return getattr(transformers, kind)(**settings or sizes)


PHOTOS = np.random.default_rng(0).integers(256, size=(40, 5, 7, 3), dtype=np.uint8)
PHOTOS = PHOTOS.repeat(9, 1).repeat(9, 2)
PICTURES = [Image.fromarray(photo) for photo in PHOTOS]


def pixels(own):
    return own(PICTURES, return_tensors="np")["pixel_values"]


def scores_of(model, values):
    with torch.no_grad():
        return model(torch.tensor(values)).logits.numpy()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A saved model with its processor, photographs as files, and the model's own scores."""
    path, values = tmp_path_factory.mktemp("pretrained"), pixels(processor())
    model = zoo.balanced(vit, values)
    model.save_pretrained(path / "model")
    processor().save_pretrained(path / "model")
    scores = scores_of(model, values)
    for at, picture in enumerate(PICTURES):
        (path / "photos").mkdir(exist_ok=True)
        picture.save(path / "photos" / f"{at}.png")
    return SimpleNamespace(model=path / "model", photos=path / "photos", scores=scores)


def assert_same_scores(found, inputs, wanted):
    np.testing.assert_allclose(found.observe(inputs).scores, wanted, atol=1e-4)


@pytest.mark.parametrize("first", ["files", "bytes", "normalised"])
def test_a_folders_processor_prepares_images_in_every_form(folder, first, tmp_path):
    forms = {
        "files": folder.photos,
        "bytes": PHOTOS,
        "normalised": pixels(processor()),
        "pictures": PICTURES,
        "floats": PHOTOS.transpose(0, 3, 1, 2) / 255,
        "tensor": torch.tensor(PHOTOS).float(),
    }
    rulelens.extract(folder.model, forms[first], max_rules=2).save(tmp_path / "rules.json")
    loaded = rulelens.load(tmp_path, folder.model)
    for inputs in forms.values():
        assert_same_scores(loaded, inputs, folder.scores)
    assert loaded.explain(PICTURES[3], data=PHOTOS).label == folder.scores[3].argmax()


@pytest.mark.parametrize(
    "own",
    [
        processor("ConvNextImageProcessorPil", size={"shortest_edge": 32}, crop_pct=0.8),
        processor("ViTImageProcessorPil", size={"height": 32, "width": 32}, do_rescale=False),
        processor("MobileViTImageProcessorPil"),
    ],
)
def test_a_processor_goes_beside_a_model_and_into_the_rule_file(own, tmp_path):
    model = zoo.balanced(resnet, values := pixels(own))
    rulelens.extract(model, PHOTOS, processor=own, max_rules=2).save(tmp_path / "rules.json")
    assert_same_scores(rulelens.load(tmp_path, model), PICTURES, scores_of(model, values))


def test_a_processor_of_the_users_own_is_passed_again(tmp_path):
    def own(picture):
        return np.asarray(picture.resize((32, 32))).transpose(2, 0, 1) / np.float32(64) - 2

    model = zoo.balanced(resnet, values := np.array([own(picture) for picture in PICTURES]))
    rulelens.extract(model, PICTURES, processor=own, max_rules=2).save(tmp_path / "rules.json")
    with pytest.raises(rulelens.RulelensError, match="Pass it to load"):
        rulelens.load(tmp_path, model).predict(PICTURES)
    loaded = rulelens.load(tmp_path, model, processor=own)
    assert_same_scores(loaded, PICTURES, scores_of(model, values))


def test_rules_on_pixels_see_the_same_crop_without_the_model(folder, tmp_path):
    found = rulelens.extract(folder.model, PHOTOS, cut="input", max_rules=2)
    found.save(tmp_path / "rules.json")
    cropped = processor()(PICTURES, do_normalize=False, return_tensors="np")["pixel_values"]
    space = found.extractor.space
    seen = rulelens.load(tmp_path).features(folder.photos)
    np.testing.assert_allclose(seen, space.of(cropped), atol=1e-5)


def test_what_would_get_round_the_processor_is_refused(folder):
    with pytest.raises(rulelens.RulelensError, match="Pass its image processor"):
        rulelens.extract(vit(), folder.photos)
    with pytest.raises(rulelens.RulelensError, match="leave out scaling"):
        rulelens.extract(folder.model, folder.photos, scaling=rulelens.Scaling(255, 0.5, 0.5))
    with pytest.raises(rulelens.RulelensError, match="leave out image_shape"):
        rulelens.extract(folder.model, folder.photos, image_shape=(64, 64))
    draws = np.random.default_rng(0)
    with pytest.raises(ModelError, match="without random crops"):
        rulelens.extract(vit(), PHOTOS, processor=lambda _: draws.random((3, 32, 32)))


def test_the_commands_use_a_folders_processor(folder, command):
    np.save("labels.npy", folder.scores.argmax(1))
    command("extract", folder.model, folder.photos, "--max-rules", 2, "-o", "out")
    given = "--model", folder.model, "--label", "labels.npy", "--json"
    assert (
        json.loads(command("evaluate", "out", folder.photos, *given).out)["network_accuracy"] == 1
    )


def test_a_folder_with_pickled_weights_needs_trust(tmp_path):
    model = zoo.balanced(resnet, X)
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ModelError, match="--trust"):
        load_model(tmp_path)
    np.testing.assert_array_equal(classes_of(load_model(tmp_path, trust=True)), classes_of(model))


def test_a_folder_with_its_own_code_needs_trust(tmp_path):
    classes = '{"AutoConfig": "own.Config", "AutoModelForImageClassification": "own.Net"}'
    (tmp_path / "config.json").write_text(f'{{"model_type": "own", "auto_map": {classes}}}')
    (tmp_path / "own.py").write_text("raise SystemExit('the code ran')")
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(ModelError, match=r"brings its own code.*--trust"):
        load_model(tmp_path)


def test_a_folder_without_a_trained_head_is_refused(tmp_path):
    resnet("ResNetModel").save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=r"no weights for 'classifier\.1\.bias'"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("problem", "message"),
    [("regression", "for regression"), ("multi_label_classification", "be multi-label")],
)
def test_a_configuration_for_another_task_is_refused(problem, message):
    with pytest.raises(ModelError, match=message):
        rulelens.extract(resnet(problem_type=problem), X)


def test_dense_layers_stored_as_convolutions_belong_to_the_head_as_in_timms_vgg():
    def vgg():
        body = nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(8)
        return nn.Sequential(*body, nn.Conv2d(4, 8, 4), nn.ReLU(), nn.Flatten(), nn.Linear(8, 3))

    found = rulelens.extract(zoo.balanced(vgg, X), X, max_rules=3)
    assert (found.cut, found.rules.n_features) == ("3", 4 * 4 * 4)


def test_class_names_come_from_a_transformers_config():
    model = copy.deepcopy(zoo.mlp())
    model.config = SimpleNamespace(id2label={1: "bee", 0: "ant", 2: "cat"})
    assert rulelens.extract(model, zoo.rows(), max_rules=3).class_names == ("ant", "bee", "cat")
