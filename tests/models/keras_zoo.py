"""Tiny Keras models in each of Keras's styles. All take `IMAGES`, and their head begins at `fc`."""

import keras
import numpy as np
from keras import layers

from tests import zoo

IMAGES = zoo.images(80, (8, 8, 1))


def sequential(*ending):
    keras.utils.set_random_seed(0)
    body = [layers.Conv2D(4, 3, activation="relu", name="conv"), layers.MaxPooling2D()]
    head = [layers.Flatten(), layers.Dropout(0.5), layers.Dense(8, "tanh", name="fc")]
    ending = ending or [layers.Dense(3, "softmax", name="out")]
    return keras.Sequential([keras.Input((8, 8, 1)), *body, *head, *ending])


def functional():
    values = inputs = keras.Input((8, 8, 1), name="image")
    for layer in sequential().layers:
        values = layer(values)
    return keras.Model({"image": inputs}, {"classes": values})


def nested():
    parts = sequential().layers
    inputs = keras.Input((8, 8, 1))
    base, head = keras.Sequential(parts[:3], name="base"), keras.Sequential(parts[3:], name="head")
    return keras.Model(inputs, head(base(inputs)))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.parts = sequential().layers

    def call(self, values):
        for layer in self.parts:
            values = layer(values)
        return values


def subclassed():
    model = Subclassed()
    model(IMAGES[:2])
    return model


def by_hand(model, x):
    """The features and the logits of any of these models, from its weights with numpy alone."""
    kernel, bias, w1, b1, w2, b2 = (weight.value.detach().numpy() for weight in model.weights)
    windows = np.lib.stride_tricks.sliding_window_view(x[..., 0], (3, 3), (1, 2))
    maps = np.maximum(np.einsum("nijab,abc->nijc", windows, kernel[:, :, 0]) + bias, 0)
    features = maps.reshape(len(x), 3, 2, 3, 2, 4).max((2, 4)).reshape(len(x), -1)
    return features, np.tanh(features @ w1 + b1) @ w2 + b2


def balanced(model):
    """The model with its last bias moved so that every class occurs."""
    model.weights[-1].assign(-by_hand(model, IMAGES)[1].mean(0))
    return model
