"""The race for the fewest columns that keep an answer.

Likely sets of columns are tried on a few rows, and the best of them on many. The guide picks them.
Unless one of its short sets does well, a batch of random mixtures ranks the columns for more.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from rulelens.reasons.asking import Asking
from rulelens.reasons.fields import spaced
from rulelens.reasons.guide import Guide
from rulelens.reasons.population import Subject, lead
from rulelens.reasons.sureness import FLATTERY, WANTED_SHARE, is_sure
from rulelens.rules.rate import Rate

Chosen = frozenset[int]

# The rows of the first heat, the share that a set must keep there, and how many then go on at once.
FIRST_ROWS, HOPEFUL, MOST_FINALISTS = 80, 0.93, 3
# Sets up to this size are picked from the best few columns. Larger ones only follow the ranking.
SMALL, SPARE, SETS_OF_A_SIZE, MOST_SWAPS, MOST_DROPS = 6, 3, 3, 8, 8
# The guide's sets are worth trying from this share up, and it sees so many rows.
PLAUSIBLE, GUIDED_ROWS = 0.75, 256
# A longer reason lies near the model's boundary, where the guide alone ranks the columns poorly.
MOST_GUIDED = 2
MIXTURES, MIXTURES_A_COLUMN, MOST_MIXTURES = 512, 8, 4096
# Near the model's boundary, many sets almost hold. No new ones start once the race has taken so
# many rows, or so many for each column.
MOST_ROUNDS, RACED, RACED_A_COLUMN = 24, 8000, 200


class Race:
    def __init__(self, subject: Subject, donors: np.ndarray) -> None:
        """The other columns' values come from the `donors`."""
        self.subject, self.donors = subject, donors
        self.ranking = list(range(donors.shape[1]))
        self.best = Chosen(self.ranking)
        """The smallest set that surely holds."""
        self.running: dict[Chosen, Rate] = {}
        """Those that have had their first heat, and may yet win."""
        self.entered = {self.best}
        self.left = max(RACED, RACED_A_COLUMN * len(self.ranking))

    @property
    def leader(self) -> Chosen:
        """The likely winner."""
        likely = (
            own for own in self._hopeful if self.running[own].share >= WANTED_SHARE + FLATTERY
        )
        return next(likely, self.best)

    def ordered(self, chosen: Chosen) -> tuple[int, ...]:
        """The weightiest first."""
        return tuple(at for at in self.ranking if at in chosen)

    def run(self) -> Asking[None]:
        sets, expected = list[Chosen](), len(self.ranking)
        if guide := self.subject.population.guide:
            sets, self.ranking, expected = _suggested(guide, self.subject, self.donors)
        if guide and expected <= MOST_GUIDED:
            yield from self._round(sets)
        if len(self.leader) > min(expected, MOST_GUIDED) + 1 or not self.running:
            yield from self._round([*sets, *(yield from self._ranked_by_mixtures())])
        led: set[Chosen] = set()
        for _ in range(MOST_ROUNDS):
            # The likely winner's neighbours start while it is still running.
            new = self._neighbours() if self.leader not in led and self.left > 0 else []
            new = [own for own in new if own not in self.entered]
            led.add(self.leader)
            if not (new or self._hopeful):
                return
            yield from self._round(new)

    @property
    def _hopeful(self) -> list[Chosen]:
        smaller = (own for own in self.running if len(own) < len(self.best))
        return sorted(smaller, key=lambda own: (len(own), -self.running[own].share))

    def _finalists(self) -> list[Chosen]:
        """The leader, and of each size up to the leader's the best two. Their equals drop out."""
        hopeful, leader = self._hopeful, self.leader
        firsts = {len(own): own for own in reversed(hopeful)}
        rivals = sorted(
            (own for own in hopeful if len(own) <= len(leader) and own != leader),
            key=lambda own: (own != firsts[len(own)], -self.running[own].share),
        )
        found = [leader] * (leader in hopeful) + rivals
        for own in found[MOST_FINALISTS:]:
            if own != firsts[len(own)]:
                del self.running[own]
        return found[:MOST_FINALISTS]

    def _round(self, sets: Iterable[Chosen]) -> Asking[None]:
        """The first heat of new sets, and the final of some that have had theirs."""
        finalists = self._finalists()
        new = [own for own in dict.fromkeys(sets) if own not in self.entered]
        self.entered.update(new)
        batches = [self.subject.pinned(own, self.donors[FIRST_ROWS:]) for own in finalists]
        batches += [self.subject.pinned(own, self.donors[:FIRST_ROWS]) for own in new]
        self.left -= sum(map(len, batches))
        rates = dict(zip(finalists + new, (yield from self.subject.rates(batches)), strict=True))
        finals = {own: self.running.pop(own) + rates[own] for own in finalists}
        sure = [own for own in finalists if is_sure(finals[own])]
        self.best = min(sure, key=lambda own: (len(own), -finals[own].share), default=self.best)
        self.running |= {own: rates[own] for own in new if rates[own].share >= HOPEFUL}

    def _neighbours(self) -> list[Chosen]:
        """Of the leader, with fewer columns: some dropped, or another in the place of two."""
        leader = self.leader
        order, spare = self.ordered(leader), [at for at in self.ranking if at not in leader][:SPARE]
        found = [leader - {out} for out in order[-MOST_DROPS:]]
        # A long list is cut short by more than one at a time.
        found += [Chosen(order[: len(order) - len(order) // part]) for part in (4, 8, 16)]
        swaps = [
            leader - {*two} | {new} for two in combinations(order[-SMALL:], 2) for new in spare
        ]
        swaps.sort(key=lambda own: sum(map(self.ranking.index, own)))
        found += [own for own in swaps if own not in self.entered][:MOST_SWAPS]
        return [own for own in found if len(own) < len(leader)]

    def _ranked_by_mixtures(self) -> Asking[list[Chosen]]:
        weights = yield from _weights(self.subject, self.donors)
        self.ranking = ranking = np.argsort(-weights, kind="stable").tolist()
        found = []
        for size in range(min(SMALL + 1, len(self.leader))):
            same = combinations(ranking[: size + SPARE], size)
            found += sorted(same, key=lambda own: -weights[list(own)].sum())[:SETS_OF_A_SIZE]
        sizes = np.unique(np.geomspace(SMALL + 1, max(len(self.leader), SMALL + 1), 12).astype(int))
        return [*map(Chosen, found), *(Chosen(ranking[:n]) for n in sizes if n < len(self.leader))]


def _suggested(
    guide: Guide, subject: Subject, donors: np.ndarray
) -> tuple[list[Chosen], list[int], int]:
    """Sets that may hold, a ranking of the columns, and how many of them the guide expects to take.

    A beam search raises the lead of the label in the rows where that is smallest.
    """
    start, gains = guide.margins(subject.values, subject.label, donors[:GUIDED_ROWS])
    width, count = len(gains), start.shape[1]
    tail = slice(count // 100, count // 16 + 1)
    beam: dict[Chosen, np.ndarray] = {Chosen(): start}
    sizes, ranking, expected = [beam], [], width
    for size in range(width):
        if expected == width and _share(next(iter(beam.values()))) >= WANTED_SHARE + FLATTERY:
            expected = size
        sets, margins = list(beam), np.array(list(beam.values()))[:, None] + gains
        worth = np.sort(margins.min(2), axis=-1)[..., tail].mean(-1)
        for own, row in zip(sets, worth, strict=True):
            row[list(own)] = -np.inf
        if size > expected + 1:
            break
        beam = {}
        for place in np.argsort(-worth, axis=None, kind="stable").tolist():
            at, new = divmod(place, width)
            if new in sets[at] or len(beam) == (SETS_OF_A_SIZE if size < SMALL else 1):
                break
            beam.setdefault(sets[at] | {new}, margins[at, new])
        sizes.append(beam)
        ranking += sorted(next(iter(beam)))
    ranking = list(dict.fromkeys([*ranking, *np.argsort(-worth[0], kind="stable").tolist()]))
    found = [
        own
        for size, beam in enumerate(sizes)
        for own in list(beam)[: 1 if size > expected + 1 else None]
        if _share(beam[own]) >= PLAUSIBLE
    ]
    long = [own for own in found if len(own) > SMALL]
    long = [long[at] for at in spaced(np.arange(len(long)), MOST_DROPS)]
    return [own for own in found if len(own) <= SMALL] + long, ranking, expected


def _share(margins: np.ndarray) -> float:
    return float((margins.min(0) > 0).mean())


def _weights(subject: Subject, donors: np.ndarray) -> Asking[np.ndarray]:
    """What keeping each value adds to the answer, by regression over random mixtures."""
    width, rng = donors.shape[1], np.random.default_rng(0)
    pairs = min(max(MIXTURES, MIXTURES_A_COLUMN * width), MOST_MIXTURES) // 2
    donors = donors[rng.integers(len(donors), size=pairs)]
    # Both mixtures of a pair have one donor, so its own leaning drops out of their difference.
    kept = rng.random((2, pairs, width)) < rng.uniform(0.2, 0.9, (pairs, 1))
    scores = yield from subject.scores(np.where(kept, subject.values, donors).reshape(-1, width))
    leads = lead(scores, np.arange(scores.shape[1]) == subject.label)
    # A lead counts less the further it is from turning the answer.
    worth = np.arcsinh(leads / (np.nanmedian(np.abs(leads)) or 1)).reshape(2, pairs)
    gains, design = np.nan_to_num(worth[0] - worth[1]), kept[0].astype(float) - kept[1]
    return np.linalg.solve(design.T @ design + np.eye(width), design.T @ gains)
