import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import rulelens
from rulelens import RuleClassifier
from tests import worlds, zoo

METHODS = pytest.mark.parametrize("method", ["compact", "dimlp"])


def boxes(count, seed):
    x = np.random.default_rng(seed).integers(100, size=(count, 6)).astype(float)
    return x, (x[:, 0] >= 30) & (x[:, 0] < 70) & (x[:, 3] < 50)


@METHODS
def test_a_planted_rule_is_recovered_exactly(method):
    rules = RuleClassifier(method).fit(*boxes(4000, 0)).rules_
    (found,) = (rule for rule in rules if rule.label == 1)
    conditions = {(c.feature, c.op, c.threshold) for c in found.conditions}
    assert conditions == {(0, ">=", 30), (0, "<", 70), (3, "<", 50)}
    x, y = boxes(1000, 1)
    np.testing.assert_array_equal(rules.predict(x), y)


@METHODS
def test_rules_do_not_depend_on_the_number_of_threads(method):
    first, *others = (
        rulelens.extract(zoo.cnn(), zoo.images(), method=method, n_jobs=jobs).rules
        for jobs in (1, 2, 5)
    )
    assert others == [first, first]


@pytest.mark.parametrize(("most", "longest"), [(1, 1), (2, 3), (3, 1), (12, 2)])
def test_limits_are_hard(most, longest):
    rules = rulelens.extract(zoo.mlp(), zoo.rows(), max_rules=most, max_conditions=longest).rules
    assert len(rules) <= most
    assert max(len(rule.conditions) for rule in rules) <= longest
    assert len({rule.label for rule in rules}) == min(most, 3)


def test_a_rare_class_gets_its_rule():
    x = zoo.rows(6000)
    y = np.where(x[:, 2] > 2.8, 2, x[:, 0] + x[:, 1] > 0)
    assert (y == 2).sum() < 25
    rules = RuleClassifier().fit(x, y).rules_
    np.testing.assert_array_equal(rules.predict(x[y == 2]), 2)


def test_noise_does_not_pay_for_many_rules():
    y = np.random.default_rng(0).integers(2, size=2000)
    assert len(RuleClassifier().fit(zoo.rows(2000), y).rules_) < 30


@given(
    arrays(np.float32, (24, 3), elements=st.floats(-1e6, 1e6, width=32), unique=True),
    arrays(np.int64, 24, elements=st.integers(0, 2)),
    st.sampled_from([2, 10, 400]),
)
def test_dimlp_is_exact_on_any_distinct_rows(x, y, stairs):
    fitted = RuleClassifier("dimlp", stairs=stairs).fit(x, y)
    fires = fitted.rules_.fires(x)
    labels = fitted.classes_[[rule.label for rule in fitted.rules_]]
    assert fires.any(1).all()
    assert not (fires & (labels != y[:, None])).any()


def test_no_dimlp_rule_or_condition_is_spare():
    x = zoo.rows()
    y = zoo.classes_of(zoo.mlp(), x)
    rules = rulelens.extract(zoo.mlp(), x, method="dimlp").rules
    fires = rules.fires(x)
    for rule, fired in zip(rules, fires.T, strict=True):
        assert (fires[fired].sum(1) == 1).any()
        holds = np.array([c.holds(x[:, c.feature]) for c in rule.conditions])
        for dropped in range(len(holds)):
            assert (y[np.delete(holds, dropped, 0).all(0)] != rule.label).any()


def test_equal_rows_of_different_classes_take_the_commoner():
    x, y = [[0.0], [0.0], [0.0], [1.0]], ["a", "a", "b", "b"]
    assert RuleClassifier("dimlp").fit(x, y).predict(x).tolist() == ["a", "a", "a", "b"]


@METHODS
def test_without_anything_to_test_one_rule_gives_the_commonest_class(method):
    assert str(RuleClassifier(method).fit([[1.0]] * 3, ["a", "b", "b"]).rules_) == "ALWAYS b"


def test_no_rule_serves_synthetic_rows_alone():
    found = rulelens.extract(worlds.praise_cnn(), worlds.reviews())
    assert [rule.label for rule in found.rules].count(1) == 1
