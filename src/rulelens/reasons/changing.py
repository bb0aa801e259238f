"""The search for the smallest changes that give a row another class, in a few large batches.

Every column is first changed alone. Then several are: to the values that helped most, and to
those of similar rows of the wanted class. The best few are taken back as far as the answer allows.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from rulelens.data.labels import as_labels
from rulelens.data.samples import as_array
from rulelens.data.tables.columns import is_frame
from rulelens.errors import DataError, OptionError
from rulelens.models.answers import classes_or_none
from rulelens.reasons.asking import Asking
from rulelens.reasons.counterfactual import Constraints, Counterfactual, Step
from rulelens.reasons.fields import spaced
from rulelens.reasons.population import Subject, lead

WAYS = 3
# An alternative that takes this many more columns than the best way is no longer one.
MORE_COLUMNS = 2
# The values that one column is tried with at first, and all of them together.
MOST_OF_A_COLUMN, MOST_SINGLES = 64, 2048
BEST_COLUMNS, NEIGHBOURS, MIXTURES = 10, 64, 576
MIXED_SIZES = (2, 2, 2, 3, 3, 4, 6, 10)
MOST_CLIMBS, MOST_ROUNDS, POLISHED, MOST_KEPT = 6, 24, 5, 512
# Another category is as far as half of a column's range. A row unlike any real one is worse than
# one that takes a further column.
CATEGORY_DISTANCE, CLASH_COST = 0.5, 1.5
# Of two categories that would do, the commoner is the more realistic.
COMMON_BONUS = 0.1


def counterfactual_of(subject: Subject, constraints: Constraints) -> Asking[Counterfactual | None]:
    search = _Search(subject, _wanted(subject, constraints.to), _allowed(subject, constraints))
    ways = [_way(subject, row, label) for row, label in (yield from search.run())]
    return replace(ways[0], alternatives=tuple(ways[1:])) if ways else None


@dataclass
class _Search:
    subject: Subject
    wanted: np.ndarray
    """Which classes would do."""
    allowed: list[np.ndarray]
    """For each field, the other values that it may take, in order."""
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    found: dict[frozenset[int], tuple[float, np.ndarray, int]] = field(default_factory=dict)
    """For each set of fields, the cheapest row that turned the answer, with its cost and class."""

    def run(self) -> Asking[list[tuple[np.ndarray, int]]]:
        own, free = self.subject.values, [at for at, own in enumerate(self.allowed) if len(own)]
        if not free:
            return []
        best, gains = yield from self._singles(own, free)
        # Whatever goes with a change that is enough alone would be dropped again.
        alone = {at for (at,), (cost, *_) in self.found.items() if cost < 1 + CLASH_COST}
        if len(alone) < WAYS and len(rest := [at for at in free if at not in alone]) > 1:
            rows = np.concatenate([self._combined(best, gains, rest), self._mixed(gains, rest)])
            self._remember(rows, (yield from self.subject.classes(rows)))
            if not self.found:
                leads = yield from self._ask(rows)
                yield from self._climb(rows[leads.argmax()], rest)
        polished: set[bytes] = set()
        for _ in range(MOST_ROUNDS):
            if not (rough := [r for r, _ in self._leaders() if r.tobytes() not in polished]):
                break
            polished.update(row.tobytes() for row in rough)
            rows = np.concatenate([self._nearer(row) for row in rough])
            self._remember(rows, (yield from self.subject.classes(rows)))
        leaders = self._leaders()
        return [*leaders[:1], *(way for way in leaders[1:] if way[0].tobytes() in polished)][:WAYS]

    def _ask(self, rows: np.ndarray) -> Asking[np.ndarray]:
        """How near each row is to a wanted class. Those that get one are remembered."""
        scores = yield from self.subject.scores(rows)
        self._remember(rows, classes_or_none(scores))
        return np.nan_to_num(lead(scores, self.wanted), nan=-np.inf)

    def _remember(self, rows: np.ndarray, classes: np.ndarray) -> None:
        turned = np.flatnonzero((classes >= 0) & self.wanted[classes] & self._changed(rows).any(1))
        costs = self._costs(rows[turned])
        changed = self._changed(rows[turned])
        for at in np.argsort(costs, kind="stable")[:MOST_KEPT]:
            row, fields = rows[turned[at]], frozenset(changed[at].nonzero()[0].tolist())
            if fields not in self.found or costs[at] < self.found[fields][0]:
                self.found[fields] = costs[at], row.copy(), int(classes[turned[at]])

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

    def _leaders(self) -> list[tuple[np.ndarray, int]]:
        """The cheapest ways, none of which merely adds to a cheaper one."""
        chosen: list[frozenset[int]] = []
        for fields in sorted(self.found, key=lambda own: self.found[own][0]):
            near = not chosen or len(fields) <= len(chosen[0]) + MORE_COLUMNS
            if near and len(chosen) < POLISHED and not any(own <= fields for own in chosen):
                chosen.append(fields)
        return [self.found[own][1:] for own in chosen]

    def _singles(self, start: np.ndarray, free: list[int]) -> Asking[tuple[np.ndarray, np.ndarray]]:
        """Each field's most helpful value, of equals the nearest, and how much that helps."""
        count = int(np.clip(MOST_SINGLES // len(free), 2, MOST_OF_A_COLUMN))
        values = [spaced(self.allowed[at], count) for at in free]
        values = [v[np.argsort(abs(v - start[at]))] for at, v in zip(free, values, strict=True)]
        places = np.repeat(free, list(map(len, values)))
        rows = np.tile(start, (len(places) + 1, 1))
        rows[np.arange(len(places)), places] = np.concatenate(values)
        leads, best, gains = (yield from self._ask(rows)), start.copy(), np.zeros(len(start))
        for at, own in zip(free, values, strict=True):
            some = leads[:-1][places == at]
            best[at], gains[at] = own[some.argmax()], max(some.max() - leads[-1], 0)
        return best, gains

    def _combined(self, best: np.ndarray, gains: np.ndarray, free: list[int]) -> np.ndarray:
        """Twos and threes of the most helpful values, and more and more of them."""
        helpful = sorted((at for at in free if gains[at] > 0), key=lambda at: -gains[at])
        sets = [own for size in (2, 3) for own in combinations(helpful[:BEST_COLUMNS], size)]
        sets += [tuple(helpful[:n]) for n in spaced(np.arange(4, len(helpful) + 1), NEIGHBOURS)]
        rows = np.tile(self.subject.values, (len(sets), 1))
        for row, own in zip(rows, sets, strict=True):
            row[list(own)] = best[list(own)]
        return rows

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
            best, gains = yield from self._singles(row, free)
            if not gains.any():
                return
            row = np.where(np.arange(len(row)) == gains.argmax(), best, row)

    def _nearer(self, row: np.ndarray) -> np.ndarray:
        """The row with some of its changes taken back, wholly or in part."""
        own, changed = self.subject.values, np.flatnonzero(self._changed(row))
        found, paths = [], {}
        for at in changed:
            values = self.allowed[at]
            if self.subject.population.fields[at].numeric and not np.isnan(own[at]):
                between = values[(values - own[at]) * (row[at] - values) >= 0]
                paths[at] = values = between[np.argsort(abs(between - row[at]))]
            # Even steps find where the answer turns, and the shortest then close in on it.
            count = max(2, MOST_OF_A_COLUMN // 2 // len(changed))
            steps = np.geomspace(1, len(values), count).astype(int) - 1
            tried = np.r_[own[at], np.union1d(spaced(values, count), values[steps])]
            found.append(np.where(np.arange(len(row)) == at, tried[:, None], row))
        together = np.tile(row, (BEST_COLUMNS, 1))
        for at, path in paths.items():
            together[:, at] = path[np.arange(BEST_COLUMNS) * len(path) // BEST_COLUMNS]
        dropped = self.rng.random((NEIGHBOURS * (len(changed) > WAYS), len(row)))
        fewer = np.where(dropped < self.rng.random((len(dropped), 1)) ** 2, own, row)
        return np.concatenate([*found, together, fewer])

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
    table = subject.decoded(
        np.where(np.arange(len(subject.values)) == place, values[:, None], subject.values)
    )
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
    return [*(sample.astype(object).iloc[0] if is_frame(sample) else as_array(sample).flat)]


def _way(subject: Subject, row: np.ndarray, label: int) -> Counterfactual:
    population, own = subject.population, subject.values
    changed, sample = (row != own) & ~np.isnan(row), subject.decoded(row[None])
    (clashes,), (old, new) = (
        population.clashes(row[None], changed[None]),
        population.expanded(np.array([own, row])),
    )
    steps, changes, cells = [], {}, _cells(sample)
    for at in np.flatnonzero(changed):
        field = population.fields[at]
        columns = tuple(column for column in field.columns if old[column] != new[column])
        clash = population.fields[clashes[at]].feature.title if clashes[at] >= 0 else None
        texts = field.text(float(own[at])), field.text(float(row[at]))
        steps.append(Step(field.feature.title, *texts, columns, clash))
        for column in columns:
            cell = cells[subject.origins[column]]
            changes[subject.names[column]] = cell.item() if isinstance(cell, np.generic) else cell
    return Counterfactual(sample, changes, label, population.rules.class_names[label], tuple(steps))
