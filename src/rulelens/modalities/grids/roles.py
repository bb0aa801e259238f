"""What the axes of some samples stand for: as the user says, or as the model's layers show."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from rulelens.errors import OptionError
from rulelens.features.measures.axes import Axes
from rulelens.modalities.grids.turning import answers_each
from rulelens.modalities.setup import Setup
from rulelens.models.backend import Layer
from rulelens.models.layout import Shape
from rulelens.models.network import Network
from rulelens.runtime.channels import MOST_CHANNELS, channels_last

RECURRENT = re.compile(r"LSTM|GRU|RNN|Bidirectional")
# Where the layers do not tell, so many steps are a signal if they are so many times the channels.
# Fewer channels than an image could have rows need not be outnumbered as far.
FEWEST_STEPS, LONG, FEWEST_ROWS = 16, 8, 8
PLANE, VOLUME = ("row", "column"), ("slice", "row", "column")
EXAMPLES = "such as axes='channel,time', 'time', 'band,row,column' or 'slice,row,column'"

Roles = tuple[str, ...]


def is_told(setup: Setup) -> bool:
    return any(own is not None for own in (setup.axes, setup.channel_names, setup.sampling_rate))


def told_axes(shape: Shape, roles: Roles, setup: Setup) -> Axes:
    """With the user's names and rate. Axes of length 1 need no role."""
    sizes = shape if len(roles) == len(shape) else tuple(size for size in shape if size > 1)
    try:
        axes = Axes(roles, sizes)
    except ValueError:
        raise OptionError(
            f"axes={','.join(roles)!r} does not fit samples of shape {shape}. Name each axis of "
            f"one sample, {EXAMPLES}."
        ) from None
    names, rate = channel_names(setup), setup.sampling_rate
    if setup.channel_names is not None and not len(set(names)) == len(names) == axes.channels:
        raise OptionError(
            f"channel_names must give {axes.channels:,} different names, since samples of shape "
            f"{shape} are read as {', '.join(roles)}. If that is wrong, give axes."
        )
    if rate is not None and not (isinstance(rate, Real) and 1e-9 <= float(rate) <= 1e12):
        raise OptionError(f"sampling_rate must be the steps in a second, not {rate!r}.")
    if rate is not None and "time" not in roles:
        raise OptionError(f"sampling_rate needs an axis of time, {EXAMPLES}.")
    return Axes(roles, sizes, names, None if rate is None else float(rate))


def channel_names(setup: Setup) -> tuple[str, ...]:
    names = setup.channel_names
    return () if names is None else (names,) if isinstance(names, str) else tuple(map(str, names))


def parsed(roles: Any) -> Roles:
    """
    >>> parsed("time, channel"), parsed(["Bands", "rows", "columns"])
    (('time', 'channel'), ('band', 'row', 'column'))
    """
    listed = roles.split(",") if isinstance(roles, str) else np.ravel(roles)
    return tuple(str(role).strip().lower().removesuffix("s") for role in listed)


def guessed_roles(shape: Shape, network: Network, setup: Setup, pictures: bool) -> Roles | None:
    """None for samples that seem to be ordinary images, or plain numbers.

    `pictures` are said to be images, or come as bytes. Their length alone makes them no signals.
    """
    layers, names = network.layers(), channel_names(setup)
    first = next((own for own in layers if own.role == "convolution" or is_recurrent(own)), None)
    # The number of axes that the first such layer runs along, if it shows.
    along = 0 if first is None else 1 if is_recurrent(first) else len(first.gives or (0,)) - 1
    counts = [len(names)] * bool(names)
    if first and first.takes:
        counts.append(first.takes[-1 if first.channels_last or is_recurrent(first) else 0])
    timed, sizes = setup.sampling_rate is not None, tuple(size for size in shape if size > 1)

    if len(shape) == 1:
        takes_ids = any(layer.role == "embedding" for layer in layers)
        return ("time",) if is_told(setup) or (along == 1 and not takes_ids) else None
    if len(shape) == 2 or (len(sizes) <= 2 and len(shape) == 3 and (timed or len(names) > 1)):
        shape = shape if len(shape) == 2 else (*sizes, 1, 1)[:2]
        if not (is_told(setup) or along == 1 or (is_long(shape, along) and not pictures)):
            return None
        last = _has_time_first(shape, counts, first if along == 1 else None, network)
        return ("time", "channel") if last else ("channel", "time")
    grid = ("time", *PLANE) if timed else VOLUME
    if len(shape) == 3 and (along == 3 or (not (along or names) and _is_cube(shape)) or timed):
        return grid
    if len(shape) == 4 and shape[1] <= MOST_CHANNELS < min(shape[0], shape[3]) and along < 3:
        return "time", "channel", *PLANE
    if len(shape) == 4:
        last = channels_last((shape[0], 0, shape[3]), counts)
        if first and first.takes == shape:
            last = first.channels_last
        return (*grid, "channel") if last else ("channel", *grid)
    return None


def is_recurrent(layer: Layer) -> bool:
    return bool(RECURRENT.search(layer.kind))


def is_long(shape: Shape, along: int) -> bool:
    channels, steps = sorted(shape)
    if channels < FEWEST_ROWS:
        return steps >= max(FEWEST_STEPS, (LONG if along else LONG / 2) * channels)
    return not along and steps >= LONG * channels


def _is_cube(shape: Shape) -> bool:
    return len(set(shape)) == 1 and shape[0] > MOST_CHANNELS


def _has_time_first(
    shape: Shape, counts: Sequence[int], first: Layer | None, network: Network
) -> bool:
    if min(shape) == 1:
        return shape[1] == 1
    for count in counts:
        if shape.count(count) == 1:
            return shape[1] == count
    # A network that runs along time takes a longer signal, but never another channel.
    batch = network.for_model(network.example)
    if first and math.prod(shape) == batch[0].size and batch.ndim == 3:
        longer = (np.concatenate([batch, batch], axis) for axis in (1, 2))
        down, across = (answers_each(network.backend, own) for own in longer)
        if down != across:
            return down
        if shape[0] == shape[1]:
            return first.channels_last or is_recurrent(first)
    return shape[0] > shape[1]
