"""How many conditions of each rule each row of a matrix fails."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule

# Rows in a piece: enough to outweigh the calls for each condition, and few enough for the cache.
PIECE = 16384
# With thousands of rules or tested columns, a piece has fewer rows, to stay within so many bytes.
PIECE_BYTES = 2**26
# Values that are turned from rows into columns at one time. They must stay in the cache.
BLOCK = 2**16
# Keeps the columns from lying a power of two apart, where they would share a few cache lines.
PADDING = 16


def failures(rules: Sequence[Rule], matrix: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Each piece of rows, with its counts: a row for each rule and a column for each sample.

    The next piece overwrites the counts.
    """
    tested = np.unique(np.array([c.feature for rule in rules for c in rule.conditions], np.intp))
    lengths = np.array([len(rule.conditions) for rule in rules], np.int64)
    lengths = lengths.astype(np.min_scalar_type(lengths.max(initial=0)))
    size = PIECE_BYTES // (1 + lengths.nbytes + len(tested) * matrix.itemsize)
    size = max(1, min(size, PIECE, len(matrix)))
    # Every piece uses the same arrays, so that the inner loop only compares and subtracts.
    columns = np.zeros((len(tested), size + PADDING), matrix.dtype)[:, :size]
    counts, passed = np.empty((len(rules), size), lengths.dtype), np.empty(size, bool)
    by_feature = dict(zip(tested.tolist(), columns, strict=True))
    pairs = [(c, count) for rule, count in zip(rules, counts, strict=True) for c in rule.conditions]
    pairs.sort(key=lambda pair: pair[0].feature)  # So that a column is fetched once.
    steps = [(_test(c, by_feature[c.feature], passed), count) for c, count in pairs]
    ones = passed.view(np.uint8)
    for start in range(0, len(matrix), size):
        piece = matrix[start : start + size]
        transpose(piece, tested, columns[:, : len(piece)])
        counts[:] = lengths[:, None]
        for test, count in steps:
            test()
            np.subtract(count, ones, count)
        yield slice(start, start + len(piece)), counts[:, : len(piece)]


def _test(condition: Condition, column: np.ndarray, passed: np.ndarray) -> Callable[[], object]:
    """A call that puts `condition.holds(column)` into `passed`."""
    if condition.op in ("<", ">=") and not condition.or_missing and column.dtype.kind == "f":
        threshold = np.array(condition.threshold, np.result_type(column, condition.threshold))
        return partial(
            np.less if condition.op == "<" else np.greater_equal, column, threshold, passed
        )
    return lambda: np.copyto(passed, condition.holds(column))


def transpose(piece: np.ndarray, tested: np.ndarray, columns: np.ndarray) -> None:
    """Copy the tested columns of the piece into the rows of `columns`."""
    size = max(64, BLOCK // max(len(tested), 1))
    for start in range(0, len(piece), size):
        rows = slice(start, start + size)
        if piece.flags.c_contiguous:
            # The indices are valid. "wrap" is only the quickest of the modes.
            columns[:, rows] = piece[rows].take(tested, axis=1, mode="wrap").T
        else:  # `take` would copy every column first.
            columns[:, rows] = piece[rows].T[tested]
