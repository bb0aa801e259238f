"""How samples are shown. The defaults serve tables and plain arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import numpy as np

from rulelens.data.samples import spread
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.features.space import FeatureSpace, Span
from rulelens.modalities.pictures import Picture
from rulelens.rules.feature import Feature
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.wording import clauses, value_text

# A centroid is the mean of at most so many input values, and of no fewer samples than this.
CENTROID_VALUES, CENTROID_SAMPLES = 2**21, 32


@dataclass(frozen=True)
class Example:
    """One sample as a picture, as a marked text, or as the values that a rule tests."""

    answer: str
    """The model's."""
    label: str | None
    picture: Picture | None = None
    text: tuple[tuple[str, str], ...] = ()
    cells: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sightings:
    """A concept in some images, as bytes."""

    crops: list[np.ndarray]
    wholes: list[np.ndarray]
    """Lit where the concept lies."""


@dataclass(frozen=True)
class Focus:
    """Where some rules look."""

    picture: Picture
    place: str
    """In words, such as "most in the centre"."""


class Viewer:
    noun: ClassVar[str] = "sample"
    sought: ClassVar[str] = "a column"
    """What a reader searches the rules for."""
    n_examples: ClassVar[int] = 3
    draws: ClassVar[bool] = False
    """Whether it has pictures."""

    def examples(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> tuple[Example, ...]:
        """The most typical of some rows, each with what the rule tests in it."""
        rows = typical_rows(activations, rules, rows, self.n_examples)
        names, classes, labels = rules.class_names, activations.classes, activations.labels
        contents = self._contents(rules, rule, activations, rows) if len(rows) else ()
        return tuple(
            Example(names[classes[row]], None if labels is None else names[labels[row]], **content)
            for row, content in zip(rows, contents, strict=True)
        )

    def marked(
        self, sample: np.ndarray, place: Any, answer: str, activations: Activations
    ) -> Example:
        """An edited sample, with the place of the edit marked. `activations` are its like."""
        return Example(answer, None)

    def pictures(
        self, rules: RuleSet, shown: Sequence[Rule], activations: Activations, inputs: np.ndarray
    ) -> list[Picture]:
        """Some conformed samples, with dots where the `shown` rules look."""
        return []

    def centroid(self, rules: RuleSet, rule: Rule, activations: Activations) -> Picture | None:
        """The mean of the samples that the rule covers, with its dots."""
        return None

    def crops(
        self, index: int, feature: Feature, count: int, activations: Activations
    ) -> list[list[np.ndarray]]:
        """The feature space's crops, as bytes."""
        return []

    def sightings(self, index: int, count: int, activations: Activations) -> Sightings | None:
        """For a concept in images: varied crops, and the images that they come from."""
        return None

    def located(
        self, index: int, sample: Activations, known: Activations | None = None
    ) -> Picture | None:
        """A single sample, lit where a concept lies. `known` ones give it its true colours."""
        return None

    def region(self, space: FeatureSpace, index: int) -> Picture | None:
        """The part that a feature measures, as `tiles` pick it out. It shows no sample."""
        return None

    def tiles(self, index: int, rows: np.ndarray, activations: Activations) -> list[np.ndarray]:
        """Small pictures of some samples, as bytes, in which a feature can be judged by eye."""
        return []

    def focus(
        self, space: FeatureSpace, rules: RuleSet, weights: Mapping[int, float],
        backdrop: Picture | None,
    ) -> Focus | None:  # fmt: skip
        """Where some features lie, each counting by its weight. None if they have no place."""
        return None

    def pieces(self, sample: Activations) -> tuple[str, ...]:
        """Each token of a single sample, as it is written."""
        return ()

    def wording(self, feature: Feature, value: float, sample: Activations, span: Span) -> str:
        """What one feature finds in a single sample."""
        if feature.phrase:
            return feature.name if value else feature.lacking
        title = f"{feature.title} {feature.pattern.place if feature.pattern else ''}".strip()
        worded = feature.categories or feature.flag or np.isnan(value)
        return f"{title} {'is' if worded else '='} {value_text(feature, value)}"

    def _contents(
        self, rules: RuleSet, rule: Rule, activations: Activations, rows: np.ndarray
    ) -> Iterable[dict[str, Any]]:
        """For each row, the fields of an `Example` that show it."""
        tested = [clause.feature for clause in clauses(rule, rules.feature)]
        for values in activations.features[rows]:
            yield {
                "cells": tuple(value_text(rules.feature(at), float(values[at])) for at in tested)
            }


def typical_rows(
    activations: Activations, rules: RuleSet, rows: np.ndarray, count: int
) -> np.ndarray:
    """Those of the rows that lie nearest to their median in the tested features."""
    if not len(rows):
        return rows
    values = np.nan_to_num(activations.features[rows[:, None], np.array(rules.tested[:200], int)])
    distances = (np.abs(values - np.median(values, axis=0)) / (values.std(0) + 1e-12)).sum(1)
    return rows[np.argsort(distances, kind="stable")[:count]]


def centroid_rows(rule: Rule, activations: Activations, size: int) -> np.ndarray:
    """Enough of the distinct samples that a rule covers for their mean. Each has `size` values."""
    rows = np.flatnonzero(rule.fires(activations.features))
    rows = rows[first_of_their_kind(activations.checksums[rows])]
    return rows[spread(len(rows), max(CENTROID_SAMPLES, CENTROID_VALUES // size))]


def marked(
    pieces: Sequence[str], spans: Sequence[tuple[tuple[int, int], float]]
) -> tuple[tuple[str, str], ...]:
    """Stretches of a text, marked by the sign of what the spans over them add up to.

    >>> marked([" a", " dull", " film"], [((1, 3), -1.0)])
    (('a ', ''), ('dull film', 'against'))
    """
    totals = [sum(share for (a, b), share in spans if a <= at < b) for at in range(len(pieces))]
    kinds = ["" if not total else "for" if total > 0 else "against" for total in totals]
    letters = [
        (letter, kind) for piece, kind in zip(pieces, kinds, strict=True) for letter in piece
    ]
    # A space at the start of a marked stretch is left outside it.
    letters = [
        (letter, "" if letter == " " and (not at or letters[at - 1][1] != kind) else kind)
        for at, (letter, kind) in enumerate(letters)
        if at or letter != " "
    ]
    stretches = groupby(letters, key=lambda pair: pair[1])
    return tuple(("".join(letter for letter, _ in group), kind) for kind, group in stretches)
