"""Each kernel against a plain twin."""

import numpy as np
import pytest
from scipy.special import xlogy
from scipy.stats import entropy

from rulelens.search import kernels

SEEDS = pytest.mark.parametrize("seed", range(8))


@SEEDS
@pytest.mark.parametrize(("floats", "codes"), [(np.float32, np.uint8), (np.float64, np.uint16)])
def test_encode(seed, floats, codes):
    rng = np.random.default_rng(seed)
    values, columns = rng.integers(-9, 9, (50, 4)).astype(floats), np.array([3, 0])
    edges = np.full((2, 8), np.nan, floats)
    values[0] = np.inf
    edges[0, :7], edges[1, :2] = np.sort(rng.choice(np.arange(-9, 9), 7, replace=False)), (0, 2.5)
    for encode, laid_out in [(kernels.encode, edges), (kernels.encode_few, edges.T.copy())]:
        encode(values, columns, laid_out, found := np.empty((50, 2), codes))
        np.testing.assert_array_equal(found, (values[:, columns, None] >= edges).sum(2))


@SEEDS
def test_stretch(seed):
    rng = np.random.default_rng(seed)
    values, columns = rng.normal(size=(30, 3)), np.array([2, 0])
    codes, lows = rng.integers(4, size=(30, 2), dtype=np.uint8), np.full((2, 5), np.inf)
    kernels.stretch(values, columns, codes, lows, highs := -lows)
    for column, bin in np.ndindex(2, 5):
        own = values[codes[:, column] == bin, columns[column]]
        assert lows[column, bin] == own.min(initial=np.inf)
        assert highs[column, bin] == own.max(initial=-np.inf)


@SEEDS
def test_best_split(seed):
    rng = np.random.default_rng(seed)
    codes, allowed = rng.integers(9, size=(4, 30), dtype=np.uint16), rng.random((4, 9)) < 0.5
    rows = np.arange(0, 30, 2, dtype=np.uint32)
    classes = rng.integers(3, size=15, dtype=np.uint32)

    def left_over(column, bin):
        above = codes[column, rows] >= bin
        if above.all() or not above.any():
            return np.inf
        return sum(side.sum() * entropy(np.bincount(classes[side])) for side in (above, ~above))

    counts = np.arange(31)
    totals, xlogx = np.bincount(classes), xlogy(counts, counts)
    column, bin, least = kernels.best_split(codes, rows, classes, totals, allowed, xlogx)
    assert allowed[column, bin]
    assert least == pytest.approx(left_over(column, bin))
    assert least == pytest.approx(min(left_over(*place) for place in np.argwhere(allowed)))


@pytest.mark.parametrize("above", [False, True])
def test_blame(above):
    codes = np.arange(6, dtype=np.uint16)
    failures, blamed = np.zeros((2, 6), np.int16)
    kernels.blame(failures, blamed, codes, 4, above, 7, 1)
    failed = codes < 4 if above else codes >= 4
    np.testing.assert_array_equal([failures, blamed], [failed, 7 * failed])
    kernels.blame(failures, blamed, codes, 4, above, 7, -1)
    assert not failures.any() and not blamed.any()


def test_a_full_disk_leaves_a_kernel_uncached(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    def double(value):
        return 2 * value

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert kernels.kernel(double)(4) == 8
