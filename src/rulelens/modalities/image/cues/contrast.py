"""How well a threshold on some value parts two sets of images."""

import numpy as np

SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
# What parts the classes less well than this is not worth the model's time.
LEAST_TELLING = 0.1

Contrast = tuple[np.ndarray, np.ndarray, np.ndarray]


def telling(hits: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """From the shares of both sets that pass a test; near 1 if it parts them wholly.

    The measure is chi-squared's, so a mark that only some images of a class have, but no others,
    beats a stroke that is merely commoner there.
    """
    return np.maximum(hits - strays, 0) ** 2 / (hits + strays + 0.05)


def contrast(own: np.ndarray, others: np.ndarray) -> Contrast:
    """For each pixel: how telling its best threshold is, on which side `own` lie, and where."""
    best, signs, thresholds = np.zeros((3, *own.shape[1:]))
    for level in np.quantile(own, SHARES, axis=0, method="nearest"):
        for sign, passes in ((1, np.greater_equal), (-1, np.less_equal)):
            found = telling(passes(own, level).mean(0), passes(others, level).mean(0))
            better = found > best
            best[better], signs[better], thresholds[better] = found[better], sign, level[better]
    return best, signs, thresholds


def split(values: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of values: how telling it is that those of `own` are high, and from where.

    >>> [part.round(2).tolist() for part in split(np.array([[1, 7, 2, 9]]), np.arange(4) % 2 == 1)]
    [[0.95], [4.5]]
    """
    order = np.argsort(-values, axis=1)
    ranked = np.take_along_axis(values, order, 1)
    flags = np.take_along_axis(np.broadcast_to(own, values.shape), order, 1)
    hits, strays = (side.cumsum(1) / side.sum(1, keepdims=True).clip(1) for side in (flags, ~flags))
    found = telling(hits, strays)[:, :-1] * (ranked[:, :-1] > ranked[:, 1:])
    rows, best = np.arange(len(values)), found.argmax(1)
    return found[rows, best], (ranked[rows, best] + ranked[rows, best + 1]) / 2
