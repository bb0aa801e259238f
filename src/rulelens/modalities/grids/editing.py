"""Parts in which the signals or volumes of a class stand out, and taking them from others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from rulelens.data.samples import Samples
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.measures import swaps
from rulelens.features.measures.axes import Axes, overlap, within
from rulelens.features.measures.measure import Measure
from rulelens.features.measures.measuring import Measurer, size_of
from rulelens.features.measures.space import Measures, descriptor_of
from rulelens.features.measures.telling import Splitter, misplaced
from rulelens.modalities.editing import Editor
from rulelens.modalities.edits import Candidate, Edit, Mark
from rulelens.modalities.grids.naming import named_part
from rulelens.modalities.grids.showing import Look
from rulelens.rules.feature import Part
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import widest_first

MOST_RULES, MARKS_OF_A_GROUP = 16, 4
# A cue is something that can be seen, so a peak is one and its lack is not. 1 is a high value.
SIDES = {
    **dict.fromkeys(["peak", "smooth peak", "power", "spread", "rise", "fall", "roughness"], (1,)),
    **dict.fromkeys(["trough", "smooth trough"], (-1,)),
    "level": (1, -1),
}
# These can be changed alone. For the others a whole part is pasted, which proves nothing of a part
# that is more than this share of the sample.
ALONE, LARGEST_SHARE = ("level", "spread", "power"), 0.5
# Of the descriptors that tell nearly as much as the best, the clearest is taken.
NEARLY, LEAST_TELLING = 0.97, 0.05
# A repair edits so much more on each side, since any of a mark that is left would go on predicting.
MARGIN = 0.15
# Two cues in one part are one if this share of the samples with either have both.
ALIKE = 0.7


@dataclass(frozen=True)
class GridEditor(Editor):
    axes: Axes

    has_columns, noun, examples, most_samples = False, "part", 2, 2000
    scope = (
        "Tried {tried} in which the samples of some class or rule stand out: each took its values, "
        "or just their level, spread or band of frequencies, from samples that lack or have the "
        "cue. {listed}, beyond what the same edit from a like sample does. This cannot see a "
        "shape that no descriptor measures, or how channels go together."
    )

    def candidates(self, rules: RuleSet, activations: Activations) -> list[Candidate]:
        offered = Measures.suiting(self.axes, activations.extractor, activations.samples)
        values, classes = activations.through(offered).features, activations.classes
        editable = np.fromiter(map(self._is_editable, offered.measures), bool)
        columns = np.flatnonzero(
            editable & ~misplaced(self.axes, offered.measures, values, classes)
        )
        if not len(columns):
            return []
        values, fires = values[:, columns], rules.fires(activations.features)
        splitter = Splitter(offered.only(columns.tolist()).measures, values)
        groups = [(label, classes == label) for label in np.unique(classes).tolist()]
        for at in widest_first(rules, MOST_RULES):
            groups.append((rules[at].label, fires[:, at] & (classes == rules[at].label)))
        found: dict[tuple[int, int], Candidate] = {}
        for label, own in groups:
            if not (activations.shared(own) and activations.shared(classes != label)):
                continue
            for column, look in _telling(splitter, own):
                having = look.holds(values[:, column])
                edit = PartEdit(self.axes, look.measure.part, look, look.aspect, having)
                users = tuple(_users(rules, activations, edit))
                found.setdefault((label, column), Candidate(edit, label, having, users))
        return list(found.values())

    def named(self, cue: Any, extractor: FeatureExtractor) -> tuple[str, Edit]:
        part, band = named_part(self.axes, cue)
        edit = PartEdit(self.axes, part, None, band or "")
        return edit.text, edit

    def carried(self, edit: Edit, extractor: FeatureExtractor) -> Edit | None:
        if not isinstance(edit, PartEdit):
            return None
        own, other = ((a.grid, a.extent, a.channels) for a in (self.axes, edit.axes))
        # A band of frequencies is in the units of the rate that it was found at.
        return replace(edit, axes=replace(self.axes, rate=edit.axes.rate)) if own == other else None

    def decoded(self, batch: np.ndarray, given: Samples) -> Any:
        return super().decoded(self.axes.fitted_to(given.shape[1:]).arranged(batch), given)

    def _is_editable(self, measure: Measure) -> bool:
        small = size_of(measure.part) <= LARGEST_SHARE * self.axes.size
        return measure.statistic in SIDES and (small or measure.statistic in ALONE)


@dataclass(frozen=True, eq=False)
class PartEdit(Mark):
    axes: Axes
    part: Part
    look: Look | None
    """What a sample with the cue shows. None where the part was only named."""
    aspect: str | tuple[float, ...] = ""
    """All that is changed: "level", "spread" or a band of frequencies. Empty for the values."""
    having: np.ndarray | None = None
    """Which of the audited samples have it."""

    leaves_seam = True

    @property
    def text(self) -> str:
        axes, part = self.axes, self.part
        if (look := self.look) and self.having is not None:
            share = float(self.having.mean())
            return look.measure.words(axes, look.bound == "lower", look.threshold, share)
        all_of = len(part.channels) == axes.channels > 1
        ends = "-".join(f"{end:g}" for end in self.aspect)
        band = f" at {ends} {axes.hertz}" if ends else ""
        name = f"the {axes.noun}" if all_of else axes.listed(part.channels)
        return name + band + axes.where(part.spans)

    def place(self, sample: np.ndarray) -> Look:
        return self.look or Look(Measure("level", Part(self.part.channels[:1], self.part.spans)))

    def has(self, batch: np.ndarray) -> np.ndarray:
        if self.look is None:
            return np.ones(len(batch), bool)
        return self.look.holds(
            Measurer(self.axes, [self.look.measure])(self.axes.view(batch))[:, 0]
        )

    def put(self, batch: np.ndarray, donors: np.ndarray, rng: Generator) -> np.ndarray:
        changed, channels = np.array(batch, order="C"), [*self.part.channels]
        own = self.axes.view(changed)
        own[:, channels] = swaps.applied(
            self._edit, own[:, channels], self.axes.view(donors)[:, channels]
        )
        return changed

    take = put

    def overlaps(self, other: Edit) -> bool:
        """One cause may show in several ways, as a spike does in the bands of its channel."""
        if not isinstance(other, PartEdit) or self.having is None or other.having is None:
            return self.same(other)
        alike = (self.having & other.having).sum() >= ALIKE * (self.having | other.having).sum()
        return self.same(other) or bool(alike and _meet(self.part, "", other.part, ""))

    def same(self, other: Edit) -> bool:
        if not isinstance(other, PartEdit) or len(other.part.spans) != len(self.part.spans):
            return False
        return _meet(self.part, self.aspect, other.part, other.aspect)

    def with_margin(self) -> Self:
        def widened(span: tuple[int, int], size: int) -> tuple[int, int]:
            more = max(1, round(MARGIN * (span[1] - span[0])))
            return max(span[0] - more, 0), min(span[1] + more, size)

        spans = tuple(map(widened, self.part.spans, self.axes.extent))
        return replace(self, part=replace(self.part, spans=spans))

    def _edit(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        index, grid = within(self.part.spans), tuple(range(2, own.ndim))
        if isinstance(self.aspect, tuple):
            own[index] = swaps.waves(self.axes, self.aspect, own[index], other[index])
        elif self.aspect:
            swap = swaps.level if self.aspect == "level" else swaps.amplitude
            own[index] = swap(own[index], other[index])
        else:
            # Pasted as it is, a part of a sample with another baseline would itself be a mark.
            small = 2 * own[index].size <= own.size
            gap = np.median(own, grid, keepdims=True) - np.median(other, grid, keepdims=True)
            own[index] = other[index] + small * gap
        return own


def _telling(splitter: Splitter, own: np.ndarray) -> Iterator[tuple[int, Look]]:
    """The tests that best part these samples from the others, each in another part."""
    measures, splits = splitter.measures, splitter.splits(own)
    sides = zip(measures, np.where(splits.above, 1, -1), strict=True)
    scores = splits.scores * [side in SIDES[measure.statistic] for measure, side in sides]
    for _ in range(MARKS_OF_A_GROUP):
        if scores.max() < LEAST_TELLING:
            return
        near = np.flatnonzero(scores >= NEARLY * scores.max()).tolist()
        column = max(near, key=lambda at: splitter.clarity(at, splits.gaps[1, at]))
        threshold = _rounded(float(splits.gaps[:, column].mean()), splitter.values[:, column])
        look = Look(measures[column], "lower" if splits.above[column] else "upper", threshold)
        yield column, look
        part = look.measure.part
        scores[[_meet(part, look.aspect, m.part, Look(m).aspect) for m in measures]] = 0


def _rounded(threshold: float, values: np.ndarray) -> float:
    """The shortest number near it that parts the values about as it does.

    >>> _rounded(0.317, np.array([0.1, 0.311, 0.324]))
    0.32
    """
    passing = values >= threshold
    slack = (1 - NEARLY) * min(passing.sum(), (~passing).sum())
    shorter = (float(f"{threshold:.{digits}g}") for digits in range(1, 10))
    return next((own for own in shorter if ((values >= own) != passing).sum() <= slack), threshold)


def _meet(first: Part, aspect: Any, second: Part, other: Any) -> bool:
    if isinstance(aspect, tuple) != isinstance(other, tuple):
        return False
    bands = not isinstance(aspect, tuple) or overlap([aspect], [other])
    shared = not set(first.channels).isdisjoint(second.channels)
    return bands and shared and overlap(first.spans, second.spans)


def _users(rules: RuleSet, activations: Activations, edit: PartEdit) -> Iterator[int]:
    """The rules that look where the edit is made."""
    space = activations.extractor.space
    for at, rule in enumerate(rules):
        tested = (
            descriptor_of(space, c.feature, rules.feature(c.feature)) for c in rule.conditions
        )
        if any(own and _meet(own.part, "", edit.part, "") for own in tested):
            yield at
