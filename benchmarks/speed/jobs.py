"""The timed work. Each job runs in a process of its own, and gives figures beside its seconds."""

import subprocess
import sys
from functools import partial
from statistics import median

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import rulelens
from benchmarks.isolation import Clock, fastest, timed
from benchmarks.matrices import Matrices
from benchmarks.networks import Networks
from benchmarks.store import Row
from benchmarks.synthetic import Customers, Texts

RULES, PAGE, REPEATS, STARTS = 100, 40, 2, 5
# A short call on so many samples goes first, to do the lazy imports and to load the kernels.
WARMING, WARMING_SIZE = 300, 4
LIMIT = 5
# Ten copies of MNIST's test features are 200 MB, which no processor's cache holds.
COPIES = 10


def predicting(_: Clock, problem: Matrices) -> Row:
    rules = rulelens.RuleClassifier(max_rules=RULES).fit(*problem.train()).rules_
    features = np.tile(problem.test()[0], (COPIES, 1))
    seconds = fastest(lambda: rules.predict(features), 1 + REPEATS)
    conditions = sum(len(rule.conditions) for rule in rules) / len(rules)
    size = {"samples": len(features), "rules": len(rules), "conditions": conditions}
    return {"seconds": seconds} | size


def starting(_: Clock) -> Row:
    def start() -> None:
        command = [sys.executable, "-m", "rulelens", "--help"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return {"seconds": median(timed(start)[0] for _ in range(STARTS))}


def first_page(_: Clock, networks: Networks) -> Row:
    problem, describe = networks.load("mnist-1000"), rulelens.describe
    return {"seconds": timed(lambda: describe(problem.model, problem.x_train))[0]}


def searching(_: Clock, quick: bool) -> Row:
    x, classes = _wide_table(quick)
    search = partial(rulelens.RuleClassifier, size=PAGE)
    search().fit(x[:WARMING], classes[:WARMING])

    def seconds(threads: int) -> float:
        return timed(lambda: search(n_jobs=threads).fit(x, classes))[0]

    # In turns, so that a busy moment of the machine falls on both.
    one, two = map(min, zip(*[(seconds(1), seconds(2)) for _ in range(REPEATS)], strict=True))
    return {"seconds": two, "one_thread": one}


def in_passes(_: Clock, networks: Networks, call: str) -> Row:
    problem = networks.load("mnist")
    explain, x = partial(getattr(rulelens, call), problem.model, n_jobs=2), problem.x_train
    explain(x[:WARMING], size=WARMING_SIZE)
    one_pass = fastest(lambda: problem.classes(x), REPEATS)
    return {"seconds": timed(lambda: explain(x))[0], "yardstick": one_pass}


def in_trees(_: Clock, quick: bool) -> Row:
    x, classes = _wide_table(quick)
    model = LogisticRegression().fit(x, classes)
    rulelens.describe(model, x[:WARMING], size=WARMING_SIZE)
    tree = timed(lambda: DecisionTreeClassifier(random_state=0).fit(x, model.predict(x)))[0]
    seconds = timed(lambda: rulelens.describe(model, x, n_jobs=2))[0]
    return {"seconds": seconds, "yardstick": tree}


def limited(_: Clock, kind: str, networks: Networks, quick: bool) -> Row:
    """A call that would take longer without its `max_seconds`."""
    if kind in ("table", "texts"):
        data = {"table": Customers(200_000, 30), "texts": Texts(20_000, 20_000)}[kind]
        model, x = data.network(), data.inputs(WARMING if quick else data.samples)
        answers = getattr(model, "predict_proba", model)
    else:
        problem = networks.load("mnist")
        model, x, answers = problem.model, problem.x_train, problem.classes
    call = partial(rulelens.describe, model, n_jobs=2, progress=False)
    call(x[:WARMING], size=WARMING_SIZE)
    one_pass = timed(lambda: answers(x))[0]
    seconds, found = timed(lambda: call(x, max_seconds=LIMIT))
    figures = {"cut_short": found.cut_short, "fidelity": found.scores.fidelity}
    return {"seconds": seconds, "limit": LIMIT, "one_pass": one_pass} | figures


def _wide_table(quick: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """The class follows from twelve of the columns."""
    values = np.random.default_rng(0).normal(size=(WARMING, 20) if quick else (20_000, 500))
    return pd.DataFrame(values).add_prefix("c"), values[:, :12] @ np.arange(1, 13) > 0
