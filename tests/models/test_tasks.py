import re
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.errors import ModelError
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from tests import zoo
from tests.models.keras_zoo import keras, layers

X = zoo.rows(width=2)
# The first two labels go together, or exclude each other.
TOGETHER, EXCLUSIVE = [[9, 0], [9, 1], [-9, 0]], [[9, 0], [-9, 0], [0, 0]]


def with_sigmoids(weights, framework, folder):
    model = nn.Sequential(zoo.linear(weights), nn.Sigmoid())
    if framework == "onnx":
        return zoo.save_onnx(model, X, folder / "model.onnx")
    if framework == "torch":
        return model
    model = dense(weights, None if framework == "keras loss" else "sigmoid")
    model.compile(loss=keras.losses.BinaryCrossentropy(from_logits=framework == "keras loss"))
    return model


def dense(weights, activation):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(len(weights), activation)])
    model.weights[0].assign(np.array(weights, np.float32).T)
    return model


every_framework = pytest.mark.parametrize("framework", ["torch", "onnx", "keras", "keras loss"])


@every_framework
def test_sigmoids_that_are_high_together_are_multi_label(framework, tmp_path):
    with pytest.raises(ModelError, match=r"multi-label: its sigmoids .* explain each label"):
        rulelens.extract(with_sigmoids(TOGETHER, framework, tmp_path), X)


@every_framework
@pytest.mark.parametrize("weights", [EXCLUSIVE, [[-9, 0]]])
def test_sigmoids_that_choose_one_class_are_a_classifier(weights, framework, tmp_path):
    found = rulelens.extract(with_sigmoids(weights, framework, tmp_path), X)
    assert found.predict(np.array([[1.0, 0.0], [-1.0, 0.0]])).tolist() == [0, 1]


def test_one_output_that_is_always_large_is_regression():
    with pytest.raises(ModelError, match=r"regression: its one output runs from .* threshold"):
        rulelens.extract(zoo.linear([[10, 0]], [300.0]), X)


def test_one_logit_is_a_classifier_however_large_it_gets():
    found = rulelens.extract(zoo.linear([[1000, 0]]), X)
    assert found.predict(np.array([[-1.0, 0.0], [1.0, 0.0]])).tolist() == [0, 1]


@pytest.mark.parametrize("loss", ["mse", "mean_absolute_error", keras.losses.Huber()])
def test_keras_tells_regression_by_its_loss(loss):
    model = dense([[1, 0]], None)
    model.compile(loss=loss)
    with pytest.raises(ModelError, match="regression: it has a plain output"):
        rulelens.extract(model, X)


def test_a_sigmoid_that_was_trained_on_squared_error_is_a_classifier():
    model = dense([[1, 0]], "sigmoid")
    model.compile(loss="mse")
    assert rulelens.extract(model, X).class_names == ("0", "1")


def opened(model, **setup):
    return open_model(model, X, Setup(**setup))


def by_hand(logits):
    return 1 / (1 + torch.exp(-logits))


@pytest.mark.parametrize("form", ["layer", "by hand", "function", "keras"])
@pytest.mark.parametrize(("weights", "bias"), [(TOGETHER, 0.0), ([[9, 0], [0, 9]], -12.0)])
def test_sigmoids_are_multi_label_however_they_are_made(weights, bias, form):
    logits = zoo.linear(weights, [bias] * len(weights))
    model = nn.Sequential(logits, nn.Sigmoid())
    if form == "by hand":
        model[1].forward = by_hand
    elif form == "function":
        model = partial(zoo.scores_of, model)
    elif form == "keras":
        model = dense(weights, "sigmoid")
        model.weights[1].assign([bias] * len(weights))
    with pytest.raises(ModelError, match="low for every class" if bias else "high for several"):
        opened(model)


def test_sigmoids_that_were_trained_to_compete_are_a_classifier():
    model = dense(TOGETHER, "sigmoid")
    model.compile(loss="sparse_categorical_crossentropy")
    assert opened(model).n_classes == 3


@pytest.mark.parametrize("loss", ["mse", keras.losses.Huber(), keras.losses.mean_absolute_error])
@pytest.mark.parametrize("width", [1, 2])
def test_a_keras_file_keeps_the_loss_that_shows_a_small_regression(loss, width, tmp_path):
    model = dense([[0.05, 0]] * width, None)
    model.weights[1].assign([0.3] * width)
    model.compile(loss=loss)
    with warnings.catch_warnings(action="ignore"):
        model.save(tmp_path / "model.keras")
    with pytest.raises(ModelError, match="regression: it has a plain output"):
        opened(tmp_path / "model.keras")


def test_a_softmax_over_one_output_is_refused():
    with pytest.raises(ModelError, match="softmax over one output"):
        opened(nn.Sequential(zoo.linear([[1, 0]]), nn.Softmax(1)))


@pytest.mark.parametrize(
    ("model", "threshold", "words"),
    [
        (zoo.linear(EXCLUSIVE), None, "the highest wins"),
        (zoo.linear([[0.1, 0]], [0.5]), None, "logit: above 0 is"),
        (zoo.linear([[1, 0]]), 0.9, "logit: above 2.2 is"),
        (lambda x: 1 / (1 + np.exp(-x[:, 0])), None, "probability: above 0.5 is"),
        (nn.Sequential(zoo.linear(EXCLUSIVE), nn.Softmax(1)), None, "^$"),
        (lambda x: x[:, 0] > 0, None, "^$"),
    ],
)
def test_a_bare_output_comes_with_how_it_was_read(model, threshold, words):
    assert re.search(words, opened(model, threshold=threshold).extractor.wiring.reading)
