"""Running the tools that are written in Python. Each imports only itself, to keep memory fair."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from benchmarks.isolation import Clock
from benchmarks.matrices import Matrices
from benchmarks.peers.scoring import Condition, Found, Rule

# A first fit on so many samples does the lazy imports, and compiles or loads the kernels.
WARM_UP = 500


def search(clock: Clock, problem: Matrices, **options: Any) -> Found:
    import rulelens

    learner = _fitted(clock, problem, rulelens.RuleClassifier(**options))
    rules = _of_rulelens(learner.rules_, learner.classes_)
    return Found(rules, learner.predict(problem.test()[0]))


def extraction(clock: Clock, problem: Matrices, **options: Any) -> Found:
    import rulelens

    given = problem.networks.load(problem.name)
    rulelens.extract(given.model, _few(given.x_train), **options)
    explanation = clock.time(lambda: rulelens.extract(given.model, given.x_train, **options))
    features = problem.test()[0]
    own, shared = explanation.features(given.x_test[:WARM_UP]), features[:WARM_UP]
    if own.shape != shared.shape or not np.allclose(own, shared, atol=1e-3):
        raise ValueError("extract cut the network elsewhere than at its first dense layer")
    rules = _of_rulelens(explanation.rules, np.arange(len(explanation.class_names)))
    return Found(rules, explanation.rules.predict(features))


def tree(clock: Clock, problem: Matrices, leaves: int | None) -> Found:
    from sklearn.tree import DecisionTreeClassifier

    learner = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=leaves, random_state=0)
    return Found(tree_rules(_fitted(clock, problem, learner)))


def c50(clock: Clock, problem: Matrices) -> Found:
    from c50py import C5RulesClassifier

    learner = C5RulesClassifier(infer_categorical=False)
    x, classes = problem.train()
    clock.time(lambda: learner.fit(x, classes))
    return Found(c50_rules(learner), learner.predict(problem.test()[0]))


def tree_rules(learner: Any) -> list[Rule]:
    """A rule for each leaf. Of several bounds on one side of a feature, only the last counts."""
    nodes, rules = learner.tree_, []
    pending: list[tuple[int, dict[tuple[int, str], float]]] = [(0, {})]
    while pending:
        node, bounds = pending.pop()
        if nodes.children_left[node] < 0:
            conditions = tuple(Condition(*side, bound) for side, bound in bounds.items())
            rules.append(Rule(int(learner.classes_[nodes.value[node].argmax()]), conditions))
            continue
        feature, threshold = int(nodes.feature[node]), float(nodes.threshold[node])
        pending.append((nodes.children_left[node], bounds | {(feature, "<="): threshold}))
        pending.append((nodes.children_right[node], bounds | {(feature, ">"): threshold}))
    return rules


def c50_rules(learner: Any) -> list[Rule]:
    return [
        Rule(int(rule.label), tuple(Condition(c.feature, c.op, c.value) for c in rule.conditions))
        for rule in learner.rules_
    ]


def _of_rulelens(rules: Iterable[Any], classes: np.ndarray) -> list[Rule]:
    return [
        Rule(
            int(classes[rule.label]),
            tuple(Condition(c.feature, c.op, c.threshold) for c in rule.conditions),
        )
        for rule in rules
    ]


def _fitted(clock: Clock, problem: Matrices, learner: Any) -> Any:
    x, classes = problem.train()
    learner.fit(_few(x), _few(classes))
    return clock.time(lambda: learner.fit(x, classes))


def _few(rows: np.ndarray) -> np.ndarray:
    """Spread over the data, which may be sorted by class."""
    return rows[:: max(1, len(rows) // WARM_UP)].copy()
