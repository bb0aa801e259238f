"""Scorecards for functions whose right answer is known."""

import numpy as np
import pytest
from distributed import Client
from scipy.special import softmax

from rulelens.options import Options
from rulelens.runtime.deadline import NEVER, Deadline
from rulelens.runtime.workers import ALONE, Workers
from rulelens.search.binned import BinnedProblem
from rulelens.search.bins import compact_binner
from rulelens.search.methods import find_rules
from rulelens.search.points import state, targets
from rulelens.search.points.contest import Standings
from rulelens.search.points.method import scorecards
from rulelens.search.points.targets import TrainingSet
from rulelens.search.problem import Problem
from rulelens.search.rows import Rows
from rulelens.search.sizes import Sizes


def normal(count, width=6, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)


def rows_of(x, y):
    problem = Problem(x, np.asarray(y, int))
    return Rows.of(problem, compact_binner(x, problem.usable, problem.classes, ALONE), ALONE)


def found(x, y, size, scores=None, categorical=None, quick=False, **options):
    problem = Problem(x, np.asarray(y, int), categorical=categorical or {}, scores=scores)
    options = Options("points", size=size, **options)
    binned = BinnedProblem.of(problem, options, ALONE, NEVER, None, True)
    (card,) = binned.within([size], options, NEVER, quick)
    page = binned.placed(card, options)
    np.testing.assert_array_equal(answers(page, x), card.predict(binned.rows.bins))
    assert size_of(page) <= size
    assert all(rule.points in range(-9, 10) and rule.points for rule in page.rules)
    return page


def answers(page, x):
    totals = np.tile(page.model.start, (len(x), 1))
    for rule in page.rules:
        totals[rule.fires(x), rule.label] += rule.points
    return totals.argmax(1)


