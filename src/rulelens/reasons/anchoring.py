"""The search for the fewest columns that keep an answer, in a few large batches.

One batch of random mixtures ranks the columns. Likely sets of them then race on more and more
rows, and the smallest that surely holds is widened into ranges.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from rulelens.reasons.anchor import Anchor, Part
from rulelens.reasons.asking import Asking
from rulelens.reasons.population import Subject, lead
from rulelens.reasons.ranges import Range, drawn, one_sided, peeled, widest
from rulelens.reasons.sureness import FLATTERY, WANTED_SHARE, is_sure
from rulelens.rules.rate import Rate

MOST_CHOOSING, MOST_MEASURING = 600, 1000
SETS_OF_A_SIZE = 4
# Sets up to this size are picked from the best few columns. Larger ones only follow the ranking.
SMALL, SPARE, MOST_NEIGHBOURS = 6, 3, 16
MIXTURES, MIXTURES_A_COLUMN, MOST_MIXTURES = 512, 8, 4096
MOST_ROUNDS, PEELINGS = 24, 2
# Near the model's boundary, many sets almost hold. No new ones start once the race has taken so
# many rows, or so many for each column.
RACED, RACED_A_COLUMN = 4000, 150

Chosen = tuple[int, ...]


class Heat(NamedTuple):
    """It runs sets that have kept the `least` share so far on these `rows`, so many in a call."""

    rows: slice
    least: float = 0.0
    of_a_size: int = 0
    most: int = 0


HEATS = (
    Heat(slice(32)),
    Heat(slice(32, 160), least=0.9, of_a_size=2, most=5),
    Heat(slice(160, None), least=0.95, of_a_size=1, most=2),
)


def anchor_of(subject: Subject) -> Asking[Anchor]:
    population, rng = subject.population, np.random.default_rng(0)
    order = rng.permutation(len(population.rows))
    half = min(len(order) // 2, MOST_MEASURING)
    measuring, choosing = (
        population.rows[at] for at in (order[:half], order[half:][:MOST_CHOOSING])
    )
    search = _Search(replace(subject, whole_texts=True), choosing, rng)
    ranges = yield from search.widened((yield from search.fewest()))
    ranges = yield from search.without_idle(ranges)

    pinned = search.pinned(tuple(own.place for own in ranges), measuring)
    kept, widened = yield from search.rates([pinned, drawn(ranges, measuring, rng)])
    inside = np.ones(len(order), bool)
    for own in ranges:
        inside &= own.holds(own.field.cells)
    parts = (
        Part(
            own.field.feature.title, own.field.text(own.value), own.words,
            tuple(subject.names[at] for at in own.field.columns), own.field.columns,
            own.low, own.high, tuple(own.field.feature.categories[int(c)] for c in own.categories),
        )
        for own in ranges
    )  # fmt: skip
    known = population.known
    real = Rate.of(known.classes[inside] == subject.label) if known.shared(inside) else Rate()
    return Anchor(tuple(parts), population.rules.class_names[subject.label], kept, widened, real)


@dataclass
class _Search:
    subject: Subject
    donors: np.ndarray
    """The rows from which the other columns' values come."""
    rng: np.random.Generator

    def fewest(self) -> Asking[Chosen]:
        weights = yield from self._weights()
        ranking = np.argsort(-weights, kind="stable").tolist()

        def likeliest(sets: Iterable[Chosen], count: int) -> list[Chosen]:
            return sorted(sets, key=lambda own: -weights[list(own)].sum())[:count]

        small = (combinations(ranking[: size + SPARE], size) for size in range(SMALL + 1))
        larger = np.unique(np.geomspace(SMALL + 1, max(len(ranking), SMALL + 1), 12).astype(int))
        sets = [own for same in small for own in likeliest(same, SETS_OF_A_SIZE)]
        sets += [tuple(ranking[:size]) for size in larger if size < len(ranking)]
        best, rates, heats = tuple(ranking), dict.fromkeys(sets, Rate()), dict.fromkeys(sets, 0)
        leaders: set[Chosen] = set()
        left = max(RACED, RACED_A_COLUMN * len(ranking))
        for _ in range(MOST_ROUNDS):
            hopeful = [
                own
                for own, heat in heats.items()
                if len(own) < len(best) and heat < len(HEATS)
                if rates[own].share >= HEATS[heat].least
            ]
            hopeful.sort(key=lambda own: (len(own), -rates[own].share))
            # The likely winner's neighbours start while it is still running.
            leader = next((own for own in hopeful if rates[own].share >= WANTED_SHARE), best)
            if left > 0 and any(heats.values()) and leader not in leaders:
                leaders.add(leader)
                new = likeliest(_neighbours(leader, ranking) - heats.keys(), MOST_NEIGHBOURS)
                new += sorted(_shortened(leader) - heats.keys() - set(new))
                rates |= dict.fromkeys(new, Rate())
                heats |= dict.fromkeys(new, 0)
                hopeful += new
            if not (runners := _runners(hopeful, heats)):
                break
            batches = [self.pinned(own, self.donors[HEATS[heats[own]].rows]) for own in runners]
            left -= sum(map(len, batches))
            for own, more in zip(runners, (yield from self.rates(batches)), strict=True):
                rates[own], heats[own] = rates[own] + more, heats[own] + 1
            sure = [own for own in runners if heats[own] > 1 and is_sure(rates[own])]
            best = min(sure, key=lambda own: (len(own), -rates[own].share), default=best)
        return best

    def widened(self, chosen: Chosen) -> Asking[list[Range]]:
        """Each range is found with the other values in place, so together they may not hold."""
        ranges = yield from widest(self.subject, chosen, self.donors)
        for attempt in range(PEELINGS + 2):
            rows = drawn(ranges, self.donors, self.rng)
            classes = yield from self.subject.classes(rows)
            rows, kept = rows[classes >= 0], classes[classes >= 0] == self.subject.label
            if is_sure(Rate.of(kept)):
                return ranges
            ranges = peeled(ranges, rows, kept) if attempt < PEELINGS else one_sided(ranges)
        return [own.point for own in ranges]

    def without_idle(self, ranges: list[Range]) -> Asking[list[Range]]:
        """A range that takes in every row says nothing. Its column goes, or keeps its value."""
        if not (idle := {own.place for own in ranges if own.holds(own.field.cells).all()}):
            return ranges
        rest = [own for own in ranges if own.place not in idle]
        (rate,) = yield from self.rates([self.pinned(tuple(r.place for r in rest), self.donors)])
        if rate.share >= WANTED_SHARE + FLATTERY:
            return rest
        return [own.point if own.place in idle else own for own in ranges]

    def pinned(self, chosen: Chosen, donors: np.ndarray) -> np.ndarray:
        rows = donors.copy()
        rows[:, chosen] = self.subject.values[list(chosen)]
        return rows

    def rates(self, batches: Sequence[np.ndarray]) -> Asking[list[Rate]]:
        """How many rows of each get the answer, of those that the model takes."""
        if not sum(map(len, batches)):
            return [Rate()] * len(batches)
        ends = np.cumsum([len(batch) for batch in batches])
        parts = np.split((yield from self.subject.classes(np.concatenate(batches))), ends[:-1])
        return [Rate.of(part[part >= 0] == self.subject.label) for part in parts]

    def _weights(self) -> Asking[np.ndarray]:
        """What keeping each value adds to the answer, by regression over random mixtures."""
        width, rng = self.donors.shape[1], self.rng
        pairs = min(max(MIXTURES, MIXTURES_A_COLUMN * width), MOST_MIXTURES) // 2
        donors = self.donors[rng.integers(len(self.donors), size=pairs)]
        # Both mixtures of a pair have one donor, so its own leaning drops out of their difference.
        kept = rng.random((2, pairs, width)) < rng.uniform(0.2, 0.9, (pairs, 1))
        mixtures = np.where(kept, self.subject.values, donors).reshape(-1, width)
        scores = yield from self.subject.scores(mixtures)
        leads = lead(scores, np.arange(scores.shape[1]) == self.subject.label)
        # A lead counts less the further it is from turning the answer.
        worth = np.arcsinh(leads / (np.nanmedian(np.abs(leads)) or 1)).reshape(2, pairs)
        gains, design = np.nan_to_num(worth[0] - worth[1]), kept[0].astype(float) - kept[1]
        return np.linalg.solve(design.T @ design + np.eye(width), design.T @ gains)


