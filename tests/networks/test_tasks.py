import numpy as np
import pytest
from torch import nn

import rulelens
from rulelens.errors import ModelError
from tests import zoo
from tests.networks.keras_zoo import keras, layers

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
