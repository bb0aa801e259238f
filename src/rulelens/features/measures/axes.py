"""What each axis of a sample stands for, and its channels, moments and places in words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise
from typing import Any

import numpy as np

from rulelens.features.descriptors.regions import HALVES, NINTHS
from rulelens.rules.feature import Part
from rulelens.rules.wording import number

CHANNELS = ("channel", "band")
ROLES = (*CHANNELS, "time", "slice", "row", "column")
"""In the order in which `Axes.view` gives them."""
GRIDS = (
    ("time",), ("row", "column"), ("slice", "row", "column"), ("time", "row", "column"),
    ("time", "slice", "row", "column"),
)  # fmt: skip
PLACES = (*HALVES, *NINTHS)
# Without a sampling rate, frequencies are counted in so many steps, which makes them whole numbers.
COUNTED_STEPS = 100
# A time that falls on a step may be computed as a little later.
SLACK = 1e-9
# A unit of time: its seconds, the shortest sample that is told in it, and its words.
UNITS = (
    (86400, 4 * 86400, "days", "cycles a day"), (3600, 4 * 3600, "h", "cycles an hour"),
    (60, 600, "min", "cycles a minute"), (1, 0, "s", "Hz"),
)  # fmt: skip

Span = tuple[int, int]


@dataclass(frozen=True)
class Axes:
    roles: tuple[str, ...]
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()
    """Of the channels."""
    rate: float | None = None
    """Steps in a second."""

    def __post_init__(self) -> None:
        listed = sum(role in CHANNELS for role in self.roles) + len(self.grid)
        if self.grid not in GRIDS or not len(self.grid) + 1 >= listed == len(self.roles):
            raise ValueError("the axes are not those of a signal, an image or a volume")
        if len(self.shape) != len(self.roles) or min(self.shape) < 1:
            raise ValueError("the axes do not fit the shape")
        if len(self.names) not in (0, self.channels) or not (self.rate is None or self.rate > 0):
            raise ValueError("the names or the rate do not fit")

    @cached_property
    def grid(self) -> tuple[str, ...]:
        """The roles other than that of the channels."""
        return tuple(role for role in ROLES if role in self.roles and role not in CHANNELS)

    @cached_property
    def extent(self) -> tuple[int, ...]:
        return tuple(self.shape[self.roles.index(role)] for role in self.grid)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        return self.size // math.prod(self.extent)

    @property
    def is_signal(self) -> bool:
        return self.grid == ("time",)

    @property
    def noun(self) -> str:
        if self.is_signal:
            return "signal"
        return "volume" if "slice" in self.grid else "clip" if "time" in self.grid else "image"

    @property
    def whole(self) -> tuple[Span, ...]:
        return tuple((0, size) for size in self.extent)

    def view(self, batch: np.ndarray) -> np.ndarray:
        """As (sample, channel, *grid). Writing to it changes a contiguous batch."""
        if batch.ndim != 1 + len(self.shape):
            # A network that pools over time takes signals of any length.
            sizes = zip(self.roles, self.shape, strict=True)
            batch = batch.reshape(len(batch), *(-1 if r == "time" else n for r, n in sizes))
        order = np.argsort([ROLES.index(role) for role in self.roles])
        turned = batch.transpose(0, *(1 + order))
        return turned if len(self.roles) > len(self.grid) else turned[:, None]

    def fitted_to(self, shape: tuple[int, ...]) -> "Axes":
        """With the channels at the other end, if that is how samples of this shape have them."""
        if shape == self.shape or len(self.roles) == len(self.grid):
            return self
        shift = -1 if self.roles[0] in CHANNELS else 1 if self.roles[-1] in CHANNELS else 0
        roles, sizes = (own[-shift:] + own[:-shift] for own in (self.roles, self.shape))
        return replace(self, roles=roles, shape=shape) if sizes == shape else self  # type: ignore[arg-type]

    def arranged(self, batch: np.ndarray) -> np.ndarray:
        """Samples that have their channels at the other end, with them at this one."""
        roles = self.fitted_to(batch.shape[1:]).roles
        if roles == self.roles:
            return batch
        return batch.transpose(0, *(1 + roles.index(role) for role in self.roles))

    def holds(self, part: Part) -> bool:
        return (
            len(part.spans) == len(self.extent)
            and all(0 <= at < self.channels for at in part.channels)
            and all(0 <= a < b <= n for (a, b), n in zip(part.spans, self.extent, strict=True))
        )

    # Time. Moments and frequencies are in the unit that suits a sample's length.

    @cached_property
    def _unit(self) -> tuple[int, int, str, str]:
        seconds = self.extent[0] / self.rate if self.rate else 0
        return next(own for own in UNITS if seconds >= own[1])

    @property
    def unit(self) -> str:
        return self._unit[2]

    @property
    def pace(self) -> float | None:
        """Steps in a unit of time.

        >>> hourly = Axes(("time",), (48,), rate=1 / 3600)
        >>> hourly.pace, hourly.where(((14, 20),)), hourly.hertz
        (1.0, ' between 14 and 20 h', 'cycles an hour')
        """
        seconds = self._unit[0]
        return float(f"{self.rate * seconds:.12g}") if self.rate and seconds > 1 else self.rate

    def step_at(self, time: float) -> int:
        """The first step from that time on."""
        return math.ceil(time * (self.pace or 1) - SLACK)

    def time_of(self, step: int) -> str:
        """The shortest number that stands for the step.

        >>> Axes(("time",), (500,), rate=128).time_of(77)
        '0.6'
        """
        exact = step / (self.pace or 1)
        first = -math.floor(math.log10(exact)) if step else 0
        shorter = (round(math.floor(exact * 10**n + SLACK) / 10**n, n) for n in count(first))
        return number(next(time for time in shorter if self.step_at(time) == step))

    @property
    def hertz(self) -> str:
        return self._unit[3] if self.rate else f"cycles per {COUNTED_STEPS} steps"

    def frequencies(self, steps: int) -> np.ndarray:
        """Those of the Fourier transform of so many steps."""
        return np.arange(steps // 2 + 1) * (self.pace or COUNTED_STEPS) / steps

    # Words.

    def channel(self, index: int) -> str:
        if self.names:
            return self.names[index]
        word = "band" if "band" in self.roles else "channel"
        return f"{word} {index}" if self.channels > 1 else f"the {self.noun}"

    def listed(self, channels: Iterable[int]) -> str:
        *others, last = map(self.channel, channels)
        return f"{', '.join(others)} and {last}" if others else last

    def where(self, spans: tuple[Span, ...]) -> str:
        """With a space in front, or empty for the whole sample.

        >>> Axes(("time",), (500,), rate=250).where(((150, 225),))
        ' between 0.6 and 0.9 s'
        >>> Axes(("slice", "row", "column"), (8, 10, 10)).where(((2, 4), (0, 4), (0, 4)))
        ' at the top left in slices 2-3'
        """
        words = [self._in_plane(spans[-2:])] if "row" in self.grid else []
        for role, span in reversed(self._cut(spans, ("time", "slice"))):
            timed = role == "time" and self.rate and span[1] - span[0] > 1
            lead = "at" if role == "time" and span[1] - span[0] == 1 else "in"
            between = "between {} and {} {}".format(*map(self.time_of, span), self.unit)
            words.append(between if timed else f"{lead} {self._range(role, span)}")
        return "".join(f" {own}" for own in words if own)

    def located(self, part: Part) -> str:
        """The same, with any channels."""
        return (f" in {self.listed(part.channels)}" if part.channels else "") + self.where(
            part.spans
        )

    def ranges(self, spans: tuple[Span, ...]) -> list[str]:
        """The same in numbers, for the exact name of a feature."""
        return [self._range(role, span) for role, span in self._cut(spans, ROLES)]

    def _cut(self, spans: tuple[Span, ...], roles: tuple[str, ...]) -> list[tuple[str, Span]]:
        each = zip(self.grid, spans, self.whole, strict=True)
        return [(role, span) for role, span, whole in each if span != whole and role in roles]

    def _range(self, role: str, span: Span) -> str:
        (start, stop), word = span, "step" if role == "time" else role
        if role == "time" and self.rate:
            return "-".join(map(self.time_of, span[: stop - start])) + f" {self.unit}"
        return f"{word} {start}" if stop - start == 1 else f"{word}s {start}-{stop - 1}"

    def _in_plane(self, spans: tuple[Span, ...]) -> str:
        if not (ranges := self.ranges((*self.whole[:-2], *spans))):
            return ""
        return self.places.get(spans) or f"at {', '.join(ranges)}"

    @cached_property
    def places(self) -> dict[tuple[Span, ...], str]:
        """The rows and columns that have a name, as in an image."""
        boxes = ((place.slices(*self.extent[-2:])[0], place.where) for place in PLACES)
        return {tuple((own.start, own.stop) for own in box): where for box, where in boxes}


def within(spans: Iterable[Span]) -> tuple[Any, ...]:
    """The index of some spans on the last axes of an array."""
    return ..., *(slice(*span) for span in spans)


def overlap(first: Iterable[Span], second: Iterable[Span]) -> bool:
    return all(a < d and c < b for (a, b), (c, d) in zip(first, second, strict=True))


def pieces(size: int, most: int) -> list[Span]:
    """An axis in at most so many parts of about one length."""
    edges = np.linspace(0, size, min(size, most) + 1).round().astype(int).tolist()
    return list(pairwise(edges))