def _runners(hopeful: list[Chosen], heats: dict[Chosen, int]) -> list[Chosen]:
    """Those that run in the next call. Of one size, all but the best few leave the race."""
    found = [own for own in hopeful if not heats[own]]
    for heat, (_, _, of_a_size, most) in enumerate(HEATS[1:], 1):
        staying: list[Chosen] = []
        for _, same in groupby([own for own in hopeful if heats[own] == heat], len):
            ranked = list(same)
            staying += ranked[:of_a_size]
            heats |= dict.fromkeys(ranked[of_a_size:], len(HEATS))
        found += staying[:most]
    return found


def _neighbours(chosen: Chosen, ranking: list[int]) -> set[Chosen]:
    """With one column fewer: by dropping one, or by putting another in the place of two."""
    places = {field: at for at, field in enumerate(ranking)}
    found = {tuple(own for own in chosen if own != out) for out in chosen[-MOST_NEIGHBOURS:]}
    spare = [own for own in ranking if own not in chosen][:SPARE]
    for pair in combinations(chosen[-SMALL:], 2):
        rest = [own for own in chosen if own not in pair]
        found |= {tuple(sorted([*rest, new], key=places.__getitem__)) for new in spare}
    return found


def _shortened(chosen: Chosen) -> set[Chosen]:
    """A long list is cut short by more than one at a time."""
    return {chosen[: len(chosen) - len(chosen) // part] for part in (4, 8, 16)} - {chosen}
