import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

import rulelens
from rulelens.training import loop
from rulelens.training.loop import fit
from rulelens.training.trainer import train

STAIRS = 10


@pytest.fixture(scope="module", params=[None, "bagging", "arcing"])
def model(request, table):
    members = 3 if request.param else None
    model = train(
        *table, network="dimlp", ensemble=request.param, members=members, stairs=STAIRS, epochs=8
    )
    # The sigmoid is odd about its middle, so this is the same network with a negative weight.
    with torch.no_grad():
        for tensor in (model.members.weight, model.members.bias):
            tensor[0, 0, 0] *= -1
        model.members.weights[0][0, 0] *= -1
    return model.eval()


def arrays(model):
    return {name: tensor.double().numpy() for name, tensor in model.state_dict().items()}


def test_it_learns(model, table):
    x, y = table
    assert np.mean(np.array(model.class_names)[model.predict(x)] == y) > 0.85


def test_scores_are_the_mean_of_the_members_run_with_their_staircases(model, table):
    x, w = table[0], arrays(model)
    rows = (x - w["standardise.mean"]) / w["standardise.deviation"]
    # Ten stairs on [-5, 5] are one wide, with their middles at the halves.
    stairs = np.clip(np.floor(rows * w["members.weight"] + w["members.bias"]), -5, 4) + 0.5
    hidden = (expit(stairs) - 0.5) @ w["members.weights.0"] + w["members.biases.0"]
    scores = (expit(hidden) - 0.5) @ w["members.weights.1"] + w["members.biases.1"]
    found = model.scores(torch.from_numpy(x)).exp()
    np.testing.assert_allclose(found, softmax(scores, 2).mean(0), atol=1e-5)


def test_edges_are_knot_less_bias_over_weight_for_every_member(model):
    w = arrays(model)
    cut, edges = model.staircase_edges()
    assert cut == "input"
    for column, found in enumerate(edges):
        weight, bias = w["members.weight"][..., column], w["members.bias"][..., column]
        standard = np.sort(((np.arange(-4, 5) - bias) / weight).ravel())
        wanted = standard * w["standardise.deviation"][column] + w["standardise.mean"][column]
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


def test_a_value_on_an_edge_is_on_the_stair_above_whatever_the_sign_of_the_weight(model):
    edges = model.staircase_edges()[1][0].astype(np.float32)

    def scores(values):
        return model.scores(torch.from_numpy(np.pad(values[:, None], [(0, 0), (0, 2)])))

    last_of_stair = np.nextafter(np.r_[edges[1:], np.float32(1e9)], np.float32(-np.inf))
    assert torch.equal(scores(edges), scores(last_of_stair))
    assert (scores(edges) != scores(np.nextafter(edges, np.float32(-np.inf)))).any(1).all()


def test_one_rule_set_on_the_networks_own_thresholds_is_exact(model, table):
    found = rulelens.extract(model, table[0], method="dimlp")
    edges = model.staircase_edges()[1]
    assert found.scores.explained == 1
    assert all(c.threshold in edges[c.feature] for rule in found.rules for c in rule.conditions)


def test_bagging_gives_each_member_a_bootstrap_sample(table, monkeypatch):
    given = []
    monkeypatch.setattr(loop, "fit", lambda *a: given.append(a[1]) or fit(*a))
    train(*table, ensemble="bagging", tuning=0, epochs=1)
    draws = given[0].draws
    assert draws.sum(0).tolist() == [400] * 25
    assert (draws == 0).float().mean() == pytest.approx(1 / np.e, abs=0.02)
    assert len(draws.unique(dim=1).T) == 25


def test_arcing_draws_a_sample_by_one_plus_its_mistakes_to_the_fourth(table, monkeypatch):
    x, y = table[0], np.arange(400) % 2
    odds, bootstrap = [], loop.bootstrap
    monkeypatch.setattr(loop, "bootstrap", lambda o: odds.append(o) or bootstrap(o))
    model = train(x, y, ensemble="arcing", tuning=0, epochs=2)
    wrong = model.member_scores(torch.from_numpy(x)).argmax(2).numpy() != y[:, None]
    for member, found in enumerate(odds):
        assert found.tolist() == (1 + wrong[:, :member].sum(1) ** 4).tolist()
    assert set(odds[2].tolist()) == {1, 2, 17}
