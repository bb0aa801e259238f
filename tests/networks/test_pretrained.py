"""Tiny, randomly initialised models from transformers, and timm's habits."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from torch import nn

import rulelens
from rulelens.errors import ModelError
from rulelens.networks.loading import load_model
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
