"""The known rows of a table, from which rows are made up to ask the model about."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulelens.data.tables.columns import is_frame, rare_name
from rulelens.errors import DataError, LimitError, OptionError
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.models.answers import classes_or_none
from rulelens.reasons.asking import Asking, Question
from rulelens.reasons.fields import Field, hot, indicator_field, indicator_runs, ladder_of
from rulelens.reasons.guide import Guide
from rulelens.rules.rate import Rate
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.spelling import folded

# Both searches ask about each column in turn, in rows as wide as all of them.
MOST_COLUMNS = 2000
# Fewer show neither what values a column takes, nor whether anything holds 95% of the time.
FEWEST_ROWS = 40
# Two values clash if no row has both, where chance would give so many.
EXPECTED_TOGETHER = 8
MOST_BINS, MOST_BINS_IN_ALL = 10, 1500


@dataclass(frozen=True, eq=False)
class Population:
    """Its rows, and all that are made from them, have a value for each of the `fields`."""

    known: Activations
    """With the columns as their features."""
    rules: RuleSet
    """With every column described."""
    fields: tuple[Field, ...]

    @staticmethod
    def of(rules: RuleSet, known: Activations, tied: bool = True) -> "Population":
        """Unless `tied`, each indicator column stands alone."""
        extractor = known.extractor
        space, editor = extractor.modality.column_features(extractor), extractor.modality.editor
        assert space is not None
        width = space.n_features
        if space is not extractor.space:
            known = known.through(space)
            rules = RuleSet(
                (), rules.class_names, width, space.named(editor.names(extractor), known)
            )
        rules, matrix = space.with_untested(rules, known), known.features
        names = [rules.feature(at).title for at in range(width)]
        numbers = np.where(
            np.isin(range(width), [*space.categorical, *editor.sources()]), np.nan, matrix
        )
        runs = list(indicator_runs(numbers, names)) if tied else []
        fields = [indicator_field(run, matrix, names) for run in runs]
        single = first_of_their_kind(known.identities)
        for at in set(range(width)).difference(*runs):
            fields.append(_field(at, rules, known, single))
        return Population(known, rules, tuple(sorted(fields, key=lambda own: own.columns)))

    @cached_property
    def rows(self) -> np.ndarray:
        return np.column_stack([own.cells for own in self.fields])

    @cached_property
    def guide(self) -> Guide | None:
        return Guide.of(self.fields, self.known.scores)

    def around(self, sample: Activations) -> "Subject":
        """A sample that was read after the known rows."""
        cells = as_written(sample.inputs(slice(1))).reshape(1, -1)
        own = [cells[:, list(field.columns)] for field in self.fields]
        values = np.array([hot(part)[0] if part.size > 1 else part.item() for part in own])
        if not np.array_equal(self.expanded(values[None]), cells, equal_nan=True):
            return Population.of(self.rules, self.known, tied=False).around(sample)
        return Subject(self, sample, values)

    def expanded(self, rows: np.ndarray) -> np.ndarray:
        """With a value for each column."""
        widths = [len(own.columns) for own in self.fields]
        matrix = np.repeat(rows, widths, axis=1)
        for own in (own for own in self.fields if len(own.columns) > 1):
            matrix[:, own.columns] = matrix[:, own.columns] == np.arange(len(own.columns))
        return matrix

    def places(self, named: Any, option: str) -> list[int]:
        """The fields of some columns, which are given by name or by index."""
        names = self._places
        listed = named if isinstance(named, Iterable) and not isinstance(named, str) else [named]
        found: list[int] = []
        for name in listed:
            spellings = name, folded(name), rare_name(str(name))
            if (at := next((names[own] for own in spellings if own in names), -1)) < 0:
                some = ", ".join(own.feature.title for own in self.fields[:12])
                raise OptionError(
                    f"{option} names {name!r}, which is no column. The model takes {some}"
                    f"{', ...' if self.fields[12:] else '.'}"
                )
            words = self.known.extractor.modality.editor.derived(self.fields[at].columns[0])
            found += at, *(names[own] for own in words)
        return found

    def clashes(self, rows: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """For each changed value, a field with whose value no known row has its like. Else -1."""
        found = np.full(rows.shape, -1)
        if self._apart is not None and changed.any():
            bins = self._binned(rows)
            row, field = np.nonzero(changed)
            apart = self._apart[bins[row, field][:, None], bins[row]]
            found[row, field] = np.where(apart.any(1), apart.argmax(1), -1)
        return found

    @cached_property
    def _places(self) -> dict[Any, int]:
        names: dict[Any, int] = {}
        for at, own in enumerate(self.fields):
            features = (own.feature, *map(self.rules.feature, own.columns))
            names |= {key: at for f in features for key in (f.name, f.title)}
            names |= dict.fromkeys(own.columns, at)
        return {folded(key): at for key, at in names.items() if isinstance(key, str)} | names

    @cached_property
    def _edges(self) -> list[np.ndarray]:
        """The lowest value of each bin but the first. The last bin is for gaps."""
        count = min(MOST_BINS, math.isqrt(len(self.known) // (EXPECTED_TOGETHER + 2)))
        found = []
        for own in self.fields:
            edges = np.r_[own.ladder, own.ladder + 1]
            if own.numeric:
                starts = own.present[:: max(1, math.ceil(len(own.present) / count))]
                # A value that fills several bins gets one to itself.
                edges = np.r_[starts[1:], np.nextafter(starts[1:][np.diff(starts) == 0], np.inf)]
            found.append(np.r_[np.unique(edges), np.inf])
        return found

    def _binned(self, rows: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0, *(len(edges) + 1 for edges in self._edges)])[:-1]
        bins = [
            np.searchsorted(e, own, "right") for e, own in zip(self._edges, rows.T, strict=True)
        ]
        return np.column_stack(bins) + starts

    @cached_property
    def _apart(self) -> np.ndarray | None:
        if (size := sum(len(edges) + 1 for edges in self._edges)) > MOST_BINS_IN_ALL:
            return None
        held = np.zeros((len(self.rows), size), np.float32)
        np.put_along_axis(held, self._binned(self.rows), 1, axis=1)
        expected = np.outer(held.mean(0), held.sum(0))
        return (held.T @ held == 0) & (expected >= EXPECTED_TOGETHER)


@dataclass(frozen=True, eq=False)
class Subject:
    """The row that is explained."""

    population: Population
    sample: Activations
    values: np.ndarray
    whole_texts: bool = False
    """Whether a row with its text has that as it is, whatever the columns of its words say."""
    presumed: int | None = None
    """Its class, where the sample has not been through the model."""

    @property
    def label(self) -> int:
        return int(self.sample.classes[0]) if self.presumed is None else self.presumed

    def pinned(self, chosen: Iterable[int], donors: np.ndarray) -> np.ndarray:
        """The donors, with this row's values in some fields."""
        rows, places = donors.copy(), list(chosen)
        rows[:, places] = self.values[places]
        return rows

    def scores(self, rows: np.ndarray) -> Asking[np.ndarray]:
        """The model's, or NaN for a row that it rejects."""
        return (yield Question(self._inputs(rows), scored=True))

    def classes(self, rows: np.ndarray) -> Asking[np.ndarray]:
        """The model's, or -1 for a row that it rejects."""
        return classes_or_none((yield Question(self._inputs(rows), scored=False)))

    def rates(self, batches: Sequence[np.ndarray]) -> Asking[list[Rate]]:
        """How many rows of each get this row's answer, of those that the model takes."""
        if not sum(map(len, batches)):
            return [Rate()] * len(batches)
        ends = np.cumsum([len(batch) for batch in batches])
        parts = np.split((yield from self.classes(np.concatenate(batches))), ends[:-1])
        return [Rate.of(part[part >= 0] == self.label) for part in parts]

    def decoded(self, rows: np.ndarray) -> Any:
        """In the form that the model takes."""
        editor = self.sample.extractor.modality.editor
        return editor.decoded(self._inputs(rows), self.sample.samples)

    @cached_property
    def names(self) -> list[Any]:
        """Of the columns: a frame's own labels, or else what the rules call them."""
        return self.names_in(self.decoded(self.values[None]))

    def names_in(self, decoded: Any) -> list[Any]:
        if is_frame(decoded):
            labels = list(decoded.columns)
            return [labels[at] for at in self.origins]
        return [self.population.rules.feature(at).name for at in self.origins]

    @cached_property
    def origins(self) -> list[int]:
        """For each column, its place in a decoded row. That of a word is its text's."""
        sources = self.sample.extractor.modality.editor.sources()
        return [sources.get(at, at) for at in range(self.population.rules.n_features)]

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        real, matrix = self.sample.inputs(slice(1)), self.population.expanded(rows)
        sources = self.sample.extractor.modality.editor.sources() if self.whole_texts else {}
        for word, text in sources.items():
            matrix[matrix[:, text] == real[0, text], word] = real[0, word]
        return matrix.astype(real.dtype, copy=False).reshape(-1, *real.shape[1:])


