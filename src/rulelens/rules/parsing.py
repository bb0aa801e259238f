"""Rules from their words: all that `wording` writes, and what people write in its place.

Names and categories may hold any text, "AND" included. So a rule is read from the left, and at
each place the longest known name wins.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from rulelens.errors import DataError
from rulelens.rules.clock import UNITS
from rulelens.rules.condition import Condition
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.spelling import Spellings, spelling_key
from rulelens.rules.wording import clauses

LONGEST_RULE = 100_000
END = r"(?=\s+(?:and|then|or)\b|\s*\)?\s*$|\s*\])"
COMPARISON = r"\s*(<=|>=|==|!=|<>|[<>=≤≥≠])\s*"
SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "==": "="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
NUMBER = re.compile(r"[-+]?([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?(e[-+]?\d+)?", re.IGNORECASE)
OUTCOME = re.compile(r"([-+]?\d{1,9})\s+(?:points?\s+)?for\s+(.*)", re.IGNORECASE | re.DOTALL)
QUOTES = "\"'\u2018\u2019\u201c\u201d"
# A number can be told from its neighbour in this many digits, even in single precision.
DIGITS = 7


@dataclass(frozen=True)
class Parsed:
    """A rule's conditions, and as much of its outcome as the text gives."""

    conditions: tuple[Condition, ...]
    label: int | None = None
    points: int | None = None


class Lexicon:
    """Texts with their meanings. The exact spelling wins over a loose one."""

    def __init__(self, entries: Iterable[tuple[str, Any]]) -> None:
        self.exact: Mapping[str, Any] = dict(entries)
        self._loose = {_loose(text): meaning for text, meaning in self.exact.items()}
        self._lengths = sorted(set(map(len, self.exact)), reverse=True)

    def at(self, text: str, start: int) -> Iterator[tuple[int, Any]]:
        """The end and the meaning of each entry that stands there, the longest first."""
        for stop in (start + n for n in self._lengths if start + n <= len(text)):
            part = text[start:stop]
            if (found := self.exact.get(part, self._loose.get(_loose(part)))) is not None:
                yield stop, found


def _loose(text: str) -> str:
    return text.lower().replace("_", " ").replace("\xa0", " ")


