import numpy as np
import pytest

import rulelens
from benchmarks.peers.scoring import Condition, Found, Rule, failures, score

# Class 0 fires below 3, and class 1 from 2 to 4. So 2 is a conflict, and at 5 none fires.
RULES = [
    Rule(0, (Condition(0, "<", 3),)),
    Rule(1, (Condition(0, ">=", 2), Condition(0, "<=", 4))),
]
X = np.arange(6.0)[:, None]


def test_the_measures_of_a_worked_example():
    classes, labels = np.array([0, 1, 1, 1, 1, 0]), np.array([0, 0, 0, 0, 0, 1])
    # Only the answers at 2 and 5 count, so the rules say 0, 0, 1, 1, 1, 1.
    found = Found(RULES, answers=np.ones(6, int))
    assert score(found, (X, classes), (X, classes), labels) == pytest.approx(
        {
            "rules": 2,
            "conditions": 1.5,
            "fidelity": 4 / 6,
            "coverage": 5 / 6,
            "explained": 3 / 6,
            "paper_fidelity": 5 / 6,
            "accuracy": 3 / 6,
        }
    )


@pytest.mark.parametrize(("silent_classes", "fidelity"), [([0, 0], 1), ([2, 2], 1), ([0, 2], 0.5)])
def test_a_peer_with_no_answer_gets_the_better_way_but_never_the_network(silent_classes, fidelity):
    # At 5 the nearest wide rule is of class 0, while class 2 is the commonest.
    train = np.array([[0.0], [1], [1], [4], [9], [9], [9], [9]]), np.array([0, 0, 0, 1, 2, 2, 2, 2])
    test = np.full((2, 1), 5.0), np.array(silent_classes)
    assert score(Found(RULES), train, test, test[1])["fidelity"] == fidelity


def test_a_threshold_between_neighbouring_float32_values_parts_them():
    x = np.array([[1], [np.nextafter(np.float32(1), np.float32(2))]], np.float32)
    rule = Rule(0, (Condition(0, "<", float(x.astype(float).mean())),))
    assert failures([rule], x).tolist() == [[0, 1]]


def test_agrees_with_the_scores_of_rulelens():
    rng = np.random.default_rng(0)
    x, x_test = rng.normal(size=(2, 300, 4))
    labels = (x_test[:, :3] + rng.normal(size=(300, 3))).argmax(1)

    def model(rows):
        return rows[:, :3]

    explanation = rulelens.extract(model, x, max_rules=6)
    rules = [
        Rule(rule.label, tuple(Condition(c.feature, c.op, c.threshold) for c in rule.conditions))
        for rule in explanation.rules
    ]
    train, test = ((rows, model(rows).argmax(1)) for rows in (x, x_test))
    ours = score(Found(rules, explanation.predict(x_test)), train, test, labels)
    theirs = explanation.evaluate(x_test, labels)
    for name in ("fidelity", "coverage", "explained", "paper_fidelity", "accuracy"):
        assert ours[name] == pytest.approx(getattr(theirs, name))
