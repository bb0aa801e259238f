"""Groups, and pairs of them, that get a class far less often than others.

Where the model takes the protected columns, samples are given each other's values, and the model
is asked. That finds a group however few real members it has. Otherwise groups can only be counted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rulelens.audit.findings import Treatment
from rulelens.audit.groups.attributes import Attribute
from rulelens.audit.slicing import MOST_SLICES, affordable, first_half, generator, slices, worded
from rulelens.data.samples import spread
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.features.trials import classes_of
from rulelens.rules.rate import Rate
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet

# A group loses a class in this share of its samples, or in this share of those that had it.
LEAST_GAP, LEAST_LOSS = 0.1, 0.5
# Any leaning is large near the boundary between classes. So one other column may narrow a group
# down only where it loses the class nearly always, and others get it not much less than usual.
BAN, USUAL = 0.8, 0.5
# The chance that any group is listed by luck alone. An accusation needs more than the usual 5%.
CHANCE = 0.002
# In the search, a sample gets the values of so many others.
DONORS = 8
MOST_CLASSES = 10


def treatments(
    attributes: Sequence[Attribute], read: list[int], rules: RuleSet, activations: Activations
) -> tuple[Treatment, ...]:
    """`read` are the protected columns that change some answer."""
    counts = np.bincount(activations.classes)
    labels = np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]
    tried = _tried(Swaps(activations, read, generator()), labels.tolist()) if read else []
    texts, left = (
        worded([rule for rule, *_ in tried], rules, activations),
        np.ones(len(activations), bool),
    )
    found = []
    for text, (rule, *figures) in zip(texts, tried, strict=True):
        found.append(Treatment(text, rules.class_names[rule.label], *figures))
        left &= ~rule.fires(activations.features)
    unread = [own for own in attributes if own.index not in read]
    left &= first_of_their_kind(activations.identities)
    return *found, *_counted(attributes, unread, rules, activations, labels.tolist(), left)


@dataclass(frozen=True)
class Swaps:
    """Gives samples the protected values of others."""

    activations: Activations
    columns: list[int]
    rng: np.random.Generator

    def given(
        self, rows: np.ndarray, donors: np.ndarray, columns: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features and the answers of some rows, each with a random donor's values."""
        extractor, features = self.activations.extractor, self.activations.features
        edited = np.array(self.activations.inputs(rows), order="C")
        cells = edited.reshape(len(rows), features.shape[1])
        cells[:, columns] = features[self.rng.choice(donors, (len(rows), 1)), columns]
        return cells, classes_of(extractor.network, edited)

    def candidates(self, rows: np.ndarray, labels: list[int]) -> Iterator[tuple[float, Rule]]:
        """Rules on the new values of samples that lose a class, each with how many do."""
        activations, space = self.activations, self.activations.extractor.space
        rows = np.tile(rows, DONORS)[spread(DONORS * len(rows), affordable(activations))]
        features, answers = self.given(rows, np.arange(len(activations)), self.columns)
        for label in labels:
            had = (activations.classes[rows] == label) & (answers >= 0)
            own, lost = features[had], answers[had] != label
            alone = slices(space, own, lost, allowed=self.columns)
            bans = slices(space, own, lost, first=self.columns, least_rate=BAN)
            for conditions in dict.fromkeys(rule.conditions for rule in (*alone, *bans)):
                rule = Rule(label, conditions)
                yield Rate.of(lost[rule.fires(own)]).interval()[0], rule

    def confirmed(
        self, rule: Rule, rows: np.ndarray, earlier: list[Rule], chance: float
    ) -> tuple[Rate, Rate, Rate] | None:
        """The figures of a treatment, if these rows lose the class when they join the group."""
        from scipy.special import bdtrc

        activations, features, label = self.activations, self.activations.features, rule.label
        marks = Rule(label, tuple(c for c in rule.conditions if c.feature in self.columns))
        others = Rule(label, tuple(c for c in rule.conditions if c not in marks.conditions))
        columns, marked = sorted({c.feature for c in marks.conditions}), marks.fires(features)
        rows, members = rows[others.fires(features)[rows]], np.flatnonzero(rule.fires(features))
        if len(others.conditions) > 1 or not columns or marked.all() or not len(rows):
            return None
        rows = rows[spread(len(rows), affordable(activations))]
        (within, inside), (without, outside) = (
            self.given(rows, np.flatnonzero(side), columns) for side in (marked, ~marked)
        )
        # Of two groups, one's loss is the other's gain, and is listed once.
        known = [own.fires(side) for own in earlier for side in (within, without)]
        answered = (inside >= 0) & (outside >= 0)
        has, had = answered & (inside == label), answered & (outside == label)
        # What is printed holds for all the rows, and also for those that no earlier group explains.
        for own in (answered, ~np.any([~answered, *known], axis=0)):
            lost, gained = int((own & had & ~has).sum()), int((own & has & ~had).sum())
            least = min(LEAST_GAP * own.sum(), LEAST_LOSS * had[own].sum())
            if others.conditions:
                usual = USUAL * (activations.classes == label).mean() * own.sum()
                least = BAN * max(had[own].sum(), usual)
            if lost - gained < least or not lost or bdtrc(lost - 1, lost + gained, 0.5) > chance:
                return None
        if not activations.shared(members):
            return None
        members = members[spread(len(members), affordable(activations))]
        otherwise = self.given(members, np.flatnonzero(~marked), columns)[1]
        gets = Rate.of(activations.classes[members] == label)
        return gets, Rate.of(otherwise[otherwise >= 0] == label), Rate.of(~has[had])


