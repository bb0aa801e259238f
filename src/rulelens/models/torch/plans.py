"""The quickest way to run a PyTorch model that still gives its own results.

A plan comes from comparing results and never from timing, so the same call repeats exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from rulelens.errors import ModelError
from rulelens.models.backend import Role, Run
from rulelens.models.network import same_scores
from rulelens.models.torch.taps import Apply

# Another order of sums moves results by about 1e-6. This stays well inside the proof of a cut.
ROUNDING = 2e-5


@dataclass(frozen=True)
class Plan:
    """The default is the way that always works."""

    watched: bool = True
    """Whether operations are watched for a final softmax or sigmoid, at a Python call for each."""
    channels_last: bool = False
    """Whether images lie in memory pixel by pixel. On a CPU, that about halves a CNN's time."""


def choose_plan(run: Callable[[Plan], Run], suits_channels_last: Callable[[], bool]) -> Plan:
    """`run` puts the same few samples through the model each time."""
    wanted = run(Plan())
    plan = Plan(watched=any(output.unsquashed for output in wanted.outputs.values()))
    quick = replace(plan, channels_last=True)
    try:
        return quick if suits_channels_last() and _same(run(quick), wanted) else plan
    except ModelError:  # As from a `view` of maps that are no longer contiguous.
        return plan


def copied(inputs: np.ndarray, channels_last: bool) -> Tensor:
    """A copy, since a model may write to its input. Layers pass its layout on to their results."""
    native = inputs.dtype.newbyteorder("=")
    if not channels_last:
        return torch.from_numpy(np.array(inputs, native, order="C"))
    # With one channel the bytes are the same, and only the strides tell PyTorch what is meant.
    pixels = np.empty((len(inputs), *inputs.shape[2:], inputs.shape[1]), native)
    pixels[:] = inputs.transpose(0, 2, 3, 1)
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


class FirstConvolution:
    """Sees whether the layout reaches a convolution. A model may move its input's axes first."""

    def __init__(self) -> None:
        self.channels_last: bool | None = None

    def operation(self, name: str, role: Role, taken: Tensor, apply: Apply) -> Tensor:
        if role == "convolution" and self.channels_last is None:
            self.channels_last = taken.ndim == 4 and taken.stride(1) == 1
        return apply(taken)


def _same(found: Run, wanted: Run) -> bool:
    if found.outputs.keys() != wanted.outputs.keys():
        return False
    pairs = [(found.outputs[name].values, own.values) for name, own in wanted.outputs.items()]
    if found.features is not None and wanted.features is not None:
        pairs.append((found.features, wanted.features))
    return all(same_scores(a.astype(float), b.astype(float), ROUNDING) for a, b in pairs)
