"""Samples that are kept as codes. The limits are lowered, so that small data takes that way."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import rulelens
from rulelens.features import shards
from rulelens.modalities import array
from rulelens.search import streamed
from tests import worlds, zoo


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(streamed, "MOST_FLOATS", 0)
    monkeypatch.setattr(streamed, "KEPT_FLOATS", 0)


CASES = {
    "continuous": lambda: (zoo.mlp(), zoo.rows(6000)),
    "two decimals": lambda: (zoo.mlp(), zoo.rows(6000).round(2)),
    "whole": lambda: (zoo.mlp(), (3 * zoo.rows(6000)).round()),
    "float64": lambda: (zoo.mlp().double(), zoo.rows(6000).astype(float) / 3),
    "hidden": lambda: (zoo.cnn(), zoo.images(3000)),
}


@pytest.mark.parametrize("case", CASES)
def test_figures_from_codes_are_those_of_the_real_values(case):
    model, x = CASES[case]()
    x = x[np.sort(np.unique(x, axis=0, return_index=True)[1])]  # Held-back copies count once.
    classes = zoo.classes_of(model, x)
    labels = np.where(np.arange(len(x)) % 7, classes, 0)
    found = rulelens.extract(model, x, labels=labels, max_rules=12)
    assert len(found.kept) == streamed.FEWEST_KEPT

    fires = found.rules.fires(found.features(x))
    for rule, fired in zip(found.rules, fires.T, strict=True):
        seen, unseen = rule.training, rule.held_out
        assert seen.support + unseen.support == fired.sum()
        assert seen.agreed + unseen.agreed == (classes[fired] == rule.label).sum()
        assert seen.correct + unseen.correct == (labels[fired] == rule.label).sum()
    parts = found.record.training, found.scores
    assert sum(part.samples for part in parts) == len(x)
    faithful = sum(part.fidelity * part.samples for part in parts)
    assert faithful == pytest.approx((found.predict(x) == classes).sum())
    assert found.scores.basis == "held back" and found.evaluate(x).basis == "training"


def test_streaming_holds_back_the_same_samples_and_does_as_well(monkeypatch):
    x, new = zoo.rows(8000), zoo.rows(4000, seed=1)
    coded = rulelens.extract(zoo.mlp(), x, max_rules=20)
    monkeypatch.undo()
    whole = rulelens.extract(zoo.mlp(), x, max_rules=20)
    sizes = ([own.samples for own in found.scores.per_class] for found in (coded, whole))
    assert next(sizes) == next(sizes)
    assert coded.evaluate(new).fidelity > whole.evaluate(new).fidelity - 0.02


def test_a_loader_a_mapped_file_and_an_array_give_the_same_rules(tmp_path):
    x = zoo.rows(5000)
    y = zoo.classes_of(zoo.mlp(), x)
    np.save(tmp_path / "x.npy", x)
    loader = DataLoader(TensorDataset(torch.tensor(x), torch.tensor(y)), 64, shuffle=True)
    wanted = rulelens.extract(zoo.mlp(), x, labels=y).rules
    assert rulelens.extract(zoo.mlp(), loader).rules == wanted
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert rulelens.extract(zoo.mlp(), mapped, labels=y).rules == wanted


def test_a_bad_sample_is_named_by_its_own_number():
    x = zoo.rows(5000)
    x[4321, 1] = np.nan
    with pytest.raises(rulelens.RulelensError, match="Sample 4321 holds NaN"):
        rulelens.extract(zoo.mlp(), x)


def test_the_estimator_finds_a_planted_rule_in_sorted_data():
    x = np.random.default_rng(0).integers(100, size=(9000, 6)).astype(np.float32)
    y = (x[:, 0] >= 30) & (x[:, 3] < 50)
    order = np.argsort(y)
    (found,) = (
        rule for rule in rulelens.RuleClassifier().fit(x[order], y[order]).rules_ if rule.label
    )
    assert {(c.feature, c.op, c.threshold) for c in found.conditions} == {
        (0, ">=", 30),
        (3, "<", 50),
    }


def test_a_further_sample_costs_its_codes_and_not_its_floats():
    width = 400
    model = zoo.linear(np.random.default_rng(0).normal(size=(2, width)) + 20 * np.eye(2, width))

    def peak(count):
        x = zoo.rows(count, width)
        tracemalloc.start()
        try:
            rulelens.extract(model, x, max_rules=4, n_jobs=1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(3000)  # Loads the kernels.
    assert peak(130_000) - peak(65_000) < 3 * 65_000 * width


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_that_the_kept_part_lacks_gets_its_rule(seed):
    x = zoo.rows(30_000, 3) * np.float32([1, 1, 0])
    x[7::2500, 2] = 1
    model = zoo.linear([[1, 0, 0], [-1, 0, 0], [0, 0, 50]])
    assert set(rulelens.extract(model, x, seed=seed).predict(x[7::2500])) == {2}
    fitted = rulelens.RuleClassifier(random_state=seed).fit(x, zoo.classes_of(model, x))
    assert set(fitted.predict(x[7::2500])) == {2}


def test_a_large_table_is_searched_on_a_part_that_has_its_rare_class():
    frame = worlds.loans(4000)
    richest = frame.income.nlargest(8).min()

    def model(rows):
        return np.where(rows.income >= richest, "refer", worlds.verdicts(rows))

    labels = model(frame)
    found = rulelens.extract(model, frame, labels=labels, max_rules=8)
    assert found.record.training.samples + found.scores.samples < 1100
    assert found.record.training.network_accuracy == 1
    predicted = np.array(found.class_names)[found.predict(frame)]
    assert (predicted[labels == "refer"] == "refer").all()
    scores = found.evaluate(frame)
    assert scores.fidelity == (predicted == labels).mean() > 0.95
    assert scores.basis == "training"


@pytest.mark.parametrize("method", ["evaluate", "predict"])
def test_scoring_and_predicting_hold_the_features_of_one_shard(method, monkeypatch):
    monkeypatch.setattr(shards, "MOST_ROWS", 200)
    monkeypatch.setattr(array, "CHECKED_VALUES", 0)
    model, x = zoo.linear(np.eye(2, 200).tolist()), zoo.rows(8000, 200)
    found = rulelens.extract(model, x[:300], max_rules=2)
    wanted = getattr(found, method)(found.observe(x))
    tracemalloc.start()
    result, peak = getattr(found, method)(x), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    np.testing.assert_equal(result, wanted)


def test_a_subset_of_a_large_table_is_held_against_all_its_rows():
    rng = np.random.default_rng(0)
    debts = np.where(rng.random(20_000) < 0.15, 0, rng.integers(1, 9000, 20_000))
    frame = pd.DataFrame({"score": rng.normal(size=20_000), "debt": debts})
    found = rulelens.extract(lambda t: (t.score > 0) | (t.debt > 7000), frame, max_rules=4)
    assert found.record.training.samples < 4000
    assert found.evaluate(frame[frame.debt == 0]).fidelity > 0.98
