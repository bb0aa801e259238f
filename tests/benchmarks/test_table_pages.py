"""How the benchmark of table pages counts sizes, and what it says of the runs."""

from types import SimpleNamespace

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.tables.ebm import steps_in, strongest_steps
from benchmarks.tables.learners import needed_splits
from benchmarks.tables.tables import describe
from benchmarks.tables.task import Task


def test_a_rule_counts_each_side_of_a_number_once_and_three_categories_as_one():
    task = Task(*[None] * 5, sources=np.array([0, 0, 0, 0, 1, -1]))
    numbers = [(5, True), (5, True), (5, False)]
    assert task.rule_size(numbers) == 2
    assert task.rule_size([(at, False) for at in range(3)]) == 1
    assert task.rule_size([(at, False) for at in range(5)] + numbers) == 2 + 1 + 2


def test_a_split_that_changes_no_answer_is_not_counted():
    x, y = np.repeat([0, 1, 2], 3)[:, None], [0, 0, 0, 1, 1, 0, 1, 1, 1]
    nodes = DecisionTreeClassifier().fit(x, y).tree_
    assert (nodes.n_leaves, needed_splits(nodes)) == (3, 1)


def test_the_steps_of_graphs_are_counted_and_ranked():
    graph, grid = np.array([9, 1, 1, 2, 5, 9]), np.pad([[0, 0, 1], [2, 2, 1]], 1)
    assert steps_in(SimpleNamespace(term_features_=[(0,), (0, 1)], term_scores_=[graph, grid])) == 4
    heights = [np.array([[1.0], [1], [2], [9]]), np.array([[0.0], [3]])]
    assert strongest_steps(heights, [np.ones(4), np.ones(2)], 9) == [(0, 3), (1, 1), (0, 2)]


def test_every_loss_is_bold_and_listed(tmp_path):
    facts = {"table": "t", "title": "T", "rows": 9, "test_rows": 200, "columns": 2, "classes": 3}
    facts |= {"baseline": 0.5, "machine": "M", "status": "done", "limit": 10, "size": 9}
    rows = {
        "a": facts | {"tool": "rulelens", "fidelity": 0.9, "seconds": 2},
        "b": facts | {"tool": "tree", "fidelity": 0.8, "seconds": 1},
        "c": facts | {"tool": "figs", "fidelity": 0.92, "seconds": 4},
        "d": facts | {"tool": "rulefit", "status": "unfit", "reason": "needs two", "limit": None},
    }
    page = describe(rows, tmp_path)
    assert "| decision tree | 80.0 (9) | **1.0** |" in page
    assert "| FIGS | **92.0** (9) | 4.0 |" in page
    assert "| FIGS | -2.0 | 0, 0, 1 | 1 of 1 | 0.50 |" in page
    assert "| T | FIGS | 10 | 92.0 | 90.0 | 4 of 200 |" in page
    assert "| decision tree | T at 10 |" in page
    assert "RuleFit needs two." in page
