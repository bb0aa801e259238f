"""Which label each of a model's outputs stands for, as far as its answers show."""

import numpy as np

# By chance alone, about one data set in a thousand makes another order look so much better.
Z_BETTER = 3.0
# The search for an order holds a table of every output against every label.
MOST_CLASSES = 2000


def better_order(answers: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray | None:
    """For each output, the index of its label, if that fits far better than the order at hand.

    Among many classes some order always fits better by luck. So each half of the samples proposes
    one, and the other half judges it.

    >>> better_order(np.array([0, 1, 2] * 20), np.array([0, 2, 1] * 20), 3).tolist()
    [0, 2, 1]
    """
    if n_classes > MOST_CLASSES or (answers == labels).all():
        return None
    halves = np.array_split(np.random.default_rng(0).permutation(len(labels)), 2)
    tables = [_counts(answers[rows], labels[rows], n_classes) for rows in halves]
    gain, at_stake = 0.0, 1.0  # With no sample at stake, any gain at all would pass.
    for proposing, judging in (tables, tables[::-1]):
        order = _best(proposing)
        moved = np.flatnonzero(order != np.arange(n_classes))
        excess = _beyond_chance(judging)
        gain += (excess[moved, order[moved]] - excess[moved, moved]).sum()
        at_stake += (judging[moved, order[moved]] + judging[moved, moved]).sum()
    # Luck that shows in both halves is counted by both, which doubles the variance.
    return _best(sum(tables)) if gain > Z_BETTER * np.sqrt(2 * at_stake) else None


def _counts(answers: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    cells = np.bincount(answers * n_classes + labels, minlength=n_classes**2)
    return cells.reshape(n_classes, n_classes)


def _beyond_chance(counts: np.ndarray) -> np.ndarray:
    """Or the commonest answer would always be matched with the commonest label."""
    return counts - np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)


def _best(counts: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    # Where the answers show next to nothing, an output keeps its label.
    return linear_sum_assignment(_beyond_chance(counts) + np.eye(len(counts)), maximize=True)[1]
