"""The first question of a report, how the model decides: the lines, set out to be worked by eye."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from rulelens.modalities.pictures import Picture
from rulelens.modalities.showing import Focus
from rulelens.report.cards import FEWEST_IN_A_MEAN, Cards, ClauseCard, ConceptCard, RuleCard
from rulelens.report.concepts import concepts
from rulelens.report.one_page import Block, OnePage
from rulelens.report.steps import Step
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.scorecard import sums
from rulelens.rules.wording import clauses, plural

# Of rules that are not read whole, so many are shown, of so many classes.
WIDEST, MOST_CLASSES = 6, 24
# A word list shows so many for each number of points. Its index has them all.
WORDS_IN_A_ROW = 24
MEANINGS = {
    "in edges": "An edge is where bright meets dark: the outline of a shape, not its inside.",
    "blotchy": "Blotches are small spots, brighter or darker than what lies around them.",
    "hollow in the": "A hollow is a bay in a shape: a C has one that is open to the right.",
}


@dataclass(frozen=True)
class Line:
    number: int
    rule: Rule
    points: int | None
    clauses: tuple[ClauseCard, ...]

    @property
    def numbers(self) -> tuple[int, ...]:
        return (self.number,)

    @property
    def lean(self) -> int:
        """Above 0 if what it names speaks for the class of its sum."""
        return self.points or 0

    @property
    def pictured(self) -> bool:
        return any(part.steps for part in self.clauses)

    @property
    def words(self) -> str:
        return " ".join(part.clause.words for part in self.clauses)


@dataclass(frozen=True)
class Scale:
    """All the lines of a sum that test one feature alone. A sample lies on just one step."""

    numbers: tuple[int, ...]
    feature: Feature
    title: str
    steps: tuple[tuple[Step, int], ...]
    """Each with the points of the lines that hold there."""
    concept: ConceptCard | None
    region: Picture | None

    @property
    def lean(self) -> int:
        points = [own for _, own in self.steps]
        return points[-1] - points[0] or max(points, key=abs)

    @property
    def pictured(self) -> bool:
        return any(step.strip for step, _ in self.steps)

    @property
    def words(self) -> str:
        return " ".join([self.title, *(step.words for step, _ in self.steps)])


@dataclass(frozen=True)
class Group:
    """What speaks of one class."""

    heading: str
    focus: Focus | None = None
    boxes: tuple[Line | Scale, ...] = ()
    cards: tuple[RuleCard, ...] = ()
    """For rules that are not read whole: the widest."""
    words: Mapping[int, list[str]] | None = None
    """For a word list: its words by their points, the commonest first."""

    @property
    def rows(self) -> list[tuple[int, list[str], int]]:
        """For each number of points: the commonest words, and how many more there are."""
        words = (self.words or {}).items()
        return [(at, own[:WORDS_IN_A_ROW], len(own[WORDS_IN_A_ROW:])) for at, own in words]

    @property
    def index(self) -> list[tuple[str, int]]:
        """The words in the order of the alphabet, for looking up those of a text."""
        pairs = ((word, points) for points, own in (self.words or {}).items() for word in own)
        return sorted(pairs, key=lambda pair: pair[0].lstrip('"'))


@dataclass(frozen=True)
class Sheet:
    instruction: str
    key: tuple[str, ...]
    """What the reader must be told before the lines."""
    groups: tuple[Group, ...]


def whole_sheet(page: OnePage, cards: Cards) -> Sheet:
    """Every line."""
    groups = [group for block in page.blocks for group in _groups(page, block, cards)]
    key = (*_terms(page.record.introduction, cards), *_key(page, groups, cards))
    return Sheet(_instruction(page), key, tuple(groups))


def widest_sheet(made: Sequence[RuleCard], cards: Cards) -> Sheet:
    """For rules that each stand by themselves: the widest of each class."""
    rules, noun, groups = cards.rules, cards.viewer.noun, []
    labels = sorted({card.rule.label for card in made})[:MOST_CLASSES]
    for label in labels:
        shown = [card for card in made if card.rule.label == label][: WIDEST // len(labels) or 1]
        numbers = [at for at, rule in enumerate(rules) if rule.label == label]
        some = f"the widest {len(shown)} of " * (len(shown) < len(numbers))
        heading = f"For {shown[0].outcome}: {some}{plural(len(numbers), 'rule')}"
        groups.append(Group(heading, _focus(cards, label, numbers), cards=tuple(shown)))
    instruction = (
        f"A rule fires on {_one(noun)} that meets all its conditions, and then gives its own "
        f"class. The widest rules fire on the most {noun}s."
    )
    pictured = any(part.crops or part.concept for card in made for part in card.clauses)
    terms = _terms(cards.space.introduction, cards)
    key = (*terms, *["Open a rule to see its pictures."] * pictured)
    return Sheet(instruction, key, tuple(groups))


def _instruction(page: OnePage) -> str:
    rules, noun = page.rules, page.noun
    if not page.adds:
        return " ".join(page.instructions)
    each = f"in each box that fit the {noun}"
    each = "of each listed word that the text has" if page.unit == "word" else each
    if len(rules.class_names) != 2:
        return (
            f"For each class, take its start and add the points {each}: the class with the "
            "highest total is the answer. In a tie, the one that comes first wins."
        )
    return (
        f"Start at {sums(rules)[0].start} and add the points {each}: a total of 1 or more means "
        f"{page.name(1)}, and 0 or less means {page.name(0)}."
    )


def _terms(introduction: str, cards: Cards) -> tuple[str, ...]:
    found = [introduction]
    if models := {own.suggested_by for own in concepts(cards.rules).values() if own.suggested}:
        found.append(f"Names were suggested by {', '.join(sorted(models))}, and may be wrong.")
    return tuple(filter(None, found))


def _key(page: OnePage, groups: Sequence[Group], cards: Cards) -> Iterator[str]:
    boxes, those = [box for group in groups for box in group.boxes], f"{page.noun}s"
    if any(isinstance(box, Scale) for box in boxes):
        yield "Where a box has steps with points, take the one step that fits."
    if boxes and page.record.extractor.modality.has_gaps and cards.space.subject != "words":
        gains = " and gets no points" * page.adds
        yield f"A missing value meets no condition{gains}, unless the box says so."
    if any(group.words for group in groups):
        yield 'Only the very word counts: "well-made" has "well", but "wells" and "well\'s" do not.'
    if not any(box.pictured for box in boxes):
        return
    if concepts(cards.rules):
        yield (
            f"The first row of a box shows what to look for: close-ups, then two whole {those}, "
            f"blue except where it lies. In the second row, {those} have the least of it on the "
            "left and the most on the right: see where yours belongs."
        )
    else:
        yield (
            f"The pictures in a box are real {those}, in order from left to right: see where yours "
            "belongs. What is tinted blue does not count."
        )
        yield from _looks(boxes)


def _looks(boxes: Sequence[Line | Scale]) -> Iterator[str]:
    """What is meant by those words on the sheet that the eye could take in several ways."""
    said = " ".join(box.words for box in boxes)
    return (meaning for word, meaning in MEANINGS.items() if re.search(rf"\b{word}\b", said))


def _groups(page: OnePage, block: Block, cards: Cards) -> list[Group]:
    if words := page.words(block):
        return [Group(block.heading, words=words)]
    boxes = _boxes(block.lines, cards)

    def group(heading: str, label: int, own: Sequence[Line | Scale]) -> Group:
        numbers = [number for box in own for number in box.numbers]
        return Group(heading, _focus(cards, label, numbers), tuple(own))

    # A column is a sign of nothing: only some of its values are.
    has_columns = any(isinstance(box, Scale) and _is_column(box, cards) for box in boxes)
    if block.heading or not page.adds or has_columns:
        return [group(block.heading, block.label, boxes)]
    sides = {label: [box for box in boxes if (box.lean > 0) == label] for label in (1, 0)}
    return [group(f"Signs of {page.name(at)}", at, own) for at, own in sides.items() if own]


def _boxes(lines: Mapping[int, int | None], cards: Cards) -> list[Line | Scale]:
    """In the order of their first lines."""
    rules, together = cards.rules, dict[tuple[str, int], list[int]]()
    for number, points in lines.items():
        tested = {condition.feature for condition in rules[number].conditions}
        alone = points is not None and len(tested) == 1 and _has_scale(rules.feature(min(tested)))
        together.setdefault(("feature", min(tested)) if alone else ("line", number), []).append(
            number
        )
    boxes: list[Line | Scale] = []
    for (kind, index), numbers in together.items():
        rule = rules[numbers[0]]
        tests = [own for at in numbers for own in clauses(rules[at], rules.feature)]
        # One descriptor's own words say more than its name and two steps would.
        worded = len(tests) == 1 and tests[0].test and not rules.feature(tests[0].feature).concept
        if kind == "line" or worded:
            boxes.append(Line(numbers[0], rule, lines[numbers[0]], tuple(map(cards.clause, tests))))
            continue
        title, steps = _titled(rules.feature(index), cards.steps(tests))
        gains = [lines[at] or 0 for at in numbers]
        scored = tuple((step, int(np.dot(step.holds, gains))) for step in steps)
        shown = cards.concept(index), cards.viewer.region(cards.space, index)
        boxes.append(Scale(tuple(numbers), rules.feature(index), title, scored, *shown))
    return boxes


def _titled(feature: Feature, steps: Sequence[Step]) -> tuple[str, Sequence[Step]]:
    """Where all the steps of a descriptor begin alike, that beginning is said once."""
    said = [step.words.split() for step in steps if any(step.holds)]
    shared = takewhile(
        lambda own: len(set(own)) == 1, zip(*(own[:-1] for own in said), strict=False)
    )
    lead = " ".join(own[0] for own in shared)
    if feature.concept or feature.alias or not feature.noun or len(said) < 2 or " " not in lead:
        return feature.title, steps
    return f"{lead} …", [replace(own, words=own.words.replace(lead, "…", 1)) for own in steps]


def _has_scale(feature: Feature) -> bool:
    """Words, phrases and patterns are told by their examples, and not by how much there is."""
    return not (feature.phrase or feature.filter or feature.pattern)


def _is_column(scale: Scale, cards: Cards) -> bool:
    return not cards.rules[scale.numbers[0]].conditions[0].words


def _focus(cards: Cards, label: int, numbers: Sequence[int]) -> Focus | None:
    """On the mean of the class's samples. A line counts by how much it moves the totals."""
    rules, known, weights = cards.rules, cards.activations, Counter[int]()
    if not cards.viewer.draws:
        return None
    for rule in (rules[at] for at in numbers):
        share = rule.training.share
        weight = abs(rule.points) * math.sqrt(share * (1 - share)) if rule.points else share
        weights.update({own.feature: weight / len(rule.conditions) for own in rule.conditions})
    backdrop = None
    if known and len(rows := np.flatnonzero(known.distinct & (known.classes == label))):
        many = len(rows) >= FEWEST_IN_A_MEAN
        backdrop = cards.viewer.centroid(rules, Rule(label, ()), known.only(rows)) if many else None
    return cards.viewer.focus(cards.space, rules, weights, backdrop)


def _one(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
