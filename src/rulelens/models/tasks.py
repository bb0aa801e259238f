"""Telling a classifier from a multi-label or a regression model, where that can be done."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulelens.errors import ModelError
from rulelens.models.backend import Output

# Classifiers with a sigmoid for each class exist. They are hardly ever sure of two classes at
# once, or sure that it is none.
SURE = 0.8
MOST_UNDECIDED, FEWEST_CASES = 0.2, 3
# A classifier's logit is not this large on every sample; a price or an age is.
LEAST_QUANTITY, FEWEST_SAMPLES = 20.0, 16
# Least squares on one-hot labels makes a classifier, whose outputs add up to about one.
ONE_HOT_SLACK = 0.1


def multi_label(sign: str, among: str = "") -> ModelError:
    """`among` names the output, if the model has others."""
    first, every = (f"'{among}:0'", f"{among}:all") if among else ("0", "all")
    return ModelError(
        f"The model seems to be multi-label: {sign}. Say which label to explain, by name or by "
        f"index: output={first}, or --output on the command line. --output {every} will explain "
        "each label in turn."
    )


def regression(sign: str) -> ModelError:
    return ModelError(
        f"The model seems to be for regression: {sign}. Cut its output into bands: give their "
        "number or the thresholds between them, as in bands=3 or bands=[10, 20], or --bands on "
        "the command line."
    )


def as_declared(output: Output, model: Any) -> Output:
    """A model from transformers may say what it was trained for."""
    problem = getattr(getattr(model, "config", None), "problem_type", None)
    if problem not in ("regression", "multi_label_classification"):
        return output
    sign = f"its problem_type is {problem!r}"
    return replace(output, kind="regressor" if problem == "regression" else "labels", sign=sign)


def require_classifier(output: Output, values: np.ndarray, bounded: bool, among: str = "") -> None:
    """`values` are those of `output` on real samples. `bounded` ones never leave [0, 1]."""
    count, columns = values.shape
    if output.kind == "regressor":
        raise regression(output.sign)
    if output.kind == "quantity" and not bounded:
        if columns == 1 or np.median(abs(values.sum(1) - 1)) > ONE_HOT_SLACK:
            raise regression(output.sign)
    elif columns > 1:
        if output.kind in ("labels", "marks"):
            raise multi_label(output.sign, among)
        if bounded and output.kind != "competing":
            _require_one_label(values, among)
        elif output.kind == "sigmoids":
            _require_one_label((1 + np.tanh(values / 2)) / 2, among)
    elif output.unsquashed and output.kind not in ("sigmoids", "labels"):
        raise ModelError(
            "The model ends in a softmax over one output, which is 1 for every sample. "
            "Use a sigmoid there, or an output for each class."
        )
    elif not output.unsquashed and count >= FEWEST_SAMPLES and values.min() > LEAST_QUANTITY:
        raise regression(
            f"its one output runs from {values.min():.3g} to {values.max():.3g}, "
            "which a logit does only if the inputs are scaled wrongly"
        )


def _require_one_label(chances: np.ndarray, among: str) -> None:
    several = int(((chances > SURE).sum(1) > 1).sum())
    none = int((chances.sum(1) < 1 - SURE).sum())
    if several + none >= max(FEWEST_CASES, MOST_UNDECIDED * len(chances)):
        kinds = ["high for several classes"] * bool(several) + ["low for every class"] * bool(none)
        raise multi_label(
            f"its sigmoids are {' or '.join(kinds)} on {several + none} of {len(chances)} samples",
            among,
        )
