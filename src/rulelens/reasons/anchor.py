"""A reason that holds: the few values of a row that keep the model's answer by themselves."""

import math
from dataclasses import dataclass
from typing import Any

from rulelens.rules.rate import Rate
from rulelens.rules.wording import class_text, percent, plural


@dataclass(frozen=True)
class Part:
    """One column of an anchor, or the indicator columns of one category.

    Attributes:
        name: What the column is called.
        value: The row's own value, in words.
        words: The range or the set of values that does as well, such as "income >= 52000".
        columns: The labels of the table's columns.
        features: Their indices.
        low: For numbers, the lowest value of the range, or minus infinity.
        high: The highest, or infinity.
        categories: For categories, the names of those in the set.
        gaps: Whether a missing value does as well. If nothing else does, `low` is above `high`.
    """

    name: str
    value: str
    words: str
    columns: tuple[Any, ...]
    features: tuple[int, ...]
    low: float = -math.inf
    high: float = math.inf
    categories: tuple[str, ...] = ()
    gaps: bool = False


@dataclass(frozen=True)
class Anchor:
    """The fewest columns found that keep the model's answer, whatever the others are.

    `kept` and `widened` are counted on other rows than those on which the columns were tried.

    Attributes:
        parts: The columns, the weightiest first. None are needed for a very common answer.
        answer: The name of the model's class.
        kept: Of other rows that are given this row's values in those columns, the ones that get
            its answer.
        widened: The same, where they are given any real values within the ranges.
        real: Of the known rows that lie within the ranges as they are, the ones with that answer.
            Empty where they are fewer than five.
    """

    parts: tuple[Part, ...]
    answer: str
    kept: Rate
    widened: Rate
    real: Rate

    @property
    def columns(self) -> tuple[Any, ...]:
        """The labels of all the columns that the reason rests on."""
        return tuple(dict.fromkeys(name for part in self.parts for name in part.columns))

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """The parts as a table, with its heading."""
        return [("column", "here", "range"), *((p.name, p.value, p.words) for p in self.parts)]

    @property
    def sentences(self) -> list[str]:
        """What was measured, in words."""
        answer = class_text(self.answer)
        if not self.parts:
            return [f"It takes no column: the model says {answer} for {share_text(self.kept)}."]
        these, ranges = map(
            ("these {}s" if self.parts[1:] else "this {}").format, ("value", "range")
        )
        count, total = self.real.count, self.real.total
        agreeing = "all of them" if count == total else f"{count:,} of them"
        return [
            f"Given {these}, other samples get the same answer: {share_text(self.kept)}.",
            f"Given any values in {ranges}: {share_text(self.widened)}.",
            f"{total:,} real samples fit {ranges}, and the model says {answer} for {agreeing}."
            if total
            else f"Fewer than five real samples fit {ranges}.",
        ]

    def as_dict(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        return {
            "columns": list(map(str, self.columns)),
            "parts": [{"name": p.name, "value": p.value, "text": p.words} for p in self.parts],
            **{name: rate_as_dict(getattr(self, name)) for name in ("kept", "widened", "real")},
        }


def share_text(rate: Rate) -> str:
    """
    >>> share_text(Rate(970, 1000))
    '97.0% of 1,000 samples (95% interval: 95.7% to 97.9%)'
    """
    low, high = map(percent, rate.interval())
    return (
        f"{percent(rate.share)} of {plural(rate.total, 'sample')} (95% interval: {low} to {high})"
    )


def rate_as_dict(rate: Rate) -> dict[str, Any]:
    share = rate.share if rate.total else None
    return {"count": rate.count, "total": rate.total, "share": share, "interval": rate.interval()}
