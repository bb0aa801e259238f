"""The input's own values as features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelens.data.images.geometry import Geometry
from rulelens.features.activations import Activations
from rulelens.features.pixels.space import Pixels
from rulelens.features.space import FeatureSpace
from rulelens.rules.feature import Feature


@dataclass(frozen=True)
class Values(FeatureSpace):
    size: int

    subject, independent = "columns", True

    @property
    def n_features(self) -> int:
        return self.size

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
