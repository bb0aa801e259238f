import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulelens import RuleClassifier
from tests.rules.exports.engines import in_duckdb, in_python, in_sqlite


@parametrize_with_checks(
    [RuleClassifier(), RuleClassifier("dimlp"), RuleClassifier("points", size=8)]
)
def test_scikit_learn_conventions(estimator, check):
    assert check(estimator) is None


def test_rules_use_the_names_of_columns_and_classes():
    frame = pd.DataFrame({"height": [1, 2] * 20, "age": range(40)})
    fitted = RuleClassifier().fit(frame, ["child"] * 18 + ["adult"] * 22)
    assert str(fitted.rules_) == "IF age >= 18 THEN adult\nIF age < 18 THEN child"


@pytest.mark.parametrize(("method", "least"), [("points", 0.99), ("compact", 0.75)])
def test_a_small_page_gives_the_same_classes_in_its_exports(method, least):
    frame = pd.DataFrame(np.random.default_rng(0).random((600, 5)), columns=list("abcde"))
    y = np.where((frame >= 0.5).sum(axis=1) >= 3, "most", "few")
    fitted = RuleClassifier(method, size=6).fit(frame, y)
    rules, columns = fitted.rules_, frame.to_dict("list")
    assert sum(len(rule.conditions) for rule in rules) == rules.size <= 6
    assert (rules.start is not None) == (method == "points")
    assert fitted.score(frame, y) >= least
    query, source = rules.to_sql(), rules.to_python()
    for found in in_sqlite(query, columns), in_duckdb(query, columns), in_python(source, columns):
        assert [name for name, _ in found] == fitted.predict(frame).tolist()
