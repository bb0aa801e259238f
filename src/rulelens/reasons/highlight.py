"""One text, with what each of its words adds to the answer, and the sum."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

from rulelens.rules.condition import Condition
from rulelens.rules.wording import class_text

if TYPE_CHECKING:
    from rulelens.reasons.reason import Reason

# Every unit has some winner, so marking those under this share of the strongest would mark it all.
WEAKEST_MARKED = 0.25
# What a word speaks for where the classes are bands of one output.
HIGHER = "a higher output"


@dataclass(frozen=True)
class Stretch:
    """A part of a text.

    Attributes:
        text: As the model read it.
        kind: "for" the class of the sum, "against" it, or "" if it is not marked.
        points: What it adds. None where the rules give no number.
    """

    text: str
    kind: str = ""
    points: float | None = None

    @property
    def figure(self) -> str:
        return "" if self.points is None else signed(self.points)


@dataclass(frozen=True)
class Highlight:
    """A text in stretches, whose points add up to `total` with the `start` and the `rest`.

    Attributes:
        stretches: The whole text, once. Phrases that overlap are one stretch.
        towards: The name of the class that the points count for.
        start: For a page of points. None where the numbers are contributions to the model's score.
        rest: What belongs to no marked word, such as the points for lacking one.
    """

    stretches: tuple[Stretch, ...]
    towards: str
    start: int | None = None
    rest: float = 0

    @property
    def marked(self) -> float:
        return sum(own.points or 0 for own in self.stretches)

    @property
    def total(self) -> float:
        return (self.start or 0) + self.marked + self.rest

    @property
    def sum(self) -> str:
        """In words. Empty where nothing is added up."""
        marked, total = f"marked words {signed(self.marked)}", signed(self.total)
        if self.start is not None:
            rest = f", other lines {signed(self.rest)}" * bool(self.rest)
            start = signed(self.start)
            return f"Points for {self.towards}: start {start}, {marked}{rest}, in all {total}."
        if all(own.points is None for own in self.stretches):
            return ""
        rest = f", weaker ones {signed(self.rest)}" * bool(round(self.rest, 2))
        what = "output" if self.towards == HIGHER else f"score for {self.towards}"
        return f"Added to the model's {what}: {marked}{rest}, in all {total}."

    def strength(self, stretch: Stretch) -> float:
        """From 0 to 1, against the strongest of the text."""
        most = max(abs(own.points or 0) for own in self.stretches)
        return abs(stretch.points) / most if stretch.points and most else 0.5

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"total": self.total}


@dataclass(frozen=True)
class _Mark:
    start: int
    end: int
    points: float | None
    side: float
    """Its sign says whether the mark speaks for the class, also where it has no points."""


def signed(points: float) -> str:
    """
    >>> signed(3), signed(0), signed(-0.456)
    ('+3', '0', '-0.46')
    """
    return (f"{points:+d}" if isinstance(points, int) else f"{points:+.2f}") if points else "0"


def highlight_of(reason: "Reason") -> Highlight | None:
    if not (pieces := reason.pieces):
        return None
    places = {
        item.feature: place
        for item in reason.evidence
        if item.span and (place := _whole_words(pieces, *item.span))
    }

    def found(conditions: Sequence[Condition]) -> list[tuple[int, int]]:
        """A bound from above is met by the words that a text lacks."""
        return [places[c.feature] for c in conditions if c.op == ">=" and c.feature in places]

    marks, start, label, total = [], None, reason.prediction, 0.0
    if reason.working and reason.working.sums:
        best = reason.working.sums[0]
        start, label, total = best.start, best.label, best.total - best.start
        for line in best.lines:
            spans = sorted(found([c for check in line.checks for c in check.clause.conditions]))
            # A line that needs several words has its points at the last.
            marks += [_Mark(*span, None, line.points or 0) for span in spans[:-1]]
            marks += [_Mark(*span, line.points, line.points or 0) for span in spans[-1:]]
    elif reason.label is not None and reason.weighed:
        shares = {item.feature: item.contribution or 0 for item in reason.evidence}
        label, total, least = reason.label, sum(shares.values()), WEAKEST_MARKED * reason.largest
        strong = (at for at in places if abs(shares[at]) >= least)
        marks = [_Mark(*places[at], shares[at], shares[at]) for at in strong]
    else:
        for rule in reason.rules:
            side = 1 if rule.label == label else -1
            marks += [_Mark(*span, None, side) for span in found(rule.conditions)]
    stretches = tuple(_stretches(pieces, _merged(marks)))
    name = class_text(reason.rules.class_names[label])
    made = Highlight(stretches, HIGHER if reason.in_units and start is None else name, start)
    return replace(made, rest=round(total - made.marked, 9))


def _whole_words(pieces: Sequence[str], start: int, end: int) -> tuple[int, int] | None:
    """Without the padding, and widened to the ends of the words that it touches."""
    if not (shown := [at for at in range(start, min(end, len(pieces))) if pieces[at].strip()]):
        return None

    def joined(at: int) -> bool:
        pair = pieces[at - 1][-1:], pieces[at][:1]
        return all(own.isalnum() and east_asian_width(own) != "W" for own in pair)

    start, end = shown[0], shown[-1] + 1
    while start > 0 and joined(start):
        start -= 1
    while end < len(pieces) and joined(end):
        end += 1
    return start, end


def _merged(marks: Sequence[_Mark]) -> list[_Mark]:
    merged: list[_Mark] = []
    for mark in sorted(marks, key=lambda own: own.start):
        if merged and mark.start < merged[-1].end:
            last = merged.pop()
            given = [own.points for own in (last, mark) if own.points is not None]
            points, end = sum(given) if given else None, max(last.end, mark.end)
            mark = _Mark(last.start, end, points, points or last.side + mark.side)
        merged.append(mark)
    return merged


def _stretches(pieces: Sequence[str], marks: Sequence[_Mark]) -> Iterator[Stretch]:
    """The space in front of a marked word is left outside it."""
    done = 0
    for mark in marks:
        text = "".join(pieces[mark.start : mark.end])
        before = "".join(pieces[done : mark.start]) + text[: len(text) - len(text.lstrip())]
        if before := before if done else before.lstrip():
            yield Stretch(before)
        yield Stretch(text.lstrip(), "against" if mark.side < 0 else "for", mark.points)
        done = mark.end
    after = "".join(pieces[done:])
    if after := after if done else after.lstrip():
        yield Stretch(after)
