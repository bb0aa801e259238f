"""Telling a classifier from a multi-label or a regression model, where that can be done."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.errors import ModelError
from rulelens.networks.backend import Output

SCOPE = "rulelens explains models that choose one class for each sample."
# Classifiers with a sigmoid for each class exist, but are hardly ever sure of two classes at once.
SURE_LOGIT = float(np.log(0.8 / 0.2))
MOST_SURE_OF_SEVERAL, FEWEST_CASES = 0.2, 3
# A classifier's logit is not this large on every sample; a price or an age is.
LEAST_QUANTITY, FEWEST_SAMPLES = 20.0, 16


@dataclass(frozen=True)
class SigmoidOutput(Output):
    """Scores that are each meant for a sigmoid of their own, so that several can be high."""


def multi_label(sign: str) -> ModelError:
    return ModelError(
        f"The model seems to be multi-label: {sign}. {SCOPE} "
        "Wrap it so that it gives the score of one label, and explain each label in turn."
    )


def regression(sign: str) -> ModelError:
    return ModelError(
        f"The model seems to be for regression: {sign}. {SCOPE} "
        "Wrap it so that it gives its result minus a threshold, to explain which side that is on."
    )


def require_declared_classifier(model: Any) -> None:
    """A model from transformers may say what it was trained for."""
    problem = getattr(getattr(model, "config", None), "problem_type", None)
    if problem in ("regression", "multi_label_classification"):
        refusal = regression if problem == "regression" else multi_label
        raise refusal(f"its problem_type is {problem!r}")


def require_classifier(output: Output, scores: np.ndarray, columns: int) -> None:
    """`scores` are a network's on some real samples; `columns` is the width of its `output`."""
    if isinstance(output, SigmoidOutput) and columns > 1:
        several = int(((scores > SURE_LOGIT).sum(1) > 1).sum())
        if several >= max(FEWEST_CASES, MOST_SURE_OF_SEVERAL * len(scores)):
            raise multi_label(
                f"its sigmoids are high for several classes on {several} of {len(scores)} samples"
            )
    plain = columns == 1 and not output.unsquashed and len(scores) >= FEWEST_SAMPLES
    if plain and (low := scores[:, 1].min()) > LEAST_QUANTITY:
        raise regression(
            f"its one output runs from {low:.3g} to {scores[:, 1].max():.3g}, "
            "which a logit does only if the inputs are scaled wrongly"
        )
