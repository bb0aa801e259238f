"""What rules test: the columns of a matrix, and what each of them means."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from rulelens.models.backend import INPUT
from rulelens.models.network import as_matrix
from rulelens.models.probe import Probe
from rulelens.rules.clock import Clock
from rulelens.rules.feature import Distribution, Feature
from rulelens.rules.ruleset import RuleSet

if TYPE_CHECKING:
    from rulelens.features.activations import Activations
    from rulelens.features.pixels.probe import BlockProbe


class FeatureSpace(ABC):
    """One kind of feature. Its fields are all that a rule file keeps of it."""

    on_input: ClassVar[bool] = True
    """Whether the features follow from a sample alone, so that rules run without the model."""

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @property
    def categorical(self) -> Mapping[int, int]:
        """For each feature that holds category codes, how many categories have a name."""
        return {}

    @property
    def clocks(self) -> Mapping[int, Clock]:
        """The features that hold dates or durations."""
        return {}

    def of(self, batch: np.ndarray) -> np.ndarray:
        """The features of some conformed samples. Only a space `on_input` is asked."""
        return as_matrix(batch)

    def feature(self, index: int, activations: "Activations") -> Feature:
        """What a person is told about one feature."""
        return Feature(f"feature {index}")

    def distribution(self, index: int, activations: "Activations") -> Distribution:
        """The values that a contribution is averaged over. Without any, it is taken from zero."""
        return ()

    def named(self, names: Sequence[str], activations: "Activations") -> dict[int, Feature]:
        """The features that have a name whether or not a rule tests them, such as the user's."""
        return {
            at: replace(self.feature(at, activations), name=name, pattern=None)
            for at, name in enumerate(names)
        }

    def described(self, rules: RuleSet, activations: "Activations") -> RuleSet:
        """The rules, with all that is needed to put them into words."""
        features = dict(rules.features)
        for index in rules.tested:
            own = features.get(index) or self.feature(index, activations)
            values = own.distribution or self.distribution(index, activations)
            features[index] = replace(own, distribution=values)
        return replace(rules, features=features)

    def with_untested(self, rules: RuleSet, activations: "Activations") -> RuleSet:
        """The rules with those features described again that a rule file leaves out."""
        return rules

    def probe(self, activations: "Activations", seed: int = 0) -> "Probe | BlockProbe":
        """Asks the model what happens when single features move."""
        network = activations.extractor.network
        if self.on_input:
            network = network.cut_at(INPUT, network.wiring.input_shape)
        return Probe(network, activations.features, activations.scores, seed)

    def usable(self, activations: "Activations") -> np.ndarray:
        """The features that the model responds to."""
        return np.flatnonzero(self.probe(activations).responsive())

    def responses(self, units: list[int], activations: "Activations") -> np.ndarray:
        """For tracing: for each feature and each of some hidden units, whether that responds."""
        raise NotImplementedError(f"rules are not traced to {type(self).__name__}")
