"""Tables with named columns of numbers, dates and categories, which may have gaps."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from rulelens.data.reading import Wanted
from rulelens.data.samples import Samples, as_array, is_sparse
from rulelens.data.tables.codebook import Codebook
from rulelens.data.tables.columns import (
    Column,
    Columns,
    is_frame,
    is_nameless,
    rare_name,
    sample_numbers,
    spellings,
)
from rulelens.data.tables.profiles import Profile, broken_columns
from rulelens.data.tables.text_columns import codebook_for
from rulelens.errors import DataError, ModelError
from rulelens.features.activations import Activations, first_of_their_kind
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.features.values import Values, is_flag
from rulelens.features.words.space import Word
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.base import Modality
from rulelens.modalities.setup import Setup
from rulelens.modalities.table.editing import TableEditor
from rulelens.modalities.table.leaks import suspect_columns
from rulelens.modalities.table.words import Asker, asked_alone, text_columns, widened, with_words
from rulelens.models.backend import INPUT, Backend
from rulelens.models.by_column import by_column
from rulelens.models.fingerprint import synthetic_samples
from rulelens.models.layout import Shape
from rulelens.models.network import Network, Wiring, same_scores
from rulelens.models.predictor import Predictor, Prepared
from rulelens.rules.clock import Clock
from rulelens.rules.feature import Feature
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.spelling import as_text
from rulelens.runtime import deadline
from rulelens.runtime.privacy import is_shared

WITNESS_ROWS, TRIED_ROWS = 24, 256


@dataclass(frozen=True)
class Table(Modality):
    """Values that the columns do not list stay in the codebook of the extractor that read them."""

    columns: Columns
    read_with: Codebook | None = field(default=None, compare=False)
    transformer: Any = field(default=None, compare=False)

    has_gaps = True

    @cached_property
    def codebook(self) -> Codebook:
        return self.read_with or codebook_for(self.columns)

    @property
    def features(self) -> "ColumnValues":
        return ColumnValues(len(self.columns.columns), self.columns)

    @property
    def wanted(self) -> Wanted:
        return Wanted(categories=spellings(self.columns), columns=self.columns)

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        codebook, matrix = self.codebook.read(inputs, needed)
        return replace(self, read_with=codebook).installed(extractor), matrix

    def installed(self, extractor: FeatureExtractor) -> FeatureExtractor:
        """This codebook then gives the model its values."""
        model = extractor.model
        if model and isinstance(model.backend, Prepared):
            model = replace(model, backend=self._prepared(model.backend.inner))
        return replace(extractor, modality=self, model=model)

    def _prepared(self, inner: Backend) -> Prepared:
        names = getattr(self.transformer, "feature_names_in_", getattr(inner, "names", ()))
        codebook = replace(self.codebook, columns=self.codebook.columns.revealed(names))
        return Prepared(inner, codebook.decode, self.transformer)

    def as_batch(self, sample: Any, wiring: Wiring) -> Any:
        import pandas as pd

        if is_frame(sample) or isinstance(sample, str | os.PathLike):
            return sample
        if hasattr(sample, "keys") and not is_sparse(sample):
            return pd.DataFrame([dict(sample)])
        foreign = is_sparse(sample) or hasattr(sample, "detach")
        return np.atleast_2d(as_array(sample) if foreign else np.asarray(sample, object))

    def stable(self, batch: np.ndarray, wiring: Wiring) -> np.ndarray:
        return self.columns.stable(batch)

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        return {"transformer": self.transformer, "columns": self.columns}

    def equipped(self, model: Any, setup: Setup) -> Self:
        return replace(self, transformer=setup.transformer)

    def adapted(self, backend: Backend, setup: Setup) -> Backend:
        backend = by_column(backend)
        if self.transformer is not None or isinstance(backend, Predictor | Prepared):
            return self._prepared(backend)
        if setup.columns is None and (categorical := self.columns.categorical):
            name = self.columns.names[next(iter(categorical))]
            raise DataError(
                f"Column {name!r} holds no numbers, which a network needs. Leave it out, name it "
                "as the label, or give the transformer that encodes the table. Texts need a "
                "vocabulary."
            )
        return backend

    def witnesses(self, shape: Shape, whole_inputs: bool) -> np.ndarray:
        return self.columns.synthetic(synthetic_samples(WITNESS_ROWS, shape))

    def column_features(self, extractor: FeatureExtractor) -> FeatureSpace:
        return super().column_features(extractor) or self.features

    def plainest_features(self, extractor: FeatureExtractor) -> Features:
        backend = extractor.network.backend
        return "words" if isinstance(backend, Prepared) and text_columns(self.codebook) else "units"

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        if request.kind != "words" or self.plainest_features(extractor) != "words":
            return super().with_features(request, extractor, samples)
        return extractor if self.columns.sources else with_words(self, request, extractor, samples)

    def searched(self, samples: Samples) -> tuple[Samples, np.ndarray | None]:
        narrow = samples.shape[1] < len(self.columns.columns)
        return widened(self.codebook, samples[:]) if narrow else samples, None

    def default_cut(self, network: Network) -> str | None:
        return None if network.backend.steps else INPUT

    @property
    def editor(self) -> TableEditor:
        return TableEditor(self.codebook)

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        raise DataError("Rules on a table's columns come straight from extract: leave out cut.")

    def summarised(
        self,
        rules: RuleSet,
        whole: Activations,
        usable: np.ndarray | None,
        ask: Asker | None = None,
    ) -> tuple[RuleSet, Self]:
        """Only tested columns keep their values. Those that the model reads get a profile."""
        import pandas as pd

        on_input, matrix, kept = whole.extractor.space.on_input, whole.samples[:], []
        tested, everything = set(rules.tested if on_input else ()), range(matrix.shape[1])
        used = tested.union(usable.tolist() if on_input and usable is not None else everything)
        marks, distinct, total = whole.identities, whole.distinct, whole.drawn_from
        # A column that there was no time to try may be an id, which makes copies look distinct.
        read = tested if on_input and "confirming" in deadline.current().cut_short else used
        if len(read) < len(everything):
            marks = sample_numbers(pd.DataFrame(matrix), read)
            distinct = distinct & first_of_their_kind(marks)
        names = self._rare_names(whole, marks, tested, ask or partial(asked_alone, whole.extractor))
        for at, column in enumerate(self.columns.columns):
            profile = Profile.of(column, matrix[:, at], distinct, total) if at in read else None
            column = replace(column, profile=profile)
            kept.append(column if at in tested else column.withheld())
        if on_input:
            bare = {
                at: Feature(names.get(self.columns.names[at], own.name))
                for at, own in rules.features.items()
                if at not in tested
            }
            rules = replace(rules, features={**rules.features, **bare})
        columns = replace(self.columns, columns=tuple(kept)).renamed(names)
        return rules, replace(self, columns=columns, read_with=None)

    def watching(self, tested: Collection[int], whole: Activations) -> Self:
        matrix, columns = whole.samples[:], list(self.columns.columns)
        for at in tested if whole.extractor.space.on_input else ():
            profile = columns[at].profile or Profile.of(columns[at], matrix[:, at], whole.distinct)
            columns[at] = replace(columns[at], profile=profile)
        return replace(self, columns=replace(self.columns, columns=tuple(columns)))

    def _rare_names(
        self, whole: Activations, marks: np.ndarray, tested: Collection[int], ask: Asker
    ) -> dict[str, str]:
        """Digests for the names of nearly empty columns, if the model can do without those."""
        matrix = whole.samples[:]
        held = (matrix > 0) | (matrix < 0)
        rare = {
            at: column.name
            for at, column in enumerate(self.columns.columns)
            if at not in tested and column.kind != "category" and not column.word
            # The first rows settle most columns.
            if not any(
                is_shared(len(np.unique(marks[rows][held[rows, at]])))
                for rows in (slice(TRIED_ROWS), slice(None))
            )
        }
        if rare and not is_nameless(self.columns.names):
            names = {name: rare_name(name) for name in rare.values()}
            rows = np.r_[0, np.flatnonzero(held[:, list(rare)].any(1))[:TRIED_ROWS]]
            codebook = replace(self.codebook, columns=self.codebook.columns.renamed(names))
            tolerance = whole.extractor.network.backend.tolerance
            with suppress(ModelError):
                scores = ask(replace(self, read_with=codebook), whole.inputs(rows), rows)
                if same_scores(scores, whole.scores[rows], tolerance):
                    return names
        return {}

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        return broken_columns(self.columns, samples[:], tested, asked or not tested)

    def known_columns(self) -> Mapping[int, Column]:
        listed = enumerate(self.columns.columns)
        return {at: own for at, own in listed if own.profile or (own.values and not own.hashed)}

    def category_names(self, index: int) -> tuple[str | None, ...]:
        values = self.codebook.categories(index).values
        return tuple(None if value is None else as_text(value) for value in values)

    def leaks(self, whole: Activations, usable: np.ndarray, n_classes: int) -> list[str]:
        if not whole.extractor.space.on_input:
            return []
        return suspect_columns(self.codebook, usable, whole.observed, n_classes)


@dataclass(frozen=True)
class ColumnValues(Values):
    """The columns of a table as features."""

    columns: Columns = field(compare=False)

    @property
    def categorical(self) -> Mapping[int, int]:
        return self.columns.categorical

    @property
    def clocks(self) -> Mapping[int, Clock]:
        return self.columns.clocks

    def named(self, names: Sequence[str], activations: Activations) -> dict[int, Feature]:
        named = enumerate(names or self.columns.names)
        return {at: replace(column_feature(activations, at), name=name) for at, name in named}

    def with_untested(self, rules: RuleSet, activations: Activations) -> RuleSet:
        every = self.named([rules.feature(at).name for at in range(self.size)], activations)
        if len(activations) == 1:  # One row cannot show that a column holds nothing but 0 and 1.
            kinds = enumerate(column.kind for column in self.columns.columns)
            every = {at: replace(every[at], flag=kind == "boolean") for at, kind in kinds}
        return replace(rules, features=every | {at: rules.feature(at) for at in rules.tested})


def column_feature(activations: Activations, index: int) -> Feature:
    """A table's column as conditions speak of it, whether or not a rule tests it."""
    table = activations.extractor.modality
    assert isinstance(table, Table)
    column = table.columns.columns[index]
    if column.word:
        return Word(column.word).feature(table.columns.names[column.source])
    if column.kind == "category":
        # Without any category, the codes would be shown as numbers.
        return Feature(column.name, table.codebook.categories(index).names or ("something else",))
    matrix = (
        activations.features if activations.extractor.space.on_input else activations.samples[:]
    )
    flag = not column.clock and is_flag(column.name, index, matrix[:, index])
    return Feature(column.name, flag=flag, clock=column.clock)
