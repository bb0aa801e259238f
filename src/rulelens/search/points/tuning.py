"""The search on whole numbers. Each move is judged by the answers that the points then give."""

from dataclasses import dataclass

import numpy as np

from rulelens.rules.rule import MOST_POINTS
from rulelens.runtime.deadline import Deadline
from rulelens.search.bins import Bound
from rulelens.search.points import kernels
from rulelens.search.points.contest import WRONG_ANSWER, Contest
from rulelens.search.points.lines import Codes, Costs, Line, without
from rulelens.search.rowsets import packed, unpacked

# Moves that gain less than this are noise. A condition must be worth half a wrong answer.
LEAST_GAIN, CONDITION_PRICE = 0.05, WRONG_ANSWER / 2
# In each pass the points are looked at so many times at most, and a condition may move to one of
# so many other columns.
SWEEPS, OTHER_COLUMNS = 4, 23
# Gains are summed as whole numbers of this size. Most rows then gain nothing, and are skipped.
GRAIN = 2**-8


@dataclass
class ClassLines:
    """The lines of one class. The first is the empty line, whose points are the start."""

    lines: list[Line]
    fires: np.ndarray
    points: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        return kernels.spread(self.fires, self.points)


@dataclass(frozen=True)
class Tuner:
    codes: Codes
    costs: Costs
    rng: np.random.Generator
    deadline: Deadline

    def step_points(self, account: ClassLines, contest: Contest) -> None:
        """Give or take a point where a line fires, or where it is silent, while that gains."""
        totals, points = account.totals, account.points
        for _ in range(SWEEPS):
            now = contest.losses(totals)
            down, up = (
                kernels.collect(account.fires, contest.losses(totals + step) - now)
                for step in (-1, 1)
            )
            # A point more for a line and one less at the start is a point less where it is silent.
            changes = np.array([down, up, up[0] - up, down[0] - down]).ravel()
            promising = np.argsort(changes, kind="stable")[: (changes < -LEAST_GAIN).sum()]
            for move in promising.tolist():
                kind, line = divmod(move, len(points))
                step, silent = (1 if kind % 2 else -1), kind > 1
                if (line and abs(points[line] + step) > MOST_POINTS) or self.deadline.passed:
                    continue
                rows = self.codes.rows_in(~account.fires[line] if silent else account.fires[line])
                before = totals[rows]
                after = before + (-step if silent else step)
                if (contest.losses(after, rows) - contest.losses(before, rows)).sum() < -LEAST_GAIN:
                    totals[rows] = after
                    points[line] += step
                    points[0] -= step * silent
            if not len(promising):
                return

    def refit_conditions(self, account: ClassLines, contest: Contest) -> None:
        """Move each threshold, or swap or drop its condition."""
        totals = account.totals
        for index, points in enumerate(account.points.astype(np.float32)):
            if index and points and not self.deadline.passed:
                bare = totals - points * unpacked(account.fires[index])
                gains = (contest.losses(bare) - contest.losses(bare + points)) / GRAIN
                line = self._refitted(account.lines[index], gains.astype(np.int64))
                if line not in account.lines:
                    account.lines[index], account.fires[index] = line, self.codes.cover(line)
                    totals = bare + points * unpacked(account.fires[index])

    def _refitted(self, line: Line, gains: np.ndarray) -> Line:
        """`gains` has what each row gains if the line fires on it."""
        codes, mattering = self.codes, packed(gains != 0)
        for at in reversed(range(len(line))):
            stem, (column, bin, above) = without(line, at), line[at]
            rows = codes.rows_in(codes.cover(stem) & mattering)
            columns = np.r_[column, self.rng.permutation(len(codes.by_column))[:OTHER_COLUMNS]]
            sums = kernels.histograms(codes.by_column, columns, rows, gains[rows], codes.n_bins)
            sums = sums.cumsum(1) * GRAIN
            sides = np.array([sums[:, :-1], sums[:, -1:] - sums[:, :-1]])
            gain = sides[int(above), 0, bin - 1]
            side, place, below = map(int, np.unravel_index(sides.argmax(), sides.shape))
            other = (*stem[:at], Bound(int(columns[place]), below + 1, bool(side)), *stem[at:])
            if sides.max() > gain + LEAST_GAIN and self.costs.of(other) <= self.costs.of(line):
                line, gain = other, sides.max()
            if stem and gain < sums[0, -1] + CONDITION_PRICE:
                line = stem
        return tuple(sorted(line))


def drop_idle(account: ClassLines, contest: Contest, price: float) -> None:
    """A line is clutter if another start does its work, but for right answers of this weight."""
    totals, values = account.totals, contest.masses * contest.stakes
    reach = MOST_POINTS + 1
    shifts = np.arange(-MOST_POINTS, reach)
    for index in 1 + np.argsort(np.abs(account.points[1:]), kind="stable"):
        bare = totals - np.float32(account.points[index]) * unpacked(account.fires[index])
        lacking = (contest.needed - bare).clip(-reach, reach).astype(np.intp) + reach
        gains = np.bincount(lacking, values, 2 * reach + 1).cumsum()[1:-1]
        best = np.lexsort((np.abs(shifts), -gains))[0]
        if gains[best] > values[totals >= contest.needed].sum(dtype=np.float64) - price:
            account.points[index], totals = 0, bare + np.float32(shifts[best])
            account.points[0] += shifts[best]