def size_of(page):
    return sum(max(1, -(-len(c.categories) // 3)) for rule in page.rules for c in rule.conditions)


def test_a_planted_sum_is_recovered():
    def truth(x):
        return (x[:, :5] > 0.3) @ [3, -2, 2, 1, -1] >= 1

    x, new = normal(3000, 12), normal(3000, 12, seed=1)
    assert (answers(found(x, truth(x), 5), new) == truth(new)).mean() > 0.985


def test_lines_get_several_conditions_where_that_pays():
    def truth(x):
        return (x[:, 0] > 0) & (x[:, 1] < 0.5) & (x[:, 2] > -1) | (x[:, 0] < -0.5) & (x[:, 3] > 0)

    x, new = normal(3000), normal(3000, seed=1)
    assert (answers(found(x, truth(x), 5), new) == truth(new)).mean() > 0.985


def test_room_that_is_not_needed_stays_empty():
    x = normal(1000).round()
    page = found(x, x[:, 2] >= 1, 20)
    assert [[c.feature for c in rule.conditions] for rule in page.rules] == [[2]]


@pytest.mark.parametrize(("size", "rules", "conditions"), [(1, 5, 3), (9, 4, 2), (30, 3, 1)])
def test_every_limit_holds(size, rules, conditions):
    x = normal(800)
    page = found(x, x[:, :4].argmax(1), size, max_rules=rules, max_conditions=conditions)
    assert 0 < len(page.rules) <= rules
    assert max(len(rule.conditions) for rule in page.rules) <= conditions


def test_a_rare_class_gets_its_line():
    x = normal(6000)
    y = np.where(x[:, 2] > 2.8, 2, x[:, 0] + x[:, 1] > 0)
    assert (y == 2).sum() < 25
    np.testing.assert_array_equal(answers(found(x, y, 8), x) == 2, y == 2)


@pytest.mark.parametrize("size", [2, 3, 7])
def test_categories_count_by_their_names_and_gaps_are_tested(size):
    x, rng = normal(2000, 3), np.random.default_rng(0)
    x[:, 0], x[:300, 1] = rng.integers(21, size=2000), np.nan
    y = np.isin(x[:, 0], [1, 4, 5, 9, 17]) | np.isnan(x[:, 1])
    page = found(x, y, size, categorical={0: 21})
    assert (answers(page, x) == y).mean() >= (1 if size >= 3 else 0.9)


def test_classes_that_never_occur_never_win():
    x = normal(500)
    y = np.where(x[:, 0] > 0, 1, np.where(x[:, 1] > 0, 2, 4))
    page = found(x, y, 4, scores=np.eye(6)[y])
    assert len(page.model.start) == 6
    assert set(answers(page, 9 * normal(500, seed=1))) == {1, 2, 4}


@pytest.mark.parametrize(("x", "y"), [(normal(9), [2] * 9), (np.ones((3, 2)), [0, 2, 2])])
def test_with_nothing_to_tell_apart_the_commonest_class_wins(x, y):
    page = find_rules(Problem(x, np.array(y)), Options("points", size=5), ALONE)
    assert page.size == 0 and set(answers(page, x)) == {2}


def test_two_rows_are_enough():
    x = normal(2, 1)
    assert answers(found(x, [1, 0], 3), x).tolist() == [1, 0]


def test_scores_teach_the_same_on_any_scale():
    x = normal(256)
    logits = x[:, :3].astype(float)
    rows, rng = rows_of(x, logits.argmax(1)), np.random.default_rng(0)
    plain, *others = (
        TrainingSet.of(rows, scores, 3, rng).targets
        for scores in (logits, 1000 * logits + 5, softmax(logits, axis=1))
    )
    assert 0.5 < plain.max(0).mean() < 0.99
    for other in others:
        np.testing.assert_allclose(other, plain, atol=1e-5)


def test_a_rare_class_that_wins_narrowly_is_still_taught():
    x = normal(2048, 1)
    logits = np.c_[0 * x, np.minimum(x - 2, 0.02)].astype(float)
    y = logits.argmax(1)
    taught = TrainingSet.of(rows_of(x, y), logits, 2, np.random.default_rng(0))
    # Scaled by the median of all rows, the rare class would get 0.52.
    assert np.median(taught.targets[1, y == 1]) > 0.7


def test_a_model_that_gives_only_classes_ties_where_it_means_the_first():
    x = normal(500)
    y = (x[:, 0] > 0).astype(int)
    np.testing.assert_array_equal(answers(found(x, y, 2, scores=np.c_[0 * y, y]), x), y)


def test_rows_without_usable_scores_keep_their_class():
    x = normal(128)
    y, scores = x[:, :3].argmax(1), x[:, :3].copy()
    scores[0], scores[1], scores[100:] = np.nan, -scores[1], np.nan
    shares = TrainingSet.of(rows_of(x, y), scores, 3, np.random.default_rng(0)).targets.T
    hard = [0, 1, *range(100, 128)]
    np.testing.assert_array_equal(shares[hard], np.eye(3)[y[hard]])


def test_a_sample_of_many_rows_keeps_a_small_class_and_the_shares(monkeypatch):
    monkeypatch.setattr(targets, "MOST_ROWS", 2000)
    y = np.repeat([0, 1, 2], [15_000, 5000, 10])
    taught = TrainingSet.of(rows_of(normal(len(y), 1), y), None, 3, np.random.default_rng(0))
    weights = taught.targets * taught.masses
    assert len(taught.masses) < 2200
    assert np.count_nonzero(weights[2]) == 10
    assert weights[0].sum() / weights[1].sum() == pytest.approx(3, rel=0.15)


def test_a_contest_knows_the_least_total_that_wins():
    x, rng = normal(64), np.random.default_rng(0)
    taught, totals = TrainingSet.of(rows_of(x, np.arange(64) % 4), None, 4, rng), np.zeros((4, 64))
    standings = Standings(taught, totals, np.float32(1))
    for label in rng.integers(4, size=20):
        totals[label] = rng.integers(-2, 3, 64)
        standings.put(label, totals[label])
        for other in range(4):
            wins = totals[other] >= standings.contest(other).needed
            np.testing.assert_array_equal(wins, totals.argmax(0) == other)


def test_many_sparse_features_are_shared_among_parts(monkeypatch):
    monkeypatch.setattr(state, "LINES_IN_A_PART", 15)
    rng = np.random.default_rng(0)
    x = (rng.random((6000, 300)) < 0.03).astype(np.float32)
    y = x[:, :40] @ rng.choice([-3, -1, 1, 3], 40) > 0
    assert (answers(found(x, y, 45, quick=True), x) == y).mean() > 0.98


def test_a_path_grows_more_faithful():
    x, sizes = normal(2000), [2, 6, 18]
    rows = rows_of(x, y := x.sum(1) > 0)
    cards = scorecards(rows, Sizes(), sizes, Options(), ALONE, quick=True)
    assert [Sizes().total(card.rules) for card in cards] == sizes
    assert (np.diff([(card.predict(rows.bins) == y).mean() for card in cards]) > 0.03).all()


@pytest.mark.parametrize("checks", [0, 5, 22, 40])
def test_the_size_holds_whenever_time_runs_out(monkeypatch, checks):
    left = iter([False] * checks)
    monkeypatch.setattr(Deadline, "passed", property(lambda _: next(left, True)))
    x = normal(500)
    assert bool(found(x, x[:, :3].argmax(1), 8).rules) == bool(checks)


@pytest.mark.parametrize("classes", [2, 6])
def test_threads_and_a_cluster_give_the_same_result(classes):
    x = normal(600, classes)
    rows = rows_of(x, x.argmax(1))
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, set_as_default=False, **local) as client:
        one, three, cluster = (
            scorecards(rows, Sizes(), [12], Options(), workers, quick=True, scores=x)
            for workers in (ALONE, Workers(3), Workers(client=client))
        )
    assert one == three == cluster
