import tracemalloc

import numpy as np
import pytest
import torch
from torch import nn

import rulelens
from rulelens.extraction.opening import open_model
from rulelens.modalities.setup import Setup
from rulelens.models.probe import Probe
from tests import zoo


def probe_of(model, x):
    network = open_model(model, x, Setup()).extractor.network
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


def test_a_move_to_the_same_value_asks_the_network_nothing():
    x, weights, asked = zoo.rows(width=2), np.array([[1, 2], [-3, 1]]), []
    model = zoo.linear(weights)
    probe = probe_of(model, x)
    model.register_forward_pre_hook(lambda _, given: asked.append(len(given[0])))
    rows, columns = np.arange(6), np.array([0, 1, 0, 1, 0, 1])
    values = np.where(rows < 3, x[rows, columns], 7)
    wanted = x[:6].copy()
    wanted[rows, columns] = values
    np.testing.assert_allclose(probe.moved(rows, columns, values), wanted @ weights.T, atol=1e-5)
    assert asked == [3]


@pytest.mark.parametrize(
    ("cut", "width", "work", "cheap"),
    [
        ("3", 8, 144 * 8 + 8 * 3, True),
        ("2", 8, 144 * 8 + 8 * 3, True),
        ("input", 8, None, False),
        ("3", 30_000, 147 * 30_000, False),
    ],
)
def test_a_head_is_cheap_if_it_is_dense_and_modest(cut, width, work, cheap):
    head = nn.Flatten(), nn.Linear(144, width), nn.Linear(width, 3)
    model, x = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), *head), zoo.images(8)
    network = open_model(model, x, Setup()).cut_at(cut).network
    assert (network.head_work, Probe(network, *network.forward(x)).cheap) == (work, cheap)


def test_a_thousand_classes_need_no_copy_of_the_scores():
    torch.manual_seed(0)
    model, read = nn.Linear(300, 1000), np.arange(300) % 3 > 0
    model.weight.data[:, ~read] = 0
    probe = probe_of(model, zoo.rows(20_000, 300))
    tracemalloc.start()
    found = probe.responsive()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.tolist() == read.tolist()
    assert peak < probe.scores.nbytes / 2


def test_a_wide_cut_takes_about_one_row_for_each_feature_that_is_read():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 64, 1), nn.Flatten(), nn.Linear(4096, 3))
    read, x, batches = np.arange(4096) % 512 > 0, zoo.images(8), []
    model[0].weight.data.fill_(1)
    model[2].weight.data = torch.tensor(np.outer([1, 0, -1], read), dtype=torch.float32)
    network = open_model(model, x, Setup()).cut_at(None).network
    probe = Probe(network, *network.forward(x))
    model[2].register_forward_hook(lambda _, __, scores: batches.append(len(scores)))
    assert probe.responsive().tolist() == read.tolist()
    assert sum(batches) < 1.1 * 4096
    assert max(batches) >= 1000


def test_a_rare_combination_that_decides_is_not_missed():
    x = zoo.rows(5000, 4)
    x[:, 1:3] = np.random.default_rng(1).integers(20, size=(5000, 2))

    def model(rows):
        banned = (rows[:, 1] == 7) & (rows[:, 2] == 11) & (rows[:, 0] > 1)
        return ((rows[:, 0] > 0) & ~banned).astype(int)

    assert (model(x) != (x[:, 0] > 0)).any()
    assert probe_of(model, x).responsive().tolist() == [True, True, True, False]


def failing(rows, bad, how):
    if how == "raises" and bad.any():
        raise ValueError("not a possible sample")
    return np.where(bad[:, None], np.nan, np.c_[rows[:, 0], -rows[:, 0]])


@pytest.mark.parametrize("how", ["nan", "raises"])
@pytest.mark.parametrize("method", ["compact", "dimlp"])
def test_a_model_may_reject_a_few_impossible_samples(method, how):
    x = zoo.rows(200, 3)
    x[:, 2] = x[:, 1] + np.abs(x[:, 2])

    def model(rows):
        return failing(rows, rows[:, 2] < rows[:, 1] - 2, how)

    found = rulelens.extract(model, x, method=method)
    assert found.rules.tested == [0]
    assert (found.predict(x) == (x[:, 0] < 0)).mean() > 0.98


@pytest.mark.parametrize("how", ["nan", "raises"])
@pytest.mark.parametrize("lasting", [False, True])
def test_a_model_that_breaks_down_while_it_is_probed_is_an_error(lasting, how):
    x, calls = zoo.rows(200, 3), []

    def model(rows):
        calls.append(len(rows))
        broken = len(calls) > sound if lasting else len(calls) == sound + 1
        return failing(rows, np.full(len(rows), broken), how)

    sound = 10**6
    probe = probe_of(model, x)
    sound = len(calls)
    with pytest.raises(rulelens.RulelensError, match=r"NaN|not a possible sample"):
        probe.responsive()


@pytest.mark.parametrize("how", ["nan", "raises"])
@pytest.mark.parametrize("shape", [(3,), (1, 4, 4)])
def test_a_model_that_answers_only_the_real_samples_is_an_error(shape, how):
    x = zoo.images(200, (1, 4, 4)) - 0.4 if len(shape) > 1 else zoo.rows(200, 3)
    known = {row.tobytes() for row in x}

    def model(rows):
        bad = np.array([row.astype(x.dtype).tobytes() not in known for row in rows])
        return failing(rows.reshape(len(rows), -1), bad, how)

    with pytest.raises(rulelens.RulelensError, match="made up from yours"):
        rulelens.extract(model, x)
