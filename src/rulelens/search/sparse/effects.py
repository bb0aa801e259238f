"""What each feature does to the model's scores, told apart from what merely goes with them.

The copies of one sample differ by lot, so only differences within such a family are used. A word
that the model ignores then has no effect, however well it predicts the class in the real texts.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from rulelens.search.points.targets import log_odds

# Every effect starts from so many trials in which the feature did nothing.
PRIOR_TRIALS = 3.0
# Conjugate gradients settle within so many steps, as words are nearly independent.
STEPS = 25
# An effect is kept from so many standard errors on. One in a sum that is due to chance gets a point
# or none, but a condition that is would be read as a fact, so it needs the second figure.
LEAST_Z, SURE_Z = 1.5, 4.0
# Effects of so many standard errors are measured once more, without the others.
LIKELY_Z = 3.0


def contrasts(scores: np.ndarray) -> np.ndarray:
    """Scores as log odds. Two classes get one column: the lead of the second."""
    odds = log_odds(scores)
    odds = np.maximum(odds, odds[np.isfinite(odds)].min())
    return (np.diff(odds) if odds.shape[1] == 2 else odds).astype(np.float32)


def effects(features: Any, scores: np.ndarray, families: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each feature and class, the change in the score, or zero; and its z-score.

    Among all the phrases that it comes in, a word can seem to have an effect that they cancel. So
    the likely features get their z-scores from a second fit, which has only them.
    """
    found, z = _fitted(features, scores, families)
    if len(likely := np.flatnonzero((z > LIKELY_Z).any(1))):
        z[likely] = _fitted(features[:, likely], scores, families)[1]
    return found, z


def _fitted(features: Any, scores: np.ndarray, families: np.ndarray) -> tuple[np.ndarray, ...]:
    _, families, sizes = np.unique(families, return_inverse=True, return_counts=True)
    count = len(families)
    members = csr_array((np.ones(count, np.float32), (families, np.arange(count))))
    shares = (1 / sizes).astype(np.float32)

    def within(values: np.ndarray) -> np.ndarray:
        return values - (members @ values * shares[:, None])[families]

    held = members @ features
    trials = (features.sum(0) - held.multiply(held).T @ shares).clip(0)[:, None]
    scores, diagonal = within(scores), trials + PRIOR_TRIALS

    # scipy's solvers take one right-hand side at a time, and there is one for each class.
    found = np.zeros((features.shape[1], scores.shape[1]), np.float32)
    residual = features.T @ scores
    direction, tiny = residual / diagonal, np.finfo(np.float32).tiny
    for _ in range(STEPS):
        image = features.T @ within(features @ direction) + PRIOR_TRIALS * direction
        before = (residual**2 / diagonal).sum(0)
        length = before / np.maximum((direction * image).sum(0), tiny)
        found, residual = found + length * direction, residual - length * image
        after = (residual**2 / diagonal).sum(0)
        direction = residual / diagonal + after / np.maximum(before, tiny) * direction

    errors = (scores - within(features @ found)) ** 2 * (count / max(count - len(sizes), 1))
    # A rare word may happen to be tried in the few texts whose answers swing most.
    met = (features.T @ errors) / (features.sum(0)[:, None] + PRIOR_TRIALS)
    noise = np.maximum(errors.mean(0), met)
    if found.shape[1] > 1:
        # Adding the same to every class changes nothing, so most classes can do without points.
        found = found - np.median(found, axis=1, keepdims=True)
    signal = found**2 * diagonal
    kept = np.where(signal > LEAST_Z**2 * errors.mean(0), found, 0).astype(np.float32)
    return kept, np.sqrt(signal / np.maximum(noise, tiny))
