"""Which differences between patches count when they are clustered."""

import numpy as np

# A few directions hold most of a layer's variance, and would take most of the concepts. So each
# direction is shrunk by this power of its variance, to which this share of the mean one is added.
WHITENING, ADDED_VARIANCE = 0.25, 0.05
# What the scores follow is added to a patch, at this share of its length. Without it, a concept
# holds patches that the model takes in opposite ways. With much, it is only the answer again.
STRESS = 0.2
# The penalty of the regression that finds it, as a share of an image's mean squared length.
RIDGE = 0.05


def heeded(means: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """As (width, class), how the scores follow an image's mean vector.

    >>> means = np.random.default_rng(0).normal(size=(200, 3))
    >>> abs(heeded(means, means[:, [1]] * [-2, 2]))[:, 1].round(1).tolist()
    [0.0, 2.0, 0.0]
    """
    from rulelens.search.points.targets import log_odds  # Running rules needs no numba.

    odds = log_odds(scores)
    known = np.isfinite(odds).all(1)
    means, odds = means[known].astype(float), odds[known]
    if len(means) < 2 or not np.ptp(means, axis=0).any():
        return np.zeros((means.shape[1], odds.shape[1]), np.float32)
    means, odds = means - means.mean(0), odds - odds.mean(1, keepdims=True)
    gram = means @ means.T
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal().mean()
    return (means.T @ np.linalg.solve(gram, odds - odds.mean(0))).astype(np.float32)


def stretched(centred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Patches, partly whitened, and drawn apart along what is `heeded`."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    variances = variances.clip(0) + ADDED_VARIANCE * variances.mean() + 1e-30
    whitened = centred @ (axes * variances**-WHITENING @ axes.T)
    directions, strengths, _ = np.linalg.svd(weights, full_matrices=False)
    along = centred @ (directions * strengths) @ directions.T
    if length := np.linalg.norm(along):
        whitened += along * (STRESS * np.linalg.norm(whitened) / length)
    return whitened
