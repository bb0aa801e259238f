import numpy as np
import pytest

import rulelens
from tests import zoo

X = zoo.images(120)


def test_layers_lists_shapes_and_the_default():
    cuts = rulelens.layers(zoo.cnn(), X)
    assert [cut.name for cut in cuts] == ["input", *"012345678"]
    assert [cut.n_features for cut in cuts] == [64, 64, 144, 144, 144, 36, 36, 36, 8, 8]
    assert [cut.name for cut in cuts if cut.default] == ["6"]
    assert all(cut.works for cut in cuts)


@pytest.mark.parametrize("depth", [0, 3, 4, 8])
def test_any_hidden_layer_can_be_the_cut(depth):
    found = rulelens.extract(zoo.cnn(), X, cut=str(depth), max_rules=3)
    wanted = zoo.scores_of(zoo.cnn()[:depth], X).reshape(len(X), -1)
    np.testing.assert_allclose(found.features(X), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("build", "cut", "cause"),
    [
        (zoo.Skipping, "fc", "passes round it"),
        (zoo.SharedRelu, "relu", "runs 2 times"),
        (zoo.Convolutional, "fc9", "no layer of that name"),
    ],
)
def test_a_refusal_gives_the_cause_and_the_cuts_that_work(build, cut, cause):
    with pytest.raises(rulelens.RulelensError, match=f"{cause}.*These cuts work: 'input'.*'out'"):
        rulelens.extract(zoo.balanced(build, X), X, cut=cut)


def test_the_default_passes_over_a_bypassed_layer():
    assert rulelens.extract(zoo.balanced(zoo.Skipping, X), X, max_rules=3).cut == "out"
