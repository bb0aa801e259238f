"""Texts that reach the model as strings."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from rulelens.data.samples import Samples, as_array, spread
from rulelens.data.tables.columns import as_frame, is_frame
from rulelens.data.tables.profiles import grown
from rulelens.data.texts.encodings import as_encodings
from rulelens.data.texts.strings import as_column, as_numbers
from rulelens.data.texts.vocabulary import as_texts
from rulelens.errors import DataError, OptionError, RuleFileError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace
from rulelens.features.words.budget import WITNESSES, Budget
from rulelens.features.words.candidates import CandidateWords
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.connecting import backend_of
from rulelens.modalities.setup import Setup
from rulelens.modalities.strings.editing import StringsEditor
from rulelens.modalities.strings.showing import StringsViewer
from rulelens.modalities.strings.tokenized import Tokenized, Tokens
from rulelens.modalities.text.base import Texts, require_fitting
from rulelens.models.backend import INPUT, Backend
from rulelens.models.layout import Shape
from rulelens.models.network import Network, Wiring
from rulelens.models.predictor import Predictor
from rulelens.models.strings import reading_strings
from rulelens.rules.ruleset import RuleSet

SURVEYED = 2000
WORDS_IN_A_WITNESS = 8


@dataclass(frozen=True)
class Strings(Texts):
    """A batch is a column of objects."""

    tokens: Tokens | None = None
    """For a network, which takes token ids."""
    blank: float = 0.0
    """The share of the texts that were empty."""
    made_up: tuple[str, ...] = ()
    """Texts of the rules' words, on which the model shows who it is."""
    max_calls: int | None = None
    tokenizer: Any = field(default=None, compare=False)
    words: CandidateWords | None = field(default=None, compare=False)
    budget: Budget | None = field(default=None, compare=False)
    """These two are for the search."""

    # Strings cannot be tested for NaN.
    has_gaps = True

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        texts = strings_in(inputs)
        if texts is None and self.tokens and not is_frame(inputs):
            if encoded := as_encodings(inputs):
                inputs = self.tokens.words.laid_out(encoded, max(own.width for own in encoded))
            texts = self.tokens.texts(as_array(inputs))
        if not texts:
            raise DataError(
                "These rules test words. Pass a list of one or more strings, or a table's column."
            )
        return extractor, as_column(texts)

    def samples(self, encoded: Any) -> Samples:
        return encoded

    def as_batch(self, sample: Any, wiring: Wiring) -> Any:
        if isinstance(sample, str):
            return [sample]
        return sample if strings_in(sample) or as_encodings(sample) else np.atleast_2d(sample)

    def conform(self, batch: np.ndarray, extractor: FeatureExtractor) -> np.ndarray:
        return batch

    def stable(self, batch: np.ndarray, wiring: Wiring) -> np.ndarray:
        return as_numbers(batch)

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        if self.tokens is None:
            return {"tokenizer": self.tokenizer}
        own = self.tokens
        return {"vocabulary": own.words, "tokenizer": self.tokenizer, "text_length": own.least}

    def equipped(self, model: Any, setup: Setup) -> Self:
        if self.tokens:
            require_fitting(self.tokens.words, setup.tokenizer)
        return replace(self, tokenizer=setup.tokenizer)

    def adapted(self, backend: Backend, setup: Setup) -> Backend:
        if isinstance(backend, Predictor):
            return reading_strings(backend, lambda step: backend_of(step, setup), setup.cache)
        if self.tokens is None:
            raise RuleFileError("These rules were made for a model on strings, not for a network.")
        if self.tokens.words.own_tokenizer and self.tokenizer is None:
            raise RuleFileError("The model of these rules needs its tokenizer. Pass it to load.")
        return Tokenized(backend, self.tokens, self.tokenizer)

    def witnesses(self, shape: Shape, whole_inputs: bool) -> np.ndarray:
        return as_column(self.made_up or ("a", "the"))

    def plainest_features(self, extractor: FeatureExtractor) -> Features:
        return "words"

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        if request.kind != "words" or request.cut not in (None, INPUT):
            raise OptionError(
                "A model on strings cannot be opened, so its rules test words. Use "
                "features='words' or leave that out, and give no cut."
            )
        return replace(extractor, space=self.input_features(extractor, samples, False))

    def default_cut(self, network: Network) -> str:
        return INPUT

    def input_features(
        self, extractor: FeatureExtractor, samples: Samples, named: bool
    ) -> FeatureSpace:
        if named:
            raise OptionError("The words have names of their own. Leave out feature_names.")
        assert self.words is not None
        return self.words

    def searched(self, samples: Samples) -> tuple[Samples, np.ndarray | None]:
        assert self.budget is not None
        return as_column(self.budget.texts), self.budget.rows

    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        raise DataError("Rules on words test the texts themselves, and need no tracing.")

    @property
    def editor(self) -> StringsEditor:
        return StringsEditor(self.max_calls)

    @property
    def viewer(self) -> StringsViewer:
        return StringsViewer()

    def summarised(
        self, rules: RuleSet, whole: Activations, usable: np.ndarray | None
    ) -> tuple[RuleSet, Self]:
        """A witness has one class's strongest words, so even an erratic model is sure of it."""
        sides: dict[tuple[int, bool], list[str]] = {}
        for rule in rules:
            own = sides.setdefault((rule.label, (rule.points or 0) < 0), [])
            own += (rules.feature(c.feature).phrase for c in rule.conditions if c.op == ">=")
        texts = [" ".join(own[:WORDS_IN_A_WITNESS]) for own in sides.values() if own]
        made_up, blank = (texts * 2)[: min(max(len(texts), 2), WITNESSES)], _blanks(whole.samples)
        kept = replace(self, blank=round(float(blank.mean()), 2), made_up=tuple(made_up))
        return rules, replace(kept, words=None, budget=None)

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        blanks = _blanks(samples)
        found = f"{blanks.mean():.0%} of the texts are empty."
        return [found] if grown(blanks.sum(), len(blanks), self.blank) else []


def strings_in(inputs: Any) -> list[str] | None:
    """The texts of a list, an array, or a table of one column. None for anything else."""
    if getattr(inputs, "shape", ())[1:] == (1,):
        inputs = as_frame(inputs).iloc[:, 0] if is_frame(inputs) else np.asarray(inputs[:, 0])
    for method in ("to_list", "to_pylist"):  # Polars and Arrow.
        inputs = getattr(inputs, method)() if hasattr(inputs, method) else inputs
    return as_texts(inputs)


def _blanks(samples: Samples) -> np.ndarray:
    return np.array([not text.strip() for text in samples[spread(len(samples), SURVEYED)][:, 0]])
