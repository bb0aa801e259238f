"""Each peer's rules, as read here, against what the peer itself says of them."""

import json
import re

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from benchmarks.isolation import Clock
from benchmarks.matrices import Matrices
from benchmarks.networks import Networks
from benchmarks.peers import fidex, learners
from benchmarks.peers.scoring import Condition, Rule, failures

DIMLP_FILE = """
Rule 1: (x17 < 0.0401855) (x21 > -1.5e-05) Class = 3 (3369)

Rule 2: (x1 > 2) Class = 1 (91)

Training set:

Rule    1:  3369  3368     1     0.999703       Class = 3
Rule    2:    91    90     1     0.989011       Class = 1
"""


@pytest.fixture
def problem(tmp_path):
    """Its features are far from standardised, and one is constant."""
    x = np.random.default_rng(0).normal(size=(150, 4))
    np.save(tmp_path / "train-classes.npy", x[:, :3].argmax(1))
    np.save(tmp_path / "train-features.npy", np.float32(x * [1, 50, 0.01, 0] + [0, 900, -1, 7]))
    return Matrices("toy", Networks(), tmp_path)


def fired(rules, x):
    return failures(rules, x) == 0


def test_reads_a_dimlp_file():
    assert fidex.dimlp_rules(DIMLP_FILE) == [
        Rule(2, (Condition(16, "<", 0.0401855), Condition(20, ">=", -1.5e-05))),
        Rule(0, (Condition(0, ">=", 2),)),
    ]


def test_reads_a_fidexglo_file():
    tests = [
        {"attribute": 16, "inequality": False, "value": 0.25},
        {"attribute": 0, "inequality": True, "value": -3.0},
    ]
    text = json.dumps({"rules": [{"antecedents": tests, "outputClass": 2}]})
    assert fidex.fidexglo_rules(text) == [
        Rule(2, (Condition(16, "<", 0.25), Condition(0, ">=", -3)))
    ]


def test_fidexglo_rules_cover_the_samples_that_it_lists(problem, tmp_path):
    pytest.importorskip("dimlpfidex")
    (x, classes), found = problem.train(), fidex.fidexglo(Clock(tmp_path), problem)
    listed = json.loads((tmp_path / "rules.json").read_text())["rules"]
    assert len(listed) > 3
    for rule, rows, own in zip(found.rules, fired(found.rules, x), listed, strict=True):
        assert np.flatnonzero(rows).tolist() == sorted(own["coveredSamples"])
        assert np.mean(classes[rows] == rule.label) == pytest.approx(own["fidelity"])


def test_dimlp_rules_have_the_counts_that_it_lists(problem, tmp_path):
    pytest.importorskip("dimlpfidex")
    (x, classes), found = problem.train(), fidex.dimlp(Clock(tmp_path), problem)
    listed = re.findall(r"Rule +\d+: +(\d+) +(\d+)", (tmp_path / "dimlp.rls").read_text())
    assert len(listed) > 3
    assert [
        (str(rows.sum()), str((classes[rows] == rule.label).sum()))
        for rule, rows in zip(found.rules, fired(found.rules, x), strict=True)
    ] == listed


def test_the_leaves_of_a_tree_give_its_answers(problem):
    x, classes = problem.train()
    tree = DecisionTreeClassifier(random_state=0).fit(x[:100], 2 * classes[:100] + 1)
    rules = learners.tree_rules(tree)
    firing = fired(rules, x)
    assert (firing.sum(0) == 1).all()
    assert [rules[at].label for at in firing.argmax(0)] == tree.predict(x).tolist()


def test_a_tree_is_not_charged_for_bounds_that_later_ones_replace():
    x = np.arange(8.0)[:, None]
    rules = learners.tree_rules(DecisionTreeClassifier().fit(x, np.arange(8) % 2))
    assert sorted(len(rule.conditions) for rule in rules) == [1, 1, 2, 2, 2, 2, 2, 2]


def test_c50_rules_cover_as_many_samples_as_it_says(problem):
    x, classes = problem.train()
    learner = pytest.importorskip("c50py").C5RulesClassifier().fit(x, classes)
    rules = learners.c50_rules(learner)
    assert [
        (rows.sum(), (classes[rows] != rule.label).sum())
        for rule, rows in zip(rules, fired(rules, x), strict=True)
    ] == [(rule.cases, rule.errors) for rule in learner.rules_]
