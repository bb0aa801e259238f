"""The one way in for new samples: they are read, checked, and put through the model."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.labels import as_labels
from rulelens.data.samples import Samples
from rulelens.errors import DataError
from rulelens.extraction.checks import check_answers, check_samples
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations, Condense
from rulelens.features.extractor import FeatureExtractor
from rulelens.rules.ruleset import RuleSet
from rulelens.rules.scores import Scores, outcomes, score, score_outcomes
from rulelens.runtime.workers import ALONE, Workers


@dataclass(frozen=True)
class Observer:
    """Holds all that it is given against the samples that the record's rules were made from."""

    record: Record
    extractor: FeatureExtractor
    anyway: bool
    """Whether to go on, with a warning, where samples look broken."""
    workers: Workers = ALONE
    condense: Condense | None = None

    def scores(self, x: Any, y: Any) -> Scores:
        """Only a shard's features are held at a time."""
        rules, ready = self.record.rules, isinstance(x, Activations)
        seen = replace(self, condense=partial(_outcomes, rules)).observe(x, y)
        return (score if ready else score_outcomes)(rules, seen.observed, self.record.basis(seen))

    def classes(self, x: Any) -> np.ndarray:
        """What the rules alone give, likewise."""
        rules, ready = self.record.rules, isinstance(x, Activations)
        found = replace(self, condense=partial(_classes, rules)).features(x)
        return rules.predict(found) if ready else found

    def features(self, x: Any) -> np.ndarray:
        """Only what the rules test. The model runs only if that lies inside it."""
        if isinstance(x, Activations):
            return self.observe(x).features
        return self._activations(*self.extractor.read(x, self._needed), ask_model=False).features

    def observe(self, x: Any, y: Any = None, scoring: bool = True) -> Activations:
        """With the model's answers. Unless a score will come from them, all may be of one class."""
        names = self.record.rules.class_names
        checked = not scoring or (isinstance(x, Activations) and y is None)
        if not isinstance(x, Activations):
            dataset = self.extractor.modality.dataset(x)
            batch, y = self.extractor.read(dataset), dataset.labels_or(y)
            x = self._activations(*batch, ask_model=True)
            x = replace(x, names=dataset.names, shuffled=dataset.shuffled)
        elif x.extractor.wiring is not self.extractor.wiring:
            raise DataError(
                "Another explanation observed these samples. Pass the samples themselves."
            )
        else:
            y = Dataset(x.samples, shuffled=x.shuffled).labels_or(y)
            x = x.through(self.extractor.space)
        if (y := self.extractor.wiring.truth(y)) is not None:
            x = replace(x, labels=as_labels(y, len(x), names, self.extractor.own_labels))
        if not checked:
            check_answers(x, names, self.anyway, new=True)
        return x

    def one_among(
        self, sample: Any, data: Any, kept: Activations | None, later: bool = False
    ) -> tuple[Activations, Activations | None]:
        """One sample, and those that it is compared with: `data`, or else the kept ones.

        If the model will be asked about it `later`, it is only checked now.
        """
        known, asked = kept, self.extractor.model is not None
        if data is not None and asked:
            known = self.observe(data, scoring=False).bounded()
        # The sample is mixed with the known ones, so one extractor must know the values of both.
        batch = (known or self).extractor.read_one(sample, None if asked else self._needed)
        check_samples(self.record, *batch, asked, self.anyway)
        return Activations.of(*batch, asked and not later, self.workers), known

    @property
    def _needed(self) -> list[int] | None:
        return self.record.rules.tested if self.extractor.space.on_input else None

    def _activations(
        self, extractor: FeatureExtractor, samples: Samples, ask_model: bool
    ) -> Activations:
        check_samples(self.record, extractor, samples, ask_model, self.anyway)
        return Activations.of(extractor, samples, ask_model, self.workers, condense=self.condense)


def _outcomes(rules: RuleSet, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return outcomes(rules, features, scores.argmax(1))


def _classes(rules: RuleSet, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return rules.predict(features)
