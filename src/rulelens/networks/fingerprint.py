"""Telling whether a model is the one that some rules were made for."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from rulelens.errors import RulelensError
from rulelens.networks.backend import Backend
from rulelens.networks.layout import Shape
from rulelens.networks.network import Network, same_scores

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
WITNESS_SCORES = 16


@dataclass(frozen=True)
class Fingerprint:
    """A digest of the weights, and the scores on two made-up samples.

    The scores tell apart models that share their weights but not their code. They are empty if
    the model does not run on the made-up samples.
    """

    sha256: str
    witness: tuple[float, ...]
    whole_inputs: bool

    def matches(self, network: Network) -> bool:
        if digest(network.backend) != self.sha256:
            return False
        found = _witness(network, self.whole_inputs)
        # Devices and half precision round differently; other code differs by far more.
        return not self.witness or same_scores(np.array(found), np.array(self.witness), 0.02)


def fingerprint(network: Network) -> Fingerprint:
    whole = bool((network.example == np.round(network.example)).all())
    return Fingerprint(digest(network.backend), _witness(network, whole), whole)


def digest(backend: Backend) -> str:
    hashed = hashlib.sha256()
    for values in backend.weights():
        if values.dtype.kind in "biuf":
            hashed.update(np.ascontiguousarray(values, "<f4").tobytes())
    return hashed.hexdigest()


def made_up_samples(shape: Shape, whole: bool) -> np.ndarray:
    """Two samples spread over [0, 1], or of 0 and 1, that no random generator's version affects."""
    values = (np.arange(1, 2 * math.prod(shape) + 1) * GOLDEN_RATIO % 1).reshape(2, *shape)
    return (values > 0.3).astype(np.int64) if whole else values.astype(np.float32)


def _witness(network: Network, whole: bool) -> tuple[float, ...]:
    try:
        scores = network.forward(made_up_samples(network.wiring.input_shape, whole))[1]
    except RulelensError:
        return ()
    kept = scores[:, :WITNESS_SCORES].ravel()
    return tuple(float(f"{value:.5g}") for value in kept) if np.isfinite(kept).all() else ()
