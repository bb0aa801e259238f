import numpy as np
import pytest

import rulelens
from rulelens.rules.wording import number
from tests import zoo


def test_the_staircase_rounds_down_within_its_range():
    model = rulelens.discretise(zoo.linear([[1], [-1]]), [[0.0], [1.0]], stairs=4, low=-1, high=1)
    values = np.array([[-7], [-0.6], [-0.5], [0.49], [0.5], [0.99], [3]], np.float32)
    assert model(values)[:, 0].tolist() == [-1, -1, -0.5, 0, 0.5, 0.5, 1]


def test_the_staircase_sits_at_the_cut():
    x, model = zoo.images(), zoo.cnn()
    stepped = np.floor(zoo.scores_of(model[:6], x) * 5) / 5
    found = rulelens.discretise(model, x, stairs=50)(x)
    np.testing.assert_allclose(found, zoo.scores_of(model[6:], stepped), atol=1e-3)


def test_rules_for_a_discretised_network_are_exact_and_lie_on_its_edges(tmp_path):
    x = zoo.rows()
    model = rulelens.discretise(zoo.mlp(), x, stairs=20)
    found = rulelens.extract(model, x, method="dimlp")
    np.testing.assert_array_equal(found.predict(x), model.predict(x))
    thresholds = {number(c.threshold) for rule in found.rules for c in rule.conditions}
    assert thresholds <= {number(step / 2) for step in range(-10, 11)}

    found.save(tmp_path / "rules.json")
    with pytest.raises(rulelens.RulelensError, match="another model"):
        rulelens.load(tmp_path / "rules.json", zoo.mlp())
