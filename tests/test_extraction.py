import numpy as np
import pytest
import torch

import rulelens
from rulelens import PreprocessingWarning, RulelensError
from tests import zoo


def test_labels_add_accuracy_and_never_steer():
    x, model = zoo.rows(), zoo.mlp()
    labels = np.where(np.arange(400) % 5, zoo.classes_of(model, x), 0)
    plain, labelled = (rulelens.extract(model, x, labels=y) for y in (None, labels))
    assert [r.conditions for r in plain.rules] == [r.conditions for r in labelled.rules]
    assert plain.scores.accuracy is None
    parts = labelled.record.training, labelled.scores
    right = (labelled.predict(x) == labels).sum()
    assert sum(part.accuracy * part.samples for part in parts) == pytest.approx(right)
    assert 0.6 < right / len(x) < 1


def test_figures_come_from_samples_that_the_search_did_not_see(explained):
    assert explained.scores.basis == "held back"
    assert explained.scores.samples + explained.record.training.samples == 300
    assert all(rule.stats is rule.held_out for rule in explained.rules)
    assert "held back from the search" in str(explained)


@pytest.mark.parametrize(("count", "method"), [(100, "compact"), (400, "dimlp")])
def test_without_such_samples_figures_are_marked_as_training(count, method):
    found = rulelens.extract(zoo.mlp(), zoo.rows(count), method=method)
    assert (found.scores.basis, found.scores.held_out) == ("training", False)
    assert "of the training data" in str(found)
    assert "held" not in str(found)


@pytest.mark.parametrize("convert", [torch.tensor, np.ndarray.tolist, np.asfortranarray])
def test_inputs_in_any_usual_form(convert):
    found = rulelens.extract(zoo.mlp(), convert(zoo.rows(80)), method="dimlp")
    np.testing.assert_array_equal(
        found.predict(zoo.rows(80)), zoo.classes_of(zoo.mlp(), zoo.rows(80))
    )


def test_images_may_lack_their_channel_axis_or_have_it_last(explained):
    x = zoo.images()
    for other in (x[:, 0], x.transpose(0, 2, 3, 1)):
        assert (
            rulelens.extract(zoo.cnn(), other, class_names=explained.class_names, max_rules=8).rules
            == explained.rules
        )


def test_a_single_named_feature():
    found = rulelens.extract(
        zoo.linear([[-1], [1]], [17.5, -17.5]),
        np.arange(50)[:, None],
        class_names=["child", "adult"],
        feature_names=["age"],
    )
    assert str(found.rules) == "IF age >= 18 THEN adult\nIF age < 18 THEN child"


def with_gap():
    x = zoo.rows()
    x[37, 2] = np.nan
    return x


@pytest.mark.parametrize(
    ("inputs", "options", "cause"),
    [
        (np.zeros((0, 5)), {}, "empty"),
        (np.zeros(5), {}, "one sample in each row"),
        (zoo.rows(width=4), {}, r"fails on samples of shape \(4,\)"),
        ([[1, 2], [3]], {}, "differ in shape"),
        (with_gap(), {}, "Sample 37 holds NaN"),
        (np.ones((50, 5)), {}, "for all 50 samples.*preprocessing"),
        (zoo.rows(), {"max_rules": 0}, "max_rules must be"),
        (zoo.rows(), {"method": "best"}, "method must be"),
        (zoo.rows(), {"method": "dimlp", "max_rules": 5}, "cannot obey"),
        (zoo.rows(), {"class_names": ["a"]}, "3 classes, but 1"),
        (zoo.rows(), {"feature_names": ["a"]}, "each of 5 features"),
        (zoo.rows(), {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_names_its_cause(inputs, options, cause):
    with pytest.raises(RulelensError, match=cause):
        rulelens.extract(zoo.mlp(), inputs, **options)


def test_nan_from_the_network_names_the_sample():
    x = np.abs(zoo.rows(width=2))
    x[123] *= -1

    class Root(torch.nn.Module):
        def forward(self, x):
            return x.sqrt()

    with pytest.raises(RulelensError, match="NaN or infinity for sample 123"):
        rulelens.extract(Root(), x)


def test_nearly_one_class_is_reported_unless_the_labels_agree():
    x, model = zoo.rows(2000, 1), zoo.linear([[0], [1]], [2.6, 0])
    with pytest.warns(PreprocessingWarning, match="for 99"):
        rulelens.extract(model, x)
    assert len(rulelens.extract(model, x, labels=x[:, 0] > 2.6).rules) == 2
