"""The steps of the compact method. In a round, each class is a job with its own random numbers."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from rulelens.deadline import Deadline
from rulelens.options import Options
from rulelens.progress import task
from rulelens.search import rowsets
from rulelens.search.class_rules import Job, work_on_class
from rulelens.search.grid import Draft
from rulelens.search.rows import Rows
from rulelens.search.shaping import RIGHT
from rulelens.search.vote_tuning import Standing, tune_class
from rulelens.workers import Crew, Workers

# Until the last refits, a job sees about so many rows of its class: while growing, and for a rule.
ROWS_FOR_GROWTH, ROWS_FOR_A_RULE = 12_000, 1500
# Rules are dropped a fifth at a time, with a refit in between, so that the rest close the gaps.
SHRINK = 0.8
# Shrinking ends after so many sizes that are no better than the best.
PATIENCE = 2
# Annealing starts with so many rows for a rule: few enough for chance to reshape it.
HOTTEST = 400
# It has as many rounds as fit in so much work, counted in conditions times columns, within a range.
QUICK, THOROUGH = (2**20, 2, 10), (2**27, 10, 200)
# Each of its rounds tries one more rule in so many, and then drops the weakest.
NEWCOMERS = 10
# Tuning the vote takes a round for so many of those. It starts cool, or it would undo them.
ROUNDS_FOR_A_TUNING, VOTING_ROWS_FOR_A_RULE, MOST_VOTING_ROWS = 32, 3000, 750_000
# Whoever asks for the best rules of a given length would rather have them use it.
LAVISH = 0.08

Item = TypeVar("Item")


@dataclass(frozen=True)
class Rounds:
    rows: Rows
    crew: Crew[Rows]
    options: Options
    default_conditions: int
    deadline: Deadline
    judged: bool = False
    """Whether the judges are left out."""

    @property
    def max_conditions(self) -> int:
        return self.options.max_conditions or self.default_conditions

    def grow(self, most: int, least_share: float = 0) -> list[Draft]:
        """About `most` rules at most, each explaining at least a share of the rows."""
        counts = self.rows.counts
        labels = np.flatnonzero(counts).tolist()
        jobs = [
            replace(
                self.job(label, (), (0,), len(labels), time_share=0.4),
                own_rows=ROWS_FOR_GROWTH,
                new_rules=1 + int(most * max(counts[label] / counts.sum(), 1 / len(labels))),
                least_share=least_share,
            )
            for label in labels
        ]
        return self.run(work_on_class, jobs, "Growing rules")

    def refit(
        self, drafts: list[Draft], turn: int = 0, rows_for_a_rule: float = math.inf,
        newcomers: bool = False,
    ) -> list[Draft]:  # fmt: skip
        """Refit each rule to the rows that no other rule of its class covers, and rate it."""
        jobs = [
            replace(
                job,
                own_rows=rows_for_a_rule * len(job.drafts),
                new_rules=newcomers * math.ceil(len(job.drafts) / NEWCOMERS),
            )
            for job in self.jobs(drafts, (1, turn, len(drafts), newcomers))
        ]
        return self.run(work_on_class, jobs)

    def shrink_to(self, drafts: list[Draft], size: int) -> list[Draft]:
        with task("Choosing rules"):
            while len(drafts) > size and not self.deadline.passed:
                fewer = self.best(drafts, max(size, int(SHRINK * len(drafts))))
                drafts = self.refit(fewer, 0, ROWS_FOR_A_RULE)
        return self.best(drafts, size)

    def shrink_while_it_pays(self, drafts: list[Draft], price: float) -> list[Draft]:
        """The rule set that explains most of the judging rows, less the price of its rules."""
        rows, fewest = self.rows, len({draft.label for draft in drafts})
        judges = rows.judges if rows.judges is not None and rows.judges.any() else rows.counted
        path, merits = [drafts], [self.explained(drafts, judges) - price * len(drafts)]
        with task("Choosing rules"):
            while len(drafts) > fewest and len(merits) - np.argmax(merits) <= PATIENCE:
                fewer = self.best(drafts, max(fewest, int(SHRINK * len(drafts))))
                late = self.deadline.passed
                path.append(drafts := fewer if late else self.refit(fewer, 0, ROWS_FOR_A_RULE))
                merits.append(self.explained(drafts, judges) - price * len(drafts))
        # Near the best size the merits differ mostly by chance, so its neighbours have a say.
        smooth = np.convolve(np.pad(merits, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
        return path[len(path) - 1 - int(smooth[::-1].argmax())]

    def finish(self, drafts: list[Draft], size: int) -> list[Draft]:
        """The last refits, of `size` rules at most. Rules that the others make needless go."""
        if self.deadline.passed or not drafts:
            return drafts
        work, *ends = THOROUGH if self.options.thorough else QUICK
        each = len(drafts) * self.max_conditions * len(self.rows.grid.features)
        count = int(np.clip(work // each, *ends))
        annealed = self._annealed(drafts, size, count, self.deadline.part(0.8))
        # Annealing that was cut short may have left the rules worse than it found them.
        drafts = max(annealed, drafts, key=lambda own: self.explained(own, self.rows.counted))
        drafts = [draft for draft in self.refit(drafts, count) if draft.worth > RIGHT]
        return (
            self._tuned(drafts, 2 + count // ROUNDS_FOR_A_TUNING)
            if self.options.thorough
            else drafts
        )

    def rated_on_real_rows(self, drafts: list[Draft], workers: Workers) -> list[Draft]:
        rows = self.rows
        if rows.n_real == len(rows):
            return drafts
        real = replace(rows, counted=rows.counted & (np.arange(len(rows)) < rows.n_real))
        jobs = [replace(job, refit=False) for job in self.jobs(drafts, ())]
        return [
            one for some in workers.map(lambda job: work_on_class(real, job), jobs) for one in some
        ]

    def best(self, drafts: list[Draft], size: int) -> list[Draft]:
        counts = self.rows.counts
        order = np.lexsort(([counts[d.label] for d in drafts], [d.worth for d in drafts]))
        return [drafts[index] for index in np.sort(order[::-1][:size])]

    def explained(self, drafts: list[Draft], among: np.ndarray) -> float:
        """The share of the rows with a rule of their class and no other. Rare ones count more."""
        grid, classes = self.rows.grid, self.rows.classes
        right, wrong = np.zeros((2, len(grid.blocks)), np.uint64)
        for label, own in _by_class(drafts).items():
            covered = np.bitwise_or.reduce([grid.cover(draft.bounds) for draft in own])
            members = rowsets.packed(classes == label)
            right |= covered & members
            wrong |= covered & ~members
        flags = rowsets.unpacked(right & ~wrong)[: len(grid)]
        return float(np.average(flags[among], weights=self.rows.rarity[classes[among]]))

    def job(
        self, label: int, drafts: Iterable[Draft], turn: tuple[int, ...], among: int,
        time_share: float = 1,
    ) -> Job:  # fmt: skip
        """One of `among` jobs that may together take a share of the remaining time."""
        seconds = time_share * self.deadline.left / math.ceil(among / self.crew.size)
        seed = self.options.seed, 2, *turn
        lavish = self.options.thorough and self.options.max_conditions
        settings = self.max_conditions, LAVISH if lavish else 1, self.judged
        return Job(label, tuple(drafts), seed, *settings, seconds)

    def jobs(self, drafts: list[Draft], turn: tuple[int, ...]) -> list[Job]:
        """One for each class. The longest come first, so that the workers finish together."""
        classes = sorted(_by_class(drafts).items(), key=lambda item: (-len(item[1]), item[0]))
        return [self.job(label, own, turn, len(classes)) for label, own in classes]

    def run(
        self, work: Callable[[Rows, Item], list[Draft]], jobs: list[Item], title: str | None = None
    ) -> list[Draft]:
        return [draft for found in self.crew.map(work, jobs, title) for draft in found]

    def _annealed(self, drafts: list[Draft], size: int, count: int, until: Deadline) -> list[Draft]:
        """Refits on ever larger random parts of the rows. Small ones let a rule leave its rut."""
        coolest, seconds = max(HOTTEST, len(self.rows) / len(drafts)), until.left
        with task("Refitting rules", count) as advance:
            for turn in range(count):
                if until.passed:
                    break
                # It cools by the clock only if it falls behind, so ample time changes nothing.
                used = 0 if math.isinf(seconds) else 1 - until.left / seconds
                done = used if used > (turn + 1) / count else turn / count
                sample = HOTTEST * (coolest / HOTTEST) ** done
                if drafts[0].parent is None:
                    drafts = self.best(self.refit(drafts, turn + 1, sample, newcomers=True), size)
                drafts = self.refit(drafts, turn + 1, sample)
                advance(1)
        return drafts

    def _tuned(self, drafts: list[Draft], count: int) -> list[Draft]:
        """Refits that also count the rows which only the vote of near misses decides."""
        rng = np.random.default_rng([self.options.seed, 7])
        sizes = np.geomspace(
            MOST_VOTING_ROWS, min(VOTING_ROWS_FOR_A_RULE * len(drafts), MOST_VOTING_ROWS), count
        )
        with task("Tuning the vote", count) as advance:
            for turn, size in enumerate(sizes[::-1]):
                if self.deadline.passed:
                    break
                blocks = rowsets.some_blocks(len(self.rows.grid.blocks), size / len(self.rows), rng)
                standing = Standing.of(self.rows, _by_class(drafts), blocks)
                drafts = self.run(
                    tune_class, [(job, standing) for job in self.jobs(drafts, (2, turn))]
                )
                advance(1)
        return drafts


def _by_class(drafts: list[Draft]) -> dict[int, list[Draft]]:
    classes: dict[int, list[Draft]] = {}
    for draft in drafts:
        classes.setdefault(draft.label, []).append(draft)
    return classes
