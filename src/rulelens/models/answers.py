"""Asking a model about synthetic samples, a few of which it may rightly reject."""

from collections.abc import Callable

import numpy as np

from rulelens.errors import ModelError

# A model may reject an end before its start, or the root of a negative value. One that rejects
# more of a batch than this is not shown by the samples that it does answer.
MOST_REJECTED_SHARE, MOST_REJECTED = 0.25, 8

Ask = Callable[[np.ndarray], np.ndarray]


def answers(
    ask: Ask, synthetic: np.ndarray, real: np.ndarray, share: float = MOST_REJECTED_SHARE
) -> np.ndarray:
    """A row of results for each synthetic sample: all NaN where the model raises or gives NaN.

    That counts as a rejection only if it is rare, if it happens again, and if the model still
    answers a few `real` samples. Anything else is a fault of the model, and an error.
    A `share` of 1 is for asking whether a change is harmless, where a rejection just says no.
    """
    failure, most = None, max(MOST_REJECTED, share * len(synthetic))
    try:
        found = ask(synthetic)
        if not rejected(found).any():
            return found
    except ModelError as error:
        failure = error
    usual = ask(real)
    if rejected(usual).any():
        raise erratic("now gives NaN or infinity for samples that it answered before")
    if failure:
        found = _by_halves(ask, synthetic, usual, most)
    refused = rejected(found)
    if refused.sum() > most:
        raise too_many_rejected(failure) from failure
    if failure and not refused.any():
        raise failure
    if not failure and not rejected(ask(synthetic[refused])).all():
        raise erratic("gives NaN or infinity for a sample, and numbers when it is asked again")
    return np.where(refused[:, None], np.nan, found)


def rejected(results: np.ndarray) -> np.ndarray:
    # A score of minus infinity is a probability of zero, and fine.
    return ~np.isfinite(results.max(1))


def classes_or_none(scores: np.ndarray) -> np.ndarray:
    return np.where(rejected(scores), -1, scores.argmax(1))


def too_many_rejected(failure: ModelError | None = None) -> ModelError:
    fault = "fails on" if failure else "gives NaN or infinity for"
    return ModelError(
        f"The model {fault} over {MOST_REJECTED_SHARE:.0%} of some samples that were made up from "
        "yours to see what it responds to. Let it answer any mixture of the values in your data. "
        f"{failure or ''}".strip()
    )


def erratic(fault: str) -> ModelError:
    return ModelError(
        f"The model {fault}, so no rules can describe it. Look for state that changes as it runs."
    )


def _by_halves(ask: Ask, batch: np.ndarray, usual: np.ndarray, most: float) -> np.ndarray:
    """The results for a batch that raised. It stops once more than `most` samples have."""
    found = np.full((len(batch), usual.shape[1]), np.nan, usual.dtype)
    parts, failed = np.array_split(np.arange(len(batch)), min(2, len(batch))), 0
    while parts and failed <= most:
        rows = parts.pop()
        try:
            found[rows] = ask(batch[rows])
        except ModelError:
            failed += len(rows) == 1
            parts += np.array_split(rows, 2) if len(rows) > 1 else []
    return found
