"""What rulelens asks of a kind of data. The defaults are those of a plain array of numbers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from rulelens.data.dataset import Dataset
from rulelens.data.images.files import ImageFiles
from rulelens.data.reading import Wanted, as_dataset
from rulelens.data.samples import Samples, as_array, as_samples
from rulelens.data.tables.columns import Column, is_frame
from rulelens.data.texts.encodings import as_encodings
from rulelens.errors import DataError, OptionError
from rulelens.features.activations import Activations
from rulelens.features.extractor import FeatureExtractor
from rulelens.features.space import FeatureSpace, Units
from rulelens.modalities.asking import FeatureRequest, Features
from rulelens.modalities.editing import Editor
from rulelens.modalities.setup import Setup
from rulelens.modalities.showing import Viewer
from rulelens.models.backend import Backend
from rulelens.models.fingerprint import synthetic_samples
from rulelens.models.layout import Shape, layouts
from rulelens.models.network import Network, Wiring
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.workers import Workers

if TYPE_CHECKING:
    from rulelens.search.problem import Copier

SUITED = {
    "descriptors": "images, signals or volumes, and axes says which they are, as in axes='time'",
    "concepts": "images or texts, and a network that can be opened",
    "words": "texts, or a table with a column of free text",
}


class Modality(ABC):
    """Its fields that are compared are all that a rule file keeps of it."""

    has_gaps: ClassVar[bool] = False
    """Whether NaN stands for a missing value, and is no fault."""
    advice: ClassVar[str] = (
        "Check that the inputs are scaled, normalised and ordered as they were in training."
    )
    """What to look at if the model's answers make no sense."""

    # Reading samples.

    @property
    def wanted(self) -> Wanted:
        """What to take from a data file."""
        return Wanted()

    def dataset(self, inputs: Any) -> Dataset:
        return as_dataset(inputs, replace(self.wanted, part="test"))

    def encode(
        self, extractor: FeatureExtractor, inputs: Any, needed: Collection[int] | None
    ) -> tuple[FeatureExtractor, Any]:
        """The user's samples as numbers, and the extractor that knows what those stand for."""
        return extractor, inputs

    def samples(self, encoded: Any) -> Samples:
        """What `encode` gave, checked."""
        return as_samples(encoded)

    def as_batch(self, sample: Any, wiring: Wiring) -> Any:
        """A single sample, which may have a batch axis already."""
        whole = is_frame(sample) or isinstance(sample, str | os.PathLike) or as_encodings(sample)
        if whole or isinstance(sample, ImageFiles):
            return sample
        array, shape = as_array(sample), wiring.input_shape
        alone = array.ndim <= len(shape) or (len(array) > 1 and shape in layouts(array.shape))
        return array[None] if alone else array

    def conform(self, batch: np.ndarray, extractor: FeatureExtractor) -> np.ndarray:
        batch, wanted = extractor.wiring.conform(batch), extractor.wiring.input_shape
        if extractor.space.on_input and batch.shape[1:] != wanted:
            raise DataError(
                f"The samples have shape {batch.shape[1:]}, but the rules test {wanted}."
            )
        return batch

    def stable(self, batch: np.ndarray, wiring: Wiring) -> np.ndarray:
        """In a form that does not depend on the samples that were read with these."""
        return batch

    # Reaching the model again.

    def settings(self, wiring: Wiring) -> dict[str, Any]:
        """The fields of a `Setup` that reads samples in this way."""
        return {}

    def equipped(self, model: Any, setup: Setup) -> Self:
        """With the code that a rule file cannot hold, such as a tokenizer."""
        return self

    def adapted(self, backend: Backend, setup: Setup) -> Backend:
        """The model as one that takes encoded samples."""
        return backend

    def installed(self, extractor: FeatureExtractor) -> FeatureExtractor:
        """The extractor with this in place of its own modality."""
        return replace(extractor, modality=self)

    def witnesses(self, shape: Shape, whole_inputs: bool) -> np.ndarray:
        return synthetic_samples(2, shape, whole_inputs)

    # Features.

    def plainest_features(self, extractor: FeatureExtractor) -> Features:
        """The kind that a person can best check against a sample."""
        return "units"

    def with_features(
        self, request: FeatureRequest, extractor: FeatureExtractor, samples: Samples
    ) -> FeatureExtractor:
        """The extractor, which is cut at its input, for any other kind of feature than units."""
        raise OptionError(
            f"features={request.kind!r} does not suit these samples: it takes "
            f"{SUITED[request.kind]}. Use features='units', or leave it out."
        )

    def searched(self, samples: Samples) -> tuple[Samples, np.ndarray | None]:
        """The opened samples as `with_features` needs them; and the rows to use, if not all."""
        return samples, None

    def default_cut(self, network: Network) -> str | None:
        """None leaves the choice to the network's layers."""
        return None

    def column_features(self, extractor: FeatureExtractor) -> FeatureSpace | None:
        """If the samples are a table's rows: its columns, whatever the rules test."""
        return extractor.space if extractor.space.independent else None

    def units(self, count: int) -> FeatureSpace:
        """The features at a hidden cut."""
        return Units(count)

    def input_features(
        self, extractor: FeatureExtractor, samples: Samples, named: bool
    ) -> FeatureSpace:
        """The features of a model that is cut at its input. `named` ones are its plain values."""
        return extractor.space

    @abstractmethod
    def traced_features(
        self, parents: RuleSet, whole: Activations, searched: np.ndarray, block: int | None
    ) -> FeatureSpace:
        """The features of the input to which rules on units are traced, from the searched rows."""

    def copier(
        self, training: Activations, seed: int, workers: Workers, parents: RuleSet | None = None
    ) -> "Copier | None":
        """What makes synthetic samples of this kind, if mixing features is not the best way."""
        return None

    # Editing and showing samples.

    @property
    def editor(self) -> Editor:
        return Editor()

    @property
    def viewer(self) -> Viewer:
        return Viewer()

    # Holding new data against the old.

    def summarised(
        self, rules: RuleSet, whole: Activations, usable: np.ndarray | None
    ) -> tuple[RuleSet, Self]:
        """The rules and this modality as a rule file keeps them, with what `doubts` needs."""
        return rules, self

    def watching(self, tested: Collection[int], whole: Activations) -> Self:
        """With what `doubts` needs of some features that no rule tested before."""
        return self

    def doubts(
        self, extractor: FeatureExtractor, samples: Samples, tested: Collection[int], asked: bool
    ) -> list[str]:
        """What looks broken in new samples, for the tested features and the model if `asked`."""
        return []

    def known_columns(self) -> Mapping[int, Column]:
        """The columns of which the rule file knows what they were like, by their places."""
        return {}

    def category_names(self, index: int) -> tuple[str | None, ...]:
        """For each code in the samples that were read. None where the rule file withholds it."""
        return ()

    def leaks(self, whole: Activations, usable: np.ndarray, n_classes: int) -> list[str]:
        """What the model responds to that it was hardly meant to."""
        return []

    def are_blank(self, activations: Activations) -> bool:
        return activations.distinct.sum() == 1
