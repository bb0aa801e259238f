import numpy as np
import pytest
import torch

import rulelens
from rulelens.errors import DataError, LimitError, OptionError
from rulelens.training.trainer import train


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def test_rules_of_a_trained_mlp_are_in_the_units_of_the_table(table):
    x, y = table
    model = train(x, y, epochs=15)
    assert model.class_names == ("high", "low")
    assert model.predict([[7000, 0, 0], [3000, 0, 0]]).tolist() == [0, 1]
    first = rulelens.extract(model, x, max_rules=2, max_conditions=1).rules[0].conditions[0]
    assert first.feature == 0
    assert first.threshold == pytest.approx(5000, abs=150)


def test_the_image_cnn_is_the_papers():
    model = train(np.random.default_rng(0).random((8, 28, 28)), np.arange(8) % 2, epochs=1)
    assert model.convolution1.weight.shape == (32, 1, 5, 5)
    assert model.convolution2.weight.shape == (32, 1, 5, 5)
    assert model.hidden1.weight.shape == (256, 512)
    cuts = rulelens.layers(model, np.random.default_rng(1).random((8, 28, 28)))
    assert [(cut.name, cut.n_features) for cut in cuts if cut.default] == [("hidden1", 512)]


@pytest.mark.parametrize("augment", [None, "shift"])
def test_byte_images_are_learned_and_taken_in_any_layout(bars, augment):
    x, y = bars
    model = train(x[:120], y[:120], epochs=5, augment=augment)
    assert (model.predict(x[120:]) == y[120:]).all()
    assert (model.predict(x[120:].transpose(0, 3, 1, 2) / 255) == y[120:]).all()
    assert model.rulelens_defaults["scaling"] == rulelens.Scaling()


def test_large_images_are_shrunk_inside_the_model(bars):
    x, y = bars
    large = x.repeat(3, 1).repeat(3, 2)
    model = train(large, y, image_size=20, epochs=1)
    small, big = (torch.from_numpy(z[:4].transpose(0, 3, 1, 2) / 255).float() for z in (x, large))
    assert torch.allclose(model(small), model(big), atol=1e-4)
    assert model.rulelens_defaults["image_shape"] == (3, 60, 60)


def test_a_flattening_network_refuses_another_layout(bars):
    x, y = bars
    model = train(x, y, network="mlp", epochs=1)
    with pytest.raises(rulelens.RulelensError, match=r"trained on \(3, 20, 20\)"):
        model(torch.from_numpy(x).float())


def test_a_gap_can_itself_decide_the_class():
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = np.arange(200) % 2
    x[y == 1, 1] = np.nan
    assert train(x, y, epochs=10).predict([[0, np.nan], [0, 0]]).tolist() == [1, 0]


def test_the_seed_decides_the_weights_and_the_callers_state_is_kept(table):
    before = torch.get_rng_state()
    with torch.no_grad():
        first, again, other = (train(*table, epochs=2, seed=seed) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_early_stopping_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(200, 20)), rng.integers(2, size=200)
    stopped = train(*noise, patience=4, tuning=0.3)
    assert stopped.outcome.epochs < 20
    assert same_weights(stopped, train(*noise, epochs=stopped.outcome.epochs - 4, tuning=0.3))


def test_stop_at_ends_training_at_the_first_epoch_that_reaches_it(table):
    slow = {"tuning": 0, "learning_rate": 0.0003}
    outcome = train(*table, stop_at=0.95, **slow).outcome
    assert outcome.training_accuracy >= 0.95
    assert train(*table, epochs=outcome.epochs - 1, **slow).outcome.training_accuracy < 0.95


def test_tuning_rows_shape_neither_weights_nor_preprocessing(table):
    x, y = table
    changed = np.vstack([x[:300], 9 * x[300:]])
    models = [train(rows, y, tuning=range(300, 400), epochs=1) for rows in (x, changed)]
    assert same_weights(*models)
    assert models[0].outcome.tuning_samples == 100


@pytest.mark.parametrize(
    ("labels", "given", "names"),
    [
        ([1, 2, 3, 1], None, ("1", "2", "3")),
        ([0, 1, 1, 0], ["no", "yes"], ("no", "yes")),
        (["a", "b", "a", "b"], ["b", "a"], ("b", "a")),
        (np.eye(2)[[0, 1, 1, 0]], None, ("0", "1")),
    ],
)
def test_class_names(labels, given, names):
    assert train(np.eye(4), labels, class_names=given, epochs=1).class_names == names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "cnn"}, "network must be 'mlp', 'dimlp', 'image-cnn' or 'text-cnn'"),
        ({"network": "image-cnn"}, "rows of a table.*Choose mlp or dimlp"),
        ({"augment": "shift"}, "augment belongs to the image-cnn"),
        ({"network": "mlp", "ensemble": "bagging"}, "ensemble belongs to the dimlp"),
        ({"members": 5}, "members belongs to an ensemble"),
        ({"hidden": [8, 0]}, "hidden must be a whole number"),
        ({"stop_at": 99.5}, "stop_at must be a number above 0 and at most 1"),
        ({"tuning": 1.0}, "tuning must be a share"),
        ({"tuning": [400]}, "row numbers of some of the 400 samples"),
    ],
)
def test_impossible_options(table, options, message):
    with pytest.raises(OptionError, match=message):
        train(*table, **options)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.eye(4), None, "needs a label"),
        (np.eye(4), [0, 1, 0], "4 samples but 3 labels"),
        (np.eye(4), ["a"] * 4, "Every sample has the label 'a'"),
        (np.eye(4), [0.5, 1.5, 0.1, 2], "fractions, not classes"),
        (np.eye(4), ["a", None, "b", "a"], "labels are missing"),
        (np.eye(30), np.arange(30), "30 different labels"),
        ([[0], [np.inf]], [0, 1], "Sample 1 has a value that is infinite"),
        (np.zeros((2, 3, 9, 9, 9)), [0, 1], "are not images"),
    ],
)
def test_unusable_data(x, y, message):
    with pytest.raises(DataError, match=message):
        train(x, y)


def test_a_network_too_large_for_the_memory_is_refused(table):
    with pytest.raises(LimitError, match="Training a network of"):
        train(*table, hidden=[10**6, 10**6])
