"""The units of a hidden layer as features."""

from dataclasses import dataclass

import numpy as np

from rulelens.features.space import FeatureSpace


@dataclass(frozen=True)
class Units(FeatureSpace):
    """The values at the cut. A kind of data that can say what they respond to has a subclass."""

    size: int

    on_input, from_zero = False, True
    subject = "the model's inner features"

    @property
    def n_features(self) -> int:
        return self.size


def median(values: np.ndarray) -> float:
    """It parts a unit's strong values from its weak ones."""
    return float(f"{np.quantile(values, 0.5, method='lower'):.4g}")