class Parser:
    """Reads rules on the features that `rules` describes. `matrix` shows which values occur."""

    def __init__(self, rules: RuleSet, matrix: np.ndarray) -> None:
        self.rules, self.matrix = rules, matrix
        features = {at: rules.feature(at) for at in (*rules.features, *rules.tested)}
        self._names = Lexicon(
            (name, at) for kind in ("title", "name") for at, own in features.items()
            for name in [getattr(own, kind)]
        )  # fmt: skip
        switches = (
            Rule(0, (Condition(at, op, 0.5),))
            for at, own in features.items() if own.flag
            for op in ("<", ">=")
        )  # fmt: skip
        self._worded = Lexicon(
            (str(clause), clause.conditions)
            for rule in (*switches, *rules)
            for clause in clauses(rule, rules.feature)
        )
        self._text, self._at = "", 0

    def rule(self, text: str) -> Parsed:
        if len(text) > LONGEST_RULE:
            raise DataError(f"A rule may have up to {LONGEST_RULE:,} characters.")
        self._text, self._at, conditions = text.strip(), 0, []
        if not self._take(r"always(\s+|$)"):
            self._take(r"if\s+")
            try:
                conditions = self._conjunction()
            except RecursionError:
                raise DataError("The rule has too many brackets inside each other.") from None
            if self._take(r"(?=\s+or\b)"):
                raise DataError("A rule has no OR. Write each alternative as a rule of its own.")
            if not self._take(r"\s+then\s+|\s*$"):
                raise self._stuck("AND or THEN")
        outcome, points = self._text[self._at :], None
        if outcome not in self.rules.class_names and (scored := OUTCOME.fullmatch(outcome)):
            points, outcome = int(scored[1]), scored[2]
        return Parsed(tuple(conditions), self.label(outcome) if outcome else None, points)

    def label(self, text: str) -> int:
        names = self.rules.class_names
        for name in (text, re.sub(r"(?i)^class\s+", "", text).strip(QUOTES), text.rstrip(".")):
            if (found := Spellings("class", names).find(name)) is not None:
                return found
        raise DataError(f"There is no class {text[:40]!r}. Give one of: {', '.join(names[:20])}.")

    def _conjunction(self) -> list[Condition]:
        found = self._clause()
        while self._take(r"\s+and\s+"):
            found += self._clause()
        return found

    def _clause(self) -> list[Condition]:
        start, ending = self._at, re.compile(END, re.IGNORECASE)
        for stop, conditions in self._worded.at(self._text, start):
            if ending.match(self._text, stop) and not self._text.startswith(" or ", stop):
                self._at = stop
                return list(conditions)
        try:
            return self._gaps(self._test())
        except DataError:
            self._at = start
            if self._take(r"\(\s*(?=[^(])"):
                found, closing = self._conjunction(), r"\s*\)"
                if found[-1].or_missing:
                    found = [self._or_missing(own, found[-1].feature) for own in found]
            # Where words only stand for a test, the test in brackets is what counts.
            elif self._take(r"(?:(?!(?-i: AND | THEN )).)+? \["):
                found, closing = self._conjunction(), r"\s*\]"
            else:
                raise
        if not self._take(closing):
            raise self._stuck("a closing bracket")
        return found

    def _gaps(self, found: list[Condition]) -> list[Condition]:
        if self._take(r"\s+or\s+(is\s+)?missing\b"):
            return [self._or_missing(own, own.feature) for own in found]
        return found

    @staticmethod
    def _or_missing(condition: Condition, feature: int) -> Condition:
        return replace(condition, or_missing=True) if condition.feature == feature else condition

    def _test(self) -> list[Condition]:
        start, found = self._at, []
        if (index := self._name()) is None:
            bound = self._take(r"([-+.\d][^<>=≤≥]*?)\s*(<=|>=|[<>≤≥])\s*")
            start = self._at
            if not bound or (index := self._name()) is None:
                raise self._unknown(start)
            found = self._compared(index, MIRRORED[SIGNS.get(bound[2], bound[2])], bound[1])
        if state := self._take(rf"\s+is\s+(?:(missing)|present|not missing){END}"):
            return [*found, Condition(index, "missing" if state[1] else "present")]
        if sign := self._take(r"\s+(?:is\s+)?(one of|in|none of|not in)\s*[{(]\s*"):
            op: Any = "not in" if sign[1][0] in "nN" else "in"
            return [Condition(index, op, categories=self._set(index))]
        if sign := self._take(rf"{COMPARISON}|\s+is\s+(not\s+)?"):
            op = SIGNS.get(sign[1], sign[1]) or ("!=" if sign[2] else "=")
            if self.rules.feature(index).categories and op in ("=", "!="):
                codes = (self._category(index, END),)
                return [Condition(index, "in" if op == "=" else "not in", categories=codes)]
            value = self._take(rf"(.+?){END}")
            return found + self._compared(index, op, value[1] if value else "")
        if not found:
            raise self._stuck("a comparison, such as >= or 'is'")
        return found

    def _name(self) -> int | None:
        follows = re.compile(rf"{COMPARISON}|\s+(is|in|not in|one of|none of)\b", re.IGNORECASE)
        matches = list(self._names.at(self._text, self._at))
        numbered = re.compile(r"feature (\d{1,9})").match(self._text, self._at)
        if numbered and int(numbered[1]) < self.rules.n_features:
            matches.append((numbered.end(), int(numbered[1])))
        for stop, index in matches:
            if follows.match(self._text, stop) or re.match(END, self._text[stop:], re.IGNORECASE):
                self._at = stop
                return index
        return None

    def _set(self, index: int) -> tuple[int, ...]:
        codes = {self._category(index, r"(?=\s*[,})])")}
        while self._take(r"\s*,\s*"):
            codes.add(self._category(index, r"(?=\s*[,})])"))
        self._take(r"\s*[})]")
        return tuple(sorted(codes))

    def _category(self, index: int, ending: str) -> int:
        feature = self.rules.feature(index)
        if not (names := feature.categories):
            raise DataError(f"{feature.title!r} has no categories. Compare it with >= or <.")
        spelled = ((form.format(n), at) for form in ('"{}"', "{}") for at, n in enumerate(names))
        for stop, code in Lexicon(spelled).at(self._text, self._at):
            if re.match(ending, self._text[stop:], re.IGNORECASE):
                self._at = stop
                return code
        text = value[1].strip(QUOTES) if (value := self._take(rf"(.+?){ending}")) else ""
        if (code := Spellings(feature.title, names).find(text)) is None:
            raise DataError(
                f"{feature.title!r} has no category {text[:40]!r} that is common enough for a "
                f"rule. It has {', '.join(names[:20])}{', ...' if names[20:] else '.'}"
            )
        return code

    def _compared(self, index: int, op: str, text: str) -> list[Condition]:
        feature = self.rules.feature(index)
        if feature.categories:
            raise DataError(f"{feature.title!r} holds categories. Write 'is one of {{a, b}}'.")
        if feature.flag and op in ("=", "!=") and (key := spelling_key(text)) in ("0", "1"):
            return [Condition(index, ">=" if (key == "1") == (op == "=") else "<", 0.5)]
        if op == "!=":
            raise DataError(f"For all numbers but one in {feature.title!r}, write two rules.")
        value = self._number(index, text.strip(QUOTES))
        low = [Condition(index, ">=", self._above(index, value) if op == ">" else value)]
        high = [Condition(index, "<", value if op == "<" else self._above(index, value))]
        return low * (op[0] != "<") + high * (op[0] != ">")

    def _number(self, index: int, text: str) -> float:
        feature, wanted = self.rules.feature(index), "a number, with a point for decimals"
        with suppress(ValueError, KeyError):
            if not feature.clock:
                value = float(text.replace(",", "")) if NUMBER.fullmatch(text) else math.nan
            elif feature.clock.kind == "date":
                wanted = "a date, such as 2024-01-31"
                value = feature.clock.seconds(text)
            else:
                wanted = "a duration, such as 90 minutes"
                count, unit = text.lower().split()
                value = float(count) * UNITS[unit.removesuffix("s")]
            if math.isfinite(value):
                return value
        raise DataError(f"{feature.title!r} is compared with {text[:40]!r}. Write {wanted}.")

    def _above(self, index: int, value: float) -> float:
        """Rules know only `<` and `>=`. The others take the next value that the column can have."""
        cells = self.matrix[:, index].astype(float)
        cells = cells[~np.isnan(cells)]
        for unit in (UNITS["day"], 1) if self.rules.feature(index).clock else (1,):
            if not (cells % unit).any():
                return float(value // unit + 1) * unit
        larger = self.matrix[:, index][self.matrix[:, index] > value]
        digits = DIGITS - 1 - math.floor(math.log10(abs(value) or 1e-3))
        while (larger < (found := round(value + 10.0**-digits, digits))).any():
            digits += 1
        return max(found, math.nextafter(value, math.inf))

    def _take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.IGNORECASE | re.DOTALL).match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found

    def _stuck(self, wanted: str) -> DataError:
        rest = self._text[self._at :].strip()[:40]
        return DataError(
            f"There should be {wanted} {f'before {rest!r}' if rest else 'at the end'}."
        )

    def _unknown(self, start: int) -> DataError:
        name = re.split(r"(?i)[<>=≤≥≠!]| is | then ", self._text[start : start + 80])[0].strip()
        names = list(self._names.exact)
        close = get_close_matches(name, names[:5000], 1)
        listed = ", ".join(names[:12]) + (", ..." if names[12:] else ".")
        hint = f"Is it {close[0]!r}?" if close else f"There are {listed}"
        return DataError(f"No column or feature is called {name!r}. {hint}")
