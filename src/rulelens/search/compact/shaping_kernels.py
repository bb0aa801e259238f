"""The hot loops of the compact method, written as `kernels` describes.

Growing or refitting a whole rule is one call. With a call for each condition, two threads spent
their time handing the GIL to each other.

A rule is an array with a row (column, bin, above) for each condition; column -1 is an empty
place. A set of rows has a word for each of the `blocks`, as in `rowsets`.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from rulelens.search.kernels import kernel

LEAST, MOST = -(2**31), 2**31 - 1
ONE, ALL = np.uint64(1), ~np.uint64(0)


class Field(NamedTuple):
    """What a kernel may look at, and how hard."""

    by_row: np.ndarray
    by_column: np.ndarray
    blocks: np.ndarray
    n_bins: int
    highest_above: np.ndarray
    """By column, the highest bin for `>=`. It may be 0, for none."""
    lowest_below: np.ndarray
    sampled: int
    """So many rows of each sign suggest columns, ..."""
    tries: int
    """... and so many columns are then tried on all the rows."""


@intrinsic
def _reached(typing: Any, codes: Any, start: Any, bin: Any) -> Any:
    """A bit for each of 64 codes. The compiler does not find this one instruction by itself."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(codes)(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(codes.dtype.bitwidth), 64)
        place = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        edge = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        edges = builder.shuffle_vector(edge, edge, ir.VectorType(ir.IntType(32), 64)(None))
        reached = builder.icmp_unsigned(">=", builder.load(place, align=1), edges)
        return builder.bitcast(reached, ir.IntType(64))

    if codes.layout != "C":
        return None
    return types.uint64(codes, types.int64, codes.dtype), build


@intrinsic
def _size(typing: Any, word: Any) -> Any:
    """The number of rows in a word."""
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


@kernel
def narrow(by_column: np.ndarray, bound: np.ndarray, blocks: np.ndarray, words: np.ndarray) -> None:
    """Take the rows that fail a condition out of a set."""
    if bound[0] < 0:
        return
    codes, bin, flip = by_column[bound[0]], bound[1], np.uint64(0) if bound[2] else ALL
    for w in range(len(blocks)):
        start, word = 64 * blocks[w], np.uint64(0)
        if start + 64 <= len(codes):
            word = _reached(codes, start, bin)
        else:
            for b in range(len(codes) - start):
                word |= np.uint64(codes[start + b] >= bin) << np.uint64(b)
        words[w] &= word ^ flip


