"""Floors on the quality of rules: fidelity on new samples, and size.

Each lies a little beyond the worst of five seeds. Fidelity is counted against the model, called
directly.
"""

from functools import cache

import numpy as np
import pytest
from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rulelens
from rulelens.demo import trained_digits
from tests import worlds, zoo


def digits():
    made = trained_digits()
    return made.model, made.x_train, made.x_test, zoo.classes_of(made.model, made.x_test), {}


def bundled(load, model):
    x, y = load(return_X_y=True, as_frame=True)
    new = np.arange(len(x)) % 3 == 0
    model.fit(x[~new], y[~new])
    return model, x[~new], x[new], model.predict(x[new]), {}


def reviews():
    model, new = worlds.review_cnn(), worlds.reviews(1000, seed=1)
    x, options = worlds.reviews(1500), {"vocabulary": worlds.WORDS}
    return model, x, new, zoo.classes_of(model, new), options


def loans():
    model, new = worlds.loan_pipeline(), worlds.loans(seed=1)
    return model, worlds.loans(), new, model.classes_.searchsorted(model.predict(new)), {}


CASES = {
    "digits": digits,
    "cancer": lambda: bundled(
        datasets.load_breast_cancer, GradientBoostingClassifier(n_estimators=30, random_state=0)
    ),
    "wine": lambda: bundled(
        datasets.load_wine, make_pipeline(StandardScaler(), LogisticRegression())
    ),
    "loans": loans,
    "reviews": reviews,
}


@cache
def case(name):
    return CASES[name]()


@cache
def extracted(name, method):
    model, x, _, _, options = case(name)
    return rulelens.extract(model, x, method=method, **options)


def measured(found, name):
    """Fidelity on new samples, and the number of conditions."""
    _, _, new, answers, _ = case(name)
    fidelity = np.mean(found.decide(new).classes == answers)
    return fidelity, sum(len(rule.conditions) for rule in found.rules)


@pytest.mark.parametrize(
    ("name", "method", "fidelity", "size"),
    [
        ("digits", "compact", 0.96, 240),
        ("digits", "dimlp", 0.94, 185),
        ("cancer", "compact", 0.95, 35),
        ("cancer", "dimlp", 0.96, 40),
        ("wine", "compact", 0.91, 32),
        ("wine", "dimlp", 0.88, 27),
        ("loans", "compact", 0.995, 15),
        ("reviews", "compact", 0.86, 135),
        ("reviews", "dimlp", 0.87, 550),
    ],
)
def test_rules_are_faithful_and_short(name, method, fidelity, size):
    reached, used = measured(extracted(name, method), name)
    assert reached >= fidelity and used <= size


@pytest.mark.parametrize(
    ("name", "method", "fidelity", "size"),
    [
        ("digits", "compact", 0.925, 820),
        ("reviews", "compact", 0.755, 250),
        ("reviews", "dimlp", 0.71, 4700),
    ],
)
def test_traced_rules_are_faithful_and_short(name, method, fidelity, size):
    reached, used = measured(extracted(name, method).trace(case(name)[1]), name)
    assert reached >= fidelity and used <= size


@pytest.mark.parametrize(
    ("name", "options", "fidelity"),
    [
        ("cancer", {"method": "points", "size": 10}, 0.955),
        ("cancer", {"method": "compact", "size": 10}, 0.955),
        ("reviews", {"method": "points", "size": 20}, 0.885),
    ],
)
def test_a_page_is_faithful(name, options, fidelity):
    model, x, _, _, given = case(name)
    reached, used = measured(rulelens.extract(model, x, **options, **given), name)
    assert reached >= fidelity and used <= options["size"]
