"""What the report's script needs to run rules that need no model, exactly as `predict` does.

It evaluates the totals of the rule model, like numpy and the exports.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.report.terminal import printable
from rulelens.rules import words
from rulelens.rules.clock import EPOCH, UNITS
from rulelens.rules.exports.values import Tested
from rulelens.rules.exports.words import needle
from rulelens.rules.feature import Feature
from rulelens.rules.scorecard import sums
from rulelens.rules.spelling import GAPS, TRUTHS
from rulelens.rules.wording import class_text, number, premise

# Past so many conditions, the file would be too large to mail.
LARGEST = 20_000


@dataclass(frozen=True)
class Field:
    """One control of the form."""

    key: str
    title: str
    kind: str
    """"text" for one that words are sought in, "choice", "number", "date" or "duration"."""
    start: str = ""
    choices: tuple[tuple[str, str], ...] = ()
    """The value and the words of each."""


@dataclass(frozen=True)
class Calculator:
    record: Record

    @staticmethod
    def of(record: Record) -> "Calculator | None":
        """None unless a person could type in all that the rules test."""
        rules, space = record.rules, record.extractor.space
        typed = space.independent or all(rules.feature(at).phrase for at in rules.tested)
        fits = space.on_input and typed and 0 < rules.size <= LARGEST
        return Calculator(record) if fits else None

    @property
    def fields(self) -> list[Field]:
        texts = [Field(key, name, "text") for name, key in self._texts.items()]
        own = (column for column in self._tested if self._key(column) == str(column.index))
        return [*map(self._field, own), *texts]

    def values(self, sample: Activations) -> dict[str, str]:
        """What a single sample puts into each field."""
        sample = sample.through(self.record.extractor.space)  # Traced rules test other features.
        features, found = sample.features[0], {}
        for column in self._tested:
            value = features[column.index]
            found[self._key(column)] = "" if np.isnan(value) else _typed(column.feature, value)
        return found | {key: self._text(name, sample) for name, key in self._texts.items()}

    def as_dict(self) -> dict[str, Any]:
        """Totals pass JavaScript's whole numbers, so their terms are given as text."""
        rules, extractor = self.record.rules, self.record.extractor
        totals = [
            {
                "label": total.label,
                "start": str(total.start),
                "lead": str(total.lead),
                "terms": [
                    [at, [str(weight * own) for own in factors[: len(rules[at].conditions) + 1]]]
                    for at, weight, factors in total.terms
                ],
            }
            for total in rules.model.totals(rules)
        ]
        lines = [
            {
                "label": rule.label,
                "words": printable(premise(rule, rules.feature)) or "always",
                "tests": [
                    [c.feature, c.op, c.categories or c.threshold, c.or_missing]
                    for c in rule.conditions
                ],
            }
            for rule in rules
        ]
        return {
            "classes": [printable(class_text(name)) for name in rules.class_names],
            "features": {column.index: self._reading(column) for column in self._tested},
            "lines": lines,
            "totals": totals,
            "cases": list(map(str, rules.model.cases)),
            "sums": [vars(own) for own in sums(rules)] if rules.start else [],
            "mayLack": extractor.modality.has_gaps,
            "spelling": {"gaps": sorted(GAPS), "truths": TRUTHS, "units": UNITS},
            "word": {"pattern": words.WORD.pattern, "respelled": words.RESPELLED},
        }

    @cached_property
    def _tested(self) -> list[Tested]:
        return Tested.by(self.record.rules)

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The key of the field of each column in which words are sought."""
        names = dict.fromkeys(own.feature.column for own in self._tested if own.kind == "words")
        return {name: f"text-{at}" for at, name in enumerate(names)}

    def _key(self, column: Tested) -> str:
        """A text may be tested both for its words and as a whole."""
        feature = column.feature
        return self._texts.get(feature.column or feature.name, str(column.index))

    def _field(self, column: Tested) -> Field:
        feature, key = column.feature, self._key(column)
        start = _typed(feature, _usual(column))
        if not feature.categories and not feature.flag:
            return Field(key, feature.title, column.kind, start)
        names = (*feature.categories, "something else") if feature.categories else ("no", "yes")
        choices = [(str(code), name) for code, name in enumerate(names)]
        choices += [("", "missing")] * self.record.extractor.modality.has_gaps
        return Field(key, feature.title, "choice", start, tuple(choices))

    def _reading(self, column: Tested) -> dict[str, Any]:
        """How the script gets from what was typed to the feature's value."""
        feature, key = column.feature, self._key(column)
        found = {"field": key, "kind": column.kind}
        if column.kind == "words":
            return found | {
                "needle": needle(feature),
                "first": feature.first,
                "reach": feature.reach,
            }
        if key != str(column.index):
            return found | {"kind": "whole", "categories": feature.categories}
        if feature.clock and feature.clock.zone:
            offsets = [((start - EPOCH).total_seconds(), by) for start, by in column.offsets]
            return found | {"offsets": offsets}
        return found | ({"kind": "number"} if feature.categories else {})

    def _text(self, name: str, sample: Activations) -> str:
        row, extractor = sample.inputs(slice(1))[0], sample.extractor
        if not extractor.space.independent:
            return str(row[0])
        at = next(at for at in range(len(row)) if self.record.rules.feature(at).name == name)
        return (
            "" if np.isnan(row[at]) else extractor.modality.category_names(at)[int(row[at])] or ""
        )


def _usual(column: Tested) -> float:
    """Something to start from that is no sample's own."""
    feature = column.feature
    known = [(value, share) for value, share in feature.distribution if value is not None]
    if known and (feature.categories or feature.flag):
        return max(known, key=lambda pair: pair[1])[0]
    cuts = [own.threshold for own in column.conditions if own.op in ("<", ">=")]
    return 0 if feature.flag or not cuts else sorted(cuts)[len(cuts) // 2]


def _typed(feature: Feature, value: Any) -> str:
    """As a person would type it, and exactly."""
    if feature.clock:
        return feature.clock.text(float(value))
    if feature.categories:
        return str(min(int(value), len(feature.categories)))
    return number(float(str(value)))
