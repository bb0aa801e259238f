"""Bringing a model and its samples together, and the public calls that need no more than that."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulelens.data.reading import Wanted, read_dataset
from rulelens.data.samples import Samples, as_samples, spread
from rulelens.lens import Lens, Route
from rulelens.networks.connecting import connect
from rulelens.networks.cuts import Cut, cut_network, list_cuts
from rulelens.networks.loading import open_backend
from rulelens.networks.scaling import Scaling
from rulelens.networks.staircase import Discretised
from rulelens.options import MOST_STAIRS, whole

# Samples on which the model's conventions are found and a cut is proved.
TRIAL_SAMPLES = 32


@dataclass(frozen=True)
class Setup:
    """How the samples reach the model."""

    device: str | None = None
    scaling: Scaling | None = None


@dataclass(frozen=True)
class Opened:
    """A lens that is cut at the input, and the samples for it."""

    lens: Lens
    samples: Samples
    trial: np.ndarray
    """A few conformed samples."""

    def cut_at(self, cut: str | None) -> Lens:
        network = cut_network(self.lens.network, self.trial, cut)
        return Lens(Route(network.wiring), network)


def open_model(model: Any, inputs: Any, setup: Setup) -> Opened:
    backend = open_backend(model, setup.device)
    scaling = setup.scaling
    if isinstance(inputs, str | os.PathLike):
        inputs, scaling = read_dataset(inputs, Wanted()).inputs, scaling or Scaling()
    samples = as_samples(inputs)
    trial = samples[spread(len(samples), TRIAL_SAMPLES)]
    finite = np.isfinite(trial).reshape(len(trial), -1).all(1)
    # `look` names the first sample with a gap. Until then, the model is tried without them.
    network = connect(backend, trial[finite] if finite.any() else np.nan_to_num(trial), scaling)
    lens = Lens(Route(network.wiring), network)
    return Opened(lens, samples, lens.conform(np.nan_to_num(trial)))


def layers(
    model: Any, inputs: Any, *, device: str | None = None, scaling: Scaling | None = None
) -> list[Cut]:
    """Every layer of the model, and whether it can be the `cut`. A few samples are enough."""
    opened = open_model(model, inputs, Setup(device, scaling))
    return list_cuts(opened.lens.network, opened.trial)


def discretise(
    model: Any,
    inputs: Any,
    *,
    cut: str | None = None,
    stairs: int = 50,
    low: float = -5.0,
    high: float = 5.0,
    device: str | None = None,
) -> Discretised:
    """The papers' network with a staircase at the cut: VDIMLP, or DICON if that is the input.

    The image paper's range is the default; the text paper's is -1 to 1. A few samples are enough.
    """
    stairs = whole("stairs", stairs, 2, MOST_STAIRS)
    lens = open_model(model, inputs, Setup(device)).cut_at(cut)
    return Discretised(lens.network, stairs, low, high)
