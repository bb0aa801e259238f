import numpy as np
import pytest

import rulelens
from rulelens.errors import DataError, ModelError, OptionError
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from tests import zoo
from tests.models import keras_zoo
from tests.models.keras_zoo import IMAGES, balanced, by_hand, keras, layers, sequential


def network_of(model, x=IMAGES, cut=None, **setup):
    return open_model(model, x, Setup(**setup)).cut_at(cut).network


@pytest.mark.parametrize(
    ("style", "cut"),
    [("sequential", "fc"), ("functional", "fc"), ("nested", "head/fc"), ("subclassed", "fc")],
)
def test_every_style_is_cut_where_the_convolutions_end(style, cut):
    model = getattr(keras_zoo, style)()
    features, logits = by_hand(model, IMAGES)
    network = network_of(model)
    assert network.wiring.cut == cut
    np.testing.assert_allclose(network.forward(IMAGES)[0], features, atol=1e-5)
    np.testing.assert_allclose(network.forward(IMAGES)[1], logits, atol=1e-5)
    np.testing.assert_allclose(network.head(features[::-1]), logits[::-1], atol=1e-5)


def test_gives_the_results_of_inner_layers():
    model = keras_zoo.nested()
    found = network_of(model).backend.results(IMAGES, ["base/conv", "base", "absent"])
    assert {name: values.shape for name, values in found.items()} == {
        "base/conv": (80, 6, 6, 4),
        "base": (80, 36),
    }
    np.testing.assert_allclose(found["base"], by_hand(model, IMAGES)[0], atol=1e-5)


def test_rules_are_made_saved_and_loaded_with_the_model(tmp_path):
    model = balanced(sequential())
    rulelens.extract(model, IMAGES, method="dimlp").save(tmp_path / "rules.json")
    channels_first = IMAGES.transpose(0, 3, 1, 2)
    found = rulelens.load(tmp_path / "rules.json", model).predict(channels_first)
    np.testing.assert_array_equal(found, by_hand(model, IMAGES)[1].argmax(1))
    with pytest.raises(rulelens.RulelensError, match="for other weights"):
        rulelens.load(tmp_path / "rules.json", sequential())


@pytest.mark.parametrize(
    "ending",
    [
        lambda: [layers.Dense(3)],
        lambda: [layers.Dense(3), layers.Softmax()],
        lambda: [layers.Dense(3), layers.Activation("log_softmax"), layers.Reshape((1, 3))],
        lambda: [layers.Dense(1, "sigmoid")],
        lambda: [layers.Dense(1)],
    ],
)
def test_scores_come_from_before_the_softmax_or_sigmoid(ending):
    model = sequential(*ending())
    logits = by_hand(model, IMAGES)[1]
    scores = network_of(model).forward(IMAGES)[1]
    np.testing.assert_allclose(scores[:, -logits.shape[1] :], logits, atol=1e-5)


def test_a_layer_that_is_passed_round_or_runs_twice_is_no_cut():
    inputs, shared = keras.Input((5,)), layers.Dense(5, name="shared")
    hidden = layers.Dense(5, name="inner")(shared(shared(inputs))) + inputs
    model = keras.Model(inputs, layers.Dense(2, name="out")(hidden))
    assert {cut.name: cut.problem for cut in rulelens.layers(model, zoo.rows())} == {
        "input": None,
        "shared": "it runs 2 times on each batch",
        "inner": "part of the model passes round it",
        "out": None,
    }


def test_token_ids_reach_an_embedding():
    text = [layers.Embedding(30, 6), layers.Conv1D(4, 2), layers.GlobalMaxPooling1D()]
    model = keras.Sequential(
        [keras.Input((None,), dtype="int32"), *text, layers.Dense(2, name="out")]
    )
    wiring = network_of(model, zoo.tokens()).wiring
    assert (wiring.cut, wiring.feature_shape) == ("out", (4,))
    with pytest.raises(ModelError, match="takes int32"):
        network_of(model, zoo.tokens() / 7)


def test_bytes_are_not_scaled_twice(tmp_path):
    inner, pixels = sequential(), (IMAGES * 255).astype(np.uint8)
    model = keras.Sequential([keras.Input((8, 8, 1)), layers.Rescaling(1 / 255), inner])
    np.save(tmp_path / "x.npy", pixels)
    scores = network_of(model, tmp_path / "x.npy").forward(pixels)[1]
    np.testing.assert_allclose(scores, by_hand(inner, pixels / 255)[1], atol=1e-5)


def test_the_model_is_left_as_it_was_even_by_an_error():
    countdown = iter(range(3))
    model = sequential(
        layers.Dense(3, "softmax"), layers.Lambda(lambda z: z + 0 * next(countdown), (3,))
    )
    with pytest.raises(ModelError, match="fails on samples"):
        rulelens.extract(model, IMAGES)
    assert not any("call" in vars(layer) for layer in model.layers)
    assert model.layers[-2].activation is keras.activations.softmax


def test_refuses_what_it_cannot_run():
    left, right = keras.Input((2,), name="left"), keras.Input((2,), name="right")
    with pytest.raises(ModelError, match="needs the input 'right' beside the samples"):
        network_of(keras.Model([left, right], left + right), zoo.rows(width=2))
    with pytest.raises(ModelError, match="not built"):
        network_of(keras.Sequential([layers.Dense(2)]))
    with pytest.raises(DataError, match=r"the model takes \(8, 8, 1\)"):
        network_of(sequential(), zoo.rows())
    with pytest.raises(ModelError, match=r"fails on samples of shape \(5,\): (?!Exception)"):
        network_of(keras_zoo.subclassed(), zoo.rows())
    with pytest.raises(OptionError, match="'abacus' cannot be used"):
        network_of(sequential(), device="abacus")
