"""Telling whether a model is the one that some rules were made for."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from rulelens.errors import RulelensError
from rulelens.models.backend import Backend
from rulelens.models.layout import Shape
from rulelens.models.network import Network, same_scores

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
PRIME = 1_000_003
WITNESS_SCORES = 16


@dataclass(frozen=True)
class Fingerprint:
    """A digest of the weights, and the scores on some synthetic samples.

    The scores tell apart models that share their weights but not their code, or show no weights.
    They are empty if the model does not run on the synthetic samples.
    """

    sha256: str
    witness: tuple[float, ...]
    whole_inputs: bool

    @property
    def short(self) -> str:
        return hashlib.sha256(f"{self.sha256} {self.witness}".encode()).hexdigest()[:16]

    def matches(self, network: Network, samples: np.ndarray) -> bool:
        if digest(network.backend) != self.sha256:
            return False
        found, wanted = np.array(_witness(network, samples)), np.array(self.witness)
        return not self.witness or same_scores(found, wanted, network.backend.tolerance)


def fingerprint(network: Network, samples: np.ndarray) -> Fingerprint:
    whole = samples.dtype.kind == "i"
    return Fingerprint(digest(network.backend), _witness(network, samples), whole)


def digest(backend: Backend) -> str:
    hashed = hashlib.sha256()
    for values in backend.weights():
        if values.dtype.kind in "biuf":
            hashed.update(np.ascontiguousarray(values, "<f4").tobytes())
    return hashed.hexdigest()


def synthetic_samples(count: int, shape: Shape, whole: bool = False) -> np.ndarray:
    """Spread over [0, 1], or of 0 and 1, in a way that no random generator's version affects."""
    steps = np.arange(1, count * math.prod(shape) + 1, dtype=np.int64) % PRIME
    values = (steps * steps % PRIME * GOLDEN_RATIO % 1).reshape(count, *shape)
    return (values > 0.3).astype(np.int64) if whole else values.astype(np.float32)


def _witness(network: Network, samples: np.ndarray) -> tuple[float, ...]:
    try:
        scores = network.forward(samples)[1]
    except RulelensError:
        return ()
    kept = scores[:, :WITNESS_SCORES].ravel()
    return tuple(float(f"{value:.6g}") for value in kept) if np.isfinite(kept).all() else ()
