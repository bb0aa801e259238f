"""A feature's values, cut into the steps that some tests of it tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

import numpy as np

from rulelens.features.activations import Activations
from rulelens.modalities.pictures import Picture, strip
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.wording import Clause, number

# So many pictures fit across a box, but one alone shows nothing of what a step's samples share.
TILES_ACROSS, FEWEST_TILES, TILE_SIDE = 8, 2, 88
# The outermost samples of a step are freaks at one end, and look like the next step at the other.
MARGIN = 0.08
# A picture is flat if it is this many times as wide as it is high.
FLAT = 1.6
# Shares among fewer samples would contradict those that were counted on all the training data.
FEWEST_COUNTED = 300
OTHER, MISSING = "anything else", "missing"


@dataclass(frozen=True)
class Step:
    """Values that every test treats alike."""

    words: str
    holds: tuple[bool, ...]
    """For each test."""
    share: float | None = None
    """Of the known samples, if they are enough to tell."""
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int), compare=False)
    """Its distinct known samples, from the lowest value to the highest."""
    strip: Picture | None = None
    flat: bool = False
    """Whether its pictures are much wider than high, as plots are."""


def steps_of(feature: Feature, tests: Sequence[Clause], known: Activations | None) -> list[Step]:
    """From low to high. Missing values come last, if a test takes them or the data has any."""
    values = known.features[:, tests[0].feature] if known else np.zeros(0)

    def step(words: str, value: float, members: np.ndarray) -> Step:
        holds = tuple(_holds(own.conditions, value) for own in tests)
        if not known:
            return Step(words, holds)
        rows = np.flatnonzero(members & known.distinct)
        share = float(members.mean()) if len(known) >= FEWEST_COUNTED else None
        return Step(words, holds, share, rows[values[rows].argsort(kind="stable")])

    conditions = [condition for own in tests for condition in own.conditions]
    if feature.categories:
        codes = np.minimum(values, len(feature.categories))
        found = [
            step(words, own[0], np.isin(codes, own)) for words, own in _categories(feature, tests)
        ]
    else:
        cuts = sorted({own.threshold for own in conditions if own.op in ("<", ">=")})
        ranges = list(pairwise([-np.inf, *cuts, np.inf]))
        said, found = [_range(feature, conditions, *ends) for ends in ranges], []
        for words, (low, high) in zip(said, ranges, strict=True):
            # Close thresholds can read alike.
            exact = f" ({_range(feature, [], low, high)})" * (said.count(words) > 1)
            found.append(step(words + exact, low, (values >= low) & (values < high)))
    gap = step(MISSING, np.nan, np.isnan(values))
    return found + [gap] * bool(np.isnan(values).any() or any(gap.holds))


def tiles_of(
    steps: Sequence[Step], index: int, count: int, known: Activations
) -> list[list[np.ndarray]]:
    """For each step, pictures of samples from its lower end to its upper one, if there are any."""
    shares = np.linspace(MARGIN, 1 - MARGIN, count)
    rows = [
        own.rows[(shares * len(own.rows)).astype(int)] if len(own.rows) > count else own.rows
        for own in steps
    ]
    tiles = iter(known.extractor.modality.viewer.tiles(index, np.concatenate(rows), known))
    return [list(islice(tiles, len(own))) for own in rows]


def pictured_steps(feature: Feature, tests: Sequence[Clause], known: Activations) -> list[Step]:
    """Few large images are kept, so a rare step may take its pictures from the exemplars."""
    steps, index = steps_of(feature, tests, known), tests[0].feature
    count = max(FEWEST_TILES, round(TILES_ACROSS / len(steps)))
    found = tiles_of(steps, index, count, known)
    if (more := known.exemplars) and any(len(own) < count for own in found):
        others = tiles_of(steps_of(feature, tests, more), index, count, more)
        found = [max(pair, key=len) for pair in zip(found, others, strict=True)]
    flat = any(tile.shape[1] >= FLAT * tile.shape[0] for tiles in found for tile in tiles)
    return [
        replace(step, strip=strip(tiles, TILE_SIDE) if tiles else None, flat=flat)
        for step, tiles in zip(steps, found, strict=True)
    ]


def _holds(conditions: Sequence[Condition], value: float) -> bool:
    return all(own.holds(np.array([value], float))[0] for own in conditions)


def _categories(feature: Feature, tests: Sequence[Clause]) -> list[tuple[str, list[int]]]:
    """The names and codes of those that go together. The last group has all that no test names."""
    groups: dict[tuple[bool, ...], list[int]] = {}
    unlisted = len(feature.categories)
    for code in range(unlisted + 1):
        groups.setdefault(tuple(_holds(own.conditions, code) for own in tests), []).append(code)
    *named, rest = sorted(groups.values(), key=max)
    listed = [(", ".join(feature.categories[at] for at in own), own) for own in named]
    if len(rest) == 2:
        return [*listed, (f"{feature.categories[rest[0]]}, or {OTHER}", rest)]
    return [*listed, (OTHER if named else "any value", rest)]


def _range(feature: Feature, conditions: Sequence[Condition], low: float, high: float) -> str:
    """
    >>> _range(Feature("age"), [], 30, 45), _range(Feature("age"), [], -np.inf, 30)
    ('30 to under 45', 'under 30')
    """
    first, last = np.isinf(low), np.isinf(high)
    if any(own.words for own in conditions):
        ends = {(">=", low), ("<", high)}
        said = [own.words for own in conditions if (own.op, own.threshold) in ends]
        return ", and ".join(dict.fromkeys(said)) or ("otherwise" if first or last else "between")
    if first and last:
        return "any value"
    if feature.flag and (0 < high <= 1 if first else last and 0 < low <= 1):
        return "no" if first else "yes"
    text = feature.clock.text if feature.clock else number
    is_date = feature.clock and feature.clock.kind == "date"
    under, more = ("before", "later") if is_date else ("under", "more")
    if last:
        return f"{text(low)} or {more}"
    return f"{under} {text(high)}" if first else f"{text(low)} to {under} {text(high)}"
