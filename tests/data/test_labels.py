import numpy as np
import pandas as pd
import pytest
import torch

from rulelens import RulelensError
from rulelens.data.labels import as_labels, name_classes

NAMES = ("no", "yes")


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0, 1],
        [1.0, 0.0, 1.0],
        [True, False, True],
        [[1], [0], [1]],
        [[0, 1], [1, 0], [0, 1]],
        ["yes", "no", "yes"],
        torch.tensor([1, 0, 1]),
        pd.Series(["yes", "no", "yes"], dtype="category"),
    ],
)
def test_labels_in_any_usual_form(labels):
    assert as_labels(labels, 3, NAMES).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "3 samples but 2 labels"),
        ([0, 1, 2], "'2' are none of the model's classes"),
        (["no", "yes", "Maybe"], "'Maybe'"),
        (["no", None, "yes"], "missing"),
        (pd.Series(["no", pd.NA, "yes"], dtype="string"), "missing"),
        ([0.5, 1.2, 0], "regression"),
        ([[1, 1], [0, 1], [0, 0]], "multi-label"),
    ],
)
def test_bad_labels_name_the_cause(labels, cause):
    with pytest.raises(RulelensError, match=cause):
        as_labels(labels, 3, NAMES)


def test_labels_that_are_not_indices_name_the_classes():
    names = name_classes(3, labels=np.array([3, 1, 2, 2]))
    assert names == ("1", "2", "3")
    assert as_labels([3, 1], 2, names).tolist() == [2, 0]
    with pytest.raises(RulelensError, match="indices or class names"):
        as_labels([2, 1], 2, names)


def test_other_spellings_of_a_label_are_that_label():
    assert as_labels(["Pos ", "neg", "POS"], 3, ["neg", "pos"]).tolist() == [1, 0, 1]
    assert as_labels(["01", "02"], 2, ["low", "high"], own=["1", "2"]).tolist() == [0, 1]
    assert as_labels(["01", "00"], 2, ["low", "high"]).tolist() == [1, 0]
