"""Arrays of numbers of which nothing more is known."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from rulelens.data.samples import Samples, spread
from rulelens.data.tables.columns import Column
from rulelens.data.tables.profiles import Profile, column_faults
from rulelens.data.texts.encodings import as_encodings
from rulelens.errors import DataError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.features.values import Values
from rulelens.modalities.scale import Scale, Scaled
from rulelens.modalities.text.token_ids import ids_for
from rulelens.rules.ruleset import RuleSet

# A column's faults show in so many rows as well as in more. Of wide ones, fewer are held.
CHECKED_ROWS, CHECKED_VALUES = (1000, 100_000), 2**23


@dataclass(frozen=True)
class Array(Scaled):
    profiled: Mapping[int, Column] = field(default_factory=dict)
    """The tested columns, if the samples are a plain matrix."""

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        if encoded := as_encodings(inputs):  # Texts that came tokenized, and without their words.
            backend = extractor.model.backend if extractor.model else None
            inputs = ids_for(
                encoded, None, extractor.feed, extractor.wiring.input_shape[0], backend
            )
        return extractor, inputs

    def column_features(self, extractor: FeatureExtractor) -> FeatureSpace | None:
        example = extractor.network.example
        # Whole numbers that go into a network may be token ids.
        plain = extractor.hidden and example.ndim == 2 and example.dtype.kind == "f"
        return super().column_features(extractor) or (Values(example.shape[1]) if plain else None)

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        network = whole.extractor.network
        if network.example.dtype.kind in "iu" and network.example.ndim == 2:
            raise DataError(
                "Tracing a text network needs its words. Extract again with a vocabulary."
            )
        return Values(network.example[0].size)

    def summarised(
        self, rules: RuleSet, whole: Activations, usable: np.ndarray | None
    ) -> tuple[RuleSet, Self]:
        extractor, profiled = whole.extractor, {}
        if extractor.space.on_input and len(extractor.wiring.input_shape) == 1:
            for at in rules.tested:
                column = Column(rules.feature(at).name, "number")
                profile = Profile.of(column, whole.features[:, at], whole.distinct)
                profiled[at] = replace(column, profile=profile)
            # The name of a nearly empty column may be a word that only one sample has.
            common = (at for at in rules.features if whole.shared(whole.features[:, at] != 0))
            named = {at: rules.features[at] for at in sorted({*rules.tested, *common})}
            rules = replace(rules, features=named)
        return rules, replace(self, scale=Scale.of(whole), profiled=profiled)

    def known_columns(self) -> Mapping[int, Column]:
        return self.profiled

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        if changes := super().doubts(extractor, samples, tested, asked):
            return changes
        if not self.profiled:
            return []
        count = int(np.clip(CHECKED_VALUES // math.prod(samples.shape[1:]), *CHECKED_ROWS))
        matrix = extractor.conform(samples[spread(len(samples), count)])
        # A gap is an error of its own, which names the sample.
        return column_faults(self.profiled, matrix) if np.isfinite(matrix).all() else []
