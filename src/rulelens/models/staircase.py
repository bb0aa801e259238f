"""The papers' discretised network: VDIMLP, or DICON when the staircase is at the input."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rulelens.errors import ModelError, OptionError
from rulelens.models.backend import INPUT, Backend, Layer, Output, Run
from rulelens.models.network import Network
from rulelens.runtime.foreign import to_numpy


class Discretised(Backend):
    """A network whose features are rounded down to equal stairs before they reach its head.

    It is a classifier of its own, and may differ from the network that it was made from.
    Call it for scores, or pass it to `extract`.
    """

    def __init__(self, network: Network, stairs: int, low: float, high: float) -> None:
        if not -np.inf < low < high < np.inf:
            raise OptionError(f"The staircase needs low below high, not {low} and {high}.")
        # Rounding makes the third of ten stairs 0.3, and not 0.30000000000000004.
        digits = 12 - int(np.floor(np.log10(high - low)))
        self.levels = np.linspace(low, high, stairs + 1).round(digits) + 0.0
        self.steps = network.wiring.cut, self.levels[1:]
        self._network = network

    def __call__(self, inputs: Any) -> np.ndarray:
        """One row of class scores for each sample."""
        return self.run(self._network.wiring.conform(to_numpy(inputs))).outputs[""].values

    def predict(self, inputs: Any) -> np.ndarray:
        """The class index of each sample."""
        return self(inputs).argmax(1)

    def staircase(self, values: np.ndarray) -> np.ndarray:
        """Equations 3 to 5 of the image paper, with the identity as the function approximated."""
        levels = self.levels.astype(values.dtype)
        return levels[np.searchsorted(levels[1:], values, side="right")]

    def layers(self, inputs: np.ndarray) -> list[Layer]:
        wiring = self._network.wiring
        if wiring.cut == INPUT:
            return []
        return [Layer(wiring.cut, "Staircase", takes=wiring.feature_shape)]

    def run(
        self, inputs: np.ndarray, cut: str | None = None, features: np.ndarray | None = None
    ) -> Run:
        wiring = self._network.wiring
        if cut not in (None, wiring.cut):
            raise ModelError(f"A discretised network can be cut only at {wiring.cut!r}.")
        if features is None:
            features = self._network.forward(inputs)[0].reshape(-1, *wiring.feature_shape)
        scores = self._network.head(self.staircase(features))
        return Run({"": Output(scores, unsquashed=True)}, features if cut else None)

    def weights(self) -> Iterator[np.ndarray]:
        yield from self._network.backend.weights()
        yield self.levels
