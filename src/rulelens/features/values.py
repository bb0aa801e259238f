"""The input's own values as features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.features.activations import Activations
from rulelens.features.averages import distribution
from rulelens.features.pixels.space import Pixels
from rulelens.features.space import FeatureSpace
from rulelens.rules.feature import Distribution, Feature

# Each value costs a run of the model in every reason.
STRATA, MOST_ROWS = 16, 50_000


@dataclass(frozen=True)
class Values(FeatureSpace):
    size: int

    subject, independent = "columns", True

    @property
    def n_features(self) -> int:
        return self.size

    def distribution(self, index: int, activations: Activations) -> Distribution:
        return distribution(activations, index, STRATA, MOST_ROWS)

    def named(self, names: Sequence[str], activations: Activations) -> dict[int, Feature]:
        return {
            at: Feature(name, flag=is_flag(name, at, activations.features[:, at]))
            for at, name in enumerate(names)
        }

    def responses(self, units: list[int], activations: Activations) -> np.ndarray:
        return Pixels(Geometry(1, self.size), 1).responses(units, activations)


def is_flag(name: str, index: int, values: np.ndarray) -> bool:
    """Whether a feature with a name of its own holds nothing but 0 and 1, for no and yes."""
    return name != f"feature {index}" and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
