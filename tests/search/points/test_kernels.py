"""Each kernel against a plain twin."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from rulelens.search.bins import Bound
from rulelens.search.points import kernels, stepwise
from rulelens.search.points.lines import Codes
from rulelens.search.rowsets import packed

SEEDS = pytest.mark.parametrize("seed", range(4))


def some_lines(rng, count=5, rows=192):
    flags = rng.random((count, rows)) < 0.4
    flags[0], flags[1, :64] = True, False
    return flags, np.array([packed(own) for own in flags])


@SEEDS
def test_histograms(seed):
    rng = np.random.default_rng(seed)
    codes, columns = rng.integers(6, size=(9, 40), dtype=np.uint8), rng.permutation(9)[: 3 + seed]
    rows, values = rng.integers(40, size=25, dtype=np.uint32), rng.integers(-9, 9, 25)
    wanted = [np.bincount(codes[column, rows], values, 6) for column in columns]
    np.testing.assert_array_equal(kernels.histograms(codes, columns, rows, values, 6), wanted)


@SEEDS
def test_best_bounds(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(5, size=(3, 60), dtype=np.uint8)
    slopes, curves = rng.integers(-99, 99, 60), rng.integers(1, 50, 60)
    whole, rows = 2.0 * curves.sum(), np.arange(60, dtype=np.uint32)

    def gain(column, bin, above):
        inside = (codes[column] >= bin) == above
        curve = curves[inside].sum()
        return slopes[inside].sum() ** 2 / (curve * (1 - curve / whole) + 3)

    sums = kernels.histograms(codes, np.arange(3), rows, (slopes << 32) + curves, 5)
    for column, found in enumerate(kernels.best_bounds(sums, whole, 3.0)):
        options = [(gain(column, at, side), at, side) for at in range(1, 5) for side in (0, 1)]
        np.testing.assert_allclose(found, max(options))


@SEEDS
def test_extensions(seed):
    rng = np.random.default_rng(seed)
    (stems, fires), (absent, others) = some_lines(rng), some_lines(rng)
    codes, weights = rng.integers(5, size=(3, 192), dtype=np.uint8), rng.normal(size=5)
    slopes, curves = rng.normal(size=192).astype(np.float32), rng.random(192, np.float32)
    found = kernels.extensions(codes, 5, fires, others, weights, slopes, curves, 0.1)

    def gain(stem, column, bin, above):
        own = slopes - curves * weights[stem] * absent[stem]
        inside = stems[stem] & ((codes[column] >= bin) == above)
        curve = curves[inside].sum()
        slope = own[inside].sum() - curve * own.sum() / curves.sum()
        return slope**2 / (curve * (1 - curve / curves.sum()) + 0.1)

    for stem, column in np.ndindex(5, 3):
        best = max(gain(stem, column, bin, above) for bin in range(1, 5) for above in (0, 1))
        assert gain(stem, column, *found[stem, column, 1:]) == pytest.approx(best, rel=1e-4)


def test_lines_fire_on_some_rows_as_on_all():
    rng = np.random.default_rng(0)
    codes, rows = rng.integers(5, size=(3, 99), dtype=np.uint8), rng.integers(99, size=128)
    lines = [(), (Bound(2, 3, True),), (Bound(1, 4, False), Bound(2, 3, True))]
    wanted = [codes[0] >= 0, codes[2] >= 3, (codes[1] < 4) & (codes[2] >= 3)]
    found = Codes(codes, 5).fires_on(lines, rows.astype(np.uint32))
    np.testing.assert_array_equal(found, [packed(own[rows]) for own in wanted])


def test_losses():
    rng = np.random.default_rng(0)
    leads = np.arange(-40, 40, dtype=np.float32)
    targets, rewards, masses = rng.random((3, 80), np.float32)
    softplus, odds = np.log1p(np.exp(-0.7 * (np.arange(30, dtype=np.float32) + 0.5))), leads + 0.5
    wanted = np.logaddexp(0, 0.7 * odds) - targets * 0.7 * odds - rewards * (leads >= 0)
    found = kernels.losses(leads, 0.7, softplus, targets, rewards, masses)
    np.testing.assert_allclose(found, masses * wanted, atol=1e-5)


@SEEDS
def test_stepwise_regression_against_least_squares(seed):
    rng = np.random.default_rng(seed)
    data, costs = rng.normal(size=(40, 7)), np.r_[0.0, np.ones(5)]
    data[:, 6] += data[:, :6] @ rng.uniform(1, 3, 6)

    def loss(lines):
        return np.linalg.lstsq(data[:, sorted(lines)], data[:, 6])[1][0] / 2

    table, chosen = data.T @ data, {0}
    stepwise.sweep(table, 0)
    stepwise.fit_into(table, costs, 2.0, 0, 0)
    for _ in range(2):
        chosen.add(min({*range(6)} - chosen, key=lambda line: loss(chosen | {line})))
    assert set(np.flatnonzero(table.diagonal() < 0)) == chosen
    gains, leaving = stepwise.exchanges(table, costs, 2.0)
    for new in {*range(6)} - chosen:
        best, old = min((loss(chosen - {old} | {new}), old) for old in chosen - {0})
        assert (gains[new], leaving[new]) == (pytest.approx(loss(chosen) - best), old)
    lines, rates = stepwise.margins(table.copy(), table.copy(), costs, 1.0)
    path = [loss({0, *lines[:count]}) for count in range(4)]
    assert set(lines[:2]) == chosen - {0}
    np.testing.assert_allclose(rates, -np.diff(path))


@SEEDS
def test_sums_over_lines_and_rows(seed):
    rng = np.random.default_rng(seed)
    flags, fires = some_lines(rng)
    weights, values = rng.normal(size=5), rng.normal(size=192).astype(np.float32)
    np.testing.assert_allclose(kernels.spread(fires, weights), weights @ flags, atol=1e-5)
    np.testing.assert_allclose(kernels.collect(fires, values), flags @ values, atol=1e-4)
    by_word = rng.integers(99, size=3, dtype=np.int32)
    kernels.overlaps(fires, by_word, found := np.zeros((5, 5)))
    np.testing.assert_array_equal(found, flags * by_word.repeat(64) @ flags.T)


@SEEDS
def test_sweep_is_least_squares(seed):
    data = np.random.default_rng(seed).normal(size=(30, 5))
    table = data.T @ data
    for pivot in (0, 1, 3, 1):
        stepwise.sweep(table, pivot)
    weights, (left_over,), *_ = np.linalg.lstsq(data[:, [0, 3]], data[:, 4])
    np.testing.assert_allclose(table[4, [0, 3, 4]], [*weights, left_over])


@SEEDS
def test_descend_finds_the_logistic_fit(seed):
    rng = np.random.default_rng(seed)
    flags, fires = some_lines(rng)
    offsets, targets, masses = rng.random((3, 192), np.float32)

    def loss(weights):
        odds = offsets + weights @ flags
        chances = expit(odds)
        each = targets * np.log(chances) + (1 - targets) * np.log(1 - chances)
        return (weights**2).sum() / 4 - masses @ each

    wanted, weights = minimize(loss, np.zeros(5)), np.ones(5)
    inverse = np.linalg.inv(flags * masses @ flags.T)
    found = kernels.descend(fires, weights, inverse, np.full(5, 0.5), offsets, targets, masses, 12)
    assert found == pytest.approx(wanted.fun, abs=1e-3)
    np.testing.assert_allclose(weights, wanted.x, atol=1e-2)
