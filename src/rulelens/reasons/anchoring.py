"""The search for the fewest columns that keep an answer, in a few large batches.

One batch of random mixtures ranks the columns. Likely sets of them then race on more and more
rows, and the smallest that surely holds is widened into ranges.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, islice

import numpy as np

from rulelens.models.answers import classes_or_none
from rulelens.reasons.anchor import Anchor, Part
from rulelens.reasons.population import Subject, lead
from rulelens.reasons.ranges import Range, drawn, narrower, widest
from rulelens.rules.rate import Rate
from rulelens.rules.rule import wilson_low

WANTED_SHARE = 0.95
# One-sided 95% confidence, so that the share on new rows seldom comes out below the wanted one.
Z_SURE = 1.645
MOST_CHOOSING, MOST_MEASURING = 1024, 1000
# The rows of each heat, and the share that stays in the race after it.
HEATS = ((40, 0.9), (240, 0.945))
SETS_OF_A_SIZE, FINALISTS = 4, 2
# Sets up to this size are picked from the best few columns. Larger ones only follow the ranking.
SMALL, SPARE, MOST_NEIGHBOURS = 6, 3, 40
MIXTURES, MIXTURES_A_COLUMN, MOST_MIXTURES = 768, 8, 4096
MOST_RACES = 8

Chosen = tuple[int, ...]


def anchor_of(subject: Subject) -> Anchor:
    population, rng = subject.population, np.random.default_rng(0)
    order = rng.permutation(len(population.rows))
    half = min(len(order) // 2, MOST_MEASURING)
    measuring, choosing = (
        population.rows[at] for at in (order[:half], order[half:][:MOST_CHOOSING])
    )
    search = _Search(subject, choosing, rng)
    chosen = search.fewest()
    ranges = search.widened(chosen)

    pinned, ranged = search.pinned(chosen, measuring), drawn(ranges, measuring, rng)
    kept, widened = search.rates([pinned, ranged])
    inside = np.ones(len(order), bool)
    for own in ranges:
        inside &= own.holds(own.field.cells)
    parts = (
        Part(
            own.field.feature.title, own.field.text(own.value), own.words,
            tuple(subject.names[at] for at in own.field.columns), own.field.columns,
        )
        for own in ranges
    )  # fmt: skip
    real = Rate.of(population.known.classes[inside] == subject.label)
    return Anchor(tuple(parts), population.rules.class_names[subject.label], kept, widened, real)


@dataclass
class _Search:
    subject: Subject
    donors: np.ndarray
    """The rows from which the other columns' values come."""
    rng: np.random.Generator

    def fewest(self) -> Chosen:
        weights = self._weights()
        ranking = np.argsort(-weights, kind="stable").tolist()

        def likeliest(sets: Iterable[Chosen], count: int) -> list[Chosen]:
            return sorted(sets, key=lambda own: -weights[list(own)].sum())[:count]

        small = (combinations(ranking[: size + SPARE], size) for size in range(SMALL + 1))
        larger = np.unique(np.geomspace(SMALL + 1, max(len(ranking), SMALL + 1), 12).astype(int))
        sets = [own for same in small for own in likeliest(same, SETS_OF_A_SIZE)]
        sets += [tuple(ranking[:size]) for size in larger if size < len(ranking)]
        best, tried = tuple(ranking), set(sets)
        for race in range(MOST_RACES):
            winner = self._smallest(sets)
            if winner is None and race:
                break
            best = best if winner is None else winner
            sets = likeliest(_neighbours(best, ranking) - tried, MOST_NEIGHBOURS)
            # A long list is cut short by more than one at a time.
            cuts = {best[: len(best) - len(best) // part] for part in (4, 8, 16)}
            sets += sorted(cuts - tried - {best, *sets})
            tried.update(sets)
        return best

    def widened(self, chosen: Chosen) -> list[Range]:
        """Each range is found with the other values in place, so together they may not hold."""
        for ranges in narrower(widest(self.subject, chosen, self.donors)):
            if _sure(*self.rates([drawn(ranges, self.donors, self.rng)])):
                break
        return ranges

    def pinned(self, chosen: Chosen, donors: np.ndarray) -> np.ndarray:
        rows = donors.copy()
        rows[:, chosen] = self.subject.values[list(chosen)]
        return rows

    def rates(self, batches: Sequence[np.ndarray]) -> list[Rate]:
        """How many rows of each get the answer, of those that the model takes."""
        if not sum(map(len, batches)):
            return [Rate()] * len(batches)
        classes = classes_or_none(self.subject.scores(np.concatenate(batches)))
        parts = np.split(classes, len(batches))
        return [Rate.of(part[part >= 0] == self.subject.label) for part in parts]

    def _weights(self) -> np.ndarray:
        """What keeping each value adds to the answer, by regression over random mixtures."""
        width, rng = self.donors.shape[1], self.rng
        pairs = min(max(MIXTURES, MIXTURES_A_COLUMN * width), MOST_MIXTURES) // 2
        donors = self.donors[rng.integers(len(self.donors), size=pairs)]
        # Both mixtures of a pair have one donor, so its own leaning drops out of their difference.
        kept = rng.random((2, pairs, width)) < rng.uniform(0.2, 0.9, (pairs, 1))
        scores = self.subject.scores(np.where(kept, self.subject.values, donors).reshape(-1, width))
        leads = lead(scores, np.arange(scores.shape[1]) == self.subject.label)
        # A lead counts less the further it is from turning the answer.
        worth = np.arcsinh(leads / (np.nanmedian(np.abs(leads)) or 1)).reshape(2, pairs)
        gains, design = np.nan_to_num(worth[0] - worth[1]), kept[0].astype(float) - kept[1]
        return np.linalg.solve(design.T @ design + np.eye(width), design.T @ gains)

    def _smallest(self, sets: list[Chosen]) -> Chosen | None:
        rates = dict.fromkeys(sets, Rate())

        def race(runners: list[Chosen], donors: np.ndarray) -> None:
            found = self.rates([self.pinned(own, donors) for own in runners])
            rates.update({own: rates[own] + more for own, more in zip(runners, found, strict=True)})

        def best(runners: Iterable[Chosen], least: float) -> list[Chosen]:
            return sorted(
                (o for o in runners if rates[o].share >= least), key=lambda o: -rates[o].share
            )

        (start, least), (stop, still) = HEATS
        race(sets, self.donors[:start])
        for _, same in groupby(sorted(sets, key=len), len):
            runners = best(same, least)[:SETS_OF_A_SIZE]
            race(runners, self.donors[start:stop])
            for own in islice(best(runners, still), FINALISTS):
                race([own], self.donors[stop:])
                if _sure(rates[own]):
                    return own
        return None


def _sure(rate: Rate) -> bool:
    """A few rows can prove nothing, so there it is enough that none fails."""
    return (
        0 < rate.count == rate.total or wilson_low(rate.count, rate.total, Z_SURE) >= WANTED_SHARE
    )


def _neighbours(chosen: Chosen, ranking: list[int]) -> set[Chosen]:
    """With one column fewer: by dropping one, or by putting another in the place of two."""
    places = {field: at for at, field in enumerate(ranking)}
    found = {tuple(own for own in chosen if own != out) for out in chosen[-MOST_NEIGHBOURS:]}
    spare = [own for own in ranking if own not in chosen][:SPARE]
    for pair in combinations(chosen[-SMALL:], 2):
        rest = [own for own in chosen if own not in pair]
        found |= {tuple(sorted([*rest, new], key=places.__getitem__)) for new in spare}
    return found
