"""Each kernel of the compact method against a plain twin."""

import re

import numba
import numpy as np
import pytest

from rulelens.search import kernels
from rulelens.search.compact import shaping_kernels
from rulelens.search.rowsets import packed, some_blocks, unpacked

SEEDS = pytest.mark.parametrize("seed", range(8))
ROWS, COLUMNS, LEVELS = 300, 6, 7
BLOCKS = np.arange(5)
BOUNDS = [(c, bin, up) for c in range(COLUMNS) for bin in range(1, LEVELS) for up in (0, 1)]


class World:
    """Codes, a worth that depends on some of them, and a field that misses nothing."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.codes = codes = rng.integers(LEVELS, size=(ROWS, COLUMNS), dtype=np.uint8)
        self.own = (codes[:, 0] >= 2) & (codes[:, 3] < 5) ^ (rng.random(ROWS) < 0.1)
        self.worth = np.where(self.own, 10, -12).astype(np.int8)
        self.free = rng.random(ROWS) < 0.9
        limits = np.full(COLUMNS, LEVELS - 1, np.int32), np.ones(COLUMNS, np.int32)
        self.field = shaping_kernels.Field(
            codes, codes.T.copy(), BLOCKS, LEVELS, *limits, sampled=10, tries=COLUMNS
        )

    def passing(self, rule):
        tests = [(self.codes[:, c] >= bin) == up for c, bin, up in rule if c >= 0]
        return np.all([self.free, *tests], axis=0)

    def value(self, rule):
        return int(self.worth[self.passing(rule)].sum())


@SEEDS
@pytest.mark.parametrize("code_type", [np.uint8, np.uint16])
def test_cover_and_members(seed, code_type):
    rng, top = np.random.default_rng(seed), np.iinfo(code_type).max
    codes = rng.integers(top + 1, size=(3, ROWS)).astype(code_type)
    rule = np.array([[2, top // 4, 1], [-1, -1, -1], [0, top - top // 4, 0]])
    blocks, among = np.array([0, 3, 4]), rng.random(ROWS) < 0.8
    words = shaping_kernels.cover(codes, rule, blocks, packed(among)[blocks])
    wanted = among & (codes[2] >= rule[0, 1]) & (codes[0] < rule[2, 1])
    wanted &= np.isin(np.arange(ROWS) // 64, blocks)
    np.testing.assert_array_equal(shaping_kernels.members(words, blocks), np.flatnonzero(wanted))

    worth = rng.integers(-9, 9, ROWS, dtype=np.int8)
    _, amounts, total = shaping_kernels.weighed(words, blocks, worth)
    assert (amounts.tolist(), total) == (worth[wanted].tolist(), worth[wanted].sum())


@SEEDS
@pytest.mark.parametrize("count", [0, 24, 25])
def test_tally(seed, count):
    rng = np.random.default_rng(seed)
    codes = rng.integers(6, size=(40, 5), dtype=np.uint8)
    rows = rng.integers(40, size=count, dtype=np.uint32)
    worth = rng.integers(-9, 9, count, dtype=np.int32)
    shaping_kernels.tally(found := np.zeros((6, 5), np.int32), codes, rows, worth)
    np.testing.assert_array_equal(found, [worth @ (codes[rows] == bin) for bin in range(6)])


@SEEDS
def test_thin_keeps_the_worth_of_each_sign(seed):
    rng, rows = np.random.default_rng(seed), np.arange(5000, dtype=np.uint32)
    worth = rng.integers(-20, 10, 5000, dtype=np.int32)
    worth[7] = 30_000
    drawn, amounts = shaping_kernels.thin(rows, worth, 50, rng.random())
    assert len(drawn) <= 102 and amounts[drawn == 7] == 30_000
    np.testing.assert_array_equal(np.sign(amounts), np.sign(worth[drawn]))
    for side in (np.maximum, np.minimum):
        assert side(amounts, 0).sum() == pytest.approx(side(worth, 0).sum(), rel=0.03)


def test_thin_leaves_a_few_rows_as_they_are():
    worth = np.array([10, -12, 10, -12], np.int32)
    drawn, amounts = shaping_kernels.thin(np.arange(4, dtype=np.uint32), worth, 2, 0.5)
    assert (drawn.tolist(), amounts.tolist()) == ([0, 1, 2, 3], worth.tolist())


@SEEDS
def test_most_kept(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(-20, 20, (2, 7, 33), dtype=np.int32)
    highest, lowest = rng.integers(9, size=(2, 33), dtype=np.int32)
    found = shaping_kernels.most_kept(first, second, highest, lowest)
    for column, counts in enumerate((first + second).T):
        below = [counts[:bin].sum() for bin in range(max(1, lowest[column]), 8)]
        above = [counts[bin:].sum() for bin in range(highest[column] + 1)]
        usable = highest[column] > 0 or lowest[column] < 7
        assert found[column] == (max(below + above) if usable else shaping_kernels.LEAST)


@SEEDS
def test_choose_finds_the_best_allowed_bound(seed):
    world = World(seed)
    highest, lowest = world.rng.integers(LEVELS + 1, size=(2, COLUMNS), dtype=np.int32)
    field = world.field._replace(highest_above=highest, lowest_below=lowest)
    counted, rest = np.array_split(np.flatnonzero(world.free).astype(np.uint32), 2)
    histogram, worth = np.zeros((LEVELS, COLUMNS), np.int32), world.worth.astype(np.int32)
    shaping_kernels.tally(histogram, world.codes, counted, worth[counted])
    bound = np.zeros(3, np.int64)
    kept, total = shaping_kernels.choose(field, histogram, rest, worth[rest], -1, 0.5, bound)

    allowed = [b for b in BOUNDS if (b[1] <= highest[b[0]] if b[2] else b[1] >= lowest[b[0]])]
    assert total == world.value([])
    assert kept == world.value([bound]) == max(total, *(world.value([b]) for b in allowed))
    assert bound[0] < 0 or tuple(bound) in allowed


def test_a_bound_lies_in_the_middle_of_its_gap():
    histogram, no_rows = np.array([[-5], [0], [0], [0], [0], [9]], np.int32), np.zeros(0, np.uint32)
    found = shaping_kernels.best_bound(
        histogram, np.zeros((1, 1), np.uint8), no_rows, np.zeros(0, np.int32),
        np.zeros(1, np.int32), 1, np.array([5], np.int32), np.array([1], np.int32),
    )  # fmt: skip
    assert found == (0, 3, True, 9, 4)


@SEEDS
def test_grow_recovers_a_box(seed):
    world, rule = World(seed), np.full((4, 3), -1)
    worth = np.where((world.codes[:, 1] >= 3) & (world.codes[:, 4] < 2), 10, -12).astype(np.int8)
    shaping_kernels.grow(world.field, rule, worth, packed(world.free), np.zeros(4), 0.02, 1.3, 6.0)
    assert {tuple(bound) for bound in rule if bound[0] >= 0} == {(1, 3, 1), (4, 2, 0)}


@SEEDS
@pytest.mark.parametrize("price", [0.0, 30.0])
def test_refit_takes_the_best_step_at_each_place(seed, price):
    world = World(seed)
    start = [BOUNDS[at] for at in world.rng.choice(len(BOUNDS), 3)] + [(-1, -1, -1)] * 2
    rule = np.array(start)
    shaping_kernels.refit(world.field, rule, world.worth, packed(world.free), np.zeros(5), price)
    for at in range(5):
        others = [*rule[:at], *start[at + 1 :]]
        best, without = max(world.value([*others, bound]) for bound in BOUNDS), world.value(others)
        if best > without + price:
            assert world.value([*others, rule[at]]) == best
        else:
            assert rule[at, 0] < 0


@SEEDS
def test_losses(seed):
    world, blocks = World(seed), np.array([1, 2, 4])
    covers = (world.rng.random((5, ROWS)) < 0.4) & np.isin(np.arange(ROWS) // 64, blocks)
    worth = world.rng.integers(-60, 120, ROWS, dtype=np.int8)
    words = np.array([packed(cover)[blocks] for cover in covers])
    left, wanted, dearest = list(range(5)), [np.inf] * 5, -np.inf
    while len(left) > 1:
        alone = covers[left].sum(0) == 1
        loss, at = min((worth[covers[at] & alone].sum(), at) for at in left)
        wanted[at] = dearest = max(loss, dearest)
        left.remove(at)
    np.testing.assert_allclose(shaping_kernels.losses(words, blocks, worth), wanted, atol=1e-4)


def test_sets_and_blocks():
    flags = np.random.default_rng(0).random(130) < 0.5
    np.testing.assert_array_equal(unpacked(packed(flags)), np.r_[flags, np.zeros(62, bool)])
    assert (some_blocks(100, 0.1, np.random.default_rng(0)) // 10).tolist() == list(range(10))


@pytest.mark.parametrize(
    ("kernel", "signature", "instruction"),
    [
        (
            kernels.encode_few,
            "f4[:, ::1], i8[::1], f4[:, ::1], u1[:, ::1]",
            r"fcmp \w+ <.* x float>",
        ),
        (kernels.blame, "i2[::1], i2[::1], u2[::1], i8, b1, i8, i8", r"add <.* x i16>"),
        (shaping_kernels.narrow, "u1[:, ::1], i8[::1], i8[::1], u8[::1]", r"icmp \w+ <64 x i8>"),
        (shaping_kernels.most_kept, "i4[:, ::1], i4[:, ::1], i4[::1], i4[::1]", r"smax\.\w*v\d+i"),
    ],
    ids=["encode_few", "blame", "narrow", "most_kept"],
)
def test_the_hot_loops_are_vectorised(kernel, signature, instruction):
    compiled = numba.njit(f"({signature})", error_model="numpy")(kernel.py_func)
    assert re.search(instruction, compiled.inspect_llvm(compiled.signatures[0]))


@SEEDS
def test_at_stake(seed):
    world = World(seed)
    rules = np.array(BOUNDS)[world.rng.integers(len(BOUNDS), size=(4, 3))]
    rules[0, 2] = -1
    kinds, counts = np.array([world.own, ~world.own]), np.zeros((4, 4, 2), np.int64)
    sets = packed(world.free), np.array(list(map(packed, kinds)))
    shaping_kernels.at_stake(world.field.by_column, rules, BLOCKS, *sets, counts)
    covers = sum(map(world.passing, rules))
    for rule, found in zip(rules, counts, strict=True):
        shorter = [world.passing(np.delete(rule, at, 0)) & (covers == 0) for at in range(3)]
        wanted = [world.passing(rule) & (covers == 1), *shorter]
        assert found.tolist() == [(kinds & rows).sum(1).tolist() for rows in wanted]