@kernel
def cover(
    by_column: np.ndarray, rule: np.ndarray, blocks: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Those of some rows that pass every condition."""
    words = among.copy()
    for at in range(len(rule)):
        narrow(by_column, rule[at], blocks, words)
    return words


@kernel
def members(words: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The numbers of the rows in a set."""
    count = 0
    for word in words:
        while word:
            count, word = count + 1, word & (word - ONE)
    rows, count = np.empty(count, np.uint32), 0
    for w in range(len(words)):
        word, start = words[w], 64 * blocks[w]
        while word:
            rows[count] = start + np.int64(trailing_zeros(word))
            count, word = count + 1, word & (word - ONE)
    return rows


@kernel
def weighed(
    words: np.ndarray, blocks: np.ndarray, worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The rows in a set, the worth of each, and that of all."""
    rows = members(words, blocks)
    amounts, total = np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):
        amounts[i] = worth[rows[i]]
        total += amounts[i]
    return rows, amounts, total


@kernel
def tally(histogram: np.ndarray, by_row: np.ndarray, rows: np.ndarray, worth: np.ndarray) -> None:
    """Add the worth of each of the rows to `histogram[code, column]`.

    Scattered sums cannot be vectorised. Two rows at a time at least share their trips to memory.
    """
    for i in range((len(rows) + 1) // 2):
        j = len(rows) - 1 - i
        first, second = by_row[rows[i]], by_row[rows[j]]
        one, other = worth[i], np.int32(worth[j] * (i != j))
        for column in range(len(first)):
            histogram[first[column], column] += one
            histogram[second[column], column] += other


@kernel
def thin(
    rows: np.ndarray, worth: np.ndarray, most: int, phase: float
) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows of each sign, drawn evenly by worth, and the worth that each stands for."""
    gains = losses = 0.0
    for amount in worth:
        gains, losses = gains + max(amount, 0), losses + max(-amount, 0)
    strides, passed = np.empty(2, np.float64), np.empty(2, np.float64)
    strides[0], strides[1] = losses / most, gains / most
    passed[0], passed[1] = phase * strides[0], phase * strides[1]
    drawn, amounts, count = np.empty(2 * most + 2, np.uint32), np.empty(2 * most + 2, np.int32), 0
    for i in range(len(rows)):
        side, amount = np.int64(worth[i] > 0), max(worth[i], -worth[i])
        if amount < strides[side]:
            passed[side] += amount
            if passed[side] < strides[side]:
                continue
            passed[side] -= strides[side]
            amount = np.int32(strides[side] + 0.5)
        if amount:
            drawn[count], amounts[count] = rows[i], amount * (2 * side - 1)
            count += 1
    return drawn[:count], amounts[:count]


@kernel
def most_kept(
    first: np.ndarray, second: np.ndarray, highest_above: np.ndarray, lowest_below: np.ndarray
) -> np.ndarray:
    """For each column of the sum of two histograms, the most worth that one bound can keep.

    `<` may use bins from `lowest_below` up, and `>=` from `highest_above` down. Keeping
    everything is always possible. A column without any such bin gets the least number there is.
    """
    n_bins, columns = first.shape
    running, below = np.empty(columns, np.int32), np.empty(columns, np.int32)
    above = np.empty(columns, np.int32)
    for column in range(columns):
        running[column], below[column], above[column] = 0, LEAST, 0
    for bin in range(n_bins):
        some, more, edge = first[bin], second[bin], np.int32(bin + 1)
        for column in range(columns):
            total = np.int32(running[column] + some[column] + more[column])
            running[column] = total
            most, least = below[column], above[column]
            below[column] = max(most, total) if edge >= lowest_below[column] else most
            above[column] = min(least, total) if edge <= highest_above[column] else least
    for column in range(columns):
        usable = (highest_above[column] > 0) | (lowest_below[column] < n_bins)
        kept = max(below[column], np.int32(running[column] - above[column]))
        below[column] = kept if usable else LEAST
    return below


@kernel
def best_bound(
    histogram: np.ndarray, by_column: np.ndarray, rows: np.ndarray, worth: np.ndarray,
    promise: np.ndarray, tries: int, highest_above: np.ndarray, lowest_below: np.ndarray,
) -> tuple[int, int, bool, int, int]:  # fmt: skip
    """The bound that keeps the most worth, of the histogram's and the rows' together.

    It tries the columns of most `promise`, and uses that up. It returns column, bin, side, the
    worth kept and all the worth. The column is -1 if keeping everything is best. Where a run of
    bins ties, the middle one wins.
    """
    n_bins = len(histogram)
    below = np.empty(n_bins + 1, np.int64)
    best_column, best_bin, best_above, most, total = -1, 0, False, 0, 0
    for turn in range(tries):
        column = 0
        for other in range(len(promise)):
            column = other if promise[other] > promise[column] else column
        promise[column], below[0], counts, codes = LEAST, 0, below[1:], by_column[column]
        for bin in range(n_bins):
            counts[bin] = histogram[bin, column]
        for i in range(len(rows)):
            counts[codes[rows[i]]] += worth[i]
        for bin in range(n_bins):
            below[bin + 1] += below[bin]
        total = below[n_bins]
        most = most if turn else total
        for above in (False, True):
            low = 1 if above else max(1, lowest_below[column])
            high = min(n_bins - 1, highest_above[column]) if above else n_bins - 1
            start = 0
            for bin in range(low, high + 1):
                kept = total - below[bin] if above else below[bin]
                if kept > most:
                    start, best_column, best_above, most = bin, column, above, kept
                if kept < most:
                    start = 0
                if start:
                    best_bin = (start + bin + 1) // 2
    return best_column, best_bin, best_above, most, total


@kernel
def choose(
    field: Field, histogram: np.ndarray, rows: np.ndarray, worth: np.ndarray, old: int,
    phase: float, bound: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Find the `bound` that keeps the most of the histogram's worth and the rows'.

    The `old` column is always tried. It returns the worth kept, and all the worth.
    """
    sample = np.zeros(histogram.shape, np.int32)
    drawn, amounts = thin(rows, worth, field.sampled, phase)
    tally(sample, field.by_row, drawn, amounts)
    highest, lowest = field.highest_above, field.lowest_below
    promise = most_kept(histogram, sample, highest, lowest)
    if old >= 0:
        promise[old] = MOST
    bound[0], bound[1], bound[2], kept, total = best_bound(
        histogram, field.by_column, rows, worth, promise, field.tries, highest, lowest
    )
    return kept, total


@kernel
def grow(
    field: Field, rule: np.ndarray, worth: np.ndarray, free: np.ndarray, phases: np.ndarray,
    pure_enough: float, tilt: float, most_penalty: float,
) -> None:  # fmt: skip
    """Fill an empty rule until few of the free rows that are left have a negative worth."""
    inside = free.copy()
    nothing = np.zeros((field.n_bins, len(field.by_column)), np.int32)
    for at in range(len(rule)):
        rows, amounts, _ = weighed(inside, field.blocks, worth)
        right = 0
        for amount in amounts:
            right += amount > 0
        if not right or len(rows) - right <= pure_enough * right:
            return
        # Scaled so that the right rows come to 2**26, far from both rounding and overflow.
        gain = 2**26 / right
        loss = gain * min(most_penalty, right / (len(rows) - right) / tilt)
        for i in range(len(rows)):
            amounts[i] = np.int32(gain) if amounts[i] > 0 else np.int32(-loss)
        choose(field, nothing, rows, amounts, rule[at, 0], phases[at], rule[at])
        if rule[at, 0] < 0:
            return
        narrow(field.by_column, rule[at], field.blocks, inside)


@kernel
def refit(
    field: Field, rule: np.ndarray, worth: np.ndarray, free: np.ndarray, phases: np.ndarray,
    price: float,
) -> None:  # fmt: skip
    """Drop or replace each condition in turn, then add more, for the most worth in free rows.

    A condition must add more than `price`. One histogram holds the rows inside throughout.
    """
    by_column, blocks, new = field.by_column, field.blocks, np.empty(3, np.int64)
    # The rows that pass the conditions after each one, and those before the present one.
    later, earlier = np.empty((len(rule), len(free)), np.uint64), free.copy()
    inside, changed = free.copy(), np.empty(len(free), np.uint64)
    for at in range(len(rule) - 1, -1, -1):
        for w in range(len(free)):
            later[at, w] = inside[w]
        narrow(by_column, rule[at], blocks, inside)
    histogram = np.zeros((field.n_bins, len(by_column)), np.int32)
    rows, amounts, present = weighed(inside, blocks, worth)
    tally(histogram, field.by_row, rows, amounts)

    for at in range(len(rule)):
        others, old = later[at], rule[at, 0]
        for w in range(len(free)):
            others[w] &= earlier[w]
            changed[w] = others[w] & ~inside[w]
        rows, amounts, _ = weighed(changed, blocks, worth)
        kept, total = choose(field, histogram, rows, amounts, old, phases[at], new)
        needless = kept <= total + price
        if needless:
            if old < 0:
                return
            new[0], kept = -1, total
        if needless or kept > present:
            rule[at, 0], rule[at, 1], rule[at, 2], present = new[0], new[1], new[2], kept
            narrow(by_column, new, blocks, others)
            for sign in (1, -1):
                for w in range(len(free)):
                    changed[w] = (others[w] ^ inside[w]) & (others[w] if sign > 0 else inside[w])
                rows, amounts, _ = weighed(changed, blocks, worth)
                for i in range(len(rows)):
                    amounts[i] *= sign
                tally(histogram, field.by_row, rows, amounts)
            inside = others
        narrow(by_column, rule[at], blocks, earlier)


@kernel
def losses(covers: np.ndarray, blocks: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """What dropping each cover costs, when the cheapest goes first. The last is priceless.

    The costs rise strictly in that order.
    """
    places = np.empty(len(blocks), np.int64)
    for w in range(len(blocks)):
        places[w] = w
    # Where a row's count is 1, the sum of its covers' numbers names the one.
    count, owner = np.zeros(64 * len(blocks), np.int32), np.zeros(64 * len(blocks), np.int32)
    alone, found = np.empty(len(covers), np.float64), np.empty(len(covers), np.float64)
    for at in range(len(covers)):
        alone[at], found[at] = 0, np.inf
        for place in members(covers[at], places):
            if count[place] <= 1:
                amount = worth[64 * blocks[place >> 6] + (place & 63)]
                alone[owner[place] if count[place] else at] += -amount if count[place] else amount
            count[place] += 1
            owner[place] += at
    dearest = -np.inf
    for _ in range(len(covers) - 1):
        at = 0
        for other in range(len(covers)):
            at = other if alone[other] < alone[at] else at
        found[at] = dearest = max(alone[at], dearest + 1e-6)
        for place in members(covers[at], places):
            count[place] -= 1
            owner[place] -= at
            if count[place] == 1:
                alone[owner[place]] += worth[64 * blocks[place >> 6] + (place & 63)]
        alone[at] = np.inf
    return found


@kernel
def at_stake(
    by_column: np.ndarray, rules: np.ndarray, blocks: np.ndarray, among: np.ndarray,
    kinds: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Count the rows of each kind whose cover depends on one rule, or on one condition.

    `counts[rule, 0]` gets those that no other rule covers, and `counts[rule, 1 + at]` those that
    no rule covers, but that this one would without that condition.
    """
    once, twice = np.zeros(len(among), np.uint64), np.zeros(len(among), np.uint64)
    for rule in rules:
        inside = cover(by_column, rule, blocks, among)
        for w in range(len(among)):
            twice[w] |= once[w] & inside[w]
            once[w] |= inside[w]
    passing = np.empty((rules.shape[1], len(among)), np.uint64)
    for number in range(len(rules)):
        inside, near, found = among.copy(), among.copy(), counts[number]
        for at in range(len(passing)):
            own = passing[at]
            for w in range(len(among)):
                own[w] = ALL
            narrow(by_column, rules[number, at], blocks, own)
            for w in range(len(among)):
                near[w] = (near[w] & own[w]) | inside[w]  # They fail one condition at most.
                inside[w] &= own[w]
        for kind in range(len(kinds)):
            wanted, count = kinds[kind], 0
            for w in range(len(among)):
                count += _size(inside[w] & ~twice[w] & wanted[w])
            found[0, kind] = count
            for at in range(len(passing)):
                own, count = passing[at], 0
                for w in range(len(among)):
                    count += _size(near[w] & ~own[w] & ~once[w] & wanted[w])
                found[1 + at, kind] = count
