"""The timed work. Each job runs in a process of its own, and gives figures beside its seconds."""

import subprocess
import sys
from statistics import median

import numpy as np

import rulelens
from benchmarks.isolation import Clock, fastest, timed
from benchmarks.matrices import Matrices
from benchmarks.networks import Networks
from benchmarks.store import Row

RULES, REPEATS, STARTS, PAIRS = 100, 3, 5, 7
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


def first_extraction(_: Clock, networks: Networks) -> Row:
    problem, extract = networks.load("mnist-1000"), rulelens.extract
    return {"seconds": timed(lambda: extract(problem.model, problem.x_train))[0]}


def searching(_: Clock, problem: Matrices) -> Row:
    x, classes = problem.train()
    rulelens.RuleClassifier().fit(x[:1000], classes[:1000])

    def seconds(threads: int) -> float:
        return timed(lambda: rulelens.RuleClassifier(n_jobs=threads).fit(x, classes))[0]

    # In turns, so that a busy moment of the machine falls on both.
    one, two = map(min, zip(*[(seconds(1), seconds(2)) for _ in range(PAIRS)], strict=True))
    return {"seconds": two, "one_thread": one}


def extracting(_: Clock, networks: Networks) -> Row:
    problem = networks.load("mnist")
    model, x = problem.model, problem.x_train
    rulelens.extract(model, x[:1000])
    one_pass = fastest(lambda: problem.classes(x), REPEATS)
    whole = fastest(lambda: rulelens.extract(model, x, n_jobs=2), REPEATS)
    return {"seconds": whole, "one_pass": one_pass}
