"""What rules test: the columns of a matrix, and what each of them means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from rulelens.errors import OptionError
from rulelens.features.averages import averaged
from rulelens.models.backend import INPUT
from rulelens.models.network import Network, as_matrix
from rulelens.models.probe import Probe
from rulelens.rules.clock import Clock
from rulelens.rules.condition import Condition
from rulelens.rules.feature import Distribution, Feature, Region
from rulelens.rules.rule import Rule
from rulelens.rules.ruleset import RuleSet
from rulelens.runtime.deadline import optional
from rulelens.runtime.workers import Workers

if TYPE_CHECKING:
    from rulelens.features.activations import Activations
    from rulelens.features.phrases.winners import Phrase
    from rulelens.features.pixels.space import BlockProbe

Span = tuple[int, int] | None
"""Where something starts and ends in a sequence, such as a text. None if it is not there."""


@dataclass(frozen=True)
class Confirmed:
    """What rules are fitted to, once the features have been tried on the model."""

    samples: "Activations"
    """The training samples, or edited ones in their place."""
    allowed: np.ndarray | None = None
    """The features that rules may test. None leaves that to the probe."""
    broken_cues: tuple[str, ...] = ()
    """In words, what goes with the class in the real samples, and no longer in these."""
    sources: np.ndarray | None = None
    """Where copies follow the real samples: for each sample, the real one that it is made from."""


class FeatureSpace(ABC):
    """One kind of feature. A rule file keeps its compared fields; the others are its modality's."""

    on_input: ClassVar[bool] = True
    """Whether the features follow from a sample alone, so that rules run without the model."""
    from_zero: ClassVar[bool] = False
    """Whether a contribution is measured from zero, and not from the average over the data."""
    strata: ClassVar[int] = 16
    most_averaged: ClassVar[int] = 50_000
    """An average is over so many values, from so many samples. Each costs a run of the model."""
    independent: ClassVar[bool] = False
    """Whether a person could change one feature of a sample, and leave the others."""
    movable: ClassVar[bool] = True
    """Whether the model can be asked what it says when one feature alone has another value."""
    sparse: ClassVar[bool] = False
    """Whether its matrix is `SparseRows`."""
    adds_up: ClassVar[bool] = False
    """Whether a page on it is points for single conditions, unless the user asks otherwise."""
    introduction: ClassVar[str] = ""
    """What the reader of a report must be told first."""
    assurance: ClassVar[str] = ""
    """What is added to that, provided that there was time to confirm the features."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """What the features are, as in "rules on pixels"."""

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

    def measure(self, network: Network, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at the cut, or the features that are made of them; and the scores."""
        return network.forward(batch)

    def only(self, columns: Sequence[int]) -> Self | None:
        """With some of the features alone. None if they keep their numbers, tested or not."""
        return None

    def feature(self, index: int, activations: "Activations") -> Feature:
        """What a person is told about one feature."""
        return Feature(f"feature {index}")

    def _feature_in_time(self, index: int, activations: "Activations") -> Feature:
        """Just its number, if the model must be asked what it is and there is no time for that."""
        with optional():
            return self.feature(index, activations)
        return FeatureSpace.feature(self, index, activations)

    def distribution(self, index: int, activations: "Activations") -> Distribution:
        """The values that a contribution is averaged over. Without any, it is taken from zero."""
        if self.from_zero or not self.movable:
            return ()
        return averaged(activations, index, self.strata, self.most_averaged)

    def named(self, names: Sequence[str], activations: "Activations") -> dict[int, Feature]:
        """The features that have a name whether or not a rule tests them, such as the user's."""
        return {
            at: replace(self._feature_in_time(at, activations), name=name, pattern=None)
            for at, name in enumerate(names)
        }

    def described(self, rules: RuleSet, activations: "Activations") -> RuleSet:
        """The rules, with all that is needed to put them into words."""
        features = dict(rules.features)
        for index in rules.tested:
            own = features.get(index) or self._feature_in_time(index, activations)
            values = own.distribution or self.distribution(index, activations)
            features[index] = replace(own, distribution=values)
        return replace(rules, features=features)

    def with_untested(self, rules: RuleSet, activations: "Activations") -> RuleSet:
        """The rules with those features described again that a rule file leaves out."""
        return rules

    def confirmed(self, training: "Activations", seed: int, workers: Workers) -> Confirmed:
        """A feature that is not `movable` can go with the class although the model ignores it."""
        return Confirmed(training)

    def refuted(self, rules: Sequence[Rule], activations: "Activations") -> set[int]:
        """The tested features that, when edited, move the model against what the rules say."""
        return set()

    def probe(self, activations: "Activations", seed: int = 0) -> "Probe | BlockProbe":
        """Asks the model what happens when single features move."""
        network = activations.extractor.network
        if self.on_input:
            network = network.cut_at(INPUT, network.wiring.input_shape)
        return Probe(network, activations.features, activations.scores, seed)

    def moved(self, sample: "Activations", features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The scores of a single sample, with each of some features in turn at another value."""
        return self.probe(sample).moved(0 * features, features, values)

    def usable(self, activations: "Activations") -> np.ndarray:
        """The features that the model responds to."""
        if not self.movable:  # It cannot be probed, and holds only features that passed a trial.
            return np.flatnonzero(np.ptp(activations.features, axis=0) > 0)
        return np.flatnonzero(self.probe(activations).responsive())

    def responses(self, units: list[int], activations: "Activations") -> np.ndarray:
        """For tracing: for each feature and each of some hidden units, whether that responds."""
        raise NotImplementedError(f"rules are not traced to {type(self).__name__}")

    # Where a feature lies in a sample, and what shows it. Without any of that, its values do.

    def region(self, index: int, feature: Feature) -> Region | None:
        """The part of every image that it looks at."""
        return None

    def mask(self, index: int) -> np.ndarray | None:
        """The pixels that it measures, if whole images show it best."""
        return None

    def spans(
        self, features: Sequence[int], samples: "Activations", known: "Activations | None"
    ) -> list[list[Span]]:
        """For each of a few samples, where each feature responds. `known` are many more."""
        return [[None] * len(features)] * len(samples)

    def exemplars(self, activations: "Activations", most: int) -> np.ndarray:
        """About so many rows that show the features best, which a random choice would miss."""
        return np.zeros(0, int)

    def crops(
        self, index: int, feature: Feature, count: int, activations: "Activations"
    ) -> list[list[np.ndarray]]:
        """What it sees in the images that excite it most, and in those that do least."""
        return []

    def phrase_effects(
        self, rule: Rule, condition: Condition, activations: "Activations", row: int
    ) -> list[float]:
        """What each of a condition's phrases adds to the rule's class in one sample, if known."""
        return []

    def phrases(self, rule: Rule, activations: Callable[[], "Activations"]) -> "list[list[Phrase]]":
        """For each condition, every winning n-gram with its count."""
        raise OptionError("Only rules on a text network's features, with a vocabulary, have these.")


@dataclass(frozen=True)
class Units(FeatureSpace):
    """The values at the cut. A kind of data that can say what they respond to has a subclass."""

    size: int

    on_input, from_zero = False, True
    subject = "the model's inner features"

    @property
    def n_features(self) -> int:
        return self.size

    def middle(self, index: int, activations: "Activations") -> float:
        """The median, which parts a unit's strong values from its weak ones."""
        return float(f"{np.quantile(activations.features[:, index], 0.5, method='lower'):.4g}")
