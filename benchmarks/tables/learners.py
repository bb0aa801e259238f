"""Running rulelens, a decision tree, FIGS, RuleFit and TE2Rules at each size."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from operator import itemgetter
from typing import Any

import numpy as np

from benchmarks.isolation import Clock, timed
from benchmarks.tables.task import NAMES_IN_A_CONDITION, Fit, Task

# A first page on so many rows does the lazy imports, and compiles or loads the kernels.
WARM_UP = 200
# A tree may grow so many leaves for each split that is left after the needless ones are pruned.
MOST_LEAVES = 3
# The penalties that RuleFit itself chooses from.
PENALTIES = np.logspace(4, -4, 100)


def pages(task: Task) -> Iterator[Fit]:
    import rulelens

    model, train = task.table.model, task.table.train
    rulelens.describe(model, train[:WARM_UP], size=6, n_jobs=1)
    for limit in task.limits:
        seconds, page = timed(partial(rulelens.describe, model, train, size=limit, n_jobs=1))
        names = [len(own.categories) for rule in page.rules for own in rule.conditions]
        size = sum(max(1, math.ceil(count / NAMES_IN_A_CONDITION)) for count in names)
        yield Fit(limit, size, seconds, np.asarray(page.predict(task.table.test)))


def trees(task: Task, soft: bool = False) -> Iterator[Fit]:
    """The largest tree that fits once the splits are pruned that change no answer.

    A `soft` one is fitted to the model's probabilities.
    """
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if soft else DecisionTreeClassifier
    targets = task.table.model.predict_proba(task.table.train) if soft else task.classes

    def fitted(leaves: int) -> Any:
        return kind(max_leaf_nodes=leaves, random_state=0).fit(task.train, targets)

    for limit in task.limits:
        fits, too_many = limit + 1, MOST_LEAVES * limit
        while too_many - fits > 1:
            middle = (fits + too_many) // 2
            small = needed_splits(fitted(middle).tree_) <= limit
            fits, too_many = (middle, too_many) if small else (fits, middle)
        seconds, learner = timed(partial(fitted, fits))
        answers = learner.predict(task.test)
        answers = answers.argmax(1) if soft else answers
        yield Fit(limit, needed_splits(learner.tree_), seconds, answers)


def needed_splits(nodes: Any) -> int:
    """Those with more than one answer below them."""
    answers = [{int(shares.argmax())} for shares in nodes.value]
    for node in reversed(range(nodes.node_count)):
        if nodes.children_left[node] >= 0:
            answers[node] = answers[nodes.children_left[node]] | answers[nodes.children_right[node]]
    return sum(len(own) > 1 for own in answers)


def figs(task: Task) -> Iterator[Fit]:
    from imodels import FIGSClassifier

    for limit in task.limits:
        learner = FIGSClassifier(max_rules=limit, random_state=0)
        seconds, _ = timed(partial(learner.fit, task.train, task.classes))
        yield Fit(limit, learner.complexity_, seconds, learner.predict(task.test))


def rulefit(task: Task) -> Iterator[Fit]:
    """Its `max_rules` counts rules and not conditions, so its lasso is followed here instead.

    A penalty that leaves few terms also shrinks them too far, so their weights are fitted anew.
    """
    from imodels import RuleFitClassifier
    from sklearn.linear_model import LogisticRegression

    learner = RuleFitClassifier(alpha=PENALTIES[0], max_rules=None, random_state=0)
    seconds, _ = timed(partial(learner.fit, task.train, task.classes))
    rules = learner._extract_rules(task.train, task.classes)
    train, test = (
        np.hstack([learner.friedscale.scale(rows), learner.transform(rows, rules)])
        for rows in (task.train, task.test)
    )
    sizes = [1] * task.train.shape[1] + [task.rule_size(_tests(rule, " and ")) for rule in rules]
    path = [(0.0, 0, np.full(len(test), np.bincount(task.classes).argmax()))]
    for penalty in PENALTIES:
        lasso = LogisticRegression(l1_ratio=1, C=1 / penalty, solver="liblinear", random_state=0)
        kept = lasso.fit(train, task.classes).coef_[0] != 0
        if (size := int(kept @ sizes)) > 1.25 * max(task.limits):
            break
        if size:
            free = LogisticRegression(C=100, solver="liblinear").fit(train[:, kept], task.classes)
            path.append(
                (free.score(train[:, kept], task.classes), size, free.predict(test[:, kept]))
            )
    for limit in task.limits:
        _, size, answers = max((own for own in path if own[1] <= limit), key=itemgetter(0))
        yield Fit(limit, size, seconds, answers)


def te2rules(clock: Clock, task: Task, stages: int) -> list[Fit]:
    """One run serves every size: its rules come in order of how many rows they add."""
    import pandas as pd
    from te2rules.explainer import ModelExplainer

    names = [f"X_{at}" for at in range(task.train.shape[1])]

    def explained() -> list[str]:
        explainer = ModelExplainer(task.table.model[-1], names)
        return list(explainer.explain(task.train.tolist(), task.classes.tolist(), stages))

    rules = clock.time(explained, repeat_if_short=False)
    totals = list(accumulate(task.rule_size(_tests(rule, " & ")) for rule in rules))
    rows, fits = pd.DataFrame(task.test, columns=names), []
    for limit in task.limits:
        count, answers = int(np.searchsorted(totals, limit, "right")), np.zeros(len(rows), int)
        for rule in rules[:count]:
            answers |= rows.eval(rule).to_numpy()
        fits.append(Fit(limit, [0, *totals][count], clock.seconds, answers))
    return fits


def _tests(rule: str, joint: str) -> list[tuple[int, bool]]:
    """The column and the side of each test in a rule such as `X_3 > 0.5 and X_0 <= 7`."""
    parts = (test.split() for test in rule.split(joint))
    return [(int(name.removeprefix("X_")), sign.startswith(">")) for name, sign, _ in parts]
