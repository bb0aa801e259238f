"""The choices that steer training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, get_args

from rulelens.errors import OptionError
from rulelens.options import whole
from rulelens.runtime.files import FilePath

Network = Literal["mlp", "dimlp", "image-cnn", "text-cnn"]
Ensemble = Literal["bagging", "arcing"]
Activation = Literal["relu", "sigmoid", "tanh"]
Augmentation = Literal["shift", "turn"]

MOST_MEMBERS, MOST_STAIRS = 100, 500
# Two convolutions of 5 x 5, each followed by pooling, leave one pixel of this many.
SMALLEST_SIDE = 16

# The options that mean something to some networks only.
OWNERS: dict[str, tuple[Network, ...]] = {
    "hidden": ("mlp", "dimlp", "image-cnn"),
    "activation": ("mlp",),
    "ensemble": ("dimlp",),
    "stairs": ("dimlp",),
    "augment": ("image-cnn",),
    "image_size": ("image-cnn",),
    "vectors": ("text-cnn",),
}


@dataclass(frozen=True)
class Recipe:
    """The options of `train`. None leaves the choice to the network."""

    network: Network | None = None
    hidden: Sequence[int] | None = None
    activation: Activation | None = None
    ensemble: Ensemble | None = None
    members: int | None = None
    stairs: int | None = None
    augment: Augmentation | None = None
    image_size: int | None = None
    vectors: FilePath | None = None
    epochs: int | None = None
    patience: int | None = None
    stop_at: float | None = None
    learning_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _one_of("network", self.network, Network)
        _one_of("activation", self.activation, Activation)
        _one_of("ensemble", self.ensemble, Ensemble)
        _one_of("augment", self.augment, Augmentation)
        _up_to("stop_at", self.stop_at, 1)
        _up_to("learning_rate", self.learning_rate, 1)
        for name, least, most in [
            ("members", 2, MOST_MEMBERS),
            ("stairs", 2, MOST_STAIRS),
            ("image_size", SMALLEST_SIDE, None),
            ("epochs", 1, None),
            ("patience", 1, None),
        ]:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(name, value, least, most))
        object.__setattr__(self, "seed", whole("seed", self.seed, 0, 2**63 - 1))
        if self.hidden is not None:
            widths = self.hidden if isinstance(self.hidden, list | tuple) else [self.hidden]
            object.__setattr__(self, "hidden", tuple(whole("hidden", size, 1) for size in widths))
        if self.members and not self.ensemble:
            raise OptionError("members belongs to an ensemble. Choose 'bagging' or 'arcing' too.")

    def require_fitting(self, network: Network) -> None:
        """An option that this network would ignore is a mistake."""
        for name, owners in OWNERS.items():
            if getattr(self, name) is not None and network not in owners:
                raise OptionError(
                    f"{name} belongs to the {' or '.join(owners)} network, not to the {network}. "
                    "Leave it out, or choose that network."
                )


def _one_of(name: str, value: object, kind: Any) -> None:
    if value is not None and value not in get_args(kind):
        *some, last = map(repr, get_args(kind))
        raise OptionError(f"{name} must be {', '.join(some)} or {last}, not {value!r}.")


def _up_to(name: str, value: object, most: float) -> None:
    number = float(value) if isinstance(value, Real) else math.nan
    if value is not None and not 0 < number <= most:
        raise OptionError(f"{name} must be a number above 0 and at most {most}, not {value!r}.")
