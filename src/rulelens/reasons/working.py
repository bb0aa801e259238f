"""One sample taken through a page of points, or of rules with an ELSE, as a reader would."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scorecard import sums
from rulelens.rules.wording import Clause, class_text, clauses, plural, value_text

# The winner and its nearest rival show why it won. The model's class is shown as well.
SUMS_SHOWN = 2


@dataclass(frozen=True)
class Check:
    clause: Clause
    value: str
    """The sample's own."""
    holds: bool


@dataclass(frozen=True)
class Line:
    number: int
    checks: tuple[Check, ...]
    points: int | None = None

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)

    def as_dict(self) -> dict[str, Any]:
        checks = [{"text": str(c.clause), "value": c.value, "holds": c.holds} for c in self.checks]
        own = {"holds": self.holds} if self.points is None else {"points": self.points}
        return {"number": self.number, **own, "checks": checks}


@dataclass(frozen=True)
class Addition:
    """The lines that hold, of those for one class. Two classes have one sum, for the second."""

    label: int
    start: int
    lines: tuple[Line, ...]

    @property
    def total(self) -> int:
        return self.start + sum(line.points or 0 for line in self.lines)

    @property
    def steps(self) -> list[tuple[Line, int]]:
        """Each line with the total so far."""
        totals = accumulate((line.points or 0 for line in self.lines), initial=self.start)
        return list(zip(self.lines, list(totals)[1:], strict=True))


@dataclass(frozen=True)
class Working:
    names: tuple[str, ...]
    prediction: int
    sums: tuple[Addition, ...] = ()
    """For points: the highest first."""
    lines: tuple[Line, ...] = ()
    """With an ELSE: those that hold; or all of them, if none does."""

    @staticmethod
    def of(rules: RuleSet, features: np.ndarray, prediction: int) -> "Working | None":
        """None for a vote, which nobody can work out by hand."""
        if rules.start is None and rules.otherwise is None:
            return None
        holding = rules.fires(features)[0]

        def line(number: int, points: int | None = None) -> Line:
            own = clauses(rules[number], rules.feature)
            checks = (_check(c, rules.feature(c.feature), features[:, c.feature]) for c in own)
            return Line(number, tuple(checks), points)

        if rules.start is None:
            numbers = np.flatnonzero(holding | ~holding.any()).tolist()
            return Working(rules.class_names, prediction, lines=tuple(map(line, numbers)))
        found = []
        for own in sums(rules):
            lines = (line(at, points) for at, points in own.points.items() if holding[at])
            found.append(Addition(own.label, own.start, tuple(lines)))
        return Working(rules.class_names, prediction, tuple(sorted(found, key=lambda a: -a.total)))

    def name(self, label: int) -> str:
        return class_text(self.names[label])

    @property
    def outcome(self) -> str:
        """How the page's answer comes about, to follow "On the page,"."""
        given = self.name(self.prediction)
        if not self.sums:
            count = sum(line.holds for line in self.lines)
            held = f"{plural(count, 'line')} hold{'s' * (count == 1)}" if count else "no line holds"
            return f"{held}, so it says {given}"
        best, *rest = self.sums
        if not rest:
            side = "From 1 up" if best.total > 0 else "Below 1"
            return f"the points add up to {best.total}. {side}, it says {given}"
        if rest[0].total == best.total:
            level = f"{given} and {self.name(rest[0].label)} both have {best.total}"
            return f"{level}, the most points, and the tie goes to {given}"
        return f"{given} has the most points, {best.total}"

    def shown(self, label: int | None) -> list[Addition]:
        """The sums that are worth spelling out, given the model's class."""
        return [own for at, own in enumerate(self.sums) if at < SUMS_SHOWN or own.label == label]

    def rest(self, label: int | None) -> str:
        """What the sums that are `shown` leave out."""
        shown = self.shown(label)
        others = [
            f"{self.name(own.label)} has {own.total}" for own in self.sums if own not in shown
        ]
        listed = ", ".join(others[:10]) + f", and {len(others) - 10:,} more" * (len(others) > 10)
        return "Lines that do not hold add nothing." + f" Of the other classes, {listed}." * bool(
            others
        )

    def as_dict(self) -> dict[str, Any]:
        if not self.sums:
            return {"lines": [line.as_dict() for line in self.lines]}
        return {
            "sums": [
                {
                    "class": self.names[own.label],
                    "start": own.start,
                    "lines": [line.as_dict() for line in own.lines],
                    "total": own.total,
                }
                for own in self.sums
            ]
        }


def _check(clause: Clause, feature: Feature, value: np.ndarray) -> Check:
    """A measurement, unlike a user's own value, is cut short where that keeps it on its side."""
    holds = [bool(condition.holds(value)[0]) for condition in clause.conditions]
    short = np.array([float(f"{value[0]:.3g}")])
    if clause.test and holds == [condition.holds(short)[0] for condition in clause.conditions]:
        value = short
    return Check(clause, value_text(feature, float(value[0])), all(holds))
