"""The model's own answer decides, and where it has several the user is asked."""

from collections import namedtuple

import numpy as np
import onnx
import pytest
import torch
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from torch import nn

import rulelens
from rulelens.errors import ModelError, OptionError
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from tests import zoo
from tests.models.keras_zoo import keras, layers

pytestmark = pytest.mark.filterwarnings("ignore:Attribute `prob[AB]_`")  # skl2onnx reads them.

X = zoo.rows(120, 3)
MATRIX = {"zipmap": False, "output_class_labels": True}
Pair = namedtuple("Pair", "age sex")


class Heads(nn.Module):
    def __init__(self, pack, widths=(2, 2)):
        super().__init__()
        torch.manual_seed(0)
        self.pack, self.body = pack, nn.Linear(3, 8, bias=False)
        self.heads = nn.ModuleList(nn.Linear(8, width, bias=False) for width in widths)

    def forward(self, x):
        hidden = self.body(x)
        return self.pack(hidden, *(head(hidden) for head in self.heads))


def answers(model, x=X, **setup):
    opened = open_model(model, x, Setup(**setup))
    chosen = opened.extractor.network.forward(x)[1].argmax(1)
    return np.array(opened.class_names)[chosen] if opened.class_names else chosen


def two_heads(form, widths, folder):
    """The model, the names of its outputs, and the second one's scores."""
    if form == "keras":
        source = keras.Input((3,))
        ends = [layers.Dense(n, name=name)(source) for n, name in zip(widths, "ab", strict=True)]
        model = keras.Model(source, ends)
        return model, "ab", model(X)[1].detach()
    packs = {"dict": lambda _, a, b: {"a": a, "b": b}, "named": lambda _, a, b: Pair(a, b)}
    model = Heads(packs.get(form, lambda _, a, b: (a, b)), widths)
    second = model.heads[1](model.body(torch.tensor(X))).detach()
    if form == "onnx":
        path = zoo.save_onnx(model, X, folder / "model.onnx")
        return path, [value.name for value in onnx.load(path).graph.output], second
    if form == "function":
        return lambda x: model(torch.tensor(x)), "01", second
    return model, {"dict": "ab", "named": Pair._fields}.get(form, "01"), second


@pytest.mark.parametrize("widths", [(2, 2), (4, 3)])
@pytest.mark.parametrize("form", ["tuple", "dict", "named", "onnx", "keras", "function"])
def test_of_two_heads_the_user_chooses(form, widths, tmp_path):
    model, names, second = two_heads(form, widths, tmp_path)
    with pytest.raises(ModelError, match=f"several outputs: '{names[0]}' .*, '{names[1]}'"):
        answers(model)
    for output in (1, "1", names[1]):
        np.testing.assert_array_equal(answers(model, output=output), second.argmax(1))
    with pytest.raises(OptionError, match=f"no output 2. It has these: '{names[0]}'"):
        answers(model, output=2)


@pytest.mark.parametrize("form", ["dict", "function"])
def test_saved_rules_remember_the_output(form, tmp_path):
    model = two_heads(form, (2, 2), tmp_path)[0]
    found = rulelens.extract(model, X, output=1, max_rules=2)
    found.save(tmp_path / "rules.json")
    assert rulelens.load(tmp_path / "rules.json", model).evaluate(X) == found.evaluate(X)


@pytest.mark.parametrize(
    "pack",
    [
        lambda hidden, z: (hidden, z),
        lambda hidden, z: (z, z.softmax(1)),
        lambda hidden, z: (z.softmax(1), z.log_softmax(1), hidden),
        lambda hidden, z: (z.argmax(1), z),
        lambda hidden, z: z.argmax(1),
        lambda hidden, z: (z, torch.full((len(z),), 40)),
    ],
)
def test_features_and_other_forms_of_one_answer_are_no_choice(pack):
    wanted = zoo.classes_of(Heads(lambda _, z: z, [3]), X)
    np.testing.assert_array_equal(answers(Heads(pack, [3])), wanted)


LABELS = {
    "threshold": (1, lambda _, z: (z.sigmoid(), z.sigmoid() > 0.4)),
    "label alone": (3, lambda _, z: z.argmax(1)),
    "weighted": (3, lambda _, z: (z, (z + torch.tensor([0, 0, 0.3])).argmax(1))),
    "confidence": (3, lambda _, z: tuple(z.softmax(1).max(1))),
    "looked up": (3, lambda _, z: (z, torch.tensor([7, 5, 9])[z.argmax(1)])),
}


@pytest.mark.parametrize("kind", LABELS)
def test_the_label_of_an_exported_network_decides(kind, tmp_path):
    model = Heads(LABELS[kind][1], LABELS[kind][:1])
    result = model(torch.tensor(X))
    wanted = (result[1] if isinstance(result, tuple) else result).ravel()
    found = answers(zoo.save_onnx(model, X, tmp_path / "model.onnx"))
    np.testing.assert_array_equal(found.astype(int), wanted)


def test_the_threshold_in_a_module_decides_unless_another_is_given():
    model = Heads(LABELS["threshold"][1], [1])
    chances, labels = (part.ravel() for part in model(torch.tensor(X)))
    np.testing.assert_array_equal(answers(model), labels)
    np.testing.assert_array_equal(answers(model, threshold=0.6), chances > 0.6)


def test_a_label_that_does_not_go_by_the_scores_is_a_choice():
    model = Heads(LABELS["confidence"][1], [3])
    with pytest.raises(ModelError, match="several outputs"):
        answers(model)
    np.testing.assert_array_equal(answers(model, output=1), model(torch.tensor(X))[1])


@pytest.mark.parametrize("names", [[0, 1], [-1, 1], ["no", "yes"], ["low", "high", "normal"]])
@pytest.mark.parametrize("form", ["svc", "zipmap", "matrix", "label alone"])
def test_a_converted_estimator_gives_its_own_labels(form, names):
    y = np.array(names)[np.digitize(X[:, 0], [-0.4, 0.5][: len(names) - 1])]
    model = (SVC() if form == "svc" else LogisticRegression()).fit(X, y)
    graph = to_onnx(model, X[:1], options=MATRIX if form == "matrix" else None)
    if form == "label alone":
        del graph.graph.output[1:]
    np.testing.assert_array_equal(answers(graph).astype(str), model.predict(X).astype(str))


def test_a_threshold_needs_a_graph_with_probabilities():
    y = X[:, 0] > 0
    model = LogisticRegression().fit(X, y.astype(int))
    found = answers(to_onnx(model, X[:1]), threshold=0.9)
    np.testing.assert_array_equal(found, model.predict_proba(X)[:, 1] > 0.9)
    with pytest.raises(OptionError, match="threshold needs a model that gives probabilities"):
        answers(to_onnx(SVC().fit(X, y.astype(int)), X[:1]), threshold=0.9)


@pytest.mark.parametrize("model", [LinearRegression(), DecisionTreeRegressor()])
def test_a_converted_regressor_is_refused(model):
    with pytest.raises(ModelError, match="converted from a regressor"):
        answers(to_onnx(model.fit(X, X[:, 0] / 10 + 0.5), X[:1]))
