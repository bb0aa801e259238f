"""Quick estimates of fidelity, for choosing a layer, and between concepts and words."""

from typing import Any

import numpy as np

from rulelens.features.phrases.segments import Segments
from rulelens.runtime.privacy import is_shared

FOLDS, USUAL_LINES, MOST_LINES = 4, 20, 60
MOST_TEXTS = 4000


def of_concepts(values: np.ndarray, classes: np.ndarray, size: int | None) -> float:
    """Of a page of points with so many lines, by cross-validation."""
    values, classes = values[:MOST_TEXTS], classes[:MOST_TEXTS]
    low, high = values.min(0), values.max(0)
    lines = np.hstack([values > low + share * (high - low) for share in (0, 1 / 3, 2 / 3)])
    size = min(size or USUAL_LINES * max(len(np.unique(classes)) // 2, 1), MOST_LINES)
    return _validated(lines.astype(np.float32), classes, size)


def of_words(words: Segments, classes: np.ndarray, size: int | None) -> float:
    """Of a sum over the words that go best with the class, or over all that are shared."""
    from scipy import sparse

    entries = np.ones(len(words), bool), (words.rows, words.kinds)
    having = sparse.csr_array(entries, (len(classes), len(words.firsts))).astype(np.float32)
    return _validated(having[:, is_shared(words.counts())], classes, size)


def _validated(lines: Any, classes: np.ndarray, size: int | None) -> float:
    from sklearn.linear_model import Ridge

    classes, right = np.unique(classes, return_inverse=True)[1], 0
    targets = np.eye(classes.max() + 2, dtype=np.float32)[classes]
    for held in np.arange(len(classes)) % FOLDS == np.arange(FOLDS)[:, None]:
        fitting = lines[~held]
        chosen = _chosen(fitting, targets[~held], size or lines.shape[1])
        guesses = np.bincount(classes[~held]).argmax()
        if len(chosen):
            ridge = Ridge(alpha=10).fit(fitting[:, chosen], targets[~held])
            guesses = ridge.predict(lines[held][:, chosen]).argmax(1)
        right += (guesses == classes[held]).sum()
    return float(right / len(classes))


def _chosen(lines: Any, targets: np.ndarray, size: int) -> np.ndarray:
    """A few lines by matching pursuit; or many, each by its own correlation with the class."""
    means, residuals = lines.mean(0), targets - targets.mean(0)
    spreads = means * (1 - means) + 1 / len(targets)
    chosen, design = list[int](), np.ones((len(targets), 1), np.float32)
    for _ in range(min(size, lines.shape[1])):
        gains = ((lines.T @ residuals) ** 2).sum(1) / spreads
        if size > MOST_LINES:
            return np.argsort(-gains, kind="stable")[:size]
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        design = np.c_[design, lines @ (np.arange(len(gains)) == chosen[-1])]
        residuals = targets - design @ np.linalg.lstsq(design, targets)[0]
    return np.array(chosen, int)