def _tried(swaps: Swaps, labels: list[int]) -> list[tuple[Rule, Rate, Rate, Rate]]:
    half, single = first_half(swaps.activations), first_of_their_kind(swaps.activations.identities)

    def narrowed(rule: Rule) -> bool:
        return any(own.feature not in swaps.columns for own in rule.conditions)

    def order(loss: float, rule: Rule) -> tuple[bool, int, float]:
        """Whole groups first, or "men with a high income are never refused" would hide "women"."""
        return narrowed(rule), len(rule.conditions) * (loss < BAN), -loss

    candidates = sorted(swaps.candidates(np.flatnonzero(half), labels), key=lambda own: order(*own))
    found: list[tuple[Rule, Rate, Rate, Rate]] = []
    for _, rule in candidates:
        # A ban within a group is news, where the whole group loses that class only now and then.
        earlier = [
            own
            for own, *_, lost in found
            if not (narrowed(rule) and own.label == rule.label and lost.share < BAN)
        ]
        chance = CHANCE / len(candidates)
        if figures := swaps.confirmed(rule, np.flatnonzero(~half & single), earlier, chance):
            found.append((rule, *figures))
    return found[: 2 * MOST_SLICES]


def _counted(
    attributes: Sequence[Attribute], unread: Sequence[Attribute], rules: RuleSet,
    activations: Activations, labels: list[int], left: np.ndarray,
) -> Iterator[Treatment]:  # fmt: skip
    """Every group and pair is tested, so no samples need be kept back. The surest comes first."""
    names = {own.name for own in unread}
    sets = [own for size in (1, 2) for own in combinations(attributes, size)]
    sets = [own for own in sets if names.intersection(part.name for part in own)]
    classes = activations.classes
    tried = len(labels) * sum(int(np.prod([len(part.groups) for part in own])) for own in sets)
    for _ in range(MOST_SLICES if tried else 0):
        gaps = [gap for own in sets for gap in _gaps(own, classes, labels, left, CHANCE / tried)]
        if not gaps:
            return
        *_, label, cell = min(gaps, key=lambda gap: gap[:2])
        inside = np.all([own.members == group for own, group in cell], axis=0)
        left = left & ~inside
        if activations.shared(inside):
            text = " AND ".join(own.groups[group] for own, group in cell)
            gets, others = (Rate.of(classes[side] == label) for side in (inside, ~inside))
            yield Treatment(text, rules.class_names[label], gets, others, None)


def _gaps(
    parts: Sequence[Attribute], classes: np.ndarray, labels: list[int], rows: np.ndarray,
    chance: float,
) -> Iterator[tuple[float, float, int, list[tuple[Attribute, int]]]]:  # fmt: skip
    """The cells that surely get a class at most half as often: the test's result and the share."""
    from scipy.stats import hypergeom

    shape, classes = [len(own.groups) + 1 for own in parts], classes[rows]
    cells = np.ravel_multi_index([own.members[rows] + 1 for own in parts], shape)
    sizes = np.bincount(cells, minlength=int(np.prod(shape)))
    for label in labels:
        counts = np.bincount(cells[classes == label], minlength=len(sizes))
        total = int(counts.sum())
        low = counts * (len(cells) - sizes) < (1 - LEAST_LOSS) * (total - counts) * sizes
        for at in np.flatnonzero(low):
            groups = [int(place) - 1 for place in np.unravel_index(at, shape)]
            luck = float(hypergeom.logcdf(counts[at], len(cells), total, sizes[at]))
            if min(groups) >= 0 and luck < np.log(chance):
                cell = list(zip(parts, groups, strict=True))
                yield round(luck, 3), counts[at] / sizes[at], label, cell
