"""The search for the smallest changes that give a row another class, in a few large batches.

The first changes every column alone, and several to the values that the guide thinks most helpful.
If that shows no short way, the model's own scores and similar rows of the wanted class suggest
more. The best few are then taken back as far as the answer allows.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from typing import Any

import numpy as np

from rulelens.data.labels import as_labels
from rulelens.data.samples import as_array
from rulelens.data.tables.columns import is_frame
from rulelens.errors import DataError, OptionError
from rulelens.models.answers import classes_or_none
from rulelens.reasons.asking import Asking
from rulelens.reasons.counterfactual import WAYS, Constraints, Counterfactual, Step
from rulelens.reasons.fields import spaced
from rulelens.reasons.guide import Guide
from rulelens.reasons.population import Subject, lead

# An alternative that takes this many more columns than the best way is no longer one.
MORE_COLUMNS = 2
# The values that one column is tried with at first, and all of them together.
MOST_OF_A_COLUMN, MOST_SINGLES = 96, 1024
BEST_COLUMNS, NEIGHBOURS, MIXTURES = 10, 64, 576
MIXED_SIZES = (2, 2, 2, 3, 3, 4, 6, 10)
MOST_CLIMBS, MOST_ROUNDS, MOST_KEPT = 6, 24, 256
# How far the guide's pairs go towards their most helpful values.
PART_WAYS = (0.3, 0.6)
# The steps back from a way of several columns.
STEPS = 32
# For a single way, the most helpful columns are tried at once with so many of their nearest values.
CLOSE_COLUMNS, CLOSE_VALUES = 3, 192
# Another category is as far as half of a column's range. A row unlike any real one is worse than
# one that takes a further column.
CATEGORY_DISTANCE, CLASH_COST = 0.5, 1.5
# Of two categories that would do, the commoner is the more realistic.
COMMON_BONUS = 0.1


def counterfactual_of(
    subject: Subject, constraints: Constraints, most: int = WAYS
) -> Asking[Counterfactual | None]:
    search = _Search(
        subject, _wanted(subject, constraints.to), _allowed(subject, constraints), most
    )
    ways = [_way(subject, row, label) for row, label in (yield from search.run())]
    return replace(ways[0], alternatives=tuple(ways[1:])) if ways else None


@dataclass
class _Search:
    subject: Subject
    wanted: np.ndarray
    """Which classes would do."""
    allowed: list[np.ndarray]
    """For each field, the other values that it may take, in order."""
    ways: int
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    found: dict[frozenset[int], tuple[float, np.ndarray, int]] = field(default_factory=dict)
    """For each set of fields, the cheapest row that turned the answer, with its cost and class."""
    tried: list[np.ndarray] = field(default_factory=list)

    def run(self) -> Asking[list[tuple[np.ndarray, int]]]:
        if not (free := [at for at, own in enumerate(self.allowed) if len(own)]):
            return []
        if guide := self.subject.population.guide:
            yield from self._try(self._guided(guide, free))
        # With every column tried alone, nothing beats a way of two.
        if min((cost for cost, *_ in self.found.values()), default=np.inf) >= 3:
            yield from self._unguided(free)
        yield from self._polish()
        return [self.found[own][1:] for own in self._leaders()[: self.ways]]

    def _guided(self, guide: Guide, free: list[int]) -> np.ndarray:
        own, (singles, places) = self.subject.values, self._singles(self.subject.values, free)
        effects = [guide.effect(at, np.r_[own[at], singles[places == at, at]]) for at in free]
        changes = np.concatenate([part[1:] - part[0] for part in effects])
        scores = guide.scores(own[None]) + np.vstack([changes, 0 * changes[:1]])
        best, gains = _most_helpful(own, singles, places, lead(scores, self.wanted))
        batches = [singles, self._combined(best, gains, free)]
        for share in PART_WAYS:
            part = best.copy()
            for at in np.flatnonzero(gains).tolist():
                if len(path := self._path(at, best[at])):
                    part[at] = path[int((1 - share) * len(path))]
            batches.append(self._combined(part, gains, free, longest=2))
        # That often leaves nothing to take back, and so saves the second call.
        for at in np.argsort(-gains)[: CLOSE_COLUMNS * (self.ways == 1)]:
            batches.append(_with(own, at, self._path(at, best[at])[-CLOSE_VALUES:]))
        return np.concatenate(batches)

    def _unguided(self, free: list[int]) -> Asking[None]:
        best, gains = yield from self._scored_singles(self.subject.values, free)
        # Whatever goes with a change that is enough alone would be dropped again.
        alone = {min(own) for own, (cost, *_) in self.found.items() if cost < 2}
        if len(alone) < self.ways and len(rest := [at for at in free if at not in alone]) > 1:
            rows = np.concatenate([self._combined(best, gains, rest), self._mixed(gains, rest)])
            yield from self._try(rows)
            if not self.found:
                leads = yield from self._ask(rows)
                yield from self._climb(rows[leads.argmax()], rest)

    def _polish(self) -> Asking[None]:
        """A lone change is taken back to the very value that turns the answer.

        Several are taken back once, or twice for the best way, and more if others need the call.
        """
        turns: Counter[frozenset[int]] = Counter()
        for _ in range(MOST_ROUNDS):
            leaders = self._leaders()
            tried = np.concatenate(self.tried)
            nearer = [self._nearer(self.found[own][1], tried, not turns[own]) for own in leaders]
            shown = enumerate(zip(leaders[: self.ways], nearer, strict=False))
            if not any(
                len(rows) and (len(own) == 1 or turns[own] < (1 if at else 2))
                for at, (own, rows) in shown
            ):
                return
            turns.update(leaders)
            yield from self._try(np.concatenate(nearer))

    def _try(self, rows: np.ndarray) -> Asking[None]:
        self._remember(rows, (yield from self.subject.classes(rows)))

    def _ask(self, rows: np.ndarray) -> Asking[np.ndarray]:
        """How near each row is to a wanted class. Those that get one are remembered."""
        scores = yield from self.subject.scores(rows)
        self._remember(rows, classes_or_none(scores))
        return np.nan_to_num(lead(scores, self.wanted), nan=-np.inf)

    def _remember(self, rows: np.ndarray, classes: np.ndarray) -> None:
        self.tried.append(rows)
        counts = self._changed(rows).sum(1)
        turned = np.flatnonzero((classes >= 0) & self.wanted[classes] & (counts > 0))
        turned = turned[counts[turned] <= counts[turned].min(initial=rows.shape[1]) + MORE_COLUMNS]
        costs = self._costs(rows[turned])
        order = np.argsort(costs, kind="stable")
        changed = self._changed(rows[turned[order]])
        firsts = {own.tobytes(): at for at, own in reversed(list(enumerate(changed)))}
        for first in sorted(firsts.values())[:MOST_KEPT]:
            at, fields = order[first], frozenset(changed[first].nonzero()[0].tolist())
            if fields not in self.found or costs[at] < self.found[fields][0]:
                self.found[fields] = costs[at], rows[turned[at]].copy(), int(classes[turned[at]])

    def _changed(self, rows: np.ndarray) -> np.ndarray:
        return (rows != self.subject.values) & ~np.isnan(rows)

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        changed, own = self._changed(rows), self.subject.values
        found = CATEGORY_DISTANCE * changed
        for at in np.flatnonzero(changed.any(0) & ~np.isnan(own)):
            if (field := self.subject.population.fields[at]).numeric:
                moved = field.position(rows[changed[:, at], at]) - field.position(own[[at]])
                found[changed[:, at], at] = np.abs(moved)
            else:
                found[changed[:, at], at] -= COMMON_BONUS * field.share(rows[changed[:, at], at])
        return found.sum(1)

    def _costs(self, rows: np.ndarray) -> np.ndarray:
        """The number of changes first, and among equals their distance."""
        changed, far = self._changed(rows), self._distances(rows)
        clashing = (self.subject.population.clashes(rows, changed) >= 0).any(1)
        return changed.sum(1) + far / (1 + far) + CLASH_COST * clashing

    def _leaders(self) -> list[frozenset[int]]:
        """The cheapest ways and one to spare, none of which merely adds to a cheaper one."""
        chosen: list[frozenset[int]] = []
        for fields in sorted(self.found, key=lambda own: self.found[own][0]):
            near = not chosen or len(fields) <= len(chosen[0]) + MORE_COLUMNS
            if near and len(chosen) <= self.ways and not any(own <= fields for own in chosen):
                chosen.append(fields)
        return chosen

    def _singles(self, start: np.ndarray, free: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Rows with one change each, the nearest values first, and the field of each change."""
        count = int(np.clip(MOST_SINGLES // len(free), 2, MOST_OF_A_COLUMN))
        numeric = [self.subject.population.fields[at].numeric for at in free]
        # Categories lie in no order, so a few of them say nothing of the rest.
        counts = np.where(numeric, count, min(MOST_OF_A_COLUMN, 4 * count))
        values = [spaced(self.allowed[at], own) for at, own in zip(free, counts, strict=True)]
        values = [v[np.argsort(abs(v - start[at]))] for at, v in zip(free, values, strict=True)]
        places = np.repeat(free, list(map(len, values)))
        rows = np.tile(start, (len(places), 1))
        rows[np.arange(len(places)), places] = np.concatenate(values)
        return rows, places

    def _scored_singles(
        self, start: np.ndarray, free: list[int]
    ) -> Asking[tuple[np.ndarray, np.ndarray]]:
        rows, places = self._singles(start, free)
        return _most_helpful(start, rows, places, (yield from self._ask(np.vstack([rows, start]))))

    def _combined(
        self, best: np.ndarray, gains: np.ndarray, free: list[int], longest: int | None = None
    ) -> np.ndarray:
        """Twos and threes of the most helpful values, and more and more of them."""
        helpful = sorted((at for at in free if gains[at] > 0), key=lambda at: -gains[at])
        sets = [own for size in (2, 3) for own in combinations(helpful[:BEST_COLUMNS], size)]
        sets += [tuple(helpful[:n]) for n in spaced(np.arange(4, len(helpful) + 1), NEIGHBOURS)]
        sets = [own for own in sets if len(own) <= (longest or len(own))]
        taken = np.zeros((len(sets), len(best)), bool)
        taken[np.repeat(np.arange(len(sets)), list(map(len, sets))), list(chain(*sets))] = True
        return np.where(taken, best, self.subject.values)

    def _mixed(self, gains: np.ndarray, free: list[int]) -> np.ndarray:
        """Similar rows of a wanted class, whole and in parts. They need no scores to show a way."""
        population, own, rng = self.subject.population, self.subject.values, self.rng
        others = population.rows[self.wanted[population.known.classes]][:MIXTURES]
        others = self._snapped(others, free)
        nearest = others[np.argsort(self._distances(others), kind="stable")[:NEIGHBOURS]]
        # The far ends of the ranges serve where the constraints leave no real row a way.
        wild = np.tile(own, (2 * NEIGHBOURS, 1))
        for at in free:
            shares = rng.beta(0.3, 0.3, len(wild))
            wild[:, at] = self.allowed[at][
                (shares * (len(self.allowed[at]) - 1)).round().astype(int)
            ]
        whole = np.concatenate([nearest, others[:NEIGHBOURS], wild])
        donors = whole[rng.integers(len(whole), size=MIXTURES)]
        weights = (gains + (gains[free].mean() or 1)) * self._changed(donors)
        turns = np.argsort(
            np.argsort(-weights * rng.exponential(size=donors.shape), axis=1), axis=1
        )
        parts = np.where(turns < rng.choice(MIXED_SIZES, (MIXTURES, 1)), donors, own)
        return np.concatenate([whole, parts])

    def _climb(self, row: np.ndarray, free: list[int]) -> Asking[None]:
        """While there is no way at all, go on from the row that comes nearest."""
        for _ in range(MOST_CLIMBS):
            if self.found:
                return
            best, gains = yield from self._scored_singles(row, free)
            if not gains.any():
                return
            row = np.where(np.arange(len(row)) == gains.argmax(), best, row)

    def _path(self, place: int, value: float) -> np.ndarray:
        """The allowed numbers from one back towards the row's own. Categories have none."""
        own, values = self.subject.values[place], self.allowed[place]
        if not self.subject.population.fields[place].numeric or np.isnan(own):
            return values[:0]
        return values[(values - own) * (value - values) >= 0][:: -1 if value > own else 1]

    def _nearer(self, row: np.ndarray, tried: np.ndarray, is_new: bool) -> np.ndarray:
        """The row with some of its changes taken back, wholly or in part, in ways not yet tried."""
        own, changed = self.subject.values, np.flatnonzero(self._changed(row)).tolist()
        apart = (tried != row) & ~(np.isnan(tried) & np.isnan(row))
        apart, tried = apart[(beside := apart.sum(1) == 1)], tried[beside]
        count = MOST_OF_A_COLUMN if len(changed) == 1 else max(4, 2 * STEPS // len(changed))
        found, together = [], np.tile(row, (STEPS, 1))
        for at in changed:
            seen, values = np.r_[row[at], tried[apart[:, at], at]], self.allowed[at]
            if len(path := self._path(at, row[at])):
                together[:, at] = path[np.arange(STEPS) * len(path) // STEPS]
                # What was tried further back has failed, or it would have been the cheaper way.
                values = path[1:][np.cumsum(np.isin(path[1:], seen)) == 0]
            values = spaced(values[~np.isin(values, seen)], count)
            values = np.r_[values, [own[at]] * (len(changed) > 1 and own[at] not in seen)]
            found.append(_with(row, at, values))
        if is_new and len(changed) > 1:
            dropped = self.rng.random((NEIGHBOURS * (len(changed) > 3), len(row)))
            fewer = np.where(dropped < self.rng.random((len(dropped), 1)) ** 2, own, row)
            found += together[(together[:, changed] != row[changed]).any(1)], fewer
        return np.concatenate(found)

    def _snapped(self, rows: np.ndarray, free: list[int]) -> np.ndarray:
        """With the nearest allowed values, and the row's own where there is none."""
        own = self.subject.values
        found = np.tile(own, (len(rows), 1))
        for at in free:
            if self.subject.population.fields[at].numeric:
                values = np.union1d(self.allowed[at], own[[at]][~np.isnan(own[[at]])])
                places = np.searchsorted((values[1:] + values[:-1]) / 2, rows[:, at])
                found[:, at] = np.where(np.isnan(rows[:, at]), own[at], values[places])
            else:
                found[:, at] = np.where(
                    np.isin(rows[:, at], self.allowed[at]), rows[:, at], own[at]
                )
        return found


def _with(row: np.ndarray, place: int, values: np.ndarray) -> np.ndarray:
    """The row with each of some values in one field."""
    return np.where(np.arange(len(row)) == place, values[:, None], row)


def _most_helpful(
    start: np.ndarray, singles: np.ndarray, places: np.ndarray, leads: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each field's best value, of equals the nearest, and its gain. The last lead is `start`'s."""
    best, gains = start.copy(), np.zeros(len(start))
    for at in np.unique(places):
        (rows,) = np.nonzero(places == at)
        top = rows[leads[rows].argmax()]
        best[at], gains[at] = singles[top, at], max(leads[top] - leads[-1], 0)
    return best, gains


def _wanted(subject: Subject, to: Any) -> np.ndarray:
    names = subject.population.rules.class_names
    if to is None:
        return np.arange(len(names)) != subject.label
    try:
        (label,) = as_labels([to], 1, names, subject.sample.extractor.own_labels)
    except DataError:
        raise OptionError(f"There is no class {to!r}. Give one of: {', '.join(names)}.") from None
    if label == subject.label:
        raise OptionError(f"The model says {names[label]} for this row already. Ask for another.")
    return np.arange(len(names)) == label


def _allowed(subject: Subject, constraints: Constraints) -> list[np.ndarray]:
    population, own = subject.population, subject.values
    found = [f.ladder[f.ladder != value] for f, value in zip(population.fields, own, strict=True)]
    for option, way in (("only_up", 1), ("only_down", -1)):
        for at in population.places(getattr(constraints, option), option):
            ranks = _ranks(subject, at, np.r_[own[at], found[at]], option)
            found[at] = found[at][way * (ranks[1:] - ranks[0]) > 0]
    for at in population.places(constraints.fixed, "fixed"):
        found[at] = found[at][:0]
    return found


def _ranks(subject: Subject, place: int, values: np.ndarray, option: str) -> np.ndarray:
    """Numbers in the order of a field's values. A gap is neither above nor below any."""
    if (field := subject.population.fields[place]).numeric:
        return values
    table = subject.decoded(_with(subject.values, place, values))
    cells = table.iloc[:, field.columns[0]] if is_frame(table) else None
    if cells is None or cells.dtype != "category" or not cells.cat.ordered:
        raise OptionError(
            f"{option} names {field.feature.title!r}, whose categories have no order. Fix the "
            "column instead, or make it an ordered pandas Categorical."
        )
    return np.where(cells.isna(), np.nan, cells.cat.codes)


def _cells(sample: Any) -> list[Any]:
    """Of one row, which may come as a tuple or a dict of several inputs."""
    if isinstance(sample, tuple | dict):
        parts = sample.values() if isinstance(sample, dict) else sample
        return [cell for part in parts for cell in _cells(part)]
    return [*(sample.to_numpy(object) if is_frame(sample) else as_array(sample)).flat]


def _way(subject: Subject, row: np.ndarray, label: int) -> Counterfactual:
    population, own = subject.population, subject.values
    changed, sample = (row != own) & ~np.isnan(row), subject.decoded(row[None])
    (clashes,), (old, new) = (
        population.clashes(row[None], changed[None]),
        population.expanded(np.array([own, row])),
    )
    steps, changes, cells, names = [], {}, _cells(sample), subject.names_in(sample)
    for at in np.flatnonzero(changed):
        field = population.fields[at]
        columns = tuple(column for column in field.columns if old[column] != new[column])
        clash = population.fields[clashes[at]].feature.title if clashes[at] >= 0 else None
        texts = field.text(float(own[at])), field.text(float(row[at]))
        steps.append(Step(field.feature.title, *texts, columns, clash))
        for column in columns:
            cell = cells[subject.origins[column]]
            changes[names[column]] = cell.item() if isinstance(cell, np.generic) else cell
    return Counterfactual(sample, changes, label, population.rules.class_names[label], tuple(steps))