def subject_of(rules: RuleSet, sample: Activations, known: Activations | None) -> Subject:
    """It refuses what is no table's row, or has too few others to go by."""
    extractor = sample.extractor
    extractor.network  # noqa: B018
    if (space := extractor.modality.column_features(extractor)) is None:
        raise DataError(
            "Only a table's row has columns to change. An audit tries edits of other samples."
        )
    sought = "A reason that holds, and what would have to differ, are sought"
    if space.n_features > MOST_COLUMNS:
        raise LimitError(
            f"{sought} among up to {MOST_COLUMNS:,} columns, but there are {space.n_features:,}."
        )
    if known is None or len(known) < FEWEST_ROWS:
        raise DataError(
            f"{sought} among the values of at least {FEWEST_ROWS} samples, but there are "
            f"{len(known) if known else 'none'}. Pass the training samples as data or --train."
        )
    return population_of(rules, known).around(sample)


def population_of(rules: RuleSet, known: Activations) -> Population:
    """Found once for the known rows, unless the columns have been renamed since."""
    found = known.remembered(Population, lambda: Population.of(rules, known))
    same = all(found.rules.feature(at).alias == own.alias for at, own in rules.features.items())
    return found if same or not known.extractor.space.independent else Population.of(rules, known)


def lead(scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """How far the best of the `wanted` classes is ahead of the rest. NaN for a rejected row."""
    finite = np.maximum(scores, -1e6)
    return finite[:, wanted].max(1) - finite[:, ~wanted].max(1)


def as_written(values: np.ndarray) -> np.ndarray:
    """In double precision, in which a single-precision 5.1 would otherwise be 5.0999999."""
    return (values.astype(str) if values.dtype == np.float32 else values).astype(float)


def _field(index: int, rules: RuleSet, known: Activations, single: np.ndarray) -> Field:
    """`single` marks the rows that are no copy of another."""
    feature, cells = rules.feature(index), known.features[:, index]
    values = known.extractor.modality.editor.values(index, cells)
    values = values[~np.isnan(values)]
    if (listed := known.extractor.space.categorical.get(index)) is not None:
        # Any other category is too rare to be named, or to be a realistic thing to change to.
        ladder = values[values < listed].astype(float)
    else:
        cells = np.r_[as_written(values), np.nan][np.searchsorted(values, cells)]
        ladder = ladder_of(cells[single], feature)
    return Field((index,), feature, cells.astype(float), ladder)
