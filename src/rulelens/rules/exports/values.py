"""What an export must know to read a column as `predict` does, and nothing that no rule tests."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

from rulelens.rules.clock import EPOCH
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Feature
from rulelens.rules.spelling import GAPS, Spellings, folded

if TYPE_CHECKING:
    from rulelens.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Tested:
    """A feature, and the conditions on it."""

    index: int
    feature: Feature
    conditions: tuple[Condition, ...]

    @staticmethod
    def by(rules: "RuleSet") -> list["Tested"]:
        found: dict[int, list[Condition]] = {index: [] for index in rules.tested}
        for condition in (condition for rule in rules for condition in rule.conditions):
            found[condition.feature].append(condition)
        return [Tested(at, rules.feature(at), tuple(tests)) for at, tests in found.items()]

    @property
    def kind(self) -> str:
        if self.feature.phrase:
            return "words"
        if self.feature.clock:
            return self.feature.clock.kind
        return "text" if self.feature.categories else "number"

    @property
    def gaps(self) -> list[str]:
        """A word such as "none" is no gap where it is a category."""
        return sorted(GAPS - set(map(folded, self.feature.categories)))

    @property
    def respelled(self) -> dict[str, str]:
        """The tested categories by key. Those that share one are only found by exact spelling."""
        texts, named = self.feature.categories, {at for c in self.conditions for at in c.categories}
        keys = Spellings(self.feature.name, texts).by_key.items()
        return {key: texts[at] for key, (at, *others) in keys if at in named and not others}

    @property
    def offsets(self) -> list[tuple[datetime, int]]:
        """The zone's seconds ahead of UTC, each with the local time from which it is to be used.

        Exports know no time zones. For a date without an offset, the nearest threshold's serves.
        """
        zone = self.feature.clock.tzinfo if self.feature.clock else None
        thresholds = sorted({test.threshold for test in self.conditions if test.op in ("<", ">=")})
        ahead = [datetime.fromtimestamp(at, zone).utcoffset() or timedelta() for at in thresholds]
        local = [EPOCH + timedelta(seconds=at) + ahead[n] for n, at in enumerate(thresholds)]
        starts = [datetime.min, *(one + (other - one) / 2 for one, other in pairwise(local))]
        return [
            (starts[at].replace(microsecond=0), int(by.total_seconds()))
            for at, by in enumerate(ahead)
            if not at or by != ahead[at - 1]
        ] or [(datetime.min, 0)]


def usual_forms(category: str) -> set[str]:
    """Its letter cases, with accents joined and apart: exports have no tables of Unicode.

    >>> sorted(usual_forms("bad  debt"))
    ['BAD DEBT', 'Bad Debt', 'Bad debt', 'bad debt']
    """
    texts = (re.sub(r"\s+", " ", category).strip(), folded(category))
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    return {
        unicodedata.normalize(form, case(text))
        for text in texts
        for case in cases
        for form in ("NFC", "NFD")
    }
