import numpy as np
import pytest
from torch import nn

import rulelens
from rulelens.networks.probe import Probe
from rulelens.opening.models import Setup
from rulelens.opening.opened import open_model
from tests import zoo


def probe_of(model, x):
    network = open_model(model, x, Setup()).lens.network
    return Probe(network, *network.forward(x))


def test_a_feature_that_moves_every_score_alike_decides_nothing():
    model = zoo.linear([[1, 0, 3, 0.5], [-1, 0, 3, 0]])
    assert probe_of(model, zoo.rows(width=4)).responsive().tolist() == [True, False, False, True]


def test_only_the_edge_at_the_boundary_is_effective():
    x = zoo.rows(width=2)
    edges = [np.array([-1, 0, 0.5, 1], np.float32)] * 2
    found = probe_of(zoo.linear([[0, 0], [1, 0]], [0.5, 0]), x).effective(np.arange(2), edges)
    assert [flags.tolist() for flags in found] == [[False, False, True, False], [False] * 4]


@pytest.mark.parametrize("method", ["compact", "dimlp"])
def test_rules_ignore_a_column_that_gives_the_answer_away_but_is_never_read(method):
    x, model = zoo.rows(), zoo.mlp()
    blind = nn.Sequential(zoo.linear(np.eye(5, 6)), model)
    leaky = np.c_[x, zoo.classes_of(model, x)].astype(np.float32)
    assert 5 not in rulelens.extract(blind, leaky, method=method).rules.tested
    assert 5 in rulelens.RuleClassifier(method).fit(leaky, leaky[:, 5]).rules_.tested
