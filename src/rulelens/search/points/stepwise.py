"""Stepwise regression on a swept table, written as `search.kernels` describes.

The table has second derivatives, with the slopes as a last row and column. It is swept on the
chosen lines, whose diagonal is then negative. Line 0 is the empty line, which is always chosen, so
0 also stands for no line.
"""

import numpy as np

from rulelens.search.kernels import kernel

# A line must lower the loss by this much for each condition: about what one doubtful row costs.
LEAST_GAIN = 0.5
# Lets costs that are not whole add up to exactly the budget.
SLACK = 1e-9


@kernel
def sweep(table: np.ndarray, pivot: int) -> None:
    """The sweep operator: take a line into a least-squares fit, or out if it is in."""
    own = table[pivot].copy()
    inverse = 1 / own[pivot]
    for i in range(len(table)):
        row, factor = table[i], own[i] * inverse
        for j in range(len(row)):
            row[j] -= factor * own[j]
    for i in range(len(table)):
        table[i, pivot] = table[pivot, i] = own[i] * abs(inverse)
    table[pivot, pivot] = -inverse


@kernel
def worth(table: np.ndarray, line: int) -> float:
    """What the loss would rise without a chosen line, or fall with another one."""
    return table[-1, line] * table[-1, line] / abs(2 * table[line, line])


@kernel
def spent(table: np.ndarray, costs: np.ndarray) -> float:
    total = 0.0
    for line in range(len(costs)):
        total += costs[line] if table[line, line] < 0 else 0
    return total


@kernel
def weakest(table: np.ndarray, costs: np.ndarray, spared: int) -> tuple[int, float]:
    """The chosen line that is worth least for its cost, and that rate."""
    found, least = 0, np.inf
    for line in range(1, len(costs)):
        rate = worth(table, line) / max(costs[line], 1)
        if table[line, line] < 0 and line != spared and rate < least:
            found, least = line, rate
    return found, least


@kernel
def strongest(table: np.ndarray, costs: np.ndarray, room: float, barred: int) -> tuple[int, float]:
    """The other line that fits and is worth most for its cost, if worth having; and that rate."""
    found, most = 0, 0.0
    for line in range(1, len(costs)):
        rate = worth(table, line) / max(costs[line], 1)
        if table[line, line] > 0 and line != barred and costs[line] <= room + SLACK and rate > most:
            found, most = line, rate
    return found if most > LEAST_GAIN else 0, most


@kernel
def fit_into(table: np.ndarray, costs: np.ndarray, budget: float, spared: int, barred: int) -> None:
    """Drop the weakest lines until the rest fit, and fill any room with the strongest."""
    while spent(table, costs) > budget + SLACK:
        old, _ = weakest(table, costs, spared)
        if not old:
            return
        sweep(table, old)
    while True:
        new, _ = strongest(table, costs, budget - spent(table, costs), barred)
        if not new:
            return
        sweep(table, new)


@kernel
def exchanges(table: np.ndarray, costs: np.ndarray, budget: float) -> tuple[np.ndarray, np.ndarray]:
    """For each line, what it promises in place of a chosen one, and which one."""
    gains, leaving = np.empty(len(costs)), np.empty(len(costs), np.int64)
    room, none = budget - spent(table, costs), np.int64(0)
    dear, cheap = weakest(table, costs, none)[1], strongest(table, costs, budget, none)[1]
    for line in range(len(costs)):
        gains[line], leaving[line] = -np.inf, 0
    for old in range(1, len(costs)):
        links, span, lost = table[old], -table[old, old], worth(table, old)
        for line in range(len(costs) if span > 0 else 0):
            pull, own = table[-1, line] + links[line] * (links[-1] / span), table[line, line]
            extra = costs[line] - costs[old] - room
            gain = pull * pull / (2 * (own + links[line] * links[line] / span)) - lost
            gain -= extra * (dear if extra > 0 else cheap)
            if own > 0 and costs[line] <= budget + SLACK and gain > gains[line]:
                gains[line], leaving[line] = gain, old
    return gains, leaving


@kernel
def margins(
    fewer: np.ndarray, more: np.ndarray, costs: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen lines from the strongest down, then further ones up to `reach`; and their rates.

    It uses up two copies of the table.
    """
    lines, rates = np.empty(len(costs), np.int64), np.empty(len(costs))
    cost, count, none = spent(fewer, costs), 0, np.int64(0)
    for line in range(1, len(costs)):
        count += fewer[line, line] < 0
    for at in range(count - 1, -1, -1):
        lines[at], rates[at] = weakest(fewer, costs, none)
        sweep(fewer, lines[at])
    while spent(more, costs) < cost + reach:
        lines[count], rates[count] = strongest(more, costs, cost + 2 * reach, none)
        if not lines[count]:
            break
        sweep(more, lines[count])
        count += 1
    return lines[:count], rates[:count]
