"""The steps from a row to its `Anchor`, in a few large batches.

Sets of columns race, and the smallest that surely holds is widened into ranges. To save calls, the
likely winner is widened while the race is still on.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulelens.reasons.anchor import Anchor, Part
from rulelens.reasons.asking import Asking, Underway, one_round, together
from rulelens.reasons.population import Subject
from rulelens.reasons.racing import Chosen, Race
from rulelens.reasons.ranges import Range, drawn, one_sided, peeled, widest
from rulelens.reasons.sureness import is_sure
from rulelens.rules.rate import Rate

MOST_CHOOSING, MOST_MEASURING = 500, 500
PEELINGS = 2
# More ranges than these seldom hold together at first, so measuring them waits for the check.
FEW = 2

Measured = tuple[list[Range], Rate, Rate]


def anchor_of(subject: Subject) -> Asking[Anchor]:
    subject, population = replace(subject, whole_texts=True), subject.population
    order = np.random.default_rng(0).permutation(len(population.rows))
    half = min(len(order) // 2, MOST_MEASURING)
    measuring, choosing = (
        population.rows[at] for at in (order[:half], order[half:][:MOST_CHOOSING])
    )
    # The known rows show by themselves whether the answer is so common that it takes no column.
    common = is_sure(Rate.of(population.known.classes[order[half:]] == subject.label))
    race = Race(subject, choosing)
    racing = Underway(race.run())
    widenings: dict[Chosen, Underway] = {}

    def widening(chosen: Chosen) -> Underway:
        if chosen not in widenings:
            widenings[chosen] = Underway(_widened(subject, sorted(chosen), choosing, measuring))
        return widenings[chosen]

    while racing.question and not common:
        has_leader = len(race.leader) < len(race.ranking)
        yield from one_round(racing, *([widening(race.leader)] if has_leader else []))
    ((ranges, kept, widened),) = yield from together(widening(Chosen() if common else race.best))

    ranges.sort(key=lambda own: race.ranking.index(own.place))
    inside, known = np.ones(len(order), bool), population.known
    for own in ranges:
        inside &= own.holds(own.field.cells)
    real = Rate.of(known.classes[inside] == subject.label) if known.shared(inside) else Rate()
    answer = population.rules.class_names[subject.label]
    return Anchor(tuple(_parts(subject, ranges)), answer, kept, widened, real)


def _widened(
    subject: Subject, chosen: list[int], choosing: np.ndarray, measuring: np.ndarray
) -> Asking[Measured]:
    """Each range is found with the other values in place, so together they may not hold.

    Ranges are measured in the call that checks them, but the check alone decides.
    """
    pinned, rng = subject.pinned(chosen, measuring), np.random.default_rng(0)
    if not chosen:
        (share,) = yield from subject.rates([pinned])
        return [], share, share
    ranges = yield from widest(subject, chosen, choosing)
    kept: Rate | None = None
    for attempt in range(PEELINGS + 2):
        # Each donor twice shows better where to cut, but proves no more.
        rows = drawn(ranges, np.tile(choosing, (1 if attempt or not chosen[1:] else 2, 1)), rng)
        measured = [drawn(ranges, measuring, rng), pinned][: 1 if kept else 2]
        early = bool(attempt) or len(chosen) <= FEW
        classes, rates = yield from together(
            Underway(subject.classes(rows)), Underway(subject.rates(measured if early else []))
        )
        answered, held = classes >= 0, classes == subject.label
        sure = is_sure(Rate.of(held[: len(choosing)][answered[: len(choosing)]]))
        if sure and not early:
            rates = yield from subject.rates(measured)
        kept = rates[1] if rates[1:] else kept
        if sure and kept:
            return ranges, kept, rates[0]
        rows, held = rows[answered], held[answered]
        ranges = peeled(ranges, rows, held) if attempt < PEELINGS else one_sided(ranges)
    assert kept is not None
    return [own.point for own in ranges], kept, kept


def _parts(subject: Subject, ranges: list[Range]) -> Iterator[Part]:
    for own in ranges:
        field = own.field
        columns = tuple(subject.names[at] for at in field.columns)
        categories = tuple(field.feature.categories[int(code)] for code in own.categories)
        ends = (own.low, own.high) if field.numeric else (-np.inf, np.inf)
        missing = bool(np.isnan(own.value))
        ends = (np.inf, -np.inf) if missing and not categories else ends
        title, value = field.feature.title, field.text(own.value)
        gaps = own.gaps or missing
        yield Part(title, value, own.words, columns, field.columns, *ends, categories, gaps)
