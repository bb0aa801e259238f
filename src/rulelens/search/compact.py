"""The compact method: few, wide rules that hold on new samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rulelens.options import Options
from rulelens.progress import task
from rulelens.rules.rule import Rule
from rulelens.search.grid import Draft, Grid, class_edges, make_grid, quantile_edges
from rulelens.search.made_up import Rows
from rulelens.search.problem import Problem, rarity, set_aside
from rulelens.search.shaping import RIGHT, WRONG, WRONG_WHILE_GROWING, Reach, Shaper, worth_of
from rulelens.search.thresholds import Placer
from rulelens.workers import Workers

DEFAULT_CONDITIONS = 10
# Cells in a histogram: it stays in the cache, and a table's few columns still get 255 levels.
HISTOGRAM_CELLS = 2**14
# Levels that are kept for the ends of rare classes, where there are plenty.
CLASS_EDGES = 16
# The share of the samples on which the number of rules is chosen.
JUDGING_SHARE = 0.15
# A rule must explain this many samples more, times the square root of their number in a class.
# Chance gains grow with that root.
RULE_PRICE = 0.085
# Growth goes on to rules worth a quarter of the price, so that there are some to choose from.
GROWTH_FLOOR = 0.25
# When tracing, the worth of a row that the parent does not cover, but that has its class.
STRAY = -4
# Rules are dropped a fifth at a time, with a refit in between, so that the rest close the gaps.
SHRINK = 0.8
# Shrinking ends after so many sizes that are no better than the best.
PATIENCE = 2
# A condition must set right one row in so many, more than one row, and more made-up rows than
# stand for this much of a real sample.
ROWS_FOR_A_CONDITION = 15_000
SAMPLES_FOR_A_CONDITION = 0.5


def compact_rules(problem: Problem, rows: Rows, options: Options, workers: Workers) -> list[Rule]:
    rng = np.random.default_rng([options.seed, 4])
    grid = compact_grid(rows.features, problem.usable, rows.classes, workers)
    everything, copies = np.ones(len(grid), bool), len(grid) / len(problem.classes)
    search = Search(grid, rows.classes, options, workers, everything, copies)
    price = rule_price(problem.classes)

    if options.max_rules:
        drafts = search.cover_classes(least_share=0, most=2 * options.max_rules)
        drafts = search.shrink_to(drafts, options.max_rules)
    else:
        judges = set_aside(problem.classes, JUDGING_SHARE, rng)[rows.source]
        growing = replace(search, counted=~judges)
        drafts = growing.cover_classes(GROWTH_FLOOR * price, most=len(grid))
        drafts = growing.shrink_while_it_pays(drafts, judges if judges.any() else ~judges, price)
    drafts = search.polish(drafts)
    # Made-up rows may lie where no real sample does, and a rule for those alone is clutter.
    losses = replace(search, counted=np.arange(len(grid)) < len(problem.classes)).losses(drafts)
    drafts = [draft for draft, loss in zip(drafts, losses, strict=True) if loss >= 1]
    return Placer(problem, grid, rows.features).rules(drafts, workers)


def rule_price(classes: np.ndarray) -> float:
    """The share of the samples that one more rule must explain."""
    shares = np.bincount(classes) / len(classes)
    return float(RULE_PRICE / np.sqrt(len(classes) * max(2.0, 1 / float(shares @ shares))))


def compact_grid(
    values: np.ndarray, features: np.ndarray, classes: np.ndarray, workers: Workers
) -> Grid:
    levels = int(np.clip(HISTOGRAM_CELLS // len(features), 32, 255))
    spare = CLASS_EDGES if levels >= 8 * CLASS_EDGES else 0
    edges = quantile_edges(values, features, classes, levels - spare)
    if spare:
        edges = list(map(np.union1d, edges, class_edges(values, features, classes, spare)))
    return make_grid(values, features, edges, np.uint8, workers)


@dataclass(frozen=True)
class Search:
    """The steps of the method. Each class is a job with its own random numbers."""

    grid: Grid
    classes: np.ndarray
    options: Options
    workers: Workers
    counted: np.ndarray
    """The rows that may shape the rules."""
    copies: float = 1
    """Rows for each real sample."""
    reaches: Mapping[int | None, Reach] = field(default_factory=dict)
    """Where the rules of each parent may put conditions. Anywhere, if the parent is not listed."""

    def cover_classes(self, least_share: float, most: int) -> list[Draft]:
        """About `most` rules at most, each explaining at least a share of the rows."""
        counts = np.bincount(self.classes)
        labels = np.flatnonzero(counts)

        def job(label: int) -> list[Draft]:
            least = least_share * self.counted.sum() / self._rarity[label]
            allowance = most * max(counts[label] / counts.sum(), 1 / len(labels))
            return self.cover(Draft(label), self.classes == label, least, int(allowance) + 1)

        found = self.workers.map(job, labels.tolist(), "Growing rules")
        return [draft for drafts in found for draft in drafts]

    def cover(
        self,
        blank: Draft,
        own: np.ndarray,
        least: float,
        most: int,
        worth: np.ndarray | None = None,
    ) -> list[Draft]:
        """Grow rules on the `own` rows that are still free, until they stop paying.

        They start out pure, unless each row's `worth` is given.
        """
        shaper = self._shaper(blank, np.random.default_rng(self._seed(blank.label, 0)))
        strict = worth_of(own, WRONG_WHILE_GROWING) if worth is None else worth
        worth = worth_of(own) if worth is None else worth
        free = self.counted.copy()
        drafts: list[Draft] = []
        misses = 0
        while misses < 2 and len(drafts) < most and (own & free).any():
            grown = shaper.grow(blank, np.flatnonzero(own & free), np.flatnonzero(~own & free))
            draft = shaper.refit(grown, strict, free)
            if not drafts and worth[self.grid.cover(draft) & free].sum() <= 0:
                draft = grown
            covered = np.flatnonzero(self.grid.cover(draft) & free)
            # A class gets its first rule however few rows that covers.
            if worth[covered].sum() > (RIGHT * max(least, 1) if drafts else 0):
                drafts.append(draft)
                free[covered] = False
            else:
                misses += 1
        return drafts or ([grown] if own[self.counted].any() else [])

    def follow(self, blank: Draft, covered: np.ndarray, least: float, most: int) -> list[Draft]:
        """Rules for the rows that a parent covers. Each is more right than wrong."""
        # A stray row of the parent's class spoils no answer, so it costs less than another class's.
        worth = np.where(self.classes == blank.label, worth_of(covered, STRAY), np.int32(2 * WRONG))
        rng = np.random.default_rng(self._seed(blank.label, blank.parent or 0))
        drafts = self._refitted(self.cover(blank, covered, least, most, worth), worth, rng)
        return [draft for draft in drafts if worth[self.grid.cover(draft)].sum() > RIGHT]

    def shrink_to(self, drafts: list[Draft], size: int) -> list[Draft]:
        with task("Choosing rules"):
            while len(drafts) > size:
                drafts = self.refit(self.best(drafts, max(size, int(SHRINK * len(drafts)))))
        return drafts

    def shrink_while_it_pays(
        self, drafts: list[Draft], judges: np.ndarray, price: float
    ) -> list[Draft]:
        """The rule set that explains most of the judging rows, less the price of its rules."""
        fewest = len({draft.label for draft in drafts})
        path: list[list[Draft]] = []
        merits: list[float] = []
        with task("Choosing rules"):
            while not merits or len(merits) - np.argmax(merits) <= PATIENCE:
                path.append(drafts := self.refit(drafts))
                merits.append(self.explained(drafts, judges) - price * len(drafts))
                if len(drafts) <= fewest:
                    break
                drafts = self.best(drafts, max(fewest, int(SHRINK * len(drafts))))
        # Near the best size the merits differ mostly by chance, so its neighbours have a say.
        smooth = np.convolve(np.pad(merits, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
        return path[len(path) - 1 - int(smooth[::-1].argmax())]

    def polish(self, drafts: list[Draft]) -> list[Draft]:
        """The last refits. Rules that the others have made needless go."""
        passes = 8 if self.options.thorough else 2
        with task("Refitting rules", passes) as advance:
            for turn in range(passes):
                drafts = self.refit(drafts, turn + 1)
                advance(1)
        losses = self.losses(drafts)
        return [draft for draft, loss in zip(drafts, losses, strict=True) if loss > RIGHT]

    def refit(self, drafts: list[Draft], turn: int = 0) -> list[Draft]:
        """Refit each rule to the rows that no other rule of its class covers."""

        def job(label: int) -> list[Draft]:
            own = [draft for draft in drafts if draft.label == label]
            rng = np.random.default_rng(self._seed(label, len(drafts), turn))
            return self._refitted(own, worth_of(self.classes == label), rng)

        found = self.workers.map(job, sorted({draft.label for draft in drafts}))
        return [draft for own in found for draft in own]

    def best(self, drafts: list[Draft], size: int) -> list[Draft]:
        labels = np.array([draft.label for draft in drafts])
        order = np.lexsort((np.bincount(self.classes)[labels], self.losses(drafts)))
        return [drafts[index] for index in np.sort(order[::-1][:size])]

    def losses(self, drafts: list[Draft]) -> np.ndarray:
        """What dropping each rule costs, when the cheapest of a class always goes first.

        The last rule of a class is priceless, so that a rare class keeps one.
        """
        losses = np.full(len(drafts), np.inf)
        for label in {draft.label for draft in drafts}:
            own = [index for index, draft in enumerate(drafts) if draft.label == label]
            covers = [np.flatnonzero(self.grid.cover(drafts[at]) & self.counted) for at in own]
            worth = worth_of(self.classes == label)
            for at, loss in _cheapest_first(covers, worth):
                losses[own[at]] = loss * self._rarity[label]
        return losses

    def explained(self, drafts: list[Draft], rows: np.ndarray) -> float:
        """The share of the rows with a rule of their class and no other. Rare ones count more."""
        right, wrong = np.zeros((2, len(self.grid)), bool)
        for draft in drafts:
            covered, own = self.grid.cover(draft), self.classes == draft.label
            right |= covered & own
            wrong |= covered & ~own
        return float(np.average((right & ~wrong)[rows], weights=self._rarity[self.classes[rows]]))

    def _refitted(
        self, own: list[Draft], worth: np.ndarray, rng: np.random.Generator
    ) -> list[Draft]:
        own = list(own)
        covering = (~self.counted).astype(np.int32)
        for draft in own:
            covering += self.grid.cover(draft)
        for index in rng.permutation(len(own)):
            old = own[index]
            covering -= self.grid.cover(old)
            new = self._shaper(old, rng).refit(old, worth, covering == 0)
            covered = self.grid.cover(new)
            # A refit may shrink a poor rule to nothing, and a class's only rule must stay.
            if len(own) > 1 or (worth[covered] > 0).any():
                own[index] = new
            covering += covered
        return own

    @cached_property
    def _rarity(self) -> np.ndarray:
        return rarity(self.classes)

    def _seed(self, *job: int) -> list[int]:
        return [self.options.seed, 2, *job]

    def _shaper(self, draft: Draft, rng: np.random.Generator) -> Shaper:
        reach = self.reaches.get(draft.parent) or Reach.within(np.ones(len(self.grid.edges), bool))
        price = max(1, len(self.grid) / ROWS_FOR_A_CONDITION, SAMPLES_FOR_A_CONDITION * self.copies)
        longest = self.options.max_conditions or DEFAULT_CONDITIONS
        return Shaper(self.grid, reach, longest, rng, int(RIGHT * price))


def _cheapest_first(covers: list[np.ndarray], worth: np.ndarray) -> list[tuple[int, float]]:
    """All but one of the covers, each with the worth that goes with it. That never decreases."""
    count, owner = np.zeros((2, len(worth)), np.int64)
    for index, rows in enumerate(covers):
        count[rows] += 1
        owner[rows] += index  # Where the count is 1, this sum names the cover.

    def alone(rows: np.ndarray) -> np.ndarray:
        rows = rows[count[rows] == 1]
        return np.bincount(owner[rows], worth[rows], len(covers)).astype(float)

    losses = alone(np.arange(len(worth)))
    dropped: list[tuple[int, float]] = []
    dearest = -np.inf
    for _ in covers[1:]:
        index = int(losses.argmin())
        dearest = max(losses[index], dearest + 1e-6)
        dropped.append((index, dearest))
        count[covers[index]] -= 1
        owner[covers[index]] -= index
        losses += alone(covers[index])
        losses[index] = np.inf
    return dropped
