import pandas as pd
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulelens import RuleClassifier


@parametrize_with_checks([RuleClassifier(), RuleClassifier("dimlp")])
def test_scikit_learn_conventions(estimator, check):
    assert check(estimator) is None


def test_rules_use_the_names_of_columns_and_classes():
    frame = pd.DataFrame({"height": [1, 2] * 20, "age": range(40)})
    fitted = RuleClassifier().fit(frame, ["child"] * 18 + ["adult"] * 22)
    assert str(fitted.rules_) == "IF age >= 18 THEN adult\nIF age < 18 THEN child"
