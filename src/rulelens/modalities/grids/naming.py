"""A part of a signal or a volume as a user names it."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from rulelens.errors import OptionError
from rulelens.features.measures.axes import CHANNELS, Axes, Span
from rulelens.features.measures.measuring import in_band
from rulelens.rules.feature import Part


def named_part(axes: Axes, cue: Any) -> tuple[Part, tuple[float, ...] | None]:
    """The part, and any band of frequencies. Whatever the cue does not limit is taken whole."""
    given = _as_mapping(axes, cue)
    keys = ["channel", *axes.grid, *["frequency"] * axes.is_signal]
    if not given or not set(given) <= {*keys, *CHANNELS}:
        raise OptionError(
            f"A cue in {axes.noun}s is a channel, or a dict with some of {', '.join(keys)}, such "
            f"as {{'channel': 0, {axes.grid[0]!r}: (1, 2)}}."
        )
    named = given.get("channel", given.get("band", range(axes.channels)))
    listed = [named] if isinstance(named, str | Integral) else named
    channels = tuple(sorted({_channel(axes, own) for own in listed}))
    spans = tuple(
        _span(axes, role, given[role], size) if role in given else (0, size)
        for role, size in zip(axes.grid, axes.extent, strict=True)
    )
    band = _ends("frequency", given["frequency"]) if "frequency" in given else None
    if band and not in_band(axes, spans[0][1] - spans[0][0], band).any():
        raise OptionError(
            f"That stretch holds no frequency in {band[0]:g}-{band[1]:g} {axes.hertz}. Give a "
            "wider band, or the sampling_rate."
        )
    return Part(channels, spans), band


def _as_mapping(axes: Axes, cue: Any) -> Mapping[str, Any]:
    """A box, or the box around a mask, is taken as it is for an image."""
    if isinstance(cue, Mapping):
        return cue
    if isinstance(cue, str | Integral):
        return {"channel": cue}
    given = np.asarray(cue)
    if given.shape == axes.extent[-2:] and not axes.is_signal and given.any():
        given = np.r_[np.argwhere(given).min(0), np.argwhere(given).max(0)]
    return {"row": given[::2], "column": given[1::2]} if given.shape == (4,) else {}


def _channel(axes: Axes, name: Any) -> int:
    names = list(map(axes.channel, range(axes.channels)))
    if isinstance(name, Integral) and 0 <= int(name) < axes.channels:
        return int(name)
    if name not in names:
        raise OptionError(
            f"There is no channel {name!r}. Give an index under {axes.channels:,}, or one of the "
            "channel_names."
        )
    return names.index(name)


def _ends(key: str, given: Any) -> tuple[float, float]:
    try:
        first, last = map(float, np.broadcast_to(given, 2))
    except (TypeError, ValueError):
        first = last = math.nan
    if not 0 <= first <= last < math.inf:
        raise OptionError(f"A cue's {key} is its first and its last value, not {given!r}.")
    return first, last


def _span(axes: Axes, role: str, given: Any, size: int) -> Span:
    first, last = _ends(role, given)
    start, stop = int(first), int(last) + 1
    if role == "time" and axes.rate:
        start, stop = axes.step_at(first), max(axes.step_at(last), axes.step_at(first) + 1)
    if stop > size:
        told = (
            f"as in the rules: in {axes.unit}" if axes.rate else "in steps, without sampling_rate"
        )
        unit = f"Time is given {told}." * (role == "time")
        raise OptionError(f"The {role} {first:g}-{last:g} ends outside the sample. {unit}".strip())
    return start, stop
